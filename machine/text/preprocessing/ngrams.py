"""Enumerates the spans of query text that could be toponyms.

The normalized words of all queries are concatenated into one string, so a span is a pair of
offsets. It covers a word, consecutive words, consecutive tags ("san", "francisco"), or an affix:
the prefix or suffix of a compound ("halloweenbrazil").

A table of spans has these columns:

- `query_index`, and `field`, an index into `FIELDS`;
- `start` and `end`, the offsets, and `key`, the substring between them;
- `word_index`, the index of its first word, and `word_count`;
- `is_first` and `is_last`: it begins or ends its tag, title or description;
- `is_split`: it covers more than one tag;
- `is_capitalized`, `is_uppercase` and `after_preposition`, which describe its first word.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from geobaseline.corpus.gazetteer.names import normalize_names
from geobaseline.corpus.items import ItemView
from geobaseline.machine.ragged_arrays import (
    IntArray,
    expand_ranges,
    find_run_windows,
    mark_run_starts,
)
from geobaseline.machine.text.preprocessing.cleaning import clean_tags, clean_text
from geobaseline.machine.text.preprocessing.tokenization import split_words

FIELDS = ("tag", "title", "description")
MAX_TAGS = 100
MAX_CHARACTERS = 2000  # Per title, description or tag.
CHARACTERS_PER_BATCH = 1_000_000
MAX_WORDS = 5
MAX_SPLIT_TAGS = 3
MIN_AFFIX_LENGTH, MAX_AFFIX_LENGTH = 4, 40
MIN_REMAINDER_LENGTH = 2
CHARACTER_NGRAM_LENGTHS = (2, 3, 4, 5, 6)
LOCATIVE_WORDS = {
    *("in", "at", "near", "from", "to", "of", "over", "around", "visiting"),
    *("a", "en", "em", "de", "di", "i", "im", "bei", "von", "te", "w", "v", "в"),
}
FIRST_WORD_FLAGS = ["is_capitalized", "is_uppercase", "after_preposition"]


class NgramExtractor:
    """The tokenized text of `queries`, from which tables of spans are extracted."""

    def __init__(self, queries: Sequence[ItemView]) -> None:
        texts = pd.DataFrame(_iter_texts(queries), columns=["query_index", "field", "text"])
        word_lists = split_words(texts["text"].astype("str"))
        tokens = word_lists.flatten()
        words = pd.DataFrame(
            {
                "text_index": np.repeat(texts.index, word_lists.value_lengths().to_numpy()),
                "key": normalize_names(tokens).to_pandas(),
                "is_capitalized": pc.match_substring_regex(tokens, r"^\p{Lu}").to_pandas(),
                "is_uppercase": pc.utf8_is_upper(tokens).to_pandas(),
            }
        )
        words = words[words["key"] != ""].reset_index(drop=True)
        text_indices, lengths = words["text_index"].to_numpy(), words["key"].str.len().to_numpy(int)
        is_first = mark_run_starts(text_indices)
        self._words = words.assign(
            query_index=texts["query_index"].to_numpy(int)[text_indices],
            field=texts["field"].to_numpy(int)[text_indices],
            start=np.cumsum(lengths) - lengths,
            end=np.cumsum(lengths),
            is_first=is_first,
            is_last=np.roll(is_first, -1),
            after_preposition=np.roll(words["key"].isin(LOCATIVE_WORDS), 1) & ~is_first,
        )
        self._joined_text = "".join(words["key"])

    def extract_ngrams(self) -> pd.DataFrame:
        """Return the spans of all word, tag and character n-grams.

        Unigrams come first, so row `i` is the word whose `word_index` is `i`.
        """
        first_words, last_words = self._find_word_ranges()
        text_indices = self._words["text_index"].to_numpy()
        spans = self._build_spans(first_words, self._words["end"].to_numpy()[last_words]).assign(
            word_count=last_words - first_words + 1,
            is_last=self._words["is_last"].to_numpy()[last_words],
            is_split=text_indices[first_words] != text_indices[last_words],
        )
        spans = pd.concat([spans, self._extract_character_ngrams()], ignore_index=True)
        return spans.assign(key=self._slice_keys(spans["start"], spans["end"]))

    def extract_affixes(self, unigrams: pd.DataFrame) -> pd.DataFrame:
        """Return the prefixes and suffixes of `unigrams`, each with the `remainder` of its word."""
        word_lengths = (unigrams["end"] - unigrams["start"]).to_numpy()
        max_lengths = np.minimum(word_lengths - MIN_REMAINDER_LENGTH, MAX_AFFIX_LENGTH)
        affix_counts = np.maximum(max_lengths - MIN_AFFIX_LENGTH + 1, 0)
        rows, length = expand_ranges(MIN_AFFIX_LENGTH, affix_counts)
        words = unigrams.iloc[rows]
        start, end = words["start"].to_numpy(), words["end"].to_numpy()
        prefixes = words.assign(
            end=start + length, is_last=False, remainder=self._slice_keys(start + length, end)
        )
        suffixes = words.assign(
            start=end - length, is_first=False, remainder=self._slice_keys(start, end - length)
        )
        affixes = pd.concat([prefixes, suffixes], ignore_index=True)
        return affixes.assign(key=self._slice_keys(affixes["start"], affixes["end"]))

    def _find_word_ranges(self) -> tuple[IntArray, IntArray]:
        """Return the first and last word of every word n-gram, long tag and tag n-gram."""
        text_indices = self._words["text_index"].to_numpy()
        ranges = []
        for word_count in range(1, MAX_WORDS + 1):
            starts = find_run_windows(text_indices, word_count)
            ranges.append((starts, starts + word_count - 1))

        is_tag = self._words["field"] == FIELDS.index("tag")
        tag_starts = np.flatnonzero(self._words["is_first"] & is_tag)
        tag_ends = np.flatnonzero(self._words["is_last"] & is_tag)
        is_long = tag_ends - tag_starts >= MAX_WORDS
        ranges.append((tag_starts[is_long], tag_ends[is_long]))
        tag_queries = self._words["query_index"].to_numpy()[tag_starts]
        for tag_count in range(2, MAX_SPLIT_TAGS + 1):
            first_tags = find_run_windows(tag_queries, tag_count)
            ranges.append((tag_starts[first_tags], tag_ends[first_tags + tag_count - 1]))
        first_words, last_words = map(np.concatenate, zip(*ranges, strict=True))
        return first_words, last_words

    def _extract_character_ngrams(self) -> pd.DataFrame:
        """Return the character n-grams of words in scripts that have no word separators."""
        word_indices = np.flatnonzero(is_unspaced(self._words["key"]))
        start, end = (self._words[column].to_numpy()[word_indices] for column in ("start", "end"))
        spans = []
        for length in CHARACTER_NGRAM_LENGTHS:
            ngram_counts = np.where(end - start > length, end - start - length + 1, 0)
            rows, offset = expand_ranges(start, ngram_counts)
            spans.append(
                self._build_spans(word_indices[rows], offset + length).assign(start=offset)
            )
        return pd.concat(spans).assign(is_first=False, is_last=False, is_split=False, word_count=1)

    def _build_spans(self, word_indices: IntArray, end: IntArray) -> pd.DataFrame:
        columns = ["query_index", "field", "start", "is_first", *FIRST_WORD_FLAGS]
        spans = self._words[columns].iloc[word_indices].reset_index(drop=True)
        return spans.assign(word_index=word_indices, end=end)

    def _slice_keys(self, starts: IntArray, ends: IntArray) -> pd.api.extensions.ExtensionArray:
        offsets = zip(starts.tolist(), ends.tolist(), strict=True)
        return pd.array([self._joined_text[start:end] for start, end in offsets], dtype="str")


def is_unspaced(keys: pd.Series) -> np.ndarray:
    """Return a mask of the `keys` that contain Chinese characters or kana."""
    return keys.str.contains("[\u3040-\u9fff]").to_numpy(bool)


def is_nested_span(spans: pd.DataFrame, is_container: np.ndarray) -> np.ndarray:
    """Mark the `spans` inside a longer one with `is_container`, like "york" in "newyork"."""
    start, end = spans["start"].to_numpy(), spans["end"].to_numpy()
    order = np.lexsort((-end, start))
    max_container_end = np.maximum.accumulate(np.where(is_container, end, -1)[order])
    is_distinct = mark_run_starts(start[order], end[order])
    first_equal_span = np.maximum.accumulate(np.arange(len(order)) * is_distinct)
    is_nested = np.empty(len(order), bool)
    is_nested[order] = np.r_[-1, max_container_end][first_equal_span] >= end[order]
    return is_nested


def count_characters(query: ItemView) -> int:
    """Return the length of the truncated text of `query`, which determines time and memory."""
    return sum(
        min(len(text), MAX_CHARACTERS) for text in (*query.tags, query.title, query.description)
    )


def iter_query_batches(queries: Sequence[ItemView]) -> Iterator[slice]:
    """Yield consecutive slices of `queries` with about `CHARACTERS_PER_BATCH` characters each."""
    offsets = np.cumsum([count_characters(query) + 20 for query in queries])
    _, starts, counts = np.unique(
        offsets // CHARACTERS_PER_BATCH, return_index=True, return_counts=True
    )
    for start, count in zip(starts, counts, strict=True):
        yield slice(int(start), int(start + count))


def _iter_texts(queries: Sequence[ItemView]) -> Iterator[tuple[int, int, str]]:
    """Yield the query index, field index and cleaned text of each non-empty text in `queries`."""
    for query_index, query in enumerate(queries):
        texts_by_field = (
            clean_tags(query.tags[:MAX_TAGS]),
            [clean_text(query.title[:MAX_CHARACTERS])],
            [clean_text(query.description[:MAX_CHARACTERS])],
        )
        for field, texts in enumerate(texts_by_field):
            yield from ((query_index, field, text[:MAX_CHARACTERS]) for text in texts if text)
