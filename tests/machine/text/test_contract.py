"""Contract tests that every text system must pass."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geobaseline.corpus.items import ItemView
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace
from tests.support.text_systems import (
    BERLIN,
    PARIS,
    compute_error_km,
    fit_system,
    make_query,
    make_training_table,
    make_uploads,
    measure_error_km,
    predict_location,
)

TRAINABLE_SYSTEMS = ["spatial-variance", "language-model", "graphical-model", "text"]
ALL_SYSTEMS = [*TRAINABLE_SYSTEMS, "gazetteer"]
TWO_TOWNS = make_uploads(PARIS, "qwzparis,holiday", 6), make_uploads(BERLIN, "qwzberlin,holiday", 4)


@pytest.fixture(scope="module", params=ALL_SYSTEMS)
def system(request):
    return fit_system(request.param, *TWO_TOWNS)


@pytest.mark.parametrize("name", TRAINABLE_SYSTEMS)
def test_system_ignores_tag_spacing_and_accents(name):
    prediction = predict_location(fit_system(name, *TWO_TOWNS), "holiday,QWZ Bérlin")
    assert compute_error_km(BERLIN, prediction) < 5
    assert "qwzberlin" in prediction.evidence


@pytest.mark.parametrize("name", TRAINABLE_SYSTEMS)
@pytest.mark.parametrize(
    ("points", "centroid"),
    [
        ([(-16.8, 179.95), (-16.8, -179.95)], (-16.8, 180)),
        ([(89.95, 0), (89.95, 120), (89.95, -120)], (90, 0)),
        ([(-89.95, 90), (-89.95, -90)], (-90, 0)),
    ],
    ids=["antimeridian", "north pole", "south pole"],
)
def test_system_handles_antimeridian_and_poles(name, points, centroid):
    system = fit_system(
        name, TWO_TOWNS[0], *(make_uploads(point, "qwzedge", 2) for point in points)
    )
    assert measure_error_km(centroid, system, "qwzedge") < 10


@pytest.mark.parametrize("name", TRAINABLE_SYSTEMS)
def test_system_fits_single_record(name):
    system = fit_system(name, make_uploads(BERLIN, "qwzonly"))
    assert measure_error_km(BERLIN, system, "qwzonly") < 1


@pytest.mark.parametrize("name", [*TRAINABLE_SYSTEMS[:3], "prior", "random"])
def test_fit_rejects_empty_training_table(name):
    with pytest.raises(CannotTrain, match="needs training items"):
        fit_system(name)


@pytest.mark.parametrize("name", TRAINABLE_SYSTEMS)
def test_system_predicts_prior_for_punctuation_only_training_tags(name):
    prediction = predict_location(fit_system(name, make_uploads(PARIS, "!!,♥", 2)), "qwz")
    assert compute_error_km(PARIS, prediction) < 1


@pytest.mark.parametrize("name", ALL_SYSTEMS)
def test_fit_is_deterministic_and_preserves_training_table(name):
    table = make_training_table(*TWO_TOWNS)
    queries = [make_query("holiday"), make_query("qwzparis,paris")]
    predictions = []
    for system in (create_system(name), create_system(name)):
        system.fit(table, Workspace())
        predictions.append(system.predict(queries, Workspace()))
    assert predictions[0] == predictions[1]
    assert table.equals(make_training_table(*TWO_TOWNS))


@pytest.mark.parametrize("tags", ["", "qqqqxxxx", "!!!"])
def test_system_reports_prior_for_uninformative_query(system, tags):
    assert "the prior" in predict_location(system, tags).evidence


def test_predict_returns_empty_list_for_no_queries(system):
    assert system.predict([], Workspace()) == []


WORDS = st.text(max_size=12) | st.sampled_from(
    ["holiday", "qwzparis", "new", "york", "東京", "nan"]
)
VIEWS = st.builds(ItemView, tags=st.lists(WORDS, max_size=4).map(tuple), title=WORDS, home=WORDS)


@settings(max_examples=12)
@given(st.lists(VIEWS, min_size=1, max_size=4))
def test_predict_returns_valid_coordinates_for_any_text(system, queries):
    predictions = system.predict(queries, Workspace())
    assert len(predictions) == len(queries)
    for prediction in predictions:
        assert abs(prediction.lat) <= 90
        assert abs(prediction.lon) <= 180
        assert prediction.radius_km is None or 0 < prediction.radius_km < math.inf
        assert prediction.evidence
