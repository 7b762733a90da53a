"""The error model of a simulated worker. Its parameters are invented, not measured on people."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from geopy.distance import great_circle

from geobaseline.corpus.conditions import CONDITIONS, Condition, Modality
from geobaseline.corpus.sphere import EARTH_RADIUS_KM
from geobaseline.simulation.client import Coordinates, StatePayload


class Performance(NamedTuple):
    """The median error and response time of a careful worker."""

    error_km: float
    seconds: float


class AnswerPayload(TypedDict):
    """The fields of an answer request, other than those that identify the step."""

    lat: float
    lon: float
    seconds: float
    played: float | None
    cues: list[str]


PERFORMANCE_BY_MODALITY: dict[Modality, Performance] = {
    "sound": Performance(error_km=1800.0, seconds=40.0),
    "picture": Performance(error_km=150.0, seconds=70.0),
    "text": Performance(error_km=2.0, seconds=45.0),
}
MAX_ERROR_KM = 15_000.0
# Standard deviations of the natural logarithm of the error.
ITEM_SIGMA, WORKER_SIGMA, ANSWER_SIGMA = 1.6, 0.6, 1.1


def get_performance(condition: Condition) -> Performance:
    """Return the performance under `condition`, which is that of its most informative input."""
    performances = (PERFORMANCE_BY_MODALITY[modality] for modality in condition.inputs)
    return min(performances, key=lambda performance: performance.error_km)


@dataclass
class SimulatedWorker:
    """A worker whose skill and behaviour are determined by `index` and `seed`."""

    index: int
    seed: int

    def __post_init__(self) -> None:
        self._rng = random.Random(f"{self.seed} worker {self.index}")
        # Assigned by index, not at random, so that even a small rehearsal includes both behaviours.
        self.is_careless = self.index % 5 == 1
        self.abandons_assignment = self.index % 7 == 2
        self.max_hit_count = self._rng.randint(4, 40)
        self._skill = self._rng.gauss(1.5 if self.is_careless else 0, WORKER_SIGMA)

    def generate_answer(
        self, state: StatePayload, truth: Coordinates, pass_km: float
    ) -> AnswerPayload:
        """Generate the request body that answers the current step of `state`.

        The error is a log-normal distance from `truth`. In the qualification test, it scales with
        the pass threshold `pass_km`.
        """
        step, rng = state["step"], self._rng
        performance = get_performance(CONDITIONS[step["condition"]])
        if state["kind"] == "qualification":
            # Qualification items are selected to be solvable by a careful worker.
            log_median = 2 if self.is_careless else -2.2 + self._skill
            error_km = pass_km * math.exp(rng.gauss(log_median, 1.2))
        else:
            difficulty = random.Random(f"{self.seed} item {truth}").gauss(0, ITEM_SIGMA)
            noise = rng.gauss(0, ANSWER_SIGMA)
            error_km = performance.error_km * math.exp(difficulty + self._skill + noise)
        distance_km = min(error_km, MAX_ERROR_KM * rng.uniform(0.3, 1))
        displacement = great_circle(distance_km, radius=EARTH_RADIUS_KM)
        point = displacement.destination(truth, bearing=rng.uniform(0, 360))
        time_factor = 0.1 if self.is_careless else 1
        seconds = time_factor * performance.seconds * rng.lognormvariate(0, 0.5)
        is_playable = step["media"] and not step["media"].endswith(".jpg")
        played = round(rng.uniform(0.5 * time_factor, time_factor), 2) if is_playable else None
        return {
            "lat": round(point.latitude, 5),
            "lon": round(point.longitude, 5),
            "seconds": round(seconds, 1),
            "played": played,
            "cues": ["guess" if error_km > 1000 else rng.choice(step["cues"])],
        }
