"""Tests of the `graphical-model` system."""

import pytest

from geobaseline.machine.text.graphical_model import QueryEdge
from tests.support.text_systems import (
    LIMA,
    PARIS,
    SYDNEY,
    compute_error_km,
    fit_system,
    make_query,
    make_uploads,
    measure_error_km,
)

BERKELEY = (37.872, -122.259)
CALIFORNIA = [(34.05, -118.24), (32.72, -117.16), (36.74, -119.79), (38.58, -121.49), (35.4, -119)]


def fit_model(**options):
    state_uploads = (make_uploads(point, "california") for point in CALIFORNIA)
    return fit_system(
        "graphical-model", make_uploads(BERKELEY, "berkeley", 6), *state_uploads, **options
    )


def test_model_links_queries_by_unseen_tag_as_in_2012_report():
    queries = [make_query("berkeley,sathergate,california"), make_query("sathergate,california")]
    independent, joint = (
        fit_model(passes=passes, edge_km=5).infer_posteriors(queries)[1] for passes in (0, 2)
    )
    assert compute_error_km(BERKELEY, independent) > 100
    assert compute_error_km(BERKELEY, joint) < 25
    assert "linked query's tag 'berkeley'" in joint.evidence


def test_message_crosses_one_edge_per_pass():
    chain = [make_query("berkeley,a"), make_query("a,b"), make_query("b")]
    for passes in range(3):
        has_posterior = [
            posterior is not None for posterior in fit_model(passes=passes).infer_posteriors(chain)
        ]
        assert has_posterior == [True, passes >= 1, passes >= 2]


def test_model_counts_evidence_once_in_cycles():
    clique = [make_query("berkeley,party")] * 3 + [make_query("party")]
    (independent,) = fit_model().infer_posteriors(clique[:1])
    two_passes = fit_model(passes=2).infer_posteriors(clique)
    thirty_passes = fit_model(passes=30).infer_posteriors(clique)
    assert two_passes == thirty_passes
    assert thirty_passes[0].spread_km == pytest.approx(independent.spread_km)
    assert thirty_passes[3].spread_km > independent.spread_km


def test_common_tag_creates_no_edges():
    queries = [make_query("berkeley,video"), *[make_query("video")] * 3]
    assert fit_model(rare=3).infer_posteriors(queries)[1] is None
    assert fit_model(rare=4).infer_posteriors(queries)[1] is not None


def test_explicit_edge_is_bidirectional():
    queries = [make_query(""), make_query("berkeley"), make_query("")]
    first, _, last = fit_model().infer_posteriors(
        queries, [QueryEdge(0, 1, 10), QueryEdge(1, 2, 10)]
    )
    assert compute_error_km(BERKELEY, first) < 1
    assert compute_error_km(BERKELEY, last) < 1


def test_model_selects_dominant_component_of_ambiguous_tag():
    system = fit_system(
        "graphical-model", make_uploads(PARIS, "victoria", 7), make_uploads(SYDNEY, "victoria", 4)
    )
    assert measure_error_km(PARIS, system, "victoria") < 1


def test_model_weights_tags_by_precision_and_drops_contradiction():
    north = (PARIS[0] + 0.2, PARIS[1])
    system = fit_system(
        "graphical-model",
        make_uploads(PARIS, "a", 4),
        make_uploads(north, "b", 4),
        make_uploads(LIMA, "c"),
    )
    (single_tag,) = system.infer_posteriors([make_query("a")])
    (three_tags,) = system.infer_posteriors([make_query("a,b,c")])
    assert compute_error_km((PARIS[0] + 0.1, PARIS[1]), three_tags) < 1
    assert three_tags.spread_km == pytest.approx(single_tag.spread_km / 2**0.5, rel=0.01)
