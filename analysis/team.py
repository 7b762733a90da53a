"""Selects the consensus or a system for each item, as the 2013 paper's conclusion proposes.

The selection rule is a ridge regression on the difference of their log errors. Its features need no
ground truth: the spread of the answers, the prediction's distance from them, and its radius. Each
item is decided by a rule that was fitted on other uploaders' items.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geobaseline.analysis.accuracy import compute_row_distances_km
from geobaseline.analysis.comparison import Comparison, ErrorSample
from geobaseline.analysis.summary_types import HumanBaseline
from geobaseline.corpus.sphere import FloatArray

FOLD_COUNT = 10
MIN_ITEM_COUNT = 20
RIDGE_PENALTY = 10
MIN_FEATURE_SCALE = 0.1  # Keeps standardization from amplifying a nearly constant feature.


class TeamResult(NamedTuple):
    """The errors of the selection rule, and for each item whether it selected the system."""

    errors: ErrorSample
    machine_mask: np.ndarray


def cross_validate_team(comparison: Comparison, system: str) -> TeamResult | None:
    """Select the consensus or the prediction of `system` for each item of `comparison`.

    Returns None if there are fewer than `MIN_ITEM_COUNT` items, or only one uploader.
    """
    consensus = comparison.humans["consensus"]
    machine_km = comparison.get_machine_errors(system).errors_km
    folds = comparison.uploader_indices % FOLD_COUNT
    if consensus.item_indices.size < MIN_ITEM_COUNT or folds.max() == 0:
        return None
    predicted_mask = np.isfinite(machine_km)
    features = _build_features(comparison, system)
    gains = np.log1p(consensus.errors_km) - np.log1p(machine_km)
    machine_mask = np.zeros(predicted_mask.size, bool)
    for fold in np.unique(folds):
        training_mask = predicted_mask & (folds != fold)
        holdout_mask = predicted_mask & (folds == fold)
        if training_mask.any():
            predicted_gains = predict_with_ridge(
                features[training_mask], gains[training_mask], features[holdout_mask]
            )
            machine_mask[holdout_mask] = predicted_gains > 0
    errors_km = np.where(machine_mask, machine_km, consensus.errors_km)
    return TeamResult(
        ErrorSample(errors_km, consensus.item_indices, consensus.sample), machine_mask
    )


def compute_oracle_errors(
    comparison: Comparison, system: str, baseline: HumanBaseline
) -> ErrorSample:
    """Return the smaller error of `system` and `baseline` for each item of `comparison`.

    The oracle selects with the ground truth, so no selection rule can have smaller errors.
    """
    humans = comparison.humans[baseline]
    machine_km = comparison.get_machine_errors(system).errors_km[humans.item_indices]
    return ErrorSample(np.minimum(humans.errors_km, machine_km), humans.item_indices, humans.sample)


def predict_with_ridge(
    features: FloatArray, targets: FloatArray, query_features: FloatArray
) -> FloatArray:
    """Fit a ridge regression of `targets` on standardized `features`, and predict `query_features`.

    scikit-learn gives the same values, but importing it makes `compare` over a tenth slower.
    """
    centre, scale = features.mean(axis=0), np.maximum(features.std(axis=0), MIN_FEATURE_SCALE)
    features = (features - centre) / scale
    penalty = RIDGE_PENALTY * np.eye(centre.size)
    coefficients = np.linalg.solve(features.T @ features + penalty, features.T @ targets)
    return targets.mean() + (query_features - centre) / scale @ coefficients


def _build_features(comparison: Comparison, system: str) -> FloatArray:
    answers, predictions = comparison.answers, comparison.machines[system]
    item_indices = answers["item"].to_numpy()
    _, first_rows, answer_counts = np.unique(item_indices, return_index=True, return_counts=True)

    def compute_log_distances(estimates: pd.DataFrame) -> FloatArray:
        """Return the log distance from each answer to its item's row of `estimates`."""
        coordinates = estimates[["lat", "lon"]].iloc[item_indices]
        return np.log1p(compute_row_distances_km(answers, coordinates))

    consensus_distances = compute_log_distances(comparison.consensus)
    machine_distances = compute_log_distances(predictions)
    base_features = np.column_stack(
        [
            np.add.reduceat(consensus_distances, first_rows) / answer_counts,
            np.maximum.reduceat(consensus_distances, first_rows),
            np.minimum.reduceat(machine_distances, first_rows),
            np.log1p(predictions["radius_km"].clip(0, 20_000)),
            predictions["radius_km"].isna(),
            np.ones(first_rows.size),
        ]
    )
    # The possible gain or loss grows with the disagreement, so each feature interacts with it.
    disagreement = np.log1p(compute_row_distances_km(comparison.consensus, predictions))
    return np.nan_to_num(np.hstack([base_features, base_features * disagreement[:, None]]))
