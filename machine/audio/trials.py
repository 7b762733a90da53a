"""Verification trials on held-out tracks, and their equal error rate (2012, 5.5 and 5.6).

A trial scores one track against one city. It is a target trial if the track is from that city, and
otherwise an impostor trial.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

FOLD_COUNT = 4
TARGET_TRIAL_COUNT = 300  # No further fold is trained once this many tracks have been scored.


class HoldoutScores(NamedTuple):
    """Scores, tracks by cities. NaN if a track was not held out or a city had no model."""

    disjoint_uploaders: np.ndarray  # The training fold had no track by the same uploader.
    shared_uploaders: np.ndarray  # The training fold had other tracks by the same uploader.


def compute_holdout_scores(
    train_and_score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    city_labels: np.ndarray,
    uploader_ids: np.ndarray,
) -> HoldoutScores:
    """Score held-out tracks by cross-validation over uploaders.

    Args:
        train_and_score: Called as `train_and_score(training_mask, training_labels)`. It trains on
            the masked tracks and returns the scores of the others. It must also retrain the
            background model: one that was trained on the held-out tracks lies midway between them
            and their cities' other tracks, which can make every trial fail.
        city_labels: Each track's city index, or -1 for none.
        uploader_ids: Each track's uploader.
    """
    result = HoldoutScores(*np.full((2, len(city_labels), city_labels.max() + 1), np.nan))
    trial_count = 0
    for disjoint_mask, shared_mask in _generate_folds(city_labels, uploader_ids):
        training_mask = ~disjoint_mask & ~shared_mask
        trained_cities = np.unique(city_labels[training_mask & (city_labels >= 0)])
        if len(trained_cities) < 2 or training_mask.all():
            continue
        fold_labels = np.where(city_labels < 0, -1, trained_cities.searchsorted(city_labels))
        scores = train_and_score(training_mask, fold_labels[training_mask])
        for table, holdout_mask in zip(result, (disjoint_mask, shared_mask), strict=True):
            table[np.ix_(holdout_mask, trained_cities)] = scores[holdout_mask[~training_mask]]
        trial_count += np.isin(city_labels[disjoint_mask], trained_cities).sum()
        if trial_count >= TARGET_TRIAL_COUNT:
            break
    return result


def compute_equal_error_rate(scores: np.ndarray, city_labels: np.ndarray) -> float | None:
    """Return the miss rate where it equals the false alarm rate, or None without trials.

    `scores` has a row per track and a column per city, and `city_labels` gives each track's city.
    All cities are weighted equally, or a bias towards large cities would beat random guessing.
    """
    is_target, is_scored = city_labels[:, None] == np.arange(scores.shape[1]), ~np.isnan(scores)
    is_scored &= (is_target & is_scored).any(axis=1, keepdims=True)
    usable = (is_scored & is_target).any(axis=0) & (is_scored & ~is_target).any(axis=0)
    if not usable.any():
        return None
    scores, is_target, is_scored = scores[:, usable], is_target[:, usable], is_scored[:, usable]
    weights = 1 / np.where(
        is_target, (is_scored & is_target).sum(axis=0), (is_scored & ~is_target).sum(axis=0)
    )
    false_alarm_rates, hit_rates, _ = roc_curve(
        is_target[is_scored], scores[is_scored], sample_weight=weights[is_scored]
    )
    return float(np.interp(1, false_alarm_rates + hit_rates, false_alarm_rates))


def _generate_folds(
    city_labels: np.ndarray, uploader_ids: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the disjoint-uploader and the shared-uploader holdout mask of each fold.

    The first has all tracks of a quarter of `uploader_ids`. The second has every third track of
    another quarter.
    """
    _, first_rows, uploader_ids = np.unique(uploader_ids, return_index=True, return_inverse=True)
    # Assign uploaders round-robin in order of city, so that each city is in every fold.
    order = np.lexsort((np.random.default_rng(0).random(len(first_rows)), city_labels[first_rows]))
    fold_indices = (order.argsort() % FOLD_COUNT)[uploader_ids]
    is_shared_holdout = pd.Series(city_labels).groupby(uploader_ids).cumcount().to_numpy() % 3 == 1
    for fold_index in range(FOLD_COUNT):
        yield (
            fold_indices == fold_index,
            is_shared_holdout & (fold_indices == (fold_index + 1) % FOLD_COUNT),
        )
