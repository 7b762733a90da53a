"""Gaussian mixtures with diagonal covariances, trained by EM in constant memory."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.machine.parallel import map_in_threads

POSTERIORS_PER_BLOCK = 2**17  # Small enough to fit in the CPU cache.
MIN_FRAMES_PER_BLOCK = 512
MIN_FRAMES_PER_PARTITION = 8192
MAX_PARTITION_COUNT = 16  # Independent of the core count, so that rounding is too.
MIN_LOG_POSTERIOR = -40.0  # Smaller posteriors would be denormal floats, which are slow.
VARIANCE_FLOOR = 0.01  # A fraction of the variance of all frames.
ITERATIONS_PER_SPLIT, FINAL_ITERATIONS = 4, 6


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture with diagonal covariances. Each array has one row per component."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def compute_statistics(self, frames: np.ndarray) -> np.ndarray:
        """Return the Baum-Welch statistics of `frames`, with one row per component.

        Column 0 is the soft frame count. The other columns are the summed deviations from the
        component's mean, in its standard deviations. All city models need only these statistics.
        """
        counts, sums, _ = _split_moments(self._accumulate_moments(frames))
        deviations = (sums - counts * (self.means - self._centre)) / np.sqrt(self.variances)
        return np.hstack([counts, deviations], dtype=np.float32)

    def run_em_step(self, frames: np.ndarray, min_variance: np.ndarray | float) -> Mixture:
        """Return the mixture after one EM iteration on `frames`, floored at `min_variance`."""
        partition_count = min(MAX_PARTITION_COUNT, 1 + len(frames) // MIN_FRAMES_PER_PARTITION)
        partitions = np.array_split(frames, partition_count)
        moments = reduce(np.add, map_in_threads(self._accumulate_moments, partitions))
        counts, sums, squares = _split_moments(moments)
        means = sums / counts
        variances = np.maximum(squares / counts - means**2, min_variance)
        return Mixture(counts.ravel() / counts.sum(), means + self._centre, variances)

    def split_components(self, max_component_count: int) -> Mixture:
        """Split the heaviest components along their widest axes, up to `max_component_count`."""
        split_count = max_component_count - len(self.weights)
        split_indices = np.argsort(-self.weights, kind="stable")[:split_count]
        widest_entries = split_indices, self.variances[split_indices].argmax(axis=1)
        offsets = np.zeros_like(self.means)
        offsets[widest_entries] = 0.8 * np.sqrt(self.variances[widest_entries])
        weights = self.weights.copy()
        weights[split_indices] /= 2
        return Mixture(
            np.hstack([weights, weights[split_indices]]),
            np.vstack([self.means - offsets, (self.means + offsets)[split_indices]]),
            np.vstack([self.variances, self.variances[split_indices]]),
        )

    @cached_property
    def _centre(self) -> np.ndarray:
        """The global mean, subtracted so that squares keep their precision in float32."""
        return (self.weights @ self.means).astype(np.float32)

    @cached_property
    def _log_density(self) -> np.ndarray:
        """The matrix that maps a frame's powers (1, x, x²) to each component's log density."""
        means = self.means - self._centre
        constant = np.log(self.weights) - 0.5 * np.sum(
            means**2 / self.variances + np.log(2 * np.pi * self.variances), axis=1
        )
        terms = [constant[:, None], means / self.variances, -0.5 / self.variances]
        return np.hstack(terms, dtype=np.float32)

    def _accumulate_moments(self, frames: np.ndarray) -> np.ndarray:
        """Sum the powers (1, x, x²) of `frames`, weighted by each component's posterior."""
        component_count, dimension_count = self.means.shape
        block_size = max(
            MIN_FRAMES_PER_BLOCK, POSTERIORS_PER_BLOCK // max(component_count, 2 * dimension_count)
        )
        totals = np.zeros((component_count, 1 + 2 * dimension_count))
        for start in range(0, len(frames), block_size):
            block = frames[start : start + block_size] - self._centre
            powers = np.hstack([np.ones((len(block), 1), np.float32), block, block**2])
            posteriors = self._log_density @ powers.T
            posteriors -= posteriors.max(axis=0)
            np.exp(np.maximum(posteriors, MIN_LOG_POSTERIOR, out=posteriors), out=posteriors)
            posteriors *= 1 / posteriors.sum(axis=0)
            totals += posteriors @ powers
        return totals


def _split_moments(moments: np.ndarray) -> list[np.ndarray]:
    """Split `moments` into counts, sums and sums of squares."""
    return [moments[:, :1], *np.hsplit(moments[:, 1:], 2)]


def train_mixture(
    frames: np.ndarray, component_count: int, progress: ProgressCallback = ignore_progress
) -> Mixture:
    """Train a mixture of `component_count` Gaussians on `frames`.

    It starts from one Gaussian and splits repeatedly, so it needs no random initialization.
    """
    variances = frames.var(axis=0, keepdims=True).astype(float) + 1e-6
    mixture = Mixture(np.ones(1), frames.mean(axis=0, keepdims=True, dtype=float), variances)
    while len(mixture.weights) < component_count:
        mixture = mixture.split_components(component_count)
        is_final_size = len(mixture.weights) >= component_count
        for _ in range(FINAL_ITERATIONS if is_final_size else ITERATIONS_PER_SPLIT):
            mixture = mixture.run_em_step(frames, VARIANCE_FLOOR * variances)
        progress("Training the background model", len(mixture.weights), component_count)
    return mixture
