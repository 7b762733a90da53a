"""Accuracy by the number of workers per item, and by the density of the training data.

The density breakdown follows figures 4.1 and 4.2 of the 2012 report.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from geobaseline.analysis.accuracy import (
    compute_accuracy,
    compute_row_distances_km,
    get_finite_value,
)
from geobaseline.analysis.comparison import Comparison
from geobaseline.analysis.consensus import aggregate_answers
from geobaseline.analysis.summary_types import (
    DensityBandAccuracy,
    SubsampleAccuracy,
    WorkerCountAccuracy,
)
from geobaseline.corpus.sphere import FloatArray

MAX_WORKER_COUNT = 10
DRAW_COUNT = 6
MIN_ITEM_FRACTION = 0.25  # A worker count is evaluated if this many items have that many answers.

# The upper limit of each band, in training items per cell. The 2012 report's bands begin at 100,
# but smaller training sets need lower ones.
DENSITY_BAND_LIMITS = (0, 6, 25, 100, 400, 1600, 6400)
DENSITY_BAND_LABELS = (
    "0",
    *(f"{low + 1:,}–{high:,}" for low, high in pairwise(DENSITY_BAND_LIMITS)),
    f"over {DENSITY_BAND_LIMITS[-1]:,}",
)


def compute_accuracy_by_worker_count(comparison: Comparison) -> list[WorkerCountAccuracy]:
    """Score the best answer and the consensus of 1, 2, 3... answers per item of `comparison`.

    Every worker count is evaluated on the same items, with `DRAW_COUNT` samples of each.
    """
    answers = comparison.answers[["item", "lat", "lon", "error_km", "weight", "typical_km"]]
    if answers.empty:
        return []
    answer_counts = np.bincount(answers["item"])
    common_count = int(np.quantile(answer_counts, 1 - MIN_ITEM_FRACTION, method="lower"))
    max_worker_count = min(MAX_WORKER_COUNT, common_count)
    answers = answers[answer_counts[answers["item"]] >= max_worker_count]
    included_items, first_rows, item_indices = np.unique(
        answers["item"], return_index=True, return_inverse=True
    )
    truth = comparison.items.iloc[np.tile(included_items, DRAW_COUNT)]
    machine_median_km = None
    if system := comparison.primary_system:
        machine_km = comparison.get_machine_errors(system).errors_km[included_items]
        machine_median_km = get_finite_value(np.median(machine_km))

    # Each draw rotates one shuffled order by one position, so the answers are sampled evenly.
    shuffled_rows = np.lexsort([np.random.default_rng(0).random(item_indices.size), item_indices])
    accuracies: list[WorkerCountAccuracy] = []
    for worker_count in range(1, max_worker_count + 1):
        offsets = np.arange(DRAW_COUNT)[:, None, None] + np.arange(worker_count)
        positions = first_rows[:, None] + offsets % answer_counts[included_items, None]
        sample = answers.iloc[shuffled_rows[positions].ravel()]
        best_km = sample["error_km"].to_numpy().reshape(-1, worker_count).min(axis=1)
        consensus = aggregate_answers(sample.assign(item=np.arange(len(sample)) // worker_count))
        consensus_km = compute_row_distances_km(truth, consensus)
        accuracies.append(
            {
                "workers": worker_count,
                "n": included_items.size,
                "machine_median_km": machine_median_km,
                "best": _score_subsample(best_km, comparison.success_km),
                "consensus": _score_subsample(consensus_km, comparison.success_km),
            }
        )
    return accuracies


def build_density_grid(training: pd.DataFrame) -> np.ndarray:
    """Count the `training` items in each one-degree cell.

    The grid has 180 rows, from the south, and 360 columns, from the west.
    """
    return np.bincount(_compute_cell_indices(training), minlength=180 * 360).reshape(180, 360)


def compute_accuracy_by_density(
    comparison: Comparison, density_grid: np.ndarray
) -> list[DensityBandAccuracy]:
    """Score the primary system of `comparison` in each band of `density_grid` that has items.

    The consensus, which uses no training data, is scored on the same items as a control.
    """
    if not comparison.primary_system:
        return []
    densities = density_grid.ravel()[_compute_cell_indices(comparison.items)]
    bands = np.searchsorted(DENSITY_BAND_LIMITS, densities)
    machine = comparison.get_machine_errors(comparison.primary_system)
    consensus = comparison.humans["consensus"]
    consensus_bands = bands[consensus.item_indices]
    return [
        {
            "training_items": DENSITY_BAND_LABELS[band],
            "machine": compute_accuracy(machine.errors_km[bands == band]),
            "consensus": compute_accuracy(consensus.errors_km[consensus_bands == band]),
        }
        for band in np.unique(bands)
    ]


def _score_subsample(errors_km: FloatArray, success_km: float) -> SubsampleAccuracy:
    return {
        "median_km": float(np.median(errors_km)),
        "success": float(np.mean(errors_km <= success_km)),
    }


def _compute_cell_indices(coordinates: pd.DataFrame) -> np.ndarray:
    rows = np.minimum(np.floor(coordinates["lat"].to_numpy()) + 90, 179)
    columns = (np.floor(coordinates["lon"].to_numpy()) + 180) % 360
    return (rows * 360 + columns).astype(int)
