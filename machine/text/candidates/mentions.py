"""Extracts mentions: the spans of a query that match a gazetteer name or a training term.

A table of mentions has the span columns of `preprocessing.ngrams`, and these:

- `name_offset` and `homonym_count`: the range of its key in `Gazetteer.names`;
- `term_column`, its column in the term index or -1, and `is_frequent` if several uploaders use it;
- `zipf`, its frequency as a common word, and `min_zipf`, that of its rarest word;
- `surface_form`: the key before spelling correction (`is_corrected`) or affix extraction
  (`is_affix`, with `has_valid_remainder` and `in_frequent_term`);
- `is_nested` if it is inside a longer name, and `is_whole_text` if it is an entire tag or field;
- `foreign_word_count`, which is positive only for a country inferred from the language;
- `occurrence_count`, `in_tag`, `in_title` and `in_description`, over the whole query.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.items import ItemView
from geobaseline.machine.ragged_arrays import expand_ranges
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.preprocessing.languages import (
    build_language_mentions,
    is_possibly_inflected,
)
from geobaseline.machine.text.preprocessing.ngrams import (
    FIELDS,
    FIRST_WORD_FLAGS,
    NgramExtractor,
    is_nested_span,
    is_unspaced,
)
from geobaseline.machine.text.preprocessing.spelling import SpellingCorrector

MIN_FREQUENT_TERM_UPLOADERS = 3
SPELLING_ENTRY_COUNT = 25_000  # The corrector has the primary names of this many entries,
SPELLING_MULTILINGUAL_ENTRY_COUNT = 3_000  # all names of this many,
SPELLING_TERM_COUNT = 50_000  # and this many frequent terms.
LONG_AFFIX_LENGTH = 7  # An affix of at least this many characters needs no valid remainder.


class MentionExtractor:
    """Matches query text against the names in `gazetteer` and the terms in `index`."""

    def __init__(self, gazetteer: Gazetteer, index: TermIndex) -> None:
        self._gazetteer, self._index = gazetteer, index
        self._uploader_counts = np.r_[index.count_uploaders(), 0]  # The 0 is for column -1.

    def extract_mentions(self, queries: Sequence[ItemView]) -> pd.DataFrame:
        """Return one mention for each distinct key in each of `queries`."""
        extractor = NgramExtractor(queries)
        ngrams = self._look_up_keys(extractor.extract_ngrams())
        ngrams = ngrams.assign(
            is_affix=False,
            is_corrected=False,
            has_valid_remainder=False,
            in_frequent_term=False,
            surface_form=ngrams["key"],
            min_zipf=_compute_min_zipf(ngrams),
        )
        is_unigram, has_no_entry = ngrams["word_count"] == 1, ngrams["homonym_count"] == 0
        may_be_name = (ngrams["zipf"] == 0) | is_possibly_inflected(ngrams, self._gazetteer)
        is_unresolved = has_no_entry & may_be_name & ~is_unspaced(ngrams["key"])
        affixes = self._extract_affixes(extractor, ngrams[is_unresolved & is_unigram])
        is_short_or_whole = (ngrams["word_count"] <= 2) | (ngrams["is_first"] & ngrams["is_last"])
        corrections = self._correct_spelling(
            ngrams[is_unresolved & ~ngrams["is_frequent"] & ~ngrams["is_split"] & is_short_or_whole]
        )

        mentions = _drop_unmatched(pd.concat([ngrams, affixes, corrections], ignore_index=True))
        is_exact_name = ((mentions["homonym_count"] > 0) & ~mentions["is_corrected"]).to_numpy()
        mentions = mentions.assign(
            is_nested=is_nested_span(mentions, is_exact_name),
            min_zipf=mentions["min_zipf"].where(~mentions["is_affix"], mentions["zipf"]),
            is_whole_text=mentions["is_first"] & mentions["is_last"],
            foreign_word_count=0,
        )
        countries = self._infer_countries(ngrams[is_unigram & has_no_entry])
        return _deduplicate_mentions(pd.concat([mentions, countries], ignore_index=True))

    def _look_up_keys(self, spans: pd.DataFrame) -> pd.DataFrame:
        """Add the gazetteer, word list and term index columns for the keys of `spans`."""
        key_codes, keys = pd.factorize(spans["key"])
        name_offsets, homonym_counts = self._gazetteer.find_name_ranges(keys)
        term_columns = self._index.find_columns(keys)[key_codes]
        return spans.assign(
            name_offset=name_offsets[key_codes],
            homonym_count=homonym_counts[key_codes],
            zipf=self._gazetteer.get_word_frequencies(keys)[key_codes],
            term_column=term_columns,
            is_frequent=self._uploader_counts[term_columns] >= MIN_FREQUENT_TERM_UPLOADERS,
        )

    def _extract_affixes(self, extractor: NgramExtractor, unigrams: pd.DataFrame) -> pd.DataFrame:
        """Return the matching affixes of `unigrams` that are long or have a valid remainder."""
        unigrams = unigrams.assign(in_frequent_term=unigrams["is_frequent"])
        affixes = _drop_unmatched(self._look_up_keys(extractor.extract_affixes(unigrams)))
        remainders = self._look_up_keys(pd.DataFrame({"key": affixes.pop("remainder")}))
        has_valid_remainder = (
            remainders["is_frequent"]
            | (remainders["zipf"] > 0)
            | remainders["key"].str.isdigit()
            | ((remainders["homonym_count"] > 0) & (remainders["key"].str.len() >= 5))
        )
        is_long = affixes["end"] - affixes["start"] >= LONG_AFFIX_LENGTH
        affixes = affixes.assign(is_affix=True, has_valid_remainder=has_valid_remainder)
        return affixes[has_valid_remainder | is_long]

    def _correct_spelling(self, spans: pd.DataFrame) -> pd.DataFrame:
        corrections = self._corrector.correct_words(spans["key"].tolist())
        keys = spans["key"].map(corrections).astype("str")
        return self._look_up_keys(spans.assign(key=keys, is_corrected=True)[keys.notna()])

    def _infer_countries(self, unigrams: pd.DataFrame) -> pd.DataFrame:
        """Return weak mentions, with negative offsets, of the countries of `unigrams`' language."""
        flags = dict.fromkeys(["is_first", "is_last", "is_whole_text", *FIRST_WORD_FLAGS], False)
        mentions = self._look_up_keys(build_language_mentions(unigrams, self._gazetteer))
        return mentions.assign(start=-2, end=-1, field=len(FIELDS), is_nested=True, **flags)

    @cached_property
    def _corrector(self) -> SpellingCorrector:
        """A corrector over the names of prominent entries, then the frequent training terms."""
        names = self._gazetteer.names
        entry_indices = names["entry_index"].to_numpy()
        is_primary = names["is_primary"].to_numpy(zero_copy_only=False)
        limits = np.where(is_primary, SPELLING_ENTRY_COUNT, SPELLING_MULTILINGUAL_ENTRY_COUNT)
        rows = np.flatnonzero(entry_indices < limits)
        rows = rows[np.lexsort((entry_indices[rows], ~is_primary[rows]))]
        terms = np.flatnonzero(self._uploader_counts >= MIN_FREQUENT_TERM_UPLOADERS)
        terms = terms[
            np.argsort(-self._uploader_counts[terms], kind="stable")[:SPELLING_TERM_COUNT]
        ]
        return SpellingCorrector(
            names["key"].take(rows).to_pylist() + self._index.vocabulary.take(terms).to_pylist()
        )


def _drop_unmatched(spans: pd.DataFrame) -> pd.DataFrame:
    return spans[(spans["homonym_count"] > 0) | (spans["term_column"] >= 0)]


def _deduplicate_mentions(mentions: pd.DataFrame) -> pd.DataFrame:
    """Keep the least ambiguous of the `mentions` per query and key, and aggregate their flags."""
    is_derived = mentions["is_affix"] | mentions["is_corrected"]
    ambiguity = 4 * mentions["is_nested"] + 2 * is_derived + ~mentions["is_whole_text"]
    field_flags = {f"in_{name}": mentions["field"] == index for index, name in enumerate(FIELDS)}
    mentions = mentions.assign(ambiguity=ambiguity, **field_flags).sort_values(
        ["query_index", "ambiguity", "field"], kind="stable"
    )
    groups = mentions.groupby(["query_index", "key"], sort=False)
    distinct_mentions = mentions.drop_duplicates(["query_index", "key"]).reset_index(drop=True)
    aggregated_flags = [*field_flags, *FIRST_WORD_FLAGS]
    distinct_mentions[aggregated_flags] = groups[aggregated_flags].max().to_numpy(bool)
    return distinct_mentions.assign(occurrence_count=groups.size().to_numpy())


def _compute_min_zipf(ngrams: pd.DataFrame) -> np.ndarray:
    """Return the frequency of the rarest word in each of `ngrams`: high for "cross country"."""
    lengths = ngrams["word_count"].to_numpy()
    _, word_indices = expand_ranges(ngrams["word_index"].to_numpy(), lengths)
    word_zipf = ngrams["zipf"].to_numpy()[word_indices]
    min_zipf = np.minimum.reduceat(word_zipf, np.cumsum(lengths) - lengths)
    return np.where(lengths == 1, ngrams["zipf"], min_zipf)
