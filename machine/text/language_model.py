"""The `language-model` system: the most probable cell, then its most similar training record.

As in the 2012 report, 4.1.1, P(cell | query) is proportional to P(cell) times the product of
P(tag | cell) over the query's tags, with Dirichlet smoothing:

    P(tag | cell) = (count of the tag in the cell + mu * P(tag)) / (total count in the cell + mu)

The cells come from a grid, from k-means or from mean shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from scipy import sparse
from scipy.spatial import KDTree

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.ragged_arrays import IntArray, mark_run_starts
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.indexing.training_records import (
    TrainingRecords,
    compute_squared_chords,
    compute_voxel_ids,
    make_fallback_prediction,
    normalize_vectors,
    require_training,
)
from geobaseline.machine.text.preprocessing.tokenization import build_tag_matrix
from geobaseline.machine.workspace import Workspace

SCORES_PER_BATCH = 1 << 22
MAX_TIED_RECORDS = 100
K_MEANS_SAMPLE_SIZE = 200_000
CLUSTERING_ITERATIONS = 10


@dataclass
class LanguageModel:
    """The `language-model` system."""

    cells: Literal["grid", "k-means", "mean-shift"] = "mean-shift"
    """The method that partitions the training records into cells."""

    cell_km: Annotated[float, Field(ge=1, le=5000)] = 25.0
    """The side of a grid cell, or the bandwidth of mean shift."""

    k: PositiveInt = 1000
    """The maximum number of k-means cells."""

    mu: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The weight of the Dirichlet prior. Defaults to the square root of the total tag count."""

    least_share: Annotated[float, Field(ge=0, le=1)] = 0.15
    """A tag is ignored unless one cell has at least this fraction of its occurrences."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Partition `training` and count tags per cell. Raises `CannotTrain` if it has no tags."""
        require_training(training, tags=True)
        records = TrainingRecords(training)
        self._index = TermIndex.from_tags(records)
        self._prior = records.estimate_prior()
        cell_ids = self._assign_cells(records)
        self._records_by_cell = np.argsort(cell_ids, kind="stable")
        self._cell_starts = np.r_[0, np.cumsum(np.bincount(cell_ids))]
        self._record_tags = self._index.matrix.tocsr()

        # A document is one uploader's records in one cell. It counts each of its tags once.
        cell_ids = cell_ids[self._records_by_cell]
        is_new_document = mark_run_starts(cell_ids, records.uploader[self._records_by_cell])
        document_ids, document_cells = np.cumsum(is_new_document) - 1, cell_ids[is_new_document]
        documents = _build_group_matrix(document_ids, self._records_by_cell, bool)
        cells = _build_group_matrix(document_cells, np.arange(len(document_cells)), np.float32)
        counts = cells @ (documents @ self._record_tags)
        mu = self.mu or float(np.sqrt(counts.sum() + 1))
        self._is_local = counts.max(axis=0).toarray() >= self.least_share * counts.sum(axis=0)
        self._log_prior = np.log(np.bincount(document_cells))
        self._log_normalizer = np.log(counts.sum(axis=1) + mu)
        # The log-likelihood relative to a cell without the tag, which keeps the matrix sparse.
        background = counts.sum(axis=0) / max(counts.sum(), 1)
        counts.data = np.log1p(counts.data / (mu * background[counts.indices]))
        self._log_ratios = counts.T.tocsr()
        return {"training_items": len(training), "cells": len(self._log_prior), "mu": round(mu, 1)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Match each of `queries` by Jaccard similarity in its top cell, or return the prior."""
        tags, has_tag = build_tag_matrix(queries)
        columns = self._index.find_columns(tags)
        local_tags = np.flatnonzero(np.r_[self._is_local, False][columns])
        has_tag, columns = has_tag[:, local_tags], columns[local_tags]
        tagged_queries = np.flatnonzero(has_tag.sum(axis=1))
        cells = self._predict_cells(has_tag[tagged_queries], columns)

        fallback = make_fallback_prediction(self._prior, "No tag was seen in one place in training")
        predictions: list[Prediction | None] = [fallback] * len(queries)
        tag_counts = np.diff(self._record_tags.indptr)
        record_tags = self._index.matrix[:, columns].tocsr()
        for cell in np.unique(cells):
            members = self._records_by_cell[self._cell_starts[cell] : self._cell_starts[cell + 1]]
            member_tags = record_tags[members].tocsc()
            for query_index in tagged_queries[cells == cell]:
                query_tags = _get_row_indices(has_tag, query_index)
                overlap = np.bincount(member_tags[:, query_tags].indices, minlength=len(members))
                jaccard = overlap / (len(query_tags) + tag_counts[members] - overlap)
                record = self._select_medoid(members[jaccard == jaccard.max()])
                is_shared = np.isin(
                    columns[query_tags], _get_row_indices(self._record_tags, record)
                )
                shared_tags = [tags[index] for index in local_tags[query_tags[is_shared]]]
                predictions[query_index] = self._make_prediction(record, shared_tags, len(members))
        return predictions

    def _assign_cells(self, records: TrainingRecords) -> IntArray:
        match self.cells:
            case "grid":
                return assign_grid_cells(records, self.cell_km)
            case "k-means":
                return assign_k_means_cells(records, self.k)
            case "mean-shift":
                return assign_mean_shift_cells(records, self.cell_km)

    def _predict_cells(self, has_tag: sparse.csr_array, columns: IntArray) -> IntArray:
        """Return the most probable cell per row of `has_tag`, whose tags are index `columns`."""
        log_ratios, cells = self._log_ratios[columns], np.zeros(has_tag.shape[0], int)
        batch_size = max(1, SCORES_PER_BATCH // log_ratios.shape[1])
        for start in range(0, len(cells), batch_size):
            batch = has_tag[start : start + batch_size]
            normalizers = np.outer(batch.sum(axis=1), self._log_normalizer)
            log_likelihoods = (batch @ log_ratios).toarray() - normalizers
            cells[start : start + batch_size] = (log_likelihoods + self._log_prior).argmax(axis=1)
        return cells

    def _select_medoid(self, ties: IntArray) -> int:
        """Return the record in `ties` with the lowest total distance to the others."""
        ties = ties[mark_run_starts(self._index.records.upload_cluster[ties])][:MAX_TIED_RECORDS]
        vectors = self._index.records.vectors[ties]
        return ties[np.sqrt(compute_squared_chords(vectors, vectors)).sum(axis=1).argmin()]

    def _make_prediction(self, record: int, shared_tags: list[str], cell_size: int) -> Prediction:
        records = self._index.records
        tag_list = ", ".join(f"'{tag}'" for tag in shared_tags[:5]) or "no tag"
        return Prediction(
            float(records.lat[record]),
            float(records.lon[record]),
            evidence=f"The closest match of {cell_size:,} in the likeliest cell shares {tag_list}",
            match=records.get_item_id(record),
        )


def assign_grid_cells(records: TrainingRecords, size_km: float) -> IntArray:
    """Assign `records` to cells of about `size_km` square, in bands of latitude."""
    step = np.degrees(size_km / EARTH_RADIUS_KM)
    band = (records.lat + 90) // step
    band_lat = (band + 0.5) * step - 90
    cells_per_band = np.maximum(1, np.round(360 / step * np.cos(np.radians(band_lat))))
    column = (records.lon + 180) % 360 / 360 * cells_per_band // 1
    return pd.factorize(band * (360 // step + 2) + column)[0]


def assign_k_means_cells(records: TrainingRecords, count: int) -> IntArray:
    """Assign `records` to at most `count` spherical k-means clusters.

    Cells are smaller where records are dense. A k-d tree keeps thousands of centers fast.
    """
    cluster_starts = np.flatnonzero(mark_run_starts(records.upload_cluster))
    sample = np.random.default_rng(0).permutation(cluster_starts)[:K_MEANS_SAMPLE_SIZE]
    points = records.vectors[sample]
    centers = points[:count]
    for _ in range(CLUSTERING_ITERATIONS):
        labels = pd.factorize(KDTree(centers).query(points)[1])[0]
        centers = normalize_vectors(_sum_by_group(labels, points))
    return pd.factorize(KDTree(centers).query(records.vectors)[1])[0]


def assign_mean_shift_cells(records: TrainingRecords, size_km: float) -> IntArray:
    """Assign `records` to density modes by mean shift with bandwidth `size_km`.

    For speed, one seed per voxel is shifted instead of every record.
    """
    voxels = pd.factorize(compute_voxel_ids(records.vectors, size_km / 2))[0]
    is_counted = mark_run_starts(records.upload_cluster) | mark_run_starts(voxels)
    voxel_sums = _sum_by_group(voxels[is_counted], records.vectors[is_counted])
    seeds = normalize_vectors(voxel_sums)
    tree, bandwidth = KDTree(seeds), size_km / EARTH_RADIUS_KM
    for _ in range(CLUSTERING_ITERATIONS):
        kernel = KDTree(seeds).sparse_distance_matrix(tree, bandwidth, output_type="coo_matrix")
        kernel.data = 1 - (kernel.data / bandwidth) ** 2
        seeds = normalize_vectors(kernel @ voxel_sums)
    pairs = KDTree(seeds).query_pairs(bandwidth / 4, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(seeds), len(seeds)))
    return sparse.csgraph.connected_components(graph, directed=False)[1][voxels]


def _sum_by_group(groups: IntArray, vectors: FloatArray) -> FloatArray:
    return np.column_stack([np.bincount(groups, axis) for axis in vectors.T])


def _build_group_matrix(groups: IntArray, members: IntArray, dtype: type) -> sparse.csr_array:
    """Return the matrix whose product with another sums the rows `members` by `groups`."""
    return sparse.csr_array((np.ones(len(groups), dtype), (groups, members)))


def _get_row_indices(matrix: sparse.csr_array, row: int) -> IntArray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
