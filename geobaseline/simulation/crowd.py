"""Runs simulated workers through a study's real HTTP routes until all its HITs are complete."""

import itertools
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from geobaseline.core.progress import ProgressCallback
from geobaseline.launching import launch
from geobaseline.links import make_links
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from geobaseline.simulation.worker import SimulatedWorker
from geobaseline.study import Study
from geobaseline.webapp.factory import create_app

MAX_ACTIVE_WORKERS = 6
SECONDS_PER_DAY = 24 * 60 * 60


class SimulationEvent(Enum):
    """The events that a simulation counts."""

    WORKER_RECRUITED = auto()
    QUALIFICATION_FAILED = auto()
    ANSWER_SUBMITTED = auto()
    ASSIGNMENT_COMPLETED = auto()
    ASSIGNMENT_ABANDONED = auto()


@dataclass
class SimulatedClock:
    """A clock that only simulated workers advance. It starts a year ago, so it ends in the past."""

    now: float = field(default_factory=lambda: time.time() - 365 * SECONDS_PER_DAY)

    def __call__(self) -> float:
        return self.now


class CrowdSimulation:
    """Recruits simulated workers for `study`, and interleaves their assignments.

    The same `seed` gives the same answers. Workers advance `clock`, which must be the study's.
    """

    def __init__(
        self, study: Study, clock: SimulatedClock, seed: int, progress: ProgressCallback
    ) -> None:
        assert study.simulated, "Simulated answers must never enter a real study."
        self._study, self._clock, self._seed, self._progress = study, clock, seed, progress
        study.database.disable_fsync()
        self._app = create_app(study)
        self._rules = study.settings.rules
        self._worker_indexes = itertools.count()
        self._target_assignment_count = 0
        self.event_counts: Counter[SimulationEvent] = Counter()

    def run_rounds(self) -> None:
        """Launch the study's rounds, and simulate workers until every slot is filled."""
        if self._rules.qualification.required:
            launch(self._study, "qualification")
        self._target_assignment_count = launch(self._study, "main").hits * self._rules.hits.workers
        rng = random.Random(self._seed)
        active_workers: list[tuple[SimulatedWorker, WorkerClient]] = []
        while (
            self.event_counts[SimulationEvent.ASSIGNMENT_COMPLETED] < self._target_assignment_count
        ):
            is_full = len(active_workers) == MAX_ACTIVE_WORKERS
            next_worker = (
                active_workers.pop(rng.randrange(len(active_workers)))
                if is_full
                else self._recruit_worker()
            )
            if next_worker and self._attempt_hit(*next_worker):
                active_workers.append(next_worker)

    def _recruit_worker(self) -> tuple[SimulatedWorker, WorkerClient] | None:
        """Create a worker and run the qualification test. Return None if the worker fails it."""
        (link,) = make_links(self._study, 1)
        worker = SimulatedWorker(next(self._worker_indexes), self._seed)
        client = WorkerClient(self._app.test_client(use_cookies=False), link.token)
        self.event_counts[SimulationEvent.WORKER_RECRUITED] += 1
        if self._rules.qualification.required:
            client.start_assignment()
            self._answer_remaining_steps(worker, client)
            if not client.state["qualified"]:
                self.event_counts[SimulationEvent.QUALIFICATION_FAILED] += 1
                return None
        return worker, client

    def _attempt_hit(self, worker: SimulatedWorker, client: WorkerClient) -> bool:
        """Have `worker` attempt one HIT through `client`. Return whether the worker continues."""
        if not client.start_assignment():
            reason = client.state["reason"]
            if reason not in ("daily_cap", "total_cap", "all_taken", "all_seen"):
                raise RuntimeError(
                    f"The simulation cannot continue: no work, with reason {reason!r}."
                )
            if reason == "all_taken":  # Let the abandoned assignments' leases expire.
                self._clock.now += 60 * self._rules.hits.lease_minutes
            return False
        if worker.abandons_assignment:
            if client.state["step"]["count"] > 1:
                self._answer_step(worker, client)
            self.event_counts[SimulationEvent.ASSIGNMENT_ABANDONED] += 1
            return False
        self._answer_remaining_steps(worker, client)
        self.event_counts[SimulationEvent.ASSIGNMENT_COMPLETED] += 1
        completed_count = self.event_counts[SimulationEvent.ASSIGNMENT_COMPLETED]
        self._progress("Simulating workers", completed_count, self._target_assignment_count)
        return client.state["hits_done"] < worker.max_hit_count

    def _answer_remaining_steps(self, worker: SimulatedWorker, client: WorkerClient) -> None:
        """Have `worker` complete the current assignment of `client`."""
        while client.state["stage"] == "step":
            self._answer_step(worker, client)
        client.submit_comment()

    def _answer_step(self, worker: SimulatedWorker, client: WorkerClient) -> None:
        """Submit the answer of `worker` to the current step of `client`, and advance the clock."""
        truth = get_ground_truth(self._study, client.state)
        answer = worker.generate_answer(client.state, truth, self._rules.qualification.pass_km)
        self._clock.now += answer["seconds"] + 1
        client.submit_answer(**answer)
        self.event_counts[SimulationEvent.ANSWER_SUBMITTED] += 1
