"""Tests of pilot results, and of selecting the qualification items."""

import pytest

from geobaseline import pilots
from geobaseline.core.errors import InputError
from geobaseline.launching import launch, set_round_state
from geobaseline.monitoring import worker_roster
from geobaseline.pilots import PassRate
from tests.support.studies import CrowdHarness, add_clips

# By tutorial setting, one string per worker: "1" for each of four items answered correctly.
OUTCOMES_BY_TUTORIAL = {False: ["0110", "0100"], True: ["0111", "0111"]}


@pytest.fixture
def crowd(study_factory, clip):
    study = study_factory(qualification={"items": 2, "pass_count": 2})
    add_clips(study, clip, 4, "qualification")
    add_clips(study, clip, 1, "tutorial")
    crowd = CrowdHarness(study)
    for tutorial, worker_outcomes in OUTCOMES_BY_TUTORIAL.items():
        launch(study, "qualification", pilot=True, tutorial=tutorial)
        for outcomes in worker_outcomes:
            worker = crowd.create_worker()
            worker.start_assignment()
            for is_solved in "0" * tutorial + outcomes:
                worker.submit_answer(
                    *(crowd.get_ground_truth(worker.state) if is_solved == "1" else (-89, 0))
                )
        set_round_state(study, "qualification", "closed")
    return crowd


def test_pilot_results_rank_candidates_and_compute_pass_rates(database_backend, crowd):
    pilot_results = pilots.get_pilot_results(crowd.study)

    assert [
        (candidate.key, candidate.solved, candidate.verdict)
        for candidate in pilot_results.rank_candidates()
    ] == [
        (3, 0.75, "hard but solvable"),
        (4, 0.5, "hard but solvable"),
        (2, 1, "easy"),
        (1, 0, "rarely solved"),
    ]
    assert pilot_results.compute_pass_rates([2, 3]) == [
        PassRate("pilot without tutorial", workers=2, passed=1),
        PassRate("pilot with tutorial", workers=2, passed=2),
    ]
    assert [
        rate.passed for rate in pilot_results.compute_pass_rates(pilot_results.suggest_item_keys())
    ] == [0, 2]


def test_select_qualification_items_orders_test_items_and_reserves(crowd):
    for invalid_keys, expected_message in (
        ([3], "Choose 2 items, not 1"),
        ([3, 5], "Only qualification items"),
    ):
        with pytest.raises(InputError, match=expected_message):
            pilots.select_qualification_items(crowd.study, invalid_keys)

    pilots.select_qualification_items(crowd.study, [2, 4])
    launch(crowd.study, "qualification", tutorial=False)
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.report_incident("unplayable")
    worker.finish_assignment(crowd.get_ground_truth)

    worker_details = worker_roster.get_worker_details(crowd.study, 5)
    (answers,) = worker_details.answers.values()
    assert [row.key for row in worker_details.incidents] + [
        answer["key"] for answer in answers
    ] == [4, 3, 2]
