"""The `gmm-ubm` system: one MAP-adapted mixture per city (2012 report, section 4.3)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from geobaseline.machine.audio.adaptation import MapAdaptedSystem
from geobaseline.machine.audio.city_system import Scorer, TrainingStatistics


@dataclass
class GmmUbm(MapAdaptedSystem):
    """Scores a track by the log-likelihood ratio of each city model to the background model."""

    def _build_scorer(self, training: TrainingStatistics) -> Scorer:
        return partial(compute_log_likelihood_ratios, self._adapt_city_models(training))


def compute_log_likelihood_ratios(models: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """Return each track's log-likelihood ratio of each of `models` to the background model.

    `models` holds mean offsets in standard deviations. Frames keep their alignment to the
    background model's components, so `statistics` is sufficient.
    """
    coefficients = np.dstack([-0.5 * np.sum(models**2, axis=2), models])
    return np.tensordot(statistics, coefficients, ([1, 2], [1, 2]))
