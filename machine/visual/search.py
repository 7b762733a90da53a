"""Exact nearest-neighbour search over more vectors than fit in memory (2013, section 5.2).

The reference vectors are stored in a temporary file. Each chunk of it is searched independently, on
any core or cluster worker, and the per-chunk results are merged.
"""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from geobaseline.machine.workspace import Workspace

CHUNK_SIZE = 16_384  # Reference vectors per job.
TILE_SIZE = 2_048  # Queries, and reference vectors, per matrix product.


@dataclass(frozen=True)
class PairFilter:
    """Restricts which reference vectors each query may match, based on a label for each."""

    # Returns a mask, queries by references.
    predicate: Callable[[np.ndarray, np.ndarray], np.ndarray]
    query_labels: np.ndarray
    reference_labels: np.ndarray

    def select_references(self, rows: range) -> PairFilter:
        """Return the filter for only the reference vectors in `rows`."""
        return replace(self, reference_labels=self.reference_labels[rows.start : rows.stop])


class VectorStore:
    """Reference vectors in a temporary file, which is deleted with this object."""

    def __init__(self, blocks: Iterable[np.ndarray], width: int, workspace: Workspace) -> None:
        """Store the rows of `blocks`, each of `width` values.

        The vectors should be centred, because scores are computed in float32.
        """
        workspace.cache_directory.mkdir(parents=True, exist_ok=True)
        temporary_directory = tempfile.mkdtemp(
            prefix="scratch-", dir=workspace.cache_directory.absolute()
        )
        weakref.finalize(self, shutil.rmtree, temporary_directory, ignore_errors=True)
        self._path = Path(temporary_directory, "references")
        self._width = width
        self._row_count = 0
        with self._path.open("wb") as file:
            for block in blocks:
                # With this extra column, one matrix product ranks by distance: q·r - |r|²/2.
                norm_terms = np.vecdot(block, block)[:, None] / -2
                file.write(np.hstack([block, norm_terms], dtype=np.float32).data)
                self._row_count += len(block)

    def __len__(self) -> int:
        return self._row_count

    def read_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the vectors at the indices `rows`."""
        # Memory-mapping the whole file would keep its pages resident; plain reads do not.
        vectors = np.empty((len(rows), self._width), np.float32)
        with self._path.open("rb", buffering=0) as file:
            for vector, row in zip(vectors, rows.tolist(), strict=True):
                file.seek(row * (self._width + 1) * vectors.itemsize)
                file.readinto(vector.data)
        return vectors

    def find_nearest(
        self, queries: np.ndarray, workspace: Workspace, pair_filter: PairFilter | None = None
    ) -> np.ndarray:
        """Return the row nearest to each of `queries`, or -1 if `pair_filter` allows none."""
        best = _BestMatches(len(queries))
        with tempfile.TemporaryDirectory(dir=self._path.parent) as temporary_directory:
            queries_path = Path(temporary_directory, "queries.npy")
            padded_queries = np.hstack([queries, np.ones((len(queries), 1))], dtype=np.float32)
            np.save(queries_path, padded_queries)
            chunks = []
            for start in range(0, len(self), CHUNK_SIZE):
                rows = range(start, min(start + CHUNK_SIZE, len(self)))
                chunk_filter = pair_filter.select_references(rows) if pair_filter else None
                chunks.append(_Chunk(self._path, rows, queries_path, chunk_filter))
            results = workspace.map_jobs(
                "Comparing pictures", _search_chunk, chunks, use_threads=True
            )
            for result in results:
                best.update_matches(np.arange(len(queries)), result.rows, result.scores)
        return best.rows


@dataclass(frozen=True)
class _Chunk:
    """One search job: all queries against a range of reference rows."""

    references_path: Path
    rows: range
    queries_path: Path
    pair_filter: PairFilter | None = field(repr=False)


class _BestMatches:
    """The best row so far for each query. In a tie, the earlier row is retained."""

    def __init__(self, query_count: int) -> None:
        self.rows = np.full(query_count, -1)
        self.scores = np.full(query_count, -np.inf, np.float32)

    def update_matches(
        self, query_indices: np.ndarray, rows: np.ndarray, scores: np.ndarray
    ) -> None:
        """Store `rows` for those of `query_indices` whose `scores` beat the best so far."""
        is_better = scores > self.scores[query_indices]
        self.rows[query_indices[is_better]] = rows[is_better]
        self.scores[query_indices[is_better]] = scores[is_better]


def _search_chunk(chunk: _Chunk) -> _BestMatches:
    """Return the best row of `chunk` for each query."""
    queries, pair_filter = np.load(chunk.queries_path, mmap_mode="r"), chunk.pair_filter
    shape, offset = (len(chunk.rows), queries.shape[1]), chunk.rows.start * queries.strides[0]
    references = np.memmap(chunk.references_path, np.float32, "r", offset, shape)
    best = _BestMatches(len(queries))
    for query_start in range(0, len(queries), TILE_SIZE):
        for reference_start in range(0, len(references), TILE_SIZE):
            query_slice = slice(query_start, query_start + TILE_SIZE)
            reference_slice = slice(reference_start, reference_start + TILE_SIZE)
            if pair_filter:
                allowed = pair_filter.predicate(
                    pair_filter.query_labels[query_slice],
                    pair_filter.reference_labels[reference_slice],
                )
                active_queries = np.flatnonzero(allowed.any(axis=1))
                scores = queries[query_start + active_queries] @ references[reference_slice].T
                scores[~allowed[active_queries]] = -np.inf
            else:
                scores = queries[query_slice] @ references[reference_slice].T
                active_queries = np.arange(len(scores))
            best_columns = scores.argmax(axis=1)
            best_scores = scores[np.arange(len(scores)), best_columns]
            best_rows = chunk.rows.start + reference_start + best_columns
            best.update_matches(query_start + active_queries, best_rows, best_scores)
    return best
