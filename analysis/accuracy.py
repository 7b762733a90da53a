"""Distance errors and their accuracy statistics.

Errors are in kilometres. NaN stands for a missing prediction, which counts as a failure: it is
included in `n`, is within no threshold, and ranks last for the median.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geobaseline.analysis.summary_types import Accuracy
from geobaseline.corpus.sphere import FloatArray, compute_distance_km

THRESHOLDS_KM = (0.01, 0.05, 0.1, 1, 5, 10, 25, 50, 100, 150, 200, 750, 1000, 2500)


def compute_row_distances_km(first: pd.DataFrame, second: pd.DataFrame) -> FloatArray:
    """Return the distance between each row of `first` and the same row of `second`.

    Both have the columns `lat, lon`. Rows are paired by position, not by index label.
    """
    return compute_distance_km(first["lat"], first["lon"], second["lat"], second["lon"])


def compute_prediction_errors_km(truth: pd.DataFrame, predictions: pd.DataFrame) -> pd.Series:
    """Return the error of `predictions` for each row of `truth`, indexed by id.

    Both have the columns `id, lat, lon`, with unique ids. An item without a prediction gets NaN.
    """
    aligned_predictions = predictions.set_index("id")[["lat", "lon"]].reindex(truth["id"])
    errors_km = compute_row_distances_km(truth, aligned_predictions)
    return pd.Series(errors_km, index=aligned_predictions.index, name="error_km")


def compute_answer_errors_km(truth: pd.DataFrame, answers: pd.DataFrame) -> FloatArray:
    """Return the distance from `truth` of each row of `answers`, in which ids may repeat."""
    aligned_truth = truth.set_index("id")[["lat", "lon"]].reindex(answers["id"])
    return compute_row_distances_km(aligned_truth, answers)


def fill_missing_errors(errors: ArrayLike) -> FloatArray:
    """Replace NaN in `errors` with infinity, so that a missing prediction ranks last."""
    values = np.asarray(errors, float)
    return np.where(np.isnan(values), np.inf, values)


def compute_accuracy(errors_km: ArrayLike) -> Accuracy:
    """Summarise `errors_km` as values that are valid in strict JSON.

    The median is None if half or more are missing. If `errors_km` is empty, so are the proportions.
    """
    errors = fill_missing_errors(errors_km)
    return {
        "n": errors.size,
        "missing": int(np.isinf(errors).sum()),
        "median_km": get_finite_value(np.median(errors)) if errors.size else None,
        "within_km": {f"{km:g}": compute_proportion(errors <= km) for km in THRESHOLDS_KM},
    }


def compute_proportion(outcomes: ArrayLike) -> float | None:
    """Return the proportion of `outcomes` that are true, or None if there are none."""
    return float(np.mean(np.asarray(outcomes))) if np.size(outcomes) else None


def get_finite_value(value: float) -> float | None:
    """Return `value` as a float, or None if it is NaN or infinite, which JSON cannot represent."""
    return float(value) if np.isfinite(value) else None
