"""Caching, skipping and uploading the runs of a study's systems."""

import pytest

import geobaseline
from geobaseline.core.errors import InputError
from geobaseline.machine_runs import remove_predictions
from tests.support.studies import add_clips

pytestmark = pytest.mark.usefixtures("without_figures")


def test_report_reuses_run_until_inputs_change(study, clip, spy):
    spy_calls = spy()
    add_clips(study, clip, 1)

    def count_fits(**options):
        initial_count = len(spy_calls.training)
        geobaseline.report(study, systems=["spy"], **options)
        return len(spy_calls.training) - initial_count

    assert [count_fits(), count_fits(), count_fits(fresh=True)] == [1, 0, 1]
    add_clips(study, clip, 1, "training")
    assert count_fits() == 1
    study.change_settings({"hits": {"text": ["title"]}})
    assert count_fits() == 1


def test_report_skips_untrainable_system_with_reason(database_backend, study, clip):
    add_clips(study, clip, 1)
    add_clips(study, clip, 1, "training", picture="")

    summary = geobaseline.report(study, systems=["visual-nn", "random"])

    assert "training" in summary["systems"]["visual-nn"]["left_out"]
    assert list(summary["conditions"]["av"]["machines"]) == ["random"]


def test_report_includes_uploaded_predictions(database_backend, study, clip, tmp_path):
    add_clips(study, clip, 2, lat=10, lon=20)
    add_clips(study, clip, 1, "training")
    (tmp_path / "mine.csv").write_text("id,lat,lon\nmain-0,10,20\n")
    with pytest.raises(InputError, match="which condition"):
        geobaseline.add_predictions(study, "mine", tmp_path / "mine.csv")
    with pytest.raises(InputError, match="installed system"):
        geobaseline.add_predictions(study, "text", tmp_path / "mine.csv", "av")

    geobaseline.add_predictions(study, "mine", tmp_path / "mine.csv", "av")

    result = geobaseline.report(study, systems=["mine", "random"])["conditions"]["av"]
    assert result["primary_system"] == "mine"
    assert (result["machines"]["mine"]["missing"], result["machines"]["mine"]["n"]) == (1, 2)
    remove_predictions(study, "mine")
    assert set(geobaseline.tables(study)["predictions"]["system"]) == {"random"}


def test_package_exports_are_importable():
    assert all(callable(getattr(geobaseline, name)) for name in geobaseline.__all__)


def test_report_never_selects_baseline_as_primary_system(study, clip):
    add_clips(study, clip, 2)
    add_clips(study, clip, 4, "training", sound="", picture="")
    study.change_settings({"machines": {"options": {"fusion": {"cues": ["gazetteer", "prior"]}}}})

    summary = geobaseline.report(study, systems=["prior", "fusion"])

    conditions = summary["conditions"]
    primary_systems = [condition["primary_system"] for condition in conditions.values()]
    assert primary_systems == [None, None, "fusion"]
    assert list(conditions["av"]["machines"]) == ["prior"]
    assert "No machine system can serve this condition yet" in summary["findings"][1]
