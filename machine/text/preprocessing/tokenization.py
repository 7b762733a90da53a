"""Converts tags and titles to terms: normalized strings, with words joined as in Flickr tags."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from geobaseline.corpus.gazetteer.names import normalize_name, normalize_names, to_string_array
from geobaseline.corpus.items import ItemView
from geobaseline.machine.ragged_arrays import IntArray, find_run_windows

WORD_SEPARATOR = r"[^\pL\pM\pN]+"


class Terms(NamedTuple):
    """The terms of several texts, concatenated in reading order."""

    text_index: IntArray
    term: pa.DictionaryArray


def tokenize_tags(tag_lists: Iterable[str]) -> Terms:
    """Return one term per tag in `tag_lists`, each of which is a comma-separated string."""
    return _normalize_terms(pc.split_pattern(to_string_array(tag_lists), ","))


def split_words(texts: Iterable[str]) -> pa.ListArray:
    """Split each of `texts` into a list of words, without normalizing them."""
    return pc.split_pattern_regex(to_string_array(texts), WORD_SEPARATOR)


def tokenize_words(texts: Iterable[str]) -> Terms:
    """Return one term per word in `texts`."""
    return _normalize_terms(split_words(texts))


def normalize_query_tags(query: ItemView) -> list[str]:
    """Return the distinct normalized tags of `query`, in order."""
    return list(dict.fromkeys(filter(None, map(normalize_name, query.tags))))


def build_tag_matrix(queries: Sequence[ItemView]) -> tuple[list[str], sparse.csr_array]:
    """Return the distinct tags of `queries`, and the binary query-by-tag matrix."""
    column_by_tag: dict[str, int] = {}
    rows = [
        [column_by_tag.setdefault(tag, len(column_by_tag)) for tag in normalize_query_tags(query)]
        for query in queries
    ]
    indices = np.fromiter(chain.from_iterable(rows), np.int32)
    matrix = sparse.csr_array(
        (np.ones(len(indices)), indices, np.cumsum([0, *map(len, rows)])),
        shape=(len(queries), len(column_by_tag)),
    )
    return list(column_by_tag), matrix


def join_ngrams(terms: Terms, length: int) -> Terms:
    """Join every `length` consecutive `terms` of one text into a single term."""
    starts = find_run_windows(terms.text_index, length)
    parts = [terms.term.take(starts + offset).dictionary_decode() for offset in range(length)]
    ngrams = pc.binary_join_element_wise(*parts, pa.scalar("", pa.large_string()))
    return Terms(terms.text_index[starts], ngrams.dictionary_encode())


def concatenate_terms(parts: Sequence[Terms]) -> Terms:
    """Concatenate `parts` over a unified vocabulary."""
    return Terms(
        np.concatenate([part.text_index for part in parts]),
        pa.concat_arrays([part.term for part in parts]),
    )


def _normalize_terms(token_lists: pa.ListArray) -> Terms:
    """Normalize each distinct token in `token_lists` once, and drop those that become empty."""
    tokens = token_lists.flatten().dictionary_encode()
    keys = normalize_names(tokens.dictionary)
    terms = keys.dictionary_encode().take(tokens.indices)
    keep_mask = pc.not_equal(keys, "").take(tokens.indices)
    text_indices = np.repeat(
        np.arange(len(token_lists), dtype=np.int32), token_lists.value_lengths().to_numpy()
    )
    return Terms(text_indices[keep_mask.to_numpy(zero_copy_only=False)], terms.filter(keep_mask))
