"""Calibration of a `fusion` component: its errors on held-out items, by predicted radius."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd
from scipy.stats import gmean

from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.corpus.items import TEXT_FIELDS, Item, ItemView, build_view
from geobaseline.corpus.sphere import FloatArray, compute_distance_km
from geobaseline.machine.posterior import (
    estimate_error_distribution,
    get_effective_radius,
    get_error_bins,
)
from geobaseline.machine.protocol import CannotTrain, Prediction, System
from geobaseline.machine.uploaders import encode_uploaders
from geobaseline.machine.workspace import Workspace

FOLD_COUNT = 3
MAX_TEXT_TRIALS = 1500
TRAINING_MEDIA_PER_TRIAL = 4
# The uncalibrated error distribution has the weight of this many trials.
STATED_RADIUS_PSEUDOCOUNT = 8.0
LOG_RADIUS_BANDWIDTH = 0.8  # The kernel bandwidth for weighting trials with a similar radius.


@dataclass(frozen=True)
class ErrorCalibration:
    """A component's held-out trials: the predicted radius, actual error and weight of each."""

    radius_km: FloatArray = field(default_factory=lambda: np.zeros(0))
    error_km: FloatArray = field(default_factory=lambda: np.zeros(0))
    weight: FloatArray = field(default_factory=lambda: np.zeros(0))

    def estimate_bin_probabilities(self, prediction: Prediction) -> FloatArray:
        """Estimate each error bin's probability from trials with a radius like `prediction`'s."""
        uncalibrated = estimate_error_distribution(prediction).bin_probabilities
        log_ratios = np.log(self.radius_km / get_effective_radius(prediction))
        # The kernel is heavy-tailed, so an inaccurate component gains little by predicting an
        # unusually small radius.
        weights = self.weight / (1 + (log_ratios / LOG_RADIUS_BANDWIDTH) ** 2) ** 1.5
        trial_counts = np.bincount(get_error_bins(self.error_km), weights, len(uncalibrated))
        bin_counts = STATED_RADIUS_PSEUDOCOUNT * uncalibrated + trial_counts
        return bin_counts / bin_counts.sum()

    def compute_mean_error_km(self) -> float:
        """Return the weighted geometric mean of 1 + the error, or infinity without trials."""
        return gmean(1 + self.error_km, weights=self.weight) if len(self.weight) else np.inf


def fit_calibration(
    create_system: Callable[[], System],
    training: pd.DataFrame,
    workspace: Workspace,
    max_media_trials: int,
) -> ErrorCalibration:
    """Measure a system's errors by cross-validation, with folds of disjoint uploaders.

    Args:
        create_system: Returns a new unfitted instance of the system.
        training: The items that are split into folds.
        workspace: Passed to the system's `fit` and `predict`.
        max_media_trials: The maximum number of held-out predictions, if the system needs images or
            audio. Otherwise `MAX_TEXT_TRIALS` applies.
    """
    system = create_system()
    media_columns = sorted(system.needs - {"text"})
    uploader_ids = encode_uploaders(training["user"])
    row_order = _interleave_uploaders(uploader_ids)
    row_order = row_order[(training[media_columns] != "").all(axis=1).to_numpy()[row_order]]
    fold_indices = np.full(len(training), -1)
    fold_indices[row_order] = pd.factorize(uploader_ids[row_order])[0] % FOLD_COUNT

    max_trials = max_media_trials if media_columns else MAX_TEXT_TRIALS
    sample_size = TRAINING_MEDIA_PER_TRIAL * max_trials
    sample = training.copy()
    for column in media_columns:
        sample.iloc[row_order[sample_size:], sample.columns.get_loc(column)] = ""
    # Text-only items would only slow down a system that does not use text.
    is_usable = (sample[media_columns] != "").all(axis=1).to_numpy() | ("text" in system.uses)
    if len(row_order) >= sample_size and not media_columns:
        # One fold has enough trials, so the system needs to be fitted only once.
        trial_rows = row_order[fold_indices[row_order] == 0][:max_trials]
    else:
        trial_rows = row_order[:max_trials]

    trials = []
    for fold_index in np.unique(fold_indices[trial_rows]):
        holdout_rows = trial_rows[fold_indices[trial_rows] == fold_index]
        fold_training = sample[is_usable & ~np.isin(uploader_ids, uploader_ids[holdout_rows])]
        system = create_system()
        try:
            system.fit(fold_training.reset_index(drop=True), workspace)
        except CannotTrain:
            continue
        predictions = system.predict(_build_full_views(training.iloc[holdout_rows]), workspace)
        trials += [
            (row, prediction.lat, prediction.lon, get_effective_radius(prediction))
            for row, prediction in zip(holdout_rows, predictions, strict=True)
            if prediction
        ]
    if not trials:
        return ErrorCalibration()
    rows, lat, lon, radii_km = map(np.array, zip(*trials, strict=True))
    errors_km = compute_distance_km(lat, lon, *training[["lat", "lon"]].to_numpy(float)[rows].T)
    _, uploader_indices, upload_counts = np.unique(
        uploader_ids[rows], return_inverse=True, return_counts=True
    )
    # Items by one uploader are correlated.
    weight = 1 / np.sqrt(upload_counts[uploader_indices], dtype=float)
    return ErrorCalibration(radii_km, errors_km, weight)


def _interleave_uploaders(uploader_ids: np.ndarray) -> np.ndarray:
    """Return shuffled row indices, in round-robin order over `uploader_ids`."""
    shuffled = np.random.default_rng(0).permutation(len(uploader_ids))
    rank_in_uploader = pd.Series(shuffled).groupby(uploader_ids[shuffled]).cumcount()
    return shuffled[np.argsort(rank_in_uploader, kind="stable")]


def _build_full_views(items: pd.DataFrame) -> list[ItemView]:
    """Return a view of each of `items` under the condition with the most modalities."""
    condition = max(CONDITIONS.values(), key=lambda condition: len(condition.inputs))
    rows = items[[item_field.name for item_field in fields(Item)]].to_numpy()
    return [build_view(Item(*row), condition.name, TEXT_FIELDS) for row in rows]
