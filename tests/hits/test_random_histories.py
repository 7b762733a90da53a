"""Seeded random sequences of operations, with the invariants checked after each one."""

import random

import pytest

from geobaseline.hits import moderation
from geobaseline.status import status
from tests.support.invariants import assert_assignment_invariants
from tests.support.studies import read_study_answers


@pytest.mark.parametrize("seed", range(4))
def test_random_history_preserves_invariants_and_completes_round(
    database_backend, main_round_factory, clock, seed
):
    crowd, rng = main_round_factory(3, items=1, workers=2), random.Random(seed)
    database = crowd.study.database
    workers = {worker_id: crowd.create_worker() for worker_id in range(1, 9)}
    for _ in range(120):
        worker_id, worker = rng.choice(list(workers.items()))
        (action,) = rng.choices(
            ["work", "incident", "wait", "exclude", "restore", "withdraw"], [30, 2, 4, 2, 3, 0.5]
        )
        if action == "wait":
            clock.advance(hours=rng.choice([1, 3, 30]))
        elif action == "withdraw":
            moderation.withdraw_worker(database, worker_id)
            del workers[worker_id]
        elif action in ("exclude", "restore"):
            getattr(moderation, f"{action}_work")(database, worker_id, "A test.")
        # A page that has not been reloaded submits the step that it last received.
        elif worker.state["stage"] == "step" or (
            worker.refresh_state() and worker.start_assignment()
        ):
            worker.submit_answer(0, 0) if action == "work" else worker.report_incident("unplayable")
        assert_assignment_invariants(crowd.study)

    clock.advance(hours=3)
    for worker in (crowd.create_worker(), crowd.create_worker()):
        while worker.start_assignment():
            worker.finish_assignment(crowd.get_ground_truth)

    assert status(crowd.study)["assignments"]["complete"] == 6
    counted_answers = read_study_answers(crowd.study).query("counted")
    assert counted_answers.groupby(["id", "condition"]).size().max() == 2
    assert_assignment_invariants(crowd.study)
