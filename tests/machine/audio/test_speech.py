import pytest

from geobaseline.core.progress import ignore_progress
from geobaseline.machine.atlas import load_atlas
from geobaseline.machine.audio.languages import (
    estimate_language_distribution,
    get_language_name,
    remove_stopwords,
)
from geobaseline.machine.audio.speech import build_transcript
from geobaseline.machine.audio.whisper import Segment
from geobaseline.machine.posterior import SpatialPrior, select_best_location
from tests.support.training import make_training_frame


@pytest.mark.parametrize(
    "noise",
    [
        Segment("nn", 0.85, 0.5, "1.5 m", -2.1),
        Segment("en", 0.52, 0.52, "Woof, woof, woof", -0.25),
        Segment("en", 0.9, 0.1, "...", -0.2),
        Segment("ja", 0.15, 0.7, "", 0),
    ],
)
def test_build_transcript_returns_none_for_noise(noise):
    assert build_transcript([noise]) is None


def test_build_transcript_selects_majority_language():
    transcript = build_transcript(
        [
            Segment("en", 0.99, 0.1, "Hello, New York! I think Anna, Bo and I agree.", -0.3),
            Segment("en", 0.4, 0.6, "", 0),
            Segment("fi", 0.9, 0.1, "Hyvää iltaa.", -0.5),
            Segment("fi", 0.7, 0.1, "Kiitos.", -0.5),
        ]
    )
    assert transcript.language == "fi"
    assert transcript.words.names == ("New York", "Anna", "Bo")


def test_build_transcript_retains_text_when_language_is_uncertain():
    transcript = build_transcript([Segment("th", 0.4, 0.1, "Good morning Lima", -0.6)])
    assert (transcript.language, transcript.words.text) == ("", "Good morning Lima")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fi", "Hän oli Helsingissä. Hän lähti.", ", oli Helsingissä. , lähti."),
        ("pt", "Como vai o Rio de Janeiro", ", , o Rio de Janeiro"),
        ("no", "Oslo er fin", "Oslo , fin"),
        ("en", "We are in oslo", "We are in oslo"),
        ("", "Hän oli", "Hän oli"),
    ],
)
def test_remove_stopwords_preserves_names(language, text, expected):
    assert remove_stopwords(text, language) == expected


def predict_country(language, rows=()):
    spatial_prior = SpatialPrior(load_atlas(ignore_progress), make_training_frame(rows))
    probabilities = estimate_language_distribution(language, spatial_prior)
    assert probabilities.sum() == pytest.approx(1)
    atlas = spatial_prior.atlas
    atlas_index, _ = select_best_location(atlas.lat, atlas.lon, probabilities)
    return atlas.country[atlas_index]


@pytest.mark.parametrize(
    ("code", "name", "country"),
    [
        ("fi", "Finnish", "FI"),
        ("nl", "Dutch", "NL"),
        ("no", "Norwegian", "NO"),
        ("tl", "Filipino", "PH"),
        ("tr", "Turkish", "TR"),
        ("ja", "Japanese", "JP"),
    ],
)
def test_language_distribution_peaks_in_speaker_country(code, name, country):
    assert (get_language_name(code), predict_country(code)) == (name, country)


def test_language_distribution_depends_on_training_items():
    lima_rows = [{"lat": -12.05, "lon": -77.04, "user": f"u{n}"} for n in range(30)]
    assert predict_country("es") == "ES"
    assert predict_country("es", lima_rows) == "PE"
