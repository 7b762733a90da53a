"""An inverted index from terms to training records."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from geobaseline.corpus.gazetteer.names import find_keys
from geobaseline.corpus.sphere import FloatArray
from geobaseline.machine.ragged_arrays import IntArray, expand_ranges, mark_run_starts, rank_in_run
from geobaseline.machine.text.indexing.training_records import TrainingRecords
from geobaseline.machine.text.preprocessing.tokenization import Terms, tokenize_tags

MAX_CLUSTERS_PER_UPLOADER = 6
MAX_RECORDS_PER_TERM = 20_000


class TermOccurrences(NamedTuple):
    """A ragged array of occurrences, one per term and upload cluster, sorted by term."""

    term: IntArray  # Index into the list of requested terms.
    record: IntArray
    weight: FloatArray  # Sums to 1 for each pair of a term and an uploader.
    starts: IntArray  # Per term.
    lengths: IntArray  # Per term.

    @classmethod
    def from_arrays(
        cls, term: IntArray, record: IntArray, weight: FloatArray, term_count: int
    ) -> Self:
        """Wrap `term`, `record` and `weight`, computing the ranges of `term_count` terms."""
        lengths = np.bincount(term, minlength=term_count)
        return cls(term, record, weight, np.cumsum(lengths) - lengths, lengths)


class TermIndex:
    """A sparse matrix of `records` by `terms`, whose `text_index` is a training table row."""

    def __init__(self, records: TrainingRecords, terms: Terms) -> None:
        self.records = records
        self.vocabulary = terms.term.dictionary
        rows = np.argsort(records.table_row).astype(np.int32)[terms.text_index]
        self.matrix = sparse.csc_array(
            (np.ones(len(rows), bool), (rows, terms.term.indices.to_numpy())),
            shape=(len(records), len(self.vocabulary)),
        )

    @classmethod
    def from_tags(cls, records: TrainingRecords) -> Self:
        """Index the tags of `records`."""
        return cls(records, tokenize_tags(records.training["tags"]))

    def find_columns(self, terms: Iterable[str]) -> IntArray:
        """Return the matrix column of each of the normalized `terms`, or -1."""
        return find_keys(terms, self.vocabulary)[0]

    def count_records(self, columns: IntArray) -> IntArray:
        """Return the number of records in each of `columns`, or 0 for column -1."""
        return np.maximum(self.matrix.indptr[columns + 1] - self.matrix.indptr[columns], 0)

    def find_records(self, column: int, record_range: range) -> IntArray:
        """Return the records in `record_range` that contain the term at `column`."""
        records = self.matrix.indices[self.matrix.indptr[column] : self.matrix.indptr[column + 1]]
        bounds = np.array([record_range.start, record_range.stop], records.dtype)
        start, stop = records.searchsorted(bounds)
        return records[start:stop]

    def sample_occurrences(self, columns: IntArray, limit: int) -> TermOccurrences:
        """Return up to `limit` occurrences per term in `columns`, from randomly drawn uploaders."""
        record_counts = np.minimum(self.count_records(columns), MAX_RECORDS_PER_TERM)
        term, offsets = expand_ranges(self.matrix.indptr[columns], record_counts)
        record = self.matrix.indices[offsets]
        keep_mask = mark_run_starts(term, self.records.upload_cluster[record])
        term, record = term[keep_mask], record[keep_mask]
        keep_mask = rank_in_run(term, self.records.uploader[record]) < MAX_CLUSTERS_PER_UPLOADER
        term, record = term[keep_mask], record[keep_mask]
        keep_mask = rank_in_run(term) < limit
        term, record = term[keep_mask], record[keep_mask]
        uploader_run = np.cumsum(mark_run_starts(term, self.records.uploader[record])) - 1
        weight = 1 / np.bincount(uploader_run)[uploader_run]
        return TermOccurrences.from_arrays(term, record, weight, len(columns))

    def count_uploaders(self) -> IntArray:
        """Return the number of distinct uploaders of each term in the vocabulary."""
        # The records of a column are sorted, so those of one uploader are contiguous.
        is_new_uploader = mark_run_starts(self.records.uploader[self.matrix.indices])
        column_starts = self.matrix.indptr[:-1]
        is_new_uploader[column_starts[column_starts < len(is_new_uploader)]] = True
        cumulative_counts = np.r_[np.int32(0), np.cumsum(is_new_uploader, dtype=np.int32)]
        return np.diff(cumulative_counts[self.matrix.indptr])
