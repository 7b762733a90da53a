"""Invariant 5: answers are durable and immutable, and one query defines which are counted."""

import pytest
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from geobaseline.hits import moderation
from geobaseline.hits.schema import answers
from geobaseline.reporting import report
from geobaseline.study import Study
from tests.support.invariants import assert_assignment_invariants
from tests.support.studies import read_study_answers

pytestmark = pytest.mark.usefixtures("database_backend")


def list_counted_workers(study):
    return sorted(set(read_study_answers(study).query("counted")["worker"]))


def test_answer_is_stored_before_acknowledgement(main_round_factory):
    crowd = main_round_factory()
    worker = crowd.create_worker()
    worker.start_assignment()

    worker.submit_answer(12.5, 34.5)

    with Study(crowd.study.folder) as reopened_study:
        assert read_study_answers(reopened_study)[["lat", "lon"]].values.tolist() == [[12.5, 34.5]]


@pytest.mark.parametrize("statement", [update(answers).values(lat=0), delete(answers)])
def test_database_rejects_answer_update_and_delete(main_round_factory, statement):
    crowd = main_round_factory(1)
    crowd.complete_next_assignment(crowd.create_worker())

    with (
        pytest.raises(IntegrityError, match="never edited"),
        crowd.study.database.begin_write() as connection,
    ):
        connection.execute(statement)


def test_withdraw_worker_erases_answers_and_reopens_slot(main_round_factory):
    crowd = main_round_factory(1, workers=2)
    for _ in range(2):
        crowd.complete_next_assignment(crowd.create_worker())

    moderation.withdraw_worker(crowd.study.database, 1)

    assert set(read_study_answers(crowd.study)["worker"]) == {"W002"}
    assert crowd.create_worker().start_assignment()


def test_expired_lease_reopens_slot_and_stores_late_answers_uncounted(main_round_factory, clock):
    crowd = main_round_factory(1)
    late_worker, *other_workers = (crowd.create_worker() for _ in range(4))
    late_worker.start_assignment()
    crowd.complete_next_assignment(other_workers[0])
    crowd.complete_next_assignment(other_workers[1])
    assert not other_workers[2].start_assignment()
    assert other_workers[2].state["reason"] == "all_taken"

    clock.advance(minutes=121)
    other_workers[2].refresh_state()
    crowd.complete_next_assignment(other_workers[2])
    late_worker.finish_assignment(crowd.get_ground_truth)

    assert len(read_study_answers(crowd.study)) == 4 * 3
    assert list_counted_workers(crowd.study) == ["W002", "W003", "W004"]
    assert_assignment_invariants(crowd.study)


def test_exclusion_reopens_slot_and_is_reversible(main_round_factory):
    crowd = main_round_factory(1)
    for _ in range(3):
        crowd.complete_next_assignment(crowd.create_worker())

    moderation.exclude_work(crowd.study.database, 2, "Clicked without playing.")
    assert list_counted_workers(crowd.study) == ["W001", "W003"]
    crowd.complete_next_assignment(crowd.create_worker())
    assert list_counted_workers(crowd.study) == ["W001", "W003", "W004"]

    moderation.restore_work(crowd.study.database, 2, "The player was at fault.")
    assert list_counted_workers(crowd.study) == ["W001", "W002", "W003"]
    assert_assignment_invariants(crowd.study)


def test_report_lists_item_with_incident_separately(main_round_factory, without_figures):
    crowd = main_round_factory(2)
    declining_worker = crowd.create_worker()
    declining_worker.start_assignment()
    declining_worker.report_incident("declined")
    declining_worker.finish_assignment(crowd.get_ground_truth)
    for _ in range(2):
        crowd.complete_next_assignment(crowd.create_worker())

    summary = report(crowd.study, systems=["random"])

    assert len(read_study_answers(crowd.study)) == 3 * 6 - 3
    for condition_summary in summary["conditions"].values():
        assert condition_summary["humans"]["best"]["n"] == 1
        assert len(condition_summary["left_short"]) == 1
