"""Detects the language of query words, to infer a country and to recognize inflected names."""

import numpy as np
import pandas as pd
from babel.core import get_global, parse_locale

from geobaseline.corpus.gazetteer import Gazetteer, normalize_name

# A script identifies a language as a word list does. The first matching pattern applies.
SCRIPT_PATTERNS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\u1100-\u11ff]",
    "th": "[\u0e00-\u0e7f]",
    "el": "[\u0370-\u03ff]",
    "he": "[\u0590-\u05ff]",
    "ru": "[\u0400-\u04ff]",
    "zh": "[\u4e00-\u9fff]",
}
SECONDARY_COUNTRIES = {"es": "MX", "pt": "PT", "zh": "TW"}
INFLECTING_LANGUAGES = ["cs", "fi", "hu", "pl", "ru", "tr", "uk"]


def is_possibly_inflected(spans: pd.DataFrame, gazetteer: Gazetteer) -> np.ndarray:
    """Mark the `spans` that may be inflected names, such as "Krakowie".

    These are capitalized common words that `gazetteer` assigns to one of `INFLECTING_LANGUAGES`.
    """
    mask = np.array(spans["is_capitalized"] & (spans["zipf"] > 0))
    languages = gazetteer.get_word_languages(spans["key"][mask]).to_pandas()
    mask[mask] = languages.isin(INFLECTING_LANGUAGES)
    return mask


def build_language_mentions(unigrams: pd.DataFrame, gazetteer: Gazetteer) -> pd.DataFrame:
    """Return a mention of each country of each query's dominant non-English language.

    Each row is one of `unigrams` in that language, with the country's name in `gazetteer` as its
    `key` and with the language's `foreign_word_count`.
    """
    script_masks = [
        unigrams["key"].str.contains(pattern).to_numpy(bool) for pattern in SCRIPT_PATTERNS.values()
    ]
    word_languages = gazetteer.get_word_languages(unigrams["key"]).to_numpy(zero_copy_only=False)
    words = unigrams.assign(language=np.select(script_masks, list(SCRIPT_PATTERNS), word_languages))
    words = words[~words["language"].isin(["", "en"])].drop_duplicates(["query_index", "key"])
    language_groups = words.groupby(["query_index", "language"])
    words["foreign_word_count"] = language_groups["word_index"].transform("nunique")
    words = words.sort_values("foreign_word_count", ascending=False, kind="stable")
    words = words.drop_duplicates("query_index")
    countries = pd.DataFrame(
        [
            (language, normalize_name(gazetteer.countries[code].name))
            for language in words["language"].unique()
            for code in _get_countries(language)
        ],
        columns=["language", "key"],
        dtype="str",
    )
    return words.drop(columns="key").merge(countries).drop(columns="language")


def _get_countries(language: str) -> list[str]:
    primary_country = parse_locale(get_global("likely_subtags")[language])[1]
    return [code for code in (primary_country, SECONDARY_COUNTRIES.get(language)) if code]
