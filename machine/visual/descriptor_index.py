"""Nearest-neighbour search over the training images, optionally within geographic discs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, compute_distance_km, convert_to_vectors
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction
from geobaseline.machine.uploaders import encode_uploaders
from geobaseline.machine.visual.descriptors import ComputedDescriptors
from geobaseline.machine.visual.precomputed import PrecomputedDescriptors
from geobaseline.machine.visual.search import PairFilter, VectorStore
from geobaseline.machine.workspace import Workspace

SAMPLE_SIZE = 400  # The number of images used to estimate descriptor scales and the median error.
NO_IMAGES_MESSAGE = "It needs training items with pictures: import videos or photos for training."


class Disc(NamedTuple):
    """A circular search area."""

    lat: float
    lon: float
    radius_km: float


UNBOUNDED_DISC = Disc(0, 0, np.inf)


class DescriptorIndex:
    """The scaled descriptors of every keyframe in `training`.

    They are read from the path `features` if it is set, and otherwise computed from the media.
    """

    def __init__(
        self, training: pd.DataFrame, workspace: Workspace, features: Path | None = None
    ) -> None:
        # Sorted by longitude, most chunks lie outside a query's discs and are cheap to search.
        order = training["lon"].to_numpy().argsort(kind="stable")
        image_rows = order[(training["picture"] != "").to_numpy()[order]]
        if not len(image_rows):
            raise CannotTrain(NO_IMAGES_MESSAGE)
        self._source = PrecomputedDescriptors(features) if features else ComputedDescriptors()
        files = training["picture"].iloc[image_rows].tolist()
        batches = self._source.load_keyframes(files, workspace)
        self._fit_scales([files[index] for index in sample_indices(len(files))], workspace)
        file_indices = []

        def generate_blocks() -> Iterator[np.ndarray]:
            for batch_indices, vectors in batches:
                file_indices.append(batch_indices)
                workspace.progress("Indexing pictures", int(batch_indices[-1]), len(files))
                yield self._scale_vectors(vectors)
            workspace.progress("Indexing pictures", len(files), len(files))

        self._store = VectorStore(generate_blocks(), len(self._centre), workspace)
        self._training = training
        # The row in `training` of each keyframe.
        self._training_rows = image_rows[np.concatenate(file_indices)]
        self._coordinates = training[["lat", "lon"]].to_numpy(float)[self._training_rows]

    def get_fit_metadata(self) -> FitMetadata:
        """Return the item count, the keyframe count and the descriptor names."""
        return {
            "training_items": len(np.unique(self._training_rows)),
            "keyframes": len(self._store),
            "descriptors": ", ".join(self._source.widths),
        }

    def merge_fit_metadata(self, text_metadata: FitMetadata) -> FitMetadata:
        """Merge in `text_metadata`, for a system that also trains on items without images."""
        metadata = self.get_fit_metadata()
        return {**metadata, "items_with_pictures": metadata["training_items"], **text_metadata}

    def find_matches(
        self,
        queries: Sequence[ItemView],
        workspace: Workspace,
        search_discs: Sequence[Sequence[Disc]] | None = None,
    ) -> list[Prediction | None]:
        """Return the most similar training item for each of `queries`, or None without one.

        If `search_discs` is set, a query matches only items inside one of its discs.
        """
        query_indices, vectors = self.describe_queries(queries, workspace)
        predictions: list[Prediction | None] = [None] * len(queries)
        if not len(query_indices):
            return predictions
        pair_filter = None
        if search_discs is not None:
            pair_filter = self._build_disc_filter([search_discs[index] for index in query_indices])
        rows = self._store.find_nearest(vectors, workspace, pair_filter)
        query_indices, vectors, rows = query_indices[rows >= 0], vectors[rows >= 0], rows[rows >= 0]
        distances = np.linalg.norm(self._store.read_rows(rows) - vectors, axis=1)
        for query_index, row, distance in zip(query_indices, rows, distances, strict=True):
            item_id = self._training["id"].iat[self._training_rows[row]]
            lat, lon = self._coordinates[row].tolist()
            evidence = f"Looks most like item {item_id} (distance {distance:.1f})"
            predictions[query_index] = Prediction(lat, lon, evidence=evidence, match=item_id)
        return predictions

    def describe_queries(
        self, queries: Sequence[ItemView], workspace: Workspace
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the `queries` with a frame, and their middle-frame vectors."""
        query_indices = np.flatnonzero([bool(query.picture) for query in queries])
        files = [query.picture for query in queries if query.picture]
        batches = list(self._source.load_middle_frames(files, workspace))
        if not batches:
            return np.zeros(0, int), np.zeros((0, len(self._centre)))
        file_indices, vectors = map(np.concatenate, zip(*batches, strict=True))
        return query_indices[file_indices], self._scale_vectors(vectors)

    def get_training_vectors(self, training_rows: np.ndarray) -> np.ndarray:
        """Return the middle-keyframe vectors of `training_rows`, or NaN without an image."""
        rows = self._middle_keyframes[training_rows]
        return np.where(rows[:, None] < 0, np.nan, self._store.read_rows(rows.clip(0)))

    @cached_property
    def _middle_keyframes(self) -> np.ndarray:
        """The store row of each training item's middle keyframe, or -1."""
        items, first_rows, counts = np.unique(
            self._training_rows, return_index=True, return_counts=True
        )
        rows = np.full(len(self._training), -1)
        rows[items] = first_rows + counts // 2
        return rows

    def estimate_median_error_km(self, workspace: Workspace) -> float | None:
        """Return the median error of matching training images against other uploaders' images."""
        uploaders = encode_uploaders(self._training["user"])[self._training_rows]
        sample_rows = sample_indices(len(uploaders))
        pair_filter = PairFilter(_has_different_uploader, uploaders[sample_rows], uploaders)
        rows = self._store.find_nearest(self._store.read_rows(sample_rows), workspace, pair_filter)
        actual, predicted = self._coordinates[sample_rows], self._coordinates[rows]
        errors_km = compute_distance_km(*actual.T, *predicted.T)[rows >= 0]
        return float(np.median(errors_km)) if len(errors_km) else None

    def _fit_scales(self, files: Sequence[str], workspace: Workspace) -> None:
        """Scale each descriptor to unit standard deviation of its distances among `files`."""
        sample = [vectors for _, vectors in self._source.load_keyframes(files, workspace)]
        if not sample:
            raise CannotTrain(NO_IMAGES_MESSAGE)
        vectors = np.vstack(sample)
        vectors = vectors[sample_indices(len(vectors))]
        widths = list(self._source.widths.values())
        parts = np.split(vectors, np.cumsum(widths)[:-1], axis=1)
        standard_deviations = [pdist(part).std() if len(part) > 2 else 0 for part in parts]
        self._centre = vectors.mean(axis=0)
        weights = [1 / (deviation or 1) for deviation in standard_deviations]
        self._weights = np.repeat(weights, widths).astype(np.float32)

    def _scale_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Centre and scale `vectors`."""
        return (vectors - self._centre) * self._weights

    def _build_disc_filter(self, search_discs: Sequence[Sequence[Disc]]) -> PairFilter:
        """Return a filter that restricts each query to its `search_discs`."""
        max_disc_count = max(map(len, search_discs))
        padded_discs = [(list(discs) * max_disc_count)[:max_disc_count] for discs in search_discs]
        lat, lon, km = np.array(padded_discs).transpose(2, 0, 1)
        min_cosine = np.where(km < np.inf, np.cos(np.minimum(km / EARTH_RADIUS_KM, np.pi)), -2)
        discs = np.dstack([convert_to_vectors(lat, lon), min_cosine])
        return PairFilter(_is_inside_any_disc, discs, convert_to_vectors(*self._coordinates.T))


def _is_inside_any_disc(discs: np.ndarray, unit_vectors: np.ndarray) -> np.ndarray:
    """Return, for each query, whether each of `unit_vectors` is inside any of its `discs`."""
    inside = [disc[:, :3] @ unit_vectors.T >= disc[:, 3:] for disc in discs.swapaxes(0, 1)]
    return np.logical_or.reduce(inside)


def _has_different_uploader(
    query_uploaders: np.ndarray, reference_uploaders: np.ndarray
) -> np.ndarray:
    """Compare each of `query_uploaders` with each of `reference_uploaders`."""
    return query_uploaders[:, None] != reference_uploaders


def sample_indices(count: int) -> np.ndarray:
    """Return up to `SAMPLE_SIZE` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, SAMPLE_SIZE)).astype(int)
