"""Invariant 7: a missing prediction is a failure, and simulated answers are always labelled."""

import json

from click.testing import CliRunner

from geobaseline.cli.main import main
from geobaseline.exporting import tables
from geobaseline.machine.protocol import Prediction
from geobaseline.reporting import report
from geobaseline.simulation.rehearsal import rehearse_study
from geobaseline.study import Study
from tests.support.studies import add_clips


def test_report_counts_missing_prediction_as_failure(study, clip, spy, without_figures):
    add_clips(study, clip, 3, lat=10, lon=20)
    spy(["text"], ["text"], lambda view: None if "place0" in view.tags else Prediction(10, 20))

    accuracy = report(study, systems=["spy"])["conditions"]["avt"]["machines"]["spy"]

    assert (accuracy["n"], accuracy["missing"], accuracy["within_km"]["2500"]) == (3, 1, 2 / 3)
    assert tables(study)["predictions"]["lat"].isna().tolist() == [True, False, False]


def test_all_outputs_label_simulated_answers(study, clip, without_figures):
    add_clips(study, clip, 2)
    rehearse_study(study)

    with Study(study.folder / "rehearsal") as rehearsal:
        summary = report(rehearsal, systems=["random"])
        exported = tables(rehearsal)

    assert summary["simulated"] is True
    assert summary["findings"][0].startswith("Simulated")
    assert "Simulated" in (rehearsal.folder / "report/index.html").read_text()
    assert all(table["simulated"].all() for table in exported.values())
    status_arguments = ["status", str(rehearsal.folder)]
    assert CliRunner().invoke(main, status_arguments).stdout.startswith("Simulated")
    assert (
        json.loads(CliRunner().invoke(main, [*status_arguments, "--json"]).stdout)["simulated"]
        is True
    )
    assert not study.simulated
