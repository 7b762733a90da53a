"""Statistics of the qualification test (2013 paper, section 4.1 and figure 3)."""

import pandas as pd

from geobaseline.analysis.accuracy import get_finite_value
from geobaseline.analysis.intervals import ClusteredSample
from geobaseline.analysis.summary_types import PassRate, QualificationSummary

DEFAULT_COHORT = "crowd"


def summarise_qualification(answers: pd.DataFrame, pass_km: float) -> QualificationSummary:
    """Compute pass rates, accuracy by item and cohort, and the relation of time to accuracy.

    `answers` has the columns of `Results.qualification`. An answer within `pass_km` is correct.
    """
    answers = answers.assign(
        cohort=answers["cohort"].fillna("").replace("", DEFAULT_COHORT),
        correct=answers["error_km"] <= pass_km,
    ).astype({"error_km": float, "seconds": float, "passed": "boolean"})
    workers = answers.groupby("worker", as_index=False).agg(
        cohort=("cohort", "first"),
        passed=("passed", "first"),
        median_km=("error_km", "median"),
        median_seconds=("seconds", "median"),
    )
    items = answers.groupby(["id", "cohort"], as_index=False).agg(
        n=("correct", "size"), median_km=("error_km", "median"), within_pass_km=("correct", "mean")
    )
    # Workers in a pilot are not graded.
    graded_workers = workers.dropna(subset="passed").astype({"passed": bool})
    timed_workers = graded_workers.dropna()
    correlations = timed_workers[["median_seconds", "median_km"]].corr("spearman", min_periods=3)
    return {
        **_compute_pass_rate(graded_workers),
        "pass_km": pass_km,
        "cohorts": {
            name: _compute_pass_rate(cohort) for name, cohort in graded_workers.groupby("cohort")
        },
        "cohort_sizes": workers.groupby("cohort").size().to_dict(),
        "items": items.to_dict("records"),
        "times": timed_workers.to_dict("records"),
        "time_error_correlation": get_finite_value(correlations.iloc[0, 1]),
    }


def _compute_pass_rate(workers: pd.DataFrame) -> PassRate:
    if workers.empty:
        return {"workers": 0, "passed": 0, "pass_rate": None, "ci95": {"pass_rate": None}}
    interval = ClusteredSample(len(workers)).compute_proportion_interval(workers["passed"])
    return {
        "workers": len(workers),
        "passed": int(workers["passed"].sum()),
        "pass_rate": float(workers["passed"].mean()),
        "ci95": {"pass_rate": list(interval)},
    }
