"""The coordinates and uploaders of the training records, and the prior that they define.

Records by one uploader are strongly correlated, so the text systems count uploaders, not records.
An *upload cluster* is the records of one uploader in one voxel of `UPLOAD_CLUSTER_KM`.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from geobaseline.corpus.sphere import (
    EARTH_RADIUS_KM,
    FloatArray,
    compute_distance_km,
    convert_to_vectors,
)
from geobaseline.machine.protocol import CannotTrain, Prediction
from geobaseline.machine.ragged_arrays import IntArray, mark_run_starts

# The 2012 report's prior, near New York. About half of Flickr's uploaders are within the radius.
DEFAULT_PRIOR_RADIUS_KM = 6000.0
DEFAULT_PRIOR = Prediction(40.71257011, -74.10224, DEFAULT_PRIOR_RADIUS_KM)
UPLOAD_CLUSTER_KM = 2.0


class TrainingRecords:
    """The rows of `training`, grouped by uploader and then by upload cluster, in random order.

    A prefix of any sorted list of record indices is therefore a random sample of uploaders. Every
    array attribute is indexed by record, and `table_row` maps a record to its row in `training`.
    """

    def __init__(self, training: pd.DataFrame) -> None:
        vectors = convert_to_vectors(training["lat"], training["lon"])
        has_uploader = (training["user"] != "").to_numpy(bool)
        # Anonymous records in the same 100 m voxel are assumed to have the same uploader.
        anonymous_labels = -1 - compute_voxel_ids(vectors, 0.1)
        uploader = _shuffle_labels(
            np.where(has_uploader, pd.factorize(training["user"])[0], anonymous_labels)
        )
        voxel = pd.factorize(compute_voxel_ids(vectors, UPLOAD_CLUSTER_KM))[0]
        upload_cluster = _shuffle_labels(uploader * len(training) + voxel)
        self.training = training
        self.table_row = np.lexsort((upload_cluster, uploader))
        self.vectors = vectors[self.table_row]
        self.uploader = uploader[self.table_row].astype(np.int32)
        self.upload_cluster = upload_cluster[self.table_row].astype(np.int32)
        self.lat = training["lat"].to_numpy(float)[self.table_row]
        self.lon = training["lon"].to_numpy(float)[self.table_row]

    def __len__(self) -> int:
        return len(self.table_row)

    def get_item_id(self, record: int) -> str:
        """Return the item id at index `record`."""
        return self.training["id"].iat[self.table_row[record]]

    def find_uploader_ranges(self, users: Iterable[str]) -> dict[str, range]:
        """Map each of `users` that has training records to the range of their indices."""
        user_column = self.training["user"]
        records = np.flatnonzero(user_column.isin(set(users) - {""}).to_numpy()[self.table_row])
        starts = np.flatnonzero(mark_run_starts(self.uploader[records]))
        counts = np.diff(starts, append=len(records))
        user_names = user_column.iloc[self.table_row[records[starts]]]
        return {
            user: range(start, start + count)
            for user, start, count in zip(user_names, records[starts], counts, strict=True)
        }

    def estimate_prior(self) -> Prediction:
        """Return the mode of the uploader density, or `DEFAULT_PRIOR` if there are no records.

        The search repeatedly subdivides the voxel with the highest uploader count.
        """
        if not len(self):
            return DEFAULT_PRIOR
        records = np.arange(len(self))
        for size_km in (100, 20, 4, 1):
            voxel = pd.factorize(compute_voxel_ids(self.vectors[records], size_km))[0]
            distinct_pairs = pd.unique(voxel * len(self) + self.uploader[records])
            records = records[voxel == np.bincount(distinct_pairs // len(self)).argmax()]
        lat, lon = float(self.lat[records[0]]), float(self.lon[records[0]])
        is_first = mark_run_starts(self.uploader)
        median_km = np.median(compute_distance_km(lat, lon, self.lat[is_first], self.lon[is_first]))
        # With few uploaders, the median distance underestimates the error for a new uploader.
        min_radius_km = DEFAULT_PRIOR_RADIUS_KM / is_first.sum() ** 2
        return Prediction(lat, lon, max(float(median_km), min_radius_km))


def make_fallback_prediction(prior: Prediction, reason: str) -> Prediction:
    """Return `prior` with evidence that states its origin and the `reason` for the fallback."""
    origin = "2012 report's default" if prior is DEFAULT_PRIOR else "busiest spot in training"
    evidence = f"{reason}, so the prior: the {origin}"
    return Prediction(prior.lat, prior.lon, prior.radius_km, evidence)


def require_training(training: pd.DataFrame, *, tags: bool = False) -> None:
    """Raise `CannotTrain` if `training` is empty, or if `tags` is set and no item has a tag."""
    if training.empty or (tags and (training["tags"] == "").all()):
        raise CannotTrain(f"It needs training items{' with tags' if tags else ''}, but got none.")


def compute_voxel_ids(vectors: FloatArray, size_km: float) -> IntArray:
    """Return the id of the cube with edge `size_km` that contains each of the unit `vectors`.

    Unlike a latitude-longitude grid, a 3D grid needs no special case at the poles or antimeridian.
    """
    voxels_per_radius = EARTH_RADIUS_KM / size_km
    side = int(2 * voxels_per_radius) + 2
    return ((vectors + 1) * voxels_per_radius).astype(np.int64) @ np.array([side * side, side, 1])


def _shuffle_labels(labels: IntArray) -> IntArray:
    """Map the distinct `labels` to 0, 1, 2, ... in a seeded random order."""
    codes, distinct_labels = pd.factorize(labels)
    return np.random.default_rng(0).permutation(len(distinct_labels))[codes]


def compute_squared_chords(left_vectors: FloatArray, right_vectors: FloatArray) -> FloatArray:
    """Return the pairwise squared chord lengths, in km², of `left_vectors` and `right_vectors`.

    Both are unit vectors on the last axis, with optional leading batch axes.
    """
    cosines = left_vectors @ right_vectors.swapaxes(-1, -2)
    return np.maximum(2 * EARTH_RADIUS_KM**2 * (1 - cosines), 0)


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit length along the last axis. Zero vectors are unchanged."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
