"""Visual and acoustic similarity on the graphical model's edges (2012 report, end of 4.4.2).

A query is connected to the training items and other queries near its estimate from tags. The length
of an edge follows a mixture of two exponentials, near and far, whose weights depend on the
similarity of its endpoints. The prediction is the most probable location among the estimate and its
neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km, convert_to_vectors
from geobaseline.machine.audio.tracks import Tracks
from geobaseline.machine.protocol import CannotTrain, Prediction
from geobaseline.machine.text.graphical_model import GaussianPosterior
from geobaseline.machine.uploaders import encode_uploaders
from geobaseline.machine.visual.descriptor_index import DescriptorIndex, sample_indices
from geobaseline.machine.workspace import Workspace

NEIGHBOUR_COUNT = 50
MAX_EDGE_STANDARD_DEVIATIONS = 3
# The boundaries of the dissimilarity bins.
DISSIMILARITY_QUANTILES = (0.02, 0.06, 0.15, 0.3, 0.6)
MIN_EDGE_COUNT = 20
MIN_SCALE_KM = 0.05  # Keeps the near exponential from collapsing on identical coordinates.
EM_ITERATIONS = 50


class ModalityEncoder(Protocol):
    """Encodes a modality as vectors that are close for similar items, and NaN if it is absent."""

    modality_label: str

    def encode_training(self, row_indices: np.ndarray) -> np.ndarray:
        """Return a vector for each of the training rows `row_indices`."""

    def encode_queries(self, queries: Sequence[ItemView], workspace: Workspace) -> np.ndarray:
        """Return a vector for each of `queries`."""


class VisualEncoder:
    """A `ModalityEncoder` that uses the scaled descriptors of an item's middle frame."""

    modality_label = "pictures"

    def __init__(self, descriptor_index: DescriptorIndex) -> None:
        self._descriptor_index = descriptor_index

    def encode_training(self, row_indices: np.ndarray) -> np.ndarray:
        """Return the descriptors of the training rows `row_indices`."""
        return self._descriptor_index.get_training_vectors(row_indices)

    def encode_queries(self, queries: Sequence[ItemView], workspace: Workspace) -> np.ndarray:
        """Return the descriptors of `queries`."""
        query_indices, vectors = self._descriptor_index.describe_queries(queries, workspace)
        return _scatter_rows(query_indices, vectors, len(queries))


class AudioEncoder:
    """A `ModalityEncoder` that uses cepstral means and standard deviations."""

    modality_label = "sound"

    def __init__(self, training: pd.DataFrame, workspace: Workspace) -> None:
        self._summaries = _summarize_audio(training["sound"].tolist(), workspace)
        self._standard_deviations = pd.DataFrame(self._summaries).std().to_numpy() + 1e-6

    def encode_training(self, row_indices: np.ndarray) -> np.ndarray:
        """Return the scaled cepstral summaries of the training rows `row_indices`."""
        return self._summaries[row_indices] / self._standard_deviations

    def encode_queries(self, queries: Sequence[ItemView], workspace: Workspace) -> np.ndarray:
        """Return the scaled cepstral summaries of `queries`."""
        summaries = _summarize_audio([query.sound for query in queries], workspace)
        return summaries / self._standard_deviations


@dataclass(frozen=True)
class EdgePotential:
    """A mixture of two exponentials over edge length, with weights per dissimilarity bin."""

    bin_edges: np.ndarray  # The boundaries of the dissimilarity bins.
    scales_km: np.ndarray  # The scales of the near and the far exponential.
    weights: np.ndarray  # The two mixture weights of each bin.
    overall_weights: np.ndarray

    @classmethod
    def fit(cls, dissimilarities: np.ndarray, lengths_km: np.ndarray) -> EdgePotential:
        """Fit the mixture by EM to edges with `dissimilarities` and `lengths_km`."""
        bin_edges = np.quantile(dissimilarities, DISSIMILARITY_QUANTILES)
        bin_indices = bin_edges.searchsorted(dissimilarities)
        bin_membership = bin_indices == np.arange(len(bin_edges) + 1)[:, None]
        scales = np.quantile(lengths_km, [0.1, 0.9]) + MIN_SCALE_KM
        weights = np.full((len(bin_membership), 2), 0.5)
        for _ in range(EM_ITERATIONS):
            responsibilities = (bin_membership.T @ weights) * _compute_densities(lengths_km, scales)
            responsibilities /= responsibilities.sum(axis=1, keepdims=True)
            overall_weights = (responsibilities.sum(axis=0) + 1) / (len(lengths_km) + 2)
            scales = (
                lengths_km @ responsibilities / (len(lengths_km) * overall_weights) + MIN_SCALE_KM
            )
            # Shrink a bin with few edges towards the overall weights.
            weights = bin_membership @ responsibilities + MIN_EDGE_COUNT * overall_weights
            weights /= weights.sum(axis=1, keepdims=True)
        return cls(bin_edges, scales, weights, overall_weights)

    def compute_log_ratios(self, dissimilarities: np.ndarray, lengths_km: np.ndarray) -> np.ndarray:
        """Return log(p(length | dissimilarity) / p(length)) for each of `lengths_km`.

        The result is 0 where `dissimilarities` is NaN.
        """
        densities = _compute_densities(lengths_km, self.scales_km)
        bin_weights = self.weights[self.bin_edges.searchsorted(dissimilarities)]
        ratios = np.vecdot(densities, bin_weights) / (densities @ self.overall_weights)
        return np.log(ratios) * ~np.isnan(dissimilarities)


class SimilarityGraph:
    """The `training` items with media, and one fitted `EdgePotential` for each of `encoders`."""

    def __init__(self, training: pd.DataFrame, encoders: Sequence[ModalityEncoder]) -> None:
        items = training.reset_index(drop=True)
        self._items = items[(items["picture"] != "") | (items["sound"] != "")]
        self._coordinates = self._items[["lat", "lon"]].to_numpy(float)
        self._potentials = [(encoder, self._fit_potential(encoder)) for encoder in encoders]

    def refine_estimates(
        self,
        queries: Sequence[ItemView],
        posteriors: Sequence[GaussianPosterior | None],
        workspace: Workspace,
    ) -> list[Prediction | None]:
        """Move the estimates in `posteriors` to their most probable neighbours.

        Returns:
            A prediction for each of `queries`, or None if it has no estimate or the estimate is
                unchanged.
        """
        query_indices = np.flatnonzero([posterior is not None for posterior in posteriors])
        query_count = len(query_indices)
        estimates = np.reshape([(p.lat, p.lon, p.spread_km) for p in posteriors if p], (-1, 3))
        query_vectors = [
            encoder.encode_queries(queries, workspace)[query_indices]
            for encoder, _ in self._potentials
        ]
        # The nodes are the queries, followed by the training items, whose variance is zero.
        nodes = np.vstack([estimates, np.pad(self._coordinates, [(0, 0), (0, 1)])])
        predictions: list[Prediction | None] = [None] * len(queries)
        for node, neighbours in enumerate(_find_neighbours(nodes[:, :2], np.arange(query_count))):
            best_node = self._select_node(node, neighbours, nodes, query_vectors)
            if best_node != node:
                lat, lon, _ = nodes[best_node].tolist()
                prediction = self._build_prediction(best_node - query_count, lat, lon)
                predictions[query_indices[node]] = prediction
        return predictions

    def _select_node(
        self, node: int, neighbours: np.ndarray, nodes: np.ndarray, query_vectors: list[np.ndarray]
    ) -> int:
        """Return the most probable location for the query `node`: itself, or one of `neighbours`.

        `nodes` has the latitude, longitude and standard deviation in km of every node, and
        `query_vectors` has each encoder's vectors for the query nodes.
        """
        lat, lon, spread_km = nodes[node]
        distances_km = compute_distance_km(lat, lon, *nodes[neighbours, :2].T)
        is_in_range = distances_km <= MAX_EDGE_STANDARD_DEVIATIONS * spread_km
        neighbours = np.sort(neighbours[is_in_range & (neighbours != node)])
        query_count = len(nodes) - len(self._items)
        query_nodes, item_nodes = np.split(neighbours, [neighbours.searchsorted(query_count)])

        candidates = np.r_[node, neighbours]
        candidate_coordinates = nodes[candidates, :2].T
        edges_km = compute_distance_km(*candidate_coordinates[..., None], *nodes[neighbours, :2].T)
        lengths_km = np.hypot(edges_km, nodes[neighbours, 2])
        scores = -((compute_distance_km(lat, lon, *candidate_coordinates) / spread_km) ** 2)
        for (encoder, potential), vectors in zip(self._potentials, query_vectors, strict=True):
            item_vectors = self._encode_items(encoder, item_nodes - query_count)
            neighbour_vectors = np.vstack([vectors[query_nodes], item_vectors])
            dissimilarities = np.linalg.norm(neighbour_vectors - vectors[node], axis=1)
            scores += potential.compute_log_ratios(dissimilarities, lengths_km).sum(axis=1)
        return int(candidates[scores.argmax()])

    def _build_prediction(self, item_index: int, lat: float, lon: float) -> Prediction:
        """Return a prediction at `lat`, `lon`. A negative `item_index` denotes another query."""
        match = self._items["id"].iat[item_index] if item_index >= 0 else ""
        media = " and ".join(encoder.modality_label for encoder, _ in self._potentials)
        evidence = f"Drawn by its {media} to {f'item {match}' if match else 'another query'}"
        return Prediction(lat, lon, evidence=evidence, match=match)

    def _encode_items(self, encoder: ModalityEncoder, item_indices: np.ndarray) -> np.ndarray:
        """Return the vectors of the graph's training items `item_indices` under `encoder`."""
        return encoder.encode_training(self._items.index.to_numpy()[item_indices])

    def _fit_potential(self, encoder: ModalityEncoder) -> EdgePotential:
        """Fit a potential for `encoder` on sampled edges between different uploaders' items."""
        uploaders = encode_uploaders(self._items["user"])
        sample, edges = sample_indices(len(uploaders)), []
        neighbourhoods = _find_neighbours(self._coordinates, sample)
        for item_index, neighbours in zip(sample, neighbourhoods, strict=True):
            neighbours = neighbours[uploaders[neighbours] != uploaders[item_index]]
            vectors = self._encode_items(encoder, np.r_[item_index, neighbours])
            lengths_km = compute_distance_km(
                *self._coordinates[item_index], *self._coordinates[neighbours].T
            )
            edges.append([np.linalg.norm(vectors[1:] - vectors[0], axis=1), lengths_km])
        dissimilarities, lengths_km = np.hstack(edges)
        if (valid_mask := ~np.isnan(dissimilarities)).sum() < MIN_EDGE_COUNT:
            raise CannotTrain(
                f"The `edges` option needs more training items with {encoder.modality_label}, "
                "by several uploaders."
            )
        return EdgePotential.fit(dissimilarities[valid_mask], lengths_km[valid_mask])


def _find_neighbours(coordinates: np.ndarray, source_indices: np.ndarray) -> np.ndarray:
    """Return the indices of the nearest `coordinates` for each of `source_indices`."""
    vectors = convert_to_vectors(*coordinates.T)
    ranks = range(1, min(NEIGHBOUR_COUNT, len(coordinates)) + 1)
    _, indices = KDTree(vectors).query(vectors[source_indices], ranks)
    return indices


def _compute_densities(lengths_km: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the density of `lengths_km` under the exponentials with `scales`.

    Each pair is divided by its maximum, to avoid underflow.
    """
    log_densities = -lengths_km[..., None] / scales - np.log(scales)
    return np.exp(log_densities - log_densities.max(axis=-1, keepdims=True))


def _summarize_audio(files: Sequence[str], workspace: Workspace) -> np.ndarray:
    """Return the cepstral summary of each of `files`, or NaN for an empty path."""
    present_indices = np.flatnonzero([bool(file) for file in files])
    tracks = Tracks.read_files([file for file in files if file], workspace)
    return _scatter_rows(present_indices, tracks.summarize_cepstra(), len(files))


def _scatter_rows(rows: np.ndarray, vectors: np.ndarray, row_count: int) -> np.ndarray:
    """Return `row_count` rows, with `vectors` at the indices `rows` and NaN elsewhere."""
    scattered = np.full((row_count, vectors.shape[1]), np.nan, np.float32)
    scattered[rows] = vectors
    return scattered
