import tracemalloc

import joblib
import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.mixture import GaussianMixture

from geobaseline.machine.audio.factors import FactorModel, train_loadings
from geobaseline.machine.audio.gmm_ubm import compute_log_likelihood_ratios
from geobaseline.machine.audio.mixture import Mixture, train_mixture


def generate_blobs(count, centres):
    rng = np.random.default_rng(0)
    sampled_centres = centres[rng.integers(len(centres), size=count)]
    return (sampled_centres + rng.standard_normal(sampled_centres.shape)).astype(np.float32)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_matches_scikit_learn_from_same_initialization():
    frames = generate_blobs(6000, np.random.default_rng(1).normal(50, 1.5, (8, 12)))
    actual = Mixture(np.full(8, 1 / 8), frames[:8].astype(float), np.full((8, 12), 2.0))
    reference = GaussianMixture(
        8,
        covariance_type="diag",
        tol=0,
        reg_covar=0,
        max_iter=5,
        weights_init=actual.weights,
        means_init=actual.means,
        precisions_init=1 / actual.variances,
    ).fit(frames.astype(float))
    for _ in range(5):
        actual = actual.run_em_step(frames, min_variance=0)
    np.testing.assert_allclose(actual.weights, reference.weights_, atol=1e-5)
    np.testing.assert_allclose(actual.means, reference.means_, atol=1e-4)
    np.testing.assert_allclose(actual.variances, reference.covariances_, atol=1e-4)


def test_em_step_uses_constant_memory(monkeypatch):
    # Concurrent threads would make the peak nondeterministic.
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    frames = generate_blobs(200_000, np.eye(20))
    mixture = Mixture(np.full(20, 1 / 20), np.eye(20), np.ones((20, 20)))
    peaks = []
    for count in (20_000, 200_000):
        tracemalloc.start()
        mixture.run_em_step(frames[:count], min_variance=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.25 * peaks[0]


def test_train_mixture_finds_separate_clusters():
    centres = np.array([[-20.0, 0], [20, -6], [20, 6]])
    mixture = train_mixture(generate_blobs(3000, centres), 3)
    sorted_means = mixture.means[np.lexsort(mixture.means.round().T[::-1])]
    np.testing.assert_allclose(sorted_means, centres, atol=0.2)


def test_train_mixture_stays_finite_on_identical_frames():
    frames = np.ones((500, 4), np.float32)
    assert np.isfinite(train_mixture(frames, 4).compute_statistics(frames + 1)).all()


def test_scores_from_statistics_equal_log_likelihood_ratios():
    means, offsets = np.array([[-30.0, 0], [30, 0]]), np.array([[0.5, -0.2], [0.1, 0.4]])
    frames = generate_blobs(200, means)
    background = Mixture(np.full(2, 0.5), means, np.full((2, 2), 4.0))

    def compute_log_likelihood(centres):
        return -(np.sum((frames[:, None] - centres) ** 2, axis=2).min(axis=1) / 8).sum()

    score = compute_log_likelihood_ratios(
        offsets[None], background.compute_statistics(frames)[None]
    )
    assert score.item() == pytest.approx(
        compute_log_likelihood(means + 2 * offsets) - compute_log_likelihood(means), abs=1e-2
    )


def test_factor_analysis_recovers_and_removes_true_loadings():
    rng = np.random.default_rng(0)
    true_loadings = rng.normal(0, 0.5, (6, 5, 3))
    counts = rng.uniform(5, 60, (400, 6, 1))
    offsets = np.tensordot(rng.standard_normal((400, 3)), true_loadings, (1, 2))
    deviations = counts * offsets + np.sqrt(counts) * rng.standard_normal(offsets.shape)
    statistics = np.dstack([counts, deviations]).astype(np.float32)

    factors = FactorModel(train_loadings(statistics, 3))

    assert (
        subspace_angles(factors.loadings.reshape(-1, 3), true_loadings.reshape(-1, 3)).max() < 0.05
    )
    np.testing.assert_allclose(np.cov(factors.estimate_factors(statistics).T), np.eye(3), atol=0.1)
    residuals = factors.remove_factors(statistics)[..., 1:] / np.sqrt(counts)
    assert residuals.std() == pytest.approx(1, abs=0.1)
