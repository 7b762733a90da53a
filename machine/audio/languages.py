"""The geographic distribution of each language, from Unicode CLDR, and its stopwords."""

import re
from functools import cache

from babel import Locale
from babel.languages import get_territory_language_info
from wordfreq import available_languages, get_frequency_dict

from geobaseline.corpus.sphere import FloatArray
from geobaseline.machine.posterior import SpatialPrior

CLDR_CODES = {"jw": "jv", "nb": "no", "nn": "no", "tl": "fil"}
# CLDR counts second-language speakers, who seldom record in that language.
UNOFFICIAL_LANGUAGE_WEIGHT = 0.1
# The probability that a video was recorded away from its language's speakers.
ABROAD_PROBABILITY = 0.2
MIN_STOPWORD_FREQUENCY = 1e-3  # No toponym has this high a word frequency.


def get_language_name(code: str) -> str:
    """Return the English name of the language `code`, or `code` if it is unknown."""
    return Locale("en").languages.get(_get_cldr_code(code), code)


def estimate_language_distribution(code: str, spatial_prior: SpatialPrior) -> FloatArray:
    """Return each atlas location's probability given language `code` and `spatial_prior`."""
    prior, countries = spatial_prior.atlas_probabilities, spatial_prior.atlas.country
    cldr_code = _get_cldr_code(code)
    weights = prior * [_get_speaker_fractions(country).get(cldr_code, 0) for country in countries]
    if not weights.any():
        return prior
    return (1 - ABROAD_PROBABILITY) * weights / weights.sum() + ABROAD_PROBABILITY * prior


def remove_stopwords(text: str, code: str) -> str:
    """Replace each stopword of the language `code` in `text` with a comma.

    Otherwise Finnish "hän" would match Hanoi, and Portuguese "como" a town in Italy. A stopword
    that precedes a capitalized word is retained, because it may be part of a name or introduce one.
    """
    stopwords = _load_stopwords(_get_cldr_code(code))

    def replace_stopword(word: re.Match[str]) -> str:
        next_characters = text[word.end() : word.end() + 2]
        is_stopword = word[0].casefold() in stopwords and not next_characters.isupper()
        return "," if is_stopword else word[0]

    return re.sub(r"\w+", replace_stopword, text)


@cache
def _load_stopwords(code: str) -> frozenset[str]:
    """Return the most frequent words of the language `code`, or none if it has no word list."""
    wordfreq_codes = {_get_cldr_code(name): name for name in available_languages("small")}
    # The `text` system handles English stopwords itself.
    if code == "en" or code not in wordfreq_codes:
        return frozenset()
    frequencies = get_frequency_dict(wordfreq_codes[code], "small")
    return frozenset(
        word for word, frequency in frequencies.items() if frequency >= MIN_STOPWORD_FREQUENCY
    )


@cache
def _get_speaker_fractions(country: str) -> dict[str, float]:
    """Return the estimated fraction of speech in each language in `country`."""
    fractions: dict[str, float] = {}
    for locale, language_info in get_territory_language_info(country).items():
        code = _get_cldr_code(locale.partition("_")[0])
        percent = float(language_info["population_percent"] or 0)
        weight = 1 if language_info["official_status"] else UNOFFICIAL_LANGUAGE_WEIGHT
        fractions[code] = max(fractions.get(code, 0), percent / 100 * weight)
    return fractions


def _get_cldr_code(code: str) -> str:
    """Convert the language `code` of Whisper or wordfreq to that of CLDR."""
    return CLDR_CODES.get(code, code)
