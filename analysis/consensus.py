"""Aggregates several workers' answers into one estimate, without the item's ground truth.

Each answer is weighted by its worker's skill and, to a lesser degree, by the errors of answers near
the same coordinates. Both are estimated on *other* items. The weighted medoid of an item's answers
is then refined by mean shift. The constants were tuned on GeoGuessr players' answers.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geobaseline.corpus.sphere import (
    EARTH_RADIUS_KM,
    FloatArray,
    convert_to_degrees,
    convert_to_vectors,
)

FOLD_COUNT = 10
SKILL_EXPONENT = 1.25
SKILL_PRIOR_ANSWERS = 5  # Pseudo-count that shrinks a worker's effect towards the average.
LOCATION_EXPONENT = 0.4
LOCATION_NEIGHBOUR_COUNT = 20
MAX_CANDIDATES = 12  # Only this many of an item's highest-weighted answers are tried as the medoid.
AGREEMENT_SCALE = 0.25  # Distances below this fraction of the typical error cost about the same.
BANDWIDTH_FACTOR = 8  # Kernel bandwidth, in distances from the medoid to its nearest neighbour.
MEAN_SHIFT_ITERATIONS = 6


def weight_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `weight` and `typical_km` to `answers`, both estimated on other items.

    `answers` has `item` (an index from 0), `worker, lat, lon` and `error_km`. `typical_km` is the
    median error in the other folds.
    """
    points = convert_to_vectors(answers["lat"], answers["lon"])
    item_indices, errors_km = answers["item"].to_numpy(), answers["error_km"].to_numpy()
    worker_indices, worker_names = pd.factorize(answers["worker"])
    log_errors = np.log1p(errors_km)
    # Residuals are relative to the item's other answers, which removes the item's difficulty.
    other_counts = np.bincount(item_indices)[item_indices] - 1
    item_totals = np.bincount(item_indices, log_errors)[item_indices]
    residuals = ((other_counts + 1) * log_errors - item_totals) / np.maximum(other_counts, 1)

    penalties, typical_km = np.zeros(item_indices.size), np.full(item_indices.size, 1000.0)
    for fold in np.unique(item_indices % FOLD_COUNT):
        holdout_mask = item_indices % FOLD_COUNT == fold
        training_mask = ~holdout_mask
        if not training_mask.any():
            continue
        workers = worker_indices[training_mask]
        answer_counts = np.bincount(workers, other_counts[training_mask] > 0, worker_names.size)
        residual_totals = np.bincount(workers, residuals[training_mask], worker_names.size)
        worker_effects = (residual_totals / (answer_counts + SKILL_PRIOR_ANSWERS))[worker_indices]
        location_effects = _average_over_neighbours(
            points[training_mask],
            (log_errors - worker_effects)[training_mask],
            points[holdout_mask],
        )
        penalties[holdout_mask] = (
            SKILL_EXPONENT * worker_effects[holdout_mask] + LOCATION_EXPONENT * location_effects
        )
        typical_km[holdout_mask] = max(np.median(errors_km[training_mask]), 0.001)
    return answers.assign(weight=np.exp(-penalties), typical_km=typical_km)


def aggregate_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """Return one row of `lat, lon` for each item of `answers`, which come from `weight_answers`."""
    answers = answers.iloc[np.lexsort([-answers["weight"], answers["item"]])]
    item_indices, weights = answers["item"].to_numpy(), answers["weight"].to_numpy()
    typical_km = answers["typical_km"].to_numpy()
    points = convert_to_vectors(answers["lat"], answers["lon"])
    _, first_rows, answer_counts = np.unique(item_indices, return_index=True, return_counts=True)

    def compute_chord_km(centres: FloatArray) -> FloatArray:
        # Chords rank like arcs, and are accurate enough at the distances that have weight.
        return EARTH_RADIUS_KM * np.linalg.norm(points - centres[item_indices], axis=1)

    def compute_costs(centres: FloatArray) -> FloatArray:
        log_distances = np.log(compute_chord_km(centres) + AGREEMENT_SCALE * typical_km)
        return np.add.reduceat(weights * log_distances, first_rows)

    ranks = range(min(MAX_CANDIDATES, int(answer_counts.max())))
    candidate_rows = np.array([first_rows + rank % answer_counts for rank in ranks])
    costs = [compute_costs(points[rows]) for rows in candidate_rows]
    medoid_rows = candidate_rows[np.argmin(np.round(costs, 9), axis=0), np.arange(first_rows.size)]
    centres = points[medoid_rows]

    # An adaptive bandwidth keeps an imprecise answer from displacing two that nearly coincide.
    distances_km = compute_chord_km(centres)
    distances_km[medoid_rows] = np.inf
    nearest_km = np.minimum.reduceat(distances_km, first_rows)[item_indices]
    bandwidth_km = np.clip(BANDWIDTH_FACTOR * nearest_km, 0.001, typical_km)
    for _ in range(MEAN_SHIFT_ITERATIONS):
        kernel_weights = weights * np.exp(-0.5 * (compute_chord_km(centres) / bandwidth_km) ** 2)
        centres = np.add.reduceat(points * kernel_weights[:, None], first_rows)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    lat, lon = convert_to_degrees(centres)
    return pd.DataFrame({"lat": lat, "lon": lon})


def _average_over_neighbours(
    points: FloatArray, values: FloatArray, query_points: FloatArray
) -> FloatArray:
    """Return the mean of `values` at the `points` nearest to each of `query_points`."""
    neighbour_ranks = range(1, min(LOCATION_NEIGHBOUR_COUNT, len(points)) + 1)
    _, neighbour_rows = KDTree(points, balanced_tree=False).query(query_points, neighbour_ranks)
    return values[neighbour_rows].mean(axis=1)
