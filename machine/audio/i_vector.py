"""The `i-vector` system: i-vectors, LDA, WCCN and cosine scoring (2013 paper, section 5.1)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from scipy import linalg
from sklearn.covariance import oas
from sklearn.preprocessing import normalize

from geobaseline.machine.audio.city_system import CitySystem, Scorer, TrainingStatistics
from geobaseline.machine.audio.factors import FactorModel, train_loadings
from geobaseline.machine.workspace import Workspace

TRACKS_PER_FACTOR = 2


@dataclass
class IVector(CitySystem):
    """Scores a track by the cosine between its i-vector and each city's mean i-vector."""

    mixtures: PositiveInt = 1024
    """The maximum number of components in the background model."""

    rank: PositiveInt = 400
    """The maximum dimension of the i-vectors."""

    lda: PositiveInt = 200
    """The maximum dimension after LDA."""

    def _train_scorer(
        self, training: TrainingStatistics, workspace: Workspace
    ) -> tuple[Scorer, dict[str, int]]:
        max_supported_rank = max(
            2 * len(training.cities), len(training.city_labels) // TRACKS_PER_FACTOR
        )
        rank = min(self.rank, max_supported_rank, training.background.means.size)
        # The city means span no more dimensions.
        lda = min(self.lda, rank, len(training.cities) - 1)
        loadings = workspace.load_or_compute(
            "total-variability-1",
            (training.tracks.fingerprint, training.background.means, rank),
            lambda: train_loadings(training.statistics, rank, workspace.progress),
        )
        factors = FactorModel(loadings)

        def extract_i_vectors(statistics: np.ndarray) -> np.ndarray:
            return normalize(factors.estimate_factors(statistics).astype(float))

        in_city_mask = training.city_labels >= 0
        i_vectors = extract_i_vectors(training.statistics)[in_city_mask]
        score_cosines = build_cosine_scorer(i_vectors, training.city_labels[in_city_mask], lda)
        sizes = {"rank": rank, "lda": lda}
        return lambda statistics: score_cosines(extract_i_vectors(statistics)), sizes


def build_cosine_scorer(
    vectors: np.ndarray, city_labels: np.ndarray, dimension_count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that scores i-vectors against each city's mean (2013, equation 2).

    The projection to `dimension_count` dimensions is fitted on `vectors` and `city_labels`.
    """
    cities = range(city_labels.max() + 1)
    means = np.array([vectors[city_labels == city].mean(axis=0) for city in cities])
    centre = means.mean(axis=0)
    between_scatter = (means - centre).T @ (means - centre)
    # Use shrinkage, because there may be fewer tracks than dimensions.
    shrunk_covariance, _ = oas(vectors - means[city_labels], assume_centered=True)
    within_covariance = shrunk_covariance + 1e-6 * np.eye(len(centre))
    # The LDA directions, scaled so that `within_covariance` becomes the identity (WCCN).
    projection = linalg.eigh(between_scatter, within_covariance)[1][:, -dimension_count:]

    def project_vectors(i_vectors: np.ndarray) -> np.ndarray:
        return normalize((i_vectors - centre) @ projection)

    return lambda queries: project_vectors(queries) @ project_vectors(means).T
