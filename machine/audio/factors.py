"""Factor analysis of supervectors: M = m + T w, with w standard normal (2013, equation 1).

If T is trained on all variation, w is the i-vector. If T is trained on within-city variation, w is
the channel factor of simplified factor analysis. In this module, `statistics` is the output of
`Mixture.compute_statistics`, stacked by track.
"""

from collections.abc import Iterator

import numpy as np

from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.machine.parallel import limit_blas_threads, map_in_threads

EM_ITERATIONS = 5
VALUES_PER_BATCH = 2**24
VALUES_PER_THREAD = 2**19


class FactorModel:
    """The loading matrix T, with the products that are needed to infer w."""

    def __init__(self, loadings: np.ndarray) -> None:
        """Precompute products of `loadings`: T with the axes component, dimension, factor."""
        self.loadings = loadings
        self.rank = loadings.shape[2]
        # Symmetric matrices are stored as upper triangles: 330 MB per set at the paper's size.
        self._upper_indices = np.triu_indices(self.rank)
        self._unpack_indices = np.empty((self.rank, self.rank), int)
        packed_indices = np.arange(len(self._upper_indices[0]))
        self._unpack_indices[self._upper_indices] = packed_indices
        self._unpack_indices.T[self._upper_indices] = packed_indices
        self._products = np.empty((len(loadings), len(packed_indices)), np.float32)
        with limit_blas_threads():
            for product, block in zip(self._products, loadings, strict=True):
                product[:] = (block.T @ block)[self._upper_indices]

    def estimate_factors(self, statistics: np.ndarray) -> np.ndarray:
        """Return the posterior mean of w for each track in `statistics`."""
        return np.vstack([means for _, _, means, _ in self._iterate_posteriors(statistics)])

    def remove_factors(self, statistics: np.ndarray) -> np.ndarray:
        """Return `statistics` with each track's offset T w removed."""
        offsets = np.tensordot(self.estimate_factors(statistics), self.loadings, (1, 2))
        return shift_statistics(statistics, offsets)

    def update_loadings(self, statistics: np.ndarray) -> np.ndarray:
        """Return the loadings after one EM iteration on `statistics`.

        They are rescaled so that w stays standard normal.
        """
        second_moments = np.zeros_like(self._products)
        cross_moments = np.zeros_like(self.loadings)
        factor_covariance = np.zeros((self.rank, self.rank))
        for counts, deviations, factors, moments in self._iterate_posteriors(statistics):
            moments += factors[:, :, None] * factors[:, None]
            second_moments += counts.T @ moments[:, *self._upper_indices]
            cross_moments += np.tensordot(deviations, factors, (0, 0))
            factor_covariance += moments.sum(axis=0) / len(statistics)
        ridge = 1e-3 * np.eye(self.rank)  # Avoids a singular matrix if a component is unused.
        cholesky_factor = np.linalg.cholesky(factor_covariance + 1e-6 * np.eye(self.rank))

        def solve_component(component: int) -> np.ndarray:
            square = second_moments[component][self._unpack_indices] + ridge
            return np.linalg.solve(square, cross_moments[component].T).T @ cholesky_factor

        blocks = map_in_threads(solve_component, range(len(cross_moments)))
        for component, block in enumerate(blocks):
            cross_moments[component] = block
        return cross_moments

    def _iterate_posteriors(self, statistics: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield counts, deviations, and w's mean and covariance, in batches of `statistics`."""
        batch_size = max(1, VALUES_PER_BATCH // max(self.rank**2, statistics[0].size))
        for start in range(0, len(statistics), batch_size):
            batch = statistics[start : start + batch_size]
            counts, deviations = np.array(batch[..., 0]), np.array(batch[..., 1:])
            precisions = (counts @ self._products).take(self._unpack_indices, axis=1)
            precisions += np.eye(self.rank, dtype=np.float32)
            parts = np.array_split(precisions, 1 + precisions.size // VALUES_PER_THREAD)
            covariances = np.concatenate(list(map_in_threads(np.linalg.inv, parts)))
            projected = np.tensordot(deviations, self.loadings, 2)
            yield counts, deviations, np.einsum("tij,tj->ti", covariances, projected), covariances


def train_loadings(
    statistics: np.ndarray, rank: int, progress: ProgressCallback = ignore_progress
) -> np.ndarray:
    """Train a loading matrix with `rank` factors on `statistics`, by EM from a fixed seed."""
    _, component_count, column_count = statistics.shape
    shape = (component_count, column_count - 1, rank)
    loadings = 0.02 * np.random.default_rng(0).standard_normal(shape, np.float32)
    for iteration in range(EM_ITERATIONS):
        loadings = FactorModel(loadings).update_loadings(statistics)
        progress("Training the factor analysis", iteration + 1, EM_ITERATIONS)
    return loadings


def shift_statistics(statistics: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return `statistics` re-centred on component means that are shifted by `offsets`."""
    shifted_statistics = np.array(statistics)
    shifted_statistics[..., 1:] -= statistics[..., :1] * offsets
    return shifted_statistics
