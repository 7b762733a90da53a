"""Reads the common words of many languages from wordfreq (CC BY-SA 4.0)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import wordfreq

from geobaseline.corpus.gazetteer.areas import LANGUAGES
from geobaseline.corpus.gazetteer.names import normalize_names, to_string_array

# Zipf frequencies: log10 of the occurrences per billion words.
MIN_ENGLISH_ZIPF, MIN_OTHER_ZIPF = 3.0, 3.8
MIN_LANGUAGE_MARGIN = 1.0  # A word is specific to a language that leads all others by this much.


def read_words() -> pa.Table:
    """Build the `Gazetteer.words` table: one row per key, with its highest frequency."""
    list_paths = wordfreq.available_languages("small")
    words = pa.concat_tables(
        _read_common_words(language, list_paths[language])
        for language in LANGUAGES
        if language in list_paths
    )
    words = words.sort_by([("key", "ascending"), ("zipf", "descending")])
    keys, zipf = words["key"], words["zipf"].to_numpy()
    equals_next_key = np.r_[pc.equal(keys[1:], keys[:-1]), False]
    next_zipf = np.where(equals_next_key, np.roll(zipf, -1), 0)
    languages = pc.if_else(zipf - next_zipf >= MIN_LANGUAGE_MARGIN, words["language"], "")
    return words.set_column(2, "language", languages).filter(~np.roll(equals_next_key, 1))


def _read_common_words(language: str, list_path: str) -> pa.Table:
    min_zipf = MIN_ENGLISH_ZIPF if language == "en" else MIN_OTHER_ZIPF
    # The file has one bucket of words per 0.01 of Zipf frequency, descending from 9.
    buckets = wordfreq.read_cBpack(list_path)[: round(100 * (9 - min_zipf))]
    zipf = np.repeat(9 - np.arange(len(buckets)) / 100, [len(bucket) for bucket in buckets])
    keys = normalize_names(to_string_array([word for bucket in buckets for word in bucket]))
    return pa.table(
        {"key": keys, "zipf": zipf.astype(np.float32), "language": [language] * len(keys)}
    )
