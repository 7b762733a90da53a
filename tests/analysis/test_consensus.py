"""The aggregation of several workers' answers."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.analysis.comparison import compare_conditions
from geobaseline.analysis.consensus import aggregate_answers
from geobaseline.analysis.normalization import normalize_results
from geobaseline.analysis.results import Results
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.corpus.tables import read_answers, read_items
from tests.support.results import make_results, simulate_results


def build_av_comparison(results):
    return compare_conditions(normalize_results(results))["av"]


def aggregate_coordinates(*coordinates):
    answers = pd.DataFrame(coordinates, columns=["lat", "lon"])
    return aggregate_answers(answers.assign(item=0, weight=1.0, typical_km=1000.0)).iloc[0]


@pytest.mark.parametrize("item", [0, 17, 59])
def test_consensus_is_independent_of_item_ground_truth(item):
    results = simulate_results(60, conditions=["av"])
    modified_items = results.items.copy()
    answer = results.answers[results.answers["id"] == modified_items["id"][item]].iloc[0]
    modified_items.loc[item, ["lat", "lon"]] = answer["lat"], answer["lon"]
    before, after = (
        build_av_comparison(results),
        build_av_comparison(dataclasses.replace(results, items=modified_items)),
    )
    assert after.humans["best"].errors_km[item] == 0
    assert after.consensus.iloc[item].tolist() == before.consensus.iloc[item].tolist()


def test_consensus_weights_skilled_worker_above_two_unskilled():
    errors = {"expert": 2, "lost": 4000, "also lost": 4100}
    rows = [(f"{item}", worker, "av", km) for item in range(30) for worker, km in errors.items()]
    assert np.median(build_av_comparison(make_results(rows)).humans["consensus"].errors_km) < 50


def test_consensus_ignores_outlier_when_two_answers_coincide():
    assert (
        compute_distance_km(
            *aggregate_coordinates((48.8584, 2.2945), (48.8586, 2.294), (50.8, 4.4)),
            48.8584,
            2.2945,
        )
        < 0.1
    )


def test_consensus_averages_across_antimeridian():
    assert compute_distance_km(*aggregate_coordinates((-17, 179), (-17, -179)), -17, 180) < 5


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 180)), min_size=1, max_size=15))
def test_consensus_stays_near_an_answer(coordinates):
    assert (
        compute_distance_km(*aggregate_coordinates(*coordinates), *np.transpose(coordinates)).min()
        < 1500
    )


def test_consensus_meets_target_error_on_geoguessr_data(shared):
    data_directory = shared / "data/human-guesses"
    items = read_items(data_directory / "league-truth.csv").strict()
    answers = read_answers(data_directory / "league-answers.csv").strict()
    humans = build_av_comparison(Results(items, answers, pd.DataFrame())).humans
    medians = {
        baseline: np.median(error_sample.errors_km) for baseline, error_sample in humans.items()
    }
    assert (medians["single"], medians["best"]) == pytest.approx((1110, 339), abs=1)
    assert medians["consensus"] <= 690
