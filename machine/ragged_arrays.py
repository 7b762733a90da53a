"""Vectorized operations on ragged arrays: variable-length lists stored in one flat array.

A *run* is a maximal sequence of consecutive rows with equal keys.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.integer]

MAX_PAIRS_PER_BATCH = 1 << 20


def mark_run_starts(*keys: NDArray) -> NDArray[np.bool_]:
    """Return a mask of the rows where any of `keys` differs from the previous row."""
    is_start = np.ones(len(keys[0]), bool)
    is_start[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return is_start


def rank_in_run(*keys: NDArray) -> IntArray:
    """Return the zero-based offset of each row within its run of equal `keys`."""
    indices = np.arange(len(keys[0]))
    return indices - np.maximum.accumulate(indices * mark_run_starts(*keys))


def find_run_windows(key: IntArray, length: int) -> IntArray:
    """Return the start of every window of `length` rows over which the sorted `key` is constant."""
    return np.flatnonzero(key[length - 1 :] == key[: max(len(key) - length + 1, 0)])


def expand_ranges(starts: IntArray | int, lengths: IntArray) -> tuple[IntArray, IntArray]:
    """Enumerate the ranges defined by `starts` and `lengths`.

    Returns:
        For each element of each range, the index of the range and the element's value.
    """
    range_indices = np.repeat(np.arange(len(lengths)), lengths)
    offsets = (starts - np.cumsum(lengths) + lengths)[range_indices]
    return range_indices, np.arange(len(range_indices)) + offsets


def iter_padded_batches(
    starts: IntArray, lengths: IntArray
) -> Iterator[tuple[IntArray, IntArray, NDArray[np.bool_]]]:
    """Batch the non-empty ranges in `starts` and `lengths` by similar length, with padding.

    Each batch is small enough to compare all pairs of elements within each of its ranges.

    Yields:
        The indices of the batch's ranges, a matrix of element indices with one row per range, and
        a mask of the same shape that is False for padding.
    """
    nonempty_ranges = np.flatnonzero(lengths)
    length_buckets = np.ceil(2 * np.log2(lengths[nonempty_ranges]))
    for bucket in np.unique(length_buckets):
        ranges = nonempty_ranges[length_buckets == bucket]
        offsets = np.arange(lengths[ranges].max())
        batch_size = max(1, MAX_PAIRS_PER_BATCH // len(offsets) ** 2)
        for start in range(0, len(ranges), batch_size):
            batch = ranges[start : start + batch_size]
            is_valid = offsets < lengths[batch, None]
            yield batch, starts[batch, None] + offsets * is_valid, is_valid


def select_top_per_group(group: IntArray, score: NDArray, count: int = 1) -> IntArray:
    """Return the `count` rows with the highest `score` per `group`, by group and then by rank."""
    order = np.lexsort((-score, group))
    return order[rank_in_run(group[order]) < count]
