import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.audio.cities import assign_cities, find_densest_cities, resolve_city_name
from geobaseline.machine.audio.trials import compute_equal_error_rate, compute_holdout_scores


def make_two_city_trials(target_scores, impostor_scores):
    """Return scores and labels of two cities, each with `target_scores` and `impostor_scores`."""
    scores = np.column_stack([target_scores, impostor_scores]).astype(float)
    return np.vstack([scores, scores[:, ::-1]]), np.repeat([0, 1], len(scores))


@pytest.mark.parametrize(
    ("target_scores", "impostor_scores", "rate"),
    [([2, 3], [0, 1], 0), ([0, 1], [2, 3], 1), ([1], [1], 0.5), ([0, 5, 6, 7], [1, 2, 3, 8], 0.25)],
)
def test_equal_error_rate_matches_exact_values(target_scores, impostor_scores, rate):
    scores, city_labels = make_two_city_trials(target_scores, impostor_scores)
    assert compute_equal_error_rate(scores, city_labels) == pytest.approx(rate)


def test_equal_error_rate_matches_normal_cdf():
    scores = norm.ppf(np.linspace(0.0001, 0.9999, 5000))
    rate = compute_equal_error_rate(*make_two_city_trials(scores + 2, scores))
    assert rate == pytest.approx(norm.cdf(-1), abs=1e-3)


def test_equal_error_rate_ignores_city_size():
    city_labels = np.repeat([0, 1, 2, -1], [90, 7, 3, 20])
    biased_scores = np.tile([3.0, 2, 1], (120, 1))
    assert compute_equal_error_rate(biased_scores, city_labels) == pytest.approx(0.5)
    assert compute_equal_error_rate(np.full((120, 3), np.nan), city_labels) is None


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 9)), min_size=2, max_size=40))
def test_holdout_scores_separate_disjoint_and_shared_uploaders(tracks):
    city_labels, uploader_ids = np.array(tracks).T

    def score_uploader_overlap(training_mask, cities):
        assert set(cities) - {-1} == set(range(cities.max() + 1))
        has_overlap = np.isin(uploader_ids[~training_mask], uploader_ids[training_mask])
        return np.tile(has_overlap[:, None], cities.max() + 1)

    scores = compute_holdout_scores(score_uploader_overlap, city_labels, uploader_ids)
    assert not (scores.disjoint_uploaders == 1).any()
    assert not (scores.shared_uploaders == 0).any()


def test_find_densest_cities_sorts_by_count_across_antimeridian():
    lat = np.array([48.85, 48.9, -16.8, -16.8, -16.9, 10])
    lon = np.array([2.35, 2.3, 179.95, -179.95, 180, 10])
    cities, city_labels = assign_cities(lat, lon, find_densest_cities(lat, lon, 40, 50), 50)
    assert city_labels.tolist() == [1, 1, 0, 0, 0, -1]
    assert compute_distance_km(cities[0].lat, cities[0].lon, -16.83, 180) < 1
    assert resolve_city_name(cities[1], 50).name == "Paris"
    assert len(find_densest_cities(lat, lon, 1, 50)) == 1
