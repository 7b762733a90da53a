"""Posterior distributions over locations, and point predictions derived from them.

A distribution is an array of probabilities over a fixed set of coordinates. The predictions of
several systems are combined by multiplying their likelihoods as independent evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from geobaseline.corpus.sphere import FloatArray, compute_distance_km, convert_to_vectors
from geobaseline.machine.atlas import Atlas
from geobaseline.machine.protocol import Prediction
from geobaseline.machine.text.indexing.training_records import (
    compute_squared_chords,
    compute_voxel_ids,
)
from geobaseline.machine.uploaders import encode_uploaders

# The last bin is unbounded.
ERROR_BIN_EDGES_KM = np.array([1.0, 5, 25, 100, 400, 1500, 5000])
# A prediction maximizes its expected accuracy at these thresholds.
SCORE_THRESHOLDS_KM = (5.0, 25.0, 200.0, 750.0)
SHORTLIST_SIZE = 30
MIN_PROBABILITY = 2e-5
DEFAULT_RADIUS_KM = 2000.0
OUTLIER_PROBABILITY = 0.1  # The weight of the uniform term in each likelihood.
# The probability that an item is unlike all training items, so that all similarity-based components
# fail together. A text-based component that is confident about the town keeps this weight, however
# many of them agree.
OUT_OF_DISTRIBUTION_PROBABILITY = 0.4
TOWN_BIN_COUNT = 3  # The number of error bins that lie within one town.
# Added to the likelihood ratios of a `DistributionPrediction`, so that none is zero.
DISTRIBUTION_SMOOTHING = 0.02
PREDICTED_LOCATION_PRIOR = 1e-5  # The prior of coordinates that only a component has predicted.
# Favours a component's coordinates, which are more precise than the nearest atlas location.
PREFERRED_SCORE_FACTOR = 1.5
MAX_TRAINING_LOCATIONS = 2000


@dataclass(frozen=True, slots=True)
class DistributionPrediction(Prediction):
    """A prediction that also has a probability for each atlas location."""

    probabilities: NDArray[np.floating] = field(kw_only=True, compare=False, repr=False)


class CalibratedPrediction(NamedTuple):
    """A component's prediction, with the distribution of its error."""

    prediction: Prediction
    bin_probabilities: FloatArray  # The probability that the error lies in each error bin.
    is_similarity_based: bool = False  # True for visual or acoustic similarity, False for text.


def get_error_bins(errors_km: FloatArray) -> NDArray[np.intp]:
    """Return the index of the error bin for each of `errors_km`."""
    return np.searchsorted(ERROR_BIN_EDGES_KM, errors_km)


def get_effective_radius(prediction: Prediction) -> float:
    """Return `prediction.radius_km`, with a default if it is None and a minimum of 1 km."""
    radius_km = DEFAULT_RADIUS_KM if prediction.radius_km is None else prediction.radius_km
    return float(max(radius_km, ERROR_BIN_EDGES_KM[0]))


def estimate_error_distribution(prediction: Prediction) -> CalibratedPrediction:
    """Estimate the probability of each error bin without calibration data.

    The error is assumed to follow a log-logistic distribution with median `prediction.radius_km`.
    """
    radius_km = get_effective_radius(prediction)
    cumulative_probabilities = ERROR_BIN_EDGES_KM / (ERROR_BIN_EDGES_KM + radius_km)
    return CalibratedPrediction(prediction, np.diff(cumulative_probabilities, prepend=0, append=1))


def select_best_location(
    lat: FloatArray,
    lon: FloatArray,
    probabilities: FloatArray,
    preferred_indices: Sequence[int] = (),
    shortlist_size: int = SHORTLIST_SIZE,
) -> tuple[int, float]:
    """Select the location with the best expected accuracy at `SCORE_THRESHOLDS_KM`.

    Args:
        lat: The latitude of each location, in degrees.
        lon: The longitude of each location, in degrees.
        probabilities: The probability of each location.
        preferred_indices: Locations that are always candidates, and whose score is multiplied by
            `PREFERRED_SCORE_FACTOR`.
        shortlist_size: How many of the most probable locations are also candidates.

    Returns:
        The index of the selected location, and the median of its error in km.
    """
    top_indices = np.argsort(-probabilities, kind="stable")[:shortlist_size]
    shortlist = np.array([*preferred_indices, *top_indices], int)
    support = np.flatnonzero(probabilities > MIN_PROBABILITY)
    squared_distances = compute_squared_chords(
        convert_to_vectors(lat[shortlist], lon[shortlist]),
        convert_to_vectors(lat[support], lon[support]),
    )
    # For each threshold, a smooth step from 1 within it to 0 beyond it.
    fourth_powers = np.square(squared_distances, dtype=np.float32)
    scores = sum(km**4 / (km**4 + fourth_powers) for km in SCORE_THRESHOLDS_KM)
    expected_scores = np.dot(scores, probabilities[support])
    expected_scores[: len(preferred_indices)] *= PREFERRED_SCORE_FACTOR
    best_index = int(shortlist[expected_scores.argmax()])
    errors_km = compute_distance_km(lat[best_index], lon[best_index], lat, lon)
    median_km = np.quantile(errors_km, 0.5, weights=probabilities, method="inverted_cdf")
    return best_index, float(median_km)


class SpatialPrior:
    """The distribution of item locations before any evidence.

    It is a mixture of the `atlas` prior and the upload clusters in `training`. The weight of the
    training data grows with its size.
    """

    def __init__(self, atlas: Atlas, training: pd.DataFrame) -> None:
        clusters = deduplicate_upload_clusters(training, size_km=2)
        clusters = clusters.sample(min(len(clusters), MAX_TRAINING_LOCATIONS), random_state=0)
        training_weight = 0.6 * len(clusters) / (len(clusters) + 30)
        self.atlas = atlas
        self._lat = np.r_[atlas.lat, clusters["lat"].to_numpy(float)]
        self._lon = np.r_[atlas.lon, clusters["lon"].to_numpy(float)]
        self._probabilities = np.r_[
            (1 - training_weight) * atlas.prior,
            np.full(len(clusters), training_weight / max(1, len(clusters))),
        ]
        self._atlas_indices = atlas.find_nearest(self._lat, self._lon)
        self._atlas_indices[: len(atlas)] = np.arange(len(atlas))
        # The same distribution, summed by nearest atlas location.
        totals = np.bincount(self._atlas_indices, self._probabilities)
        self.atlas_probabilities: FloatArray = totals.astype(float)

    def combine_predictions(
        self, calibrated_predictions: Sequence[CalibratedPrediction]
    ) -> Prediction:
        """Return the best point prediction under the posterior of `calibrated_predictions`.

        If the result is one of the inputs, it keeps that input's `evidence` and `match`.
        """
        predictions = [calibrated.prediction for calibrated in calibrated_predictions]
        input_lat, input_lon = np.array([(p.lat, p.lon) for p in predictions]).T
        # The candidate locations are the inputs, followed by the locations of the prior.
        lat, lon = np.r_[input_lat, self._lat], np.r_[input_lon, self._lon]
        atlas_indices = np.r_[self.atlas.find_nearest(input_lat, input_lon), self._atlas_indices]
        prior = np.r_[np.full(len(predictions), PREDICTED_LOCATION_PRIOR), self._probabilities]

        posterior, similarity_ratios, town_probability = prior.copy(), np.ones(len(prior)), 0.0
        for calibrated in calibrated_predictions:
            ratios = self._compute_likelihood_ratios(calibrated, lat, lon, atlas_indices, prior)
            if calibrated.is_similarity_based:
                similarity_ratios *= ratios
            else:
                posterior *= ratios
                town_bins = calibrated.bin_probabilities[:TOWN_BIN_COUNT]
                town_probability = max(town_probability, town_bins.sum())
        discount = OUT_OF_DISTRIBUTION_PROBABILITY * town_probability
        posterior *= (1 - discount) * similarity_ratios / (prior @ similarity_ratios) + discount

        # Only a full distribution can support a location that no component predicted.
        has_distribution = any(isinstance(p, DistributionPrediction) for p in predictions)
        best_index, radius_km = select_best_location(
            lat,
            lon,
            posterior / posterior.sum(),
            preferred_indices=range(len(predictions)),
            shortlist_size=SHORTLIST_SIZE if has_distribution else 0,
        )
        # Component errors are correlated, so the radius is at least the smallest input radius.
        radius_km = max(radius_km, min(map(get_effective_radius, predictions)))
        if best_index < len(predictions):
            return replace(predictions[best_index], radius_km=radius_km)
        evidence = f"Most likely near {self.atlas.get_label(atlas_indices[best_index])}"
        return Prediction(float(lat[best_index]), float(lon[best_index]), radius_km, evidence)

    def _compute_likelihood_ratios(
        self,
        calibrated: CalibratedPrediction,
        lat: FloatArray,
        lon: FloatArray,
        atlas_indices: NDArray[np.intp],
        prior: FloatArray,
    ) -> FloatArray:
        """Return the ratio of posterior to `prior` at each `lat`, `lon`, given `calibrated`."""
        prediction, bin_probabilities, _ = calibrated
        bin_indices = get_error_bins(compute_distance_km(prediction.lat, prediction.lon, lat, lon))
        bin_priors = np.bincount(bin_indices, prior, len(bin_probabilities))
        # An empty bin's probability goes to the next inner bin. The innermost is never empty.
        nonempty_bins = np.flatnonzero(bin_priors)
        bin_ratios = np.zeros(len(bin_probabilities))
        # Ratios must not increase with distance, or a sparse outer bin could outweigh the predicted
        # location.
        bin_ratios[nonempty_bins] = isotonic_regression(
            np.add.reduceat(bin_probabilities, nonempty_bins) / bin_priors[nonempty_bins],
            weights=bin_priors[nonempty_bins],
            increasing=False,
        ).x
        likelihood = bin_ratios[bin_indices]
        if isinstance(prediction, DistributionPrediction):
            # Redistribute the probability within each bin.
            atlas_ratios = prediction.probabilities / self.atlas_probabilities
            unbinned_ratios = atlas_ratios[atlas_indices] + DISTRIBUTION_SMOOTHING
            bin_totals = np.bincount(bin_indices, prior * unbinned_ratios)
            likelihood *= unbinned_ratios * bin_priors[bin_indices] / bin_totals[bin_indices]
            # Bins are coarse, so average with the unbinned ratios.
            likelihood = (likelihood + unbinned_ratios) / 2
        return (1 - OUTLIER_PROBABILITY) * likelihood + OUTLIER_PROBABILITY


def deduplicate_upload_clusters(training: pd.DataFrame, size_km: float) -> pd.DataFrame:
    """Return one row of `training` per uploader in each cell of side `size_km`.

    A burst of uploads from one location then counts once.
    """
    cell_ids = compute_voxel_ids(convert_to_vectors(training["lat"], training["lon"]), size_km)
    keys = pd.DataFrame({"cell": cell_ids, "uploader": encode_uploaders(training["user"])})
    return training[~keys.duplicated().to_numpy()]
