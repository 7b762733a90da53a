"""95% intervals and paired tests for outcomes that are clustered by worker and uploader.

Outcomes are correlated within one uploader's items and within one worker's answers, so the
effective sample size is below the number of rows. Each outcome is modelled as a sum of random
effects: its uploader's, its item's, the mean of its workers', and a residual. Their variances are
estimated by the method of moments (Henderson's method I), which gives the variance of a mean with
Satterthwaite's degrees of freedom. Nothing is resampled, so the results are deterministic.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import betaincinv, ndtri, stdtr, stdtrit

from geobaseline.analysis.accuracy import fill_missing_errors, get_finite_value

TAIL_PROBABILITY = 0.025

type IntervalLimits = tuple[float | None, float | None]
"""The lower and upper limit. One that the data cannot bound is None."""


def build_membership_matrix(labels: ArrayLike, rows: ArrayLike | None = None) -> sparse.csr_array:
    """Build a matrix of rows by groups from the group `labels`, in which each row sums to 1.

    By default there is one row per label. Otherwise `rows` gives each label's row index, and a row
    with several labels is divided evenly between their groups.
    """
    columns, groups = pd.factorize(np.asarray(labels))
    rows = np.arange(columns.size) if rows is None else np.asarray(rows, int)
    label_counts = np.bincount(rows)
    shape = (label_counts.size, groups.size)
    return sparse.csr_array((1 / label_counts[rows], (rows, columns)), shape=shape)


class VarianceComponent(NamedTuple):
    """One random effect's contribution to the variance of a mean."""

    variance: float
    degrees_of_freedom: float


ZERO_COMPONENT = VarianceComponent(0, 1)


class ClusteredSample:
    """The grouping of a sample's rows, from which intervals and tests are computed.

    Args:
        size: The number of rows.
        groupings: A matrix from `build_membership_matrix` for each random effect, by name.
        shared_effect: An effect that is common to all rows, and so cannot be estimated from them.
            Its variance is a multiple of the variance between rows.
    """

    def __init__(
        self,
        size: int,
        groupings: Mapping[str, sparse.csr_array] | None = None,
        shared_effect: VarianceComponent = ZERO_COMPONENT,
    ) -> None:
        self.size, self._shared_effect = size, shared_effect
        if size < 2:
            return
        estimable_groupings = {
            name: matrix for name, matrix in (groupings or {}).items() if _is_estimable(matrix)
        }
        self._effect_names = ["row", *estimable_groupings]
        effects = [sparse.eye_array(size, format="csr"), *estimable_groupings.values()]
        # Group totals are scaled so that large and small groups have equal weight.
        scaled = [matrix.multiply(matrix.power(2).sum(axis=0) ** -0.5) for matrix in effects]
        self._total_matrices = [matrix.T.tocsr() for matrix in scaled]
        self._expected_squares = np.array(
            [[_compute_expected_squares(totals, effect) for effect in effects] for totals in scaled]
        )
        self_moments = np.array([_compute_expected_squares(matrix, matrix) for matrix in scaled])
        self._degrees_of_freedom = np.maximum(self._expected_squares[:, 0] ** 2 / self_moments, 1)
        self._precision = self_moments**-0.5
        self._loadings = np.array([np.sum(matrix.sum(axis=0) ** 2) for matrix in effects]) / size**2

    def compute_proportion_interval(self, outcomes: ArrayLike) -> IntervalLimits:
        """Return the Korn–Graubard interval for the proportion of `outcomes` that are true.

        This is the exact binomial interval at the effective sample size.
        """
        if self.size < 2:
            return None, None
        proportion = float(np.mean(np.asarray(outcomes)))
        if proportion in (0, 1):  # There is no variance to estimate, so assume independent rows.
            bound = TAIL_PROBABILITY ** (1 / self.size)
            return (0, 1 - bound) if proportion == 0 else (bound, 1)
        variance, degrees_of_freedom = self._estimate_mean_variance(outcomes)
        quantile_ratio = ndtri(TAIL_PROBABILITY) / stdtrit(degrees_of_freedom, TAIL_PROBABILITY)
        effective_size = max(proportion * (1 - proportion) / variance * quantile_ratio**2, 1)
        successes, failures = proportion * effective_size, (1 - proportion) * effective_size
        low = betaincinv(successes, failures + 1, TAIL_PROBABILITY)
        high = betaincinv(successes + 1, failures, 1 - TAIL_PROBABILITY)
        return float(low), float(high)

    def compute_median_interval(self, errors_km: ArrayLike) -> IntervalLimits:
        """Return Woodruff's interval for the median of `errors_km`.

        The interval for the proportion below the median is mapped through the empirical quantiles.
        """
        if self.size < 2:
            return None, None
        errors = fill_missing_errors(errors_km)
        sorted_errors = np.sort(errors)
        lower_median = sorted_errors[(self.size - 1) // 2]
        variance, degrees_of_freedom = self._estimate_mean_variance(errors <= lower_median)
        standard_error = np.sqrt(max(variance, 0.25 / self.size))
        margin = -stdtrit(degrees_of_freedom, TAIL_PROBABILITY) * standard_error
        rank = int((0.5 - margin) * self.size + 0.5)
        if rank < 1:
            return None, None
        return get_finite_value(sorted_errors[rank - 1]), get_finite_value(sorted_errors[-rank])

    def run_sign_test(self, signs: ArrayLike) -> float | None:
        """Return the two-sided p-value for 1 and -1 being equally likely in `signs`. Ties are 0."""
        if self.size < 2:
            return None
        signs = np.asarray(signs, float)
        statistic = abs(signs.sum()) - 1  # With the continuity correction.
        if statistic <= 0:
            return 1.0
        variance, degrees_of_freedom = self._estimate_mean_variance(signs)
        variance = max(variance, np.sum(signs**2) / self.size**2)
        return float(2 * stdtr(degrees_of_freedom, -statistic / self.size / np.sqrt(variance)))

    def estimate_variance_components(self, values: ArrayLike) -> dict[str, VarianceComponent]:
        """Estimate each estimable effect's contribution to the variance of the mean of `values`."""
        if self.size < 2:
            return {}
        residuals = np.asarray(values, float) - np.mean(np.asarray(values))
        squares = np.array([np.sum((totals @ residuals) ** 2) for totals in self._total_matrices])
        weighted_coefficients = self._expected_squares * self._precision[:, None]
        variances, _ = nnls(weighted_coefficients, squares * self._precision)
        contributions = variances * self._loadings
        components = map(VarianceComponent, contributions, self._degrees_of_freedom, strict=True)
        return dict(zip(self._effect_names, components, strict=True))

    def _estimate_mean_variance(self, values: ArrayLike) -> tuple[float, float]:
        """Return the variance of the mean of `values`, and its degrees of freedom.

        The variance is never below that for independent rows.
        """
        row_variance = float(np.var(np.asarray(values), ddof=1))
        shared_effect = VarianceComponent(
            self._shared_effect.variance * row_variance, self._shared_effect.degrees_of_freedom
        )
        components = [*self.estimate_variance_components(values).values(), shared_effect]
        variances, degrees_of_freedom = np.transpose(components)
        if variances.sum() <= row_variance / self.size:
            return row_variance / self.size, self.size - 1
        return variances.sum(), variances.sum() ** 2 / np.sum(variances**2 / degrees_of_freedom)


def apply_holm_correction(p_values: ArrayLike) -> list[float]:
    """Return Holm's adjustment of each of `p_values`, in the same order.

    statsmodels gives the same values, but importing it makes `compare` over a tenth slower.
    """
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(values.size, 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _is_estimable(membership: sparse.csr_array) -> bool:
    """Return whether `membership` has several groups, of which at least one has several rows."""
    return membership.shape[1] > 1 and (membership > 0).sum(axis=0).max() > 1


def _compute_expected_squares(totals: sparse.csr_array, effect: sparse.csr_array) -> float:
    """Return the expected sum of squares of the centred `totals` for unit variance in `effect`."""
    size, cross_product = totals.shape[0], totals.T @ effect
    total_sums, effect_sums = totals.sum(axis=0), effect.sum(axis=0)
    return float(
        cross_product.power(2).sum()
        - 2 * total_sums @ (cross_product @ effect_sums) / size
        + (total_sums @ total_sums) * (effect_sums @ effect_sums) / size**2
    )
