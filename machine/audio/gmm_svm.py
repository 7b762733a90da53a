"""The `gmm-svm` system: one SVM per city, on GMM supervectors (2012 report, section 4.3)."""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from geobaseline.machine.audio.adaptation import MapAdaptedSystem
from geobaseline.machine.audio.city_system import Scorer, TrainingStatistics


@dataclass
class GmmSvm(MapAdaptedSystem):
    """Scores a track with a linear one-vs-rest SVM for each city."""

    def _build_scorer(self, training: TrainingStatistics) -> Scorer:
        weights = np.sqrt(training.background.weights, dtype=np.float32)[:, None]

        def compute_supervectors(statistics: np.ndarray) -> np.ndarray:
            """Return unit supervectors for `statistics`, weighted as in Campbell's kernel."""
            means = self._adapt_means(statistics) * weights
            return normalize(means.reshape(len(means), -1), copy=False)

        examples = compute_supervectors(training.statistics)
        kernel = (examples @ examples.T).astype(float)
        duals = np.zeros((len(training.cities), len(examples)), np.float32)
        intercepts = np.zeros(len(duals))
        for city in training.cities:
            svm = SVC(kernel="precomputed", class_weight="balanced")
            svm.fit(kernel, training.city_labels == city)
            duals[city, svm.support_], intercepts[city] = svm.dual_coef_[0], svm.intercept_[0]
        hyperplanes = duals @ examples
        return lambda statistics: compute_supervectors(statistics) @ hyperplanes.T + intercepts
