"""Tests of the `gazetteer` system."""

import pytest

from tests.support.text_systems import compute_error_km, fit_system, predict_location


@pytest.fixture(scope="module")
def system():
    return fit_system("gazetteer")


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ("sanfrancisco", "San Francisco, California"),
        ("fog,san,francisco", "San Francisco, California"),
        ("rio de janeiro", "Rio de Janeiro"),
        ("paris", "Paris, Île-de-France"),
        ("paris,texas", "Paris, Texas"),
        ("usa,california,berkeley", "Berkeley, California"),
        ("italia,toscana", "Tuscany, Italy"),
        ("video,sunset,lisboa", "Lisbon"),
        ("tokyo,oakland,berkeley,albany,california", "California"),
    ],
)
def test_gazetteer_system_resolves_toponyms(system, tags, label):
    assert label in predict_location(system, tags).evidence


def test_gazetteer_system_ignores_common_words(system):
    prediction = predict_location(system, "video,vacation,beach,sunset,of,the")
    assert compute_error_km((40.7126, -74.1022), prediction) < 0.1


def test_gazetteer_system_reads_title(system):
    assert "Cape Town" in predict_location(system, title="A day in Cape Town").evidence


def test_gazetteer_system_breaks_ties_by_home(system):
    assert "Lisbon" in predict_location(system, "tokyo,lisbon", home="Madrid, Spain").evidence
    assert "Tokyo" in predict_location(system, "tokyo,lisbon", home="Seoul").evidence


def test_gazetteer_system_falls_back_to_home(system):
    assert (
        "home: Portland, Maine"
        in predict_location(system, "birthday", home="Portland, Maine").evidence
    )
