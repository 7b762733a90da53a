"""Confidence intervals, sign tests and Holm's correction."""

import numpy as np
import pytest
from scipy.stats import binomtest

from geobaseline.analysis.intervals import (
    ClusteredSample,
    apply_holm_correction,
    build_membership_matrix,
)
from tests.support.interval_coverage import measure_coverage


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1000, 84, 200), (200, 15, 30)])
def test_intervals_keep_coverage_under_worker_and_uploader_effects(size):
    coverage_rates = measure_coverage(250, *size)
    assert coverage_rates.pop("ignoring effects") < 0.86
    assert coverage_rates.min() >= 0.9
    assert 0.93 <= coverage_rates.mean() <= 0.975


@pytest.mark.slow
def test_intervals_keep_coverage_with_fixed_panel_of_three_workers():
    coverage_rates = measure_coverage(250, 200, 3, 30)
    assert coverage_rates[["best: median", "best: successes", "beats best"]].min() >= 0.92
    # Three workers give a poor estimate of the variance between workers.
    assert coverage_rates.drop("ignoring effects").min() >= 0.86


@pytest.mark.parametrize("success_count", [0, 3, 200, 400])
def test_proportion_interval_matches_binomial_for_independent_rows(success_count):
    expected = binomtest(success_count, 400).proportion_ci()
    assert ClusteredSample(400).compute_proportion_interval(
        np.arange(400) < success_count
    ) == pytest.approx(expected, abs=5e-4)


def test_sign_test_matches_binomial_for_independent_rows():
    signs = np.repeat([1, -1, 0], [115, 85, 40])
    assert ClusteredSample(240).run_sign_test(signs) == pytest.approx(
        binomtest(115, 200).pvalue, abs=0.003
    )
    assert ClusteredSample(240).run_sign_test(np.ones(240)) < 1e-9
    assert ClusteredSample(240).run_sign_test(np.zeros(240)) == 1


def test_proportion_interval_ignores_duplicated_rows():
    outcomes = np.arange(50) < 20
    duplicated_interval = ClusteredSample(
        500, {"copy": build_membership_matrix(np.arange(500) // 10)}
    ).compute_proportion_interval(outcomes.repeat(10))
    assert duplicated_interval == pytest.approx(
        ClusteredSample(50).compute_proportion_interval(outcomes), abs=0.005
    )


def test_median_interval_returns_none_for_unbounded_limits():
    assert ClusteredSample(3).compute_median_interval([1, 2, 3]) == (None, None)
    low, high = ClusteredSample(100).compute_median_interval([*range(1, 56), *[np.nan] * 45])
    assert (low, high) == (40, None)


def test_holm_correction_preserves_order():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx(
        [0.04, 0.09, 0.09, 0.025, 0.9]
    )
