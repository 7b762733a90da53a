"""Tests of the `text` system."""

import numpy as np
import pytest

from benchmarks.accuracy import read_split, run_benchmark
from geobaseline.analysis.accuracy import compute_accuracy
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.machine.text.preprocessing import ngrams
from geobaseline.machine.text.ranking.features import FeatureExtractor
from geobaseline.machine.text.ranking.ranker import (
    RADIUS_FEATURES,
    RADIUS_MODEL_NAMES,
    Ranker,
    load_initial_weights,
)
from geobaseline.machine.workspace import Workspace
from tests.support.text_systems import (
    BERLIN,
    LIMA,
    PARIS,
    TOKYO,
    compute_error_km,
    fit_system,
    make_query,
    make_training_table,
    make_uploads,
    measure_error_km,
    predict_location,
)

BARCELONA, MUNICH, HELSINKI = (41.39, 2.16), (48.14, 11.58), (60.17, 24.94)


@pytest.fixture(scope="module")
def untrained_system():
    return fit_system("text")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (make_query("barcelnoa"), BARCELONA),
        (make_query("philadelpia"), (39.95, -75.16)),
        (make_query("münchen,bier"), MUNICH),
        (make_query("東京"), TOKYO),
        (make_query("東京旅行"), TOKYO),
        (make_query("barcelona2009"), BARCELONA),
        (make_query("christmasberlin"), BERLIN),
        (make_query("san,francisco,fog"), (37.77, -122.42)),
        (make_query("paris,texas"), (33.66, -95.56)),
        (make_query("springfield,illinois"), (39.80, -89.64)),
        (make_query("buffalo,newyork"), (42.89, -78.88)),
        (make_query("france,paris,eiffeltower"), (48.858, 2.294)),
        (make_query("", title="hello everyone, we are in Helsinki today"), HELSINKI),
        (make_query("", title="2008_1230TripToHelsinki0026.jpg"), HELSINKI),
        (make_query("", title="Wakacje w Krakowie"), (50.06, 19.94)),
        (make_query("south pole"), (-90, 0)),
        (make_query("nara:place=helsinki"), HELSINKI),
        (make_query("", description="Filmed on a wet day in Helsinki."), HELSINKI),
    ],
    ids=lambda value: ",".join(value.tags) if hasattr(value, "tags") else "",
)
def test_system_resolves_toponyms_without_training_data(untrained_system, query, expected):
    assert compute_error_km(expected, untrained_system.predict([query], Workspace())[0]) < 15


def test_evidence_includes_correction_and_supporting_terms(untrained_system):
    evidence = predict_location(untrained_system, "barcelnoa,spain").evidence
    assert (
        evidence
        == "'barcelnoa', read as 'barcelona', is Barcelona, Catalonia, Spain; borne out by 'spain'"
    )


def test_system_infers_country_from_language(untrained_system):
    prediction = predict_location(untrained_system, title="おいしいラーメンを食べました")
    assert compute_error_km(TOKYO, prediction) < 600
    assert "language" in prediction.evidence


def test_radius_increases_with_ambiguity(untrained_system):
    radii = [
        predict_location(untrained_system, tags).radius_km
        for tags in ("eiffeltower,paris", "paris", "france", "open,exit")
    ]
    assert radii == sorted(radii)
    assert radii[0] < 2
    assert radii[-1] > 1000


def test_continent_has_large_radius(untrained_system):
    assert predict_location(untrained_system, "africa").radius_km > 1000


def test_system_ignores_instagram_filters_and_file_names(untrained_system):
    prediction = predict_location(untrained_system, "instagram app,valencia", title="0031.jpg")
    assert "the prior" in prediction.evidence
    assert "Spain" in predict_location(untrained_system, "valencia").evidence


def test_prior_radius_is_estimated_from_uninformative_examples():
    system = fit_system("text", make_uploads(PARIS, "paris", 200), make_uploads(LIMA, "", 60))
    prediction = predict_location(system)
    assert compute_error_km(PARIS, prediction) < 1
    assert prediction.radius_km == pytest.approx(compute_error_km(LIMA, prediction), rel=0.01)


def test_system_returns_none_when_guess_is_false():
    assert predict_location(fit_system("text", guess=False), "qqqqxxxx") is None


def test_rank_candidates_sorts_by_score_and_includes_homonyms(untrained_system):
    (candidates,) = untrained_system.rank_candidates([make_query("cambridge")], Workspace())
    scores = [candidate.score for candidate in candidates]
    assert scores == sorted(scores, reverse=True)
    assert {"England", "Massachusetts"} <= {
        word.strip(",") for candidate in candidates for word in candidate.evidence.split()
    }


def test_training_tags_refine_location_and_correct_spelling():
    airfield = (52.476, 13.403)
    system = fit_system(
        "text", make_uploads(airfield, "berlin,qwzairfield", 6), make_uploads(PARIS, "paris", 6)
    )
    assert measure_error_km(airfield, system, "berlin,qwzairfield") < 1
    assert measure_error_km(airfield, system, "qwzairfeild") < 1


def test_prediction_is_independent_of_batching(untrained_system, monkeypatch):
    queries = [make_query(tags) for tags in ("new", "york", "", "lima,peru", "barcelnoa")]

    def predict_all():
        predictions = untrained_system.predict(queries, Workspace())
        return [(prediction.lat, prediction.lon, prediction.evidence) for prediction in predictions]

    expected = predict_all()
    monkeypatch.setattr(ngrams, "CHARACTERS_PER_BATCH", 1)
    assert predict_all() == expected


def test_uploader_history_and_home_apply_only_to_low_scores():
    uploader_groups = (
        make_uploads(LIMA, "qwzcat", 3, user="ana"),
        make_uploads(TOKYO, "qwztrip", user="ana"),
    )
    system = fit_system("text", make_uploads(PARIS, "paris", 5), *uploader_groups)
    assert measure_error_km(LIMA, system, user="ana") < 1
    assert measure_error_km(TOKYO, system, "qwztrip", user="ana") < 1
    assert measure_error_km(MUNICH, system, "birthday", user="ben", home="Munich, Germany") < 10
    assert measure_error_km(BERLIN, system, "berlin,germany", user="ana", home="Munich") < 10


def test_example_features_exclude_same_uploader():
    table = make_training_table(
        make_uploads(LIMA, "qwzprivate,qwzshared", 5, user="ana"), make_uploads(PARIS, "qwzshared")
    )
    extractor = FeatureExtractor(table, load_gazetteer())
    views, example_records = extractor.select_examples()
    candidates, features = extractor.extract_candidates(
        views, extractor.records.uploader[example_records]
    )
    assert set(candidates["key"]) == {"qwzshared"}
    labels = extractor.label_candidates(
        candidates, extractor.records.vectors[example_records], example_records
    )
    assert labels.error_km.min() > 5000
    assert features["log_uploader_count"].to_numpy() == pytest.approx(np.log1p(1))


def test_initial_weights_match_extracted_features():
    table = make_training_table(make_uploads(PARIS, "paris", 3))
    extractor = FeatureExtractor(table, load_gazetteer())
    candidates, features = extractor.extract_candidates([make_query("paris,france")])
    weights = load_initial_weights()
    _, shortlist_features = Ranker(weights).build_shortlist(candidates, features)

    expected = {
        f"{kind}_{stage}": {*columns, "intercept"}
        for stage, columns in {"probability": features, "score": shortlist_features}.items()
        for kind in ("mode", "town", "area")
    }
    radius_features = {*RADIUS_FEATURES, "score_log_odds", "intercept"}
    expected |= dict.fromkeys(RADIUS_MODEL_NAMES.values(), radius_features)
    assert {name: set(model) for name, model in weights.items()} == expected


@pytest.mark.slow
def test_systems_meet_accuracy_targets_on_flickr_split(shared):
    training, queries = read_split(shared / "data" / "flickr")
    result = run_benchmark("text", training, queries)
    metrics = compute_accuracy(result.errors)
    assert metrics["median_km"] <= 50
    for threshold_km, target in {"1": 0.15, "10": 0.43, "100": 0.54}.items():
        assert metrics["within_km"][threshold_km] >= target
    assert 0.45 < (result.errors <= result.predictions.set_index("id")["radius_km"]).mean() < 0.55

    within = compute_accuracy(run_benchmark("language-model", training, queries).errors)[
        "within_km"
    ]
    assert within["10"] >= 0.170 - 0.02  # Ghent's placer, minus two percentage points.
    assert within["100"] >= 0.264 - 0.02


@pytest.mark.slow
def test_ranker_overrides_initial_weights_with_sufficient_examples():
    """Town names are independent of the location here, and only a synthetic tag predicts it."""
    rng, towns = np.random.default_rng(0), load_gazetteer().get_largest_towns(200)
    groups = []
    for true_town, tagged_town in rng.integers(200, size=(3000, 2)):
        tags = f"{towns[tagged_town].name},qwz{true_town}"
        groups.append(make_uploads((towns[true_town].lat, towns[true_town].lon), tags))
    system = fit_system("text", *groups)
    assert measure_error_km((towns[7].lat, towns[7].lon), system, "helsinki,qwz7") < 1
    assert predict_location(system, "tokyo").radius_km > 1000
