"""Normalizes names and tags into comparison keys, and looks up keys in bulk."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Letters with no Unicode decomposition that are commonly typed without their stroke or ligature.
ASCII_REPLACEMENTS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
NAMES_PER_BATCH = 200_000  # Bounds the memory used by Python strings.


class _FoldingTable(dict[int, str | None]):
    """A `str.translate` table that computes and caches each code point on first use."""

    def __missing__(self, code_point: int) -> str | None:
        decomposed = unicodedata.normalize("NFKD", chr(code_point))
        folded = decomposed.casefold().translate(ASCII_REPLACEMENTS)
        self[code_point] = "".join(filter(_is_key_character, folded)) or None
        return self[code_point]


def _is_key_character(character: str) -> bool:
    """Return whether `character` is a letter, a digit, or an Indic or Thai vowel sign."""
    if unicodedata.category(character)[0] == "M":
        return "\u0900" <= character <= "\u109f"
    # Modifier letters, as in "Hawaiʻi", are treated as punctuation.
    return character.isalnum() and not "\u02b0" <= character <= "\u02ff"


_FOLDING_TABLE = _FoldingTable()


def normalize_name(name: str) -> str:
    """Remove case, accents, spaces and punctuation from `name`, as in Flickr's "saopaulo"."""
    return name.translate(_FOLDING_TABLE)


def to_string_array(values: Iterable[str]) -> pa.Array:
    """Convert `values` to a contiguous Arrow string array, without a copy if it is one already."""
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    array = (pc.cast if is_arrow else pa.array)(values, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def normalize_names(names: pa.Array) -> pa.Array:
    """Apply `normalize_name` to every element of `names`."""
    batches = (
        names[start : start + NAMES_PER_BATCH].to_pylist()
        for start in range(0, len(names), NAMES_PER_BATCH)
    )
    key_arrays = (to_string_array(list(map(normalize_name, batch))) for batch in batches)
    return pa.concat_arrays([to_string_array([]), *key_arrays])


def find_keys(
    query_keys: Iterable[str], keys: pa.Array
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return, for each of `query_keys`, its first index in `keys` (or -1) and its match count."""
    # `query_keys` is the smaller side, so it is the one that is hashed.
    encoded = to_string_array(query_keys).dictionary_encode()
    query_codes = pc.index_in(keys, encoded.dictionary).fill_null(-1).to_numpy()
    matched_rows = np.flatnonzero(query_codes >= 0)
    matched_codes, first_matches, match_counts = np.unique(
        query_codes[matched_rows], return_index=True, return_counts=True
    )
    first_indices = np.full(len(encoded.dictionary), -1)
    counts = np.zeros(len(encoded.dictionary), np.int64)
    first_indices[matched_codes], counts[matched_codes] = matched_rows[first_matches], match_counts
    return first_indices[encoded.indices.to_numpy()], counts[encoded.indices.to_numpy()]
