"""The report and the export describe only what happened in the study."""

import pandas as pd
import pytest

import geobaseline
from geobaseline.checklist import run_checklist
from geobaseline.core.errors import InputError
from geobaseline.hits import moderation
from geobaseline.item_edits import set_withdrawn
from geobaseline.launching import set_round_state
from geobaseline.status import status
from tests.support.studies import CrowdHarness, add_clips

pytestmark = pytest.mark.usefixtures("without_figures")


def test_export_omits_run_that_predates_items(study, clip, spy):
    spy()
    add_clips(study, clip, 1)
    geobaseline.report(study, systems="spy")
    add_clips(study, clip, 1)
    notifications = []

    assert geobaseline.tables(study, notifications.append)["predictions"].empty

    assert "Run `report`" in notifications[0]
    geobaseline.report(study, systems="spy")
    assert len(geobaseline.tables(study)["predictions"].dropna(subset="lat")) == 6


def test_baseline_is_not_primary_in_export_or_paper_table(main_round_factory, clip, spy, tmp_path):
    crowd = main_round_factory(2, workers=1)
    add_clips(crowd.study, clip, 1, "training")
    crowd.complete_next_assignment(crowd.create_worker())
    spy(["text"], ["text"])
    study_summary = geobaseline.report(crowd.study, systems=["prior", "spy"])
    tables = geobaseline.tables(crowd.study)

    export_summary = geobaseline.compare(
        tables["items"], tables["answers"], {"all": tables["predictions"]}, tmp_path / "again"
    )

    assert export_summary["findings"] == study_summary["findings"]
    paper_table = pd.read_csv(crowd.study.folder / "report/tables/paper-2013.csv")
    assert set(paper_table.dropna(subset="study")["condition"]) == {"avt"}


def test_methods_describe_every_round(main_round_factory):
    crowd = main_round_factory(7, workers=1)
    crowd.complete_next_assignment(crowd.create_worker())
    set_round_state(crowd.study, "main", "closed")
    crowd.study.change_settings({"hits": {"items": 2}, "pay": {"reward": "2.00"}})
    geobaseline.launch(crowd.study, "main")
    crowd.complete_next_assignment(crowd.create_worker())

    methods = geobaseline.report(crowd.study, systems="prior")["methods"]

    assert "A task held up to 5 items, and paid USD 1.50 or USD 2.00." in methods


def test_report_includes_pilot_cohort_and_manually_qualified_workers(study, clip):
    add_clips(study, clip, 2, "qualification")
    add_clips(study, clip, 1)
    geobaseline.launch(study, "qualification", pilot=True, cohort="colleagues")
    geobaseline.launch(study, "main")
    crowd = CrowdHarness(study)
    worker = crowd.create_worker()
    crowd.complete_next_assignment(worker)
    moderation.set_qualified(study.database, 1, True, "A colleague.")
    worker.refresh_state()
    crowd.complete_next_assignment(worker)

    summary = geobaseline.report(study, systems="prior")

    assert {row["cohort"] for row in summary["qualification"]["items"]} == {"colleagues"}
    assert summary["qualification"]["pass_rate"] is None
    assert "We admitted 1 worker who had not passed" in summary["methods"]


def test_score_rejects_unknown_role():
    truth = pd.DataFrame({"id": ["a", "b"], "lat": 1, "lon": 2, "role": ["Main", "test"]})
    with pytest.raises(InputError, match="row 1: the role 'test'"):
        geobaseline.score(truth, truth[["id", "lat", "lon"]])


def test_checklist_reports_item_without_visible_input(study, clip):
    add_clips(study, clip, 1, sound="", picture="", tags="", title="Not shown by default")
    failed = [check.text for check in run_checklist(study, "main") if not check.passed]
    assert any("main-0, would show workers nothing" in text for text in failed)


def test_reinstating_item_warns_about_missing_answers(main_round_factory):
    crowd = main_round_factory(2)
    worker = crowd.create_worker()
    worker.start_assignment()
    set_withdrawn(crowd.study, [2], True)
    worker.finish_assignment(crowd.get_ground_truth)

    assert "main-1, which will be reported as left short" in set_withdrawn(crowd.study, [2], False)


def test_restoring_work_preserves_separate_block(main_round_factory):
    crowd = main_round_factory(1)
    crowd.complete_next_assignment(crowd.create_worker())
    moderation.exclude_work(crowd.study.database, 1, "Hasty.")
    moderation.set_blocked(crowd.study.database, 1, True, "Abusive.")

    moderation.restore_work(crowd.study.database, 1, "Not hasty after all.")

    assert status(crowd.study)["workers"]["blocked"] == 1
