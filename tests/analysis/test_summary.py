"""The summary's statistics, on results whose errors are set explicitly."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geobaseline.analysis.comparison import compare_conditions
from geobaseline.analysis.normalization import assign_pseudonyms, normalize_results
from geobaseline.analysis.results import SystemMetadata
from geobaseline.analysis.summary import summarise_results
from geobaseline.analysis.team import RIDGE_PENALTY, predict_with_ridge
from geobaseline.corpus.conditions import CONDITIONS, Condition
from tests.support.results import (
    add_optional_tables,
    make_results,
    offset_coordinates,
    simulate_results,
)


def build_summary(results):
    results = normalize_results(results)
    return summarise_results(results, compare_conditions(results))


def summarise_condition(results, condition="av"):
    return build_summary(results)["conditions"][condition]


def make_answers(errors_by_item, condition="av"):
    """Return an answer under `condition` for each error in `errors_by_item`, by w0, w1..."""
    return [
        (str(item_id), f"w{worker_index}", condition, error_km)
        for item_id, errors_km in errors_by_item.items()
        for worker_index, error_km in enumerate(errors_km)
    ]


def make_predictions(error_by_item, condition="av"):
    """Return a prediction by the system `m` under `condition` for each of `error_by_item`."""
    return [
        (str(item_id), "m", condition, error_km)
        for item_id, error_km in error_by_item.items()
        if error_km is not None
    ]


@pytest.mark.parametrize(("condition", "success_km"), [("audio", 150), ("av", 50), ("avt", 5)])
def test_summary_counts_cases_at_condition_thresholds(condition, success_km):
    near, not_near, not_far, far = success_km - 0.01, success_km + 0.01, 999.9, 1000.1
    pairs_by_case = {  # Each pair is the best answer's error and the prediction's.
        "human_better": [(near, far), (0, None)],
        "machine_better": [(far, near)],
        "both_succeed": [(near, near), (0, 0), (1, 2)],
        "both_fail": [(far, far), (far, None), (9000, 2000), (2000, 9000)],
        "undecided": [
            (not_near, far),
            (near, not_far),
            (not_far, near),
            (far, not_near),
            (500, 500),
        ],
        "already_solved": [],
    }
    all_pairs = list(enumerate(pair for pairs in pairs_by_case.values() for pair in pairs))
    results = make_results(
        make_answers({index: [15_000, km, 12_000] for index, (km, _) in all_pairs}, condition),
        make_predictions({index: km for index, (_, km) in all_pairs}, condition),
    )

    machine = summarise_condition(results, condition)["machines"]["m"]

    assert machine["cases"] == {case: len(pairs) for case, pairs in pairs_by_case.items()}
    assert (machine["n"], machine["missing"]) == (15, 2)


def test_summary_marks_audio_success_as_already_solved_only_under_av():
    answers, predictions = make_answers({"solved": [49], "unsolved": [51]}, "audio"), []
    for condition in ("av", "avt"):
        answers += make_answers({"solved": [1], "unsolved": [1]}, condition)
        predictions += make_predictions({"solved": 5000, "unsolved": 5000}, condition)

    conditions = build_summary(make_results(answers, predictions))["conditions"]

    av, avt = (conditions[name]["machines"]["m"]["cases"] for name in ("av", "avt"))
    assert (av["already_solved"], av["human_better"]) == (1, 1)
    assert (avt["already_solved"], avt["human_better"]) == (0, 2)


def test_summary_derives_new_condition_from_its_record(monkeypatch):
    condition = Condition("text", frozenset({"text"}), 20.0, "Text", "Text only")
    monkeypatch.setitem(CONDITIONS, "text", condition)
    results = make_results(make_answers({"a": [19], "b": [21]}, "text"))

    summary = summarise_condition(results, "text")

    assert (summary["success_km"], summary["humans"]["best"]["success"]) == (20, 0.5)


def test_beats_best_requires_strictly_smaller_error():
    answers = make_answers(dict.fromkeys("abcde", (30, 10, 20)))
    predictions = make_predictions({"a": 5, "b": 10, "c": 15, "d": 25})

    av = summarise_condition(make_results(answers, predictions))

    machine, humans = av["machines"]["m"], av["humans"]
    assert (machine["beats_best"], machine["beats_second_best"]) == (0.2, 0.6)
    medians = [humans[baseline]["median_km"] for baseline in ("best", "second_best", "single")]
    assert medians == pytest.approx([10, 20, 20])
    assert av["answers_per_item"] == {"min": 3, "mean": 3, "max": 3}


def test_best_answer_excludes_uncounted_answers():
    answers = make_answers({"a": [300, 200, 100, 1]})
    answers += make_answers({"a": [9000, 9000, 9000, 1]}, "audio")
    results = make_results(answers, systems=(SystemMetadata("m", conditions=("av",)),))
    results.answers["counted"] = results.answers["worker"] != "w3"

    summary = build_summary(results)

    assert summary["conditions"]["av"]["humans"]["best"]["median_km"] == pytest.approx(100)
    assert summary["conditions"]["av"]["machines"]["m"]["cases"]["undecided"] == 1
    assert (summary["answers"], summary["answers_not_counted"]) == (6, 2)


def test_summary_lists_incomplete_items_separately():
    steps = pd.DataFrame({"id": ["complete", "partial", "unanswered"], "condition": "av"})
    answers = make_answers({"complete": [10, 20, 30], "partial": [1, 2]})
    predictions = make_predictions(dict.fromkeys(steps["id"], 1))
    results = make_results(answers, predictions, steps=steps, required_answer_count=3)

    av = summarise_condition(results)

    assert (av["n"], av["humans"]["single"]["n"], av["machines"]["m"]["n"]) == (1, 3, 1)
    assert av["left_short"] == [
        {"id": "partial", "answers": 2, "best_km": pytest.approx(1)},
        {"id": "unanswered", "answers": 0, "best_km": None},
    ]


def test_primary_system_is_first_with_predictions():
    systems = (
        SystemMetadata("skipped", skip_reason="No data."),
        SystemMetadata("inaccurate"),
        SystemMetadata("accurate"),
    )
    predictions = [("a", "accurate", "av", 1), ("a", "inaccurate", "av", 900)]
    results = make_results(make_answers({"a": [5]}), predictions, systems=systems)

    assert summarise_condition(results)["primary_system"] == "inaccurate"


def test_summary_counts_cues_per_case():
    results = make_results(make_answers({"a": [1, 2], "b": [3000]}), make_predictions({"a": 2000}))
    results.answers["cues"] = ["signs, language", "signs", "language"]

    cues = summarise_condition(results)["cues"]

    assert cues["all"] == {"signs": 2, "language": 2}
    assert cues["human_better"] == {"signs": 2, "language": 1}
    assert cues["both_fail"] == {"language": 1}


def test_summary_lists_agreed_failures():
    errors_by_item = {
        "majority": [8000, 8020, 3],
        "scattered": [2000, 4000, 6000],
        "correct": [1, 2, 3],
        "minority": [8000, 8020, 1, 2, 3],
    }

    [failure] = summarise_condition(make_results(make_answers(errors_by_item)))["agreed_but_wrong"]

    assert (failure["id"], failure["agreeing"], failure["answers"]) == ("majority", 2, 3)


def test_best_error_decreases_with_worker_count():
    results = make_results(make_answers(dict.fromkeys("ab", (10, 100, 1000))))

    curve = summarise_condition(results)["by_workers"]

    assert [point["best"]["median_km"] for point in curve] == pytest.approx([100, 10, 10])
    assert [point["best"]["success"] for point in curve] == pytest.approx([1 / 3, 2 / 3, 1])


def test_team_selects_machine_when_radius_is_small():
    confident_mask = np.arange(100) % 3 == 0
    results = make_results(
        make_answers(dict.fromkeys(range(100), (300, 310, 320))),
        make_predictions(dict(enumerate(np.where(confident_mask, 1, 6000)))),
    )
    results.predictions["radius_km"] = np.where(confident_mask, 2, 2000)

    team = summarise_condition(results)["team"]

    assert team["rule"]["machine_chosen"] == 0.34
    assert team["rule"]["success"] == team["oracle"]["success"] == 0.34


def test_team_rule_does_not_use_ground_truth():
    results = make_results(
        make_answers(dict.fromkeys(range(200), (0,))),
        make_predictions(dict.fromkeys(range(200), 3000)),
    )
    truth_offsets_km = np.random.default_rng(0).choice([0, 3000], 200)
    results.items["lat"], _ = offset_coordinates(0, 0, truth_offsets_km)

    team = summarise_condition(results)["team"]

    assert team["oracle"]["success"] == 1
    assert team["rule"]["success"] < 0.6


def test_ridge_predictions_match_scikit_learn():
    rng = np.random.default_rng(0)
    features, query_features = rng.normal(3, 2, (50, 12)), rng.normal(3, 2, (10, 12))
    targets = rng.normal(1, 1, 50)
    reference = make_pipeline(StandardScaler(), Ridge(RIDGE_PENALTY)).fit(features, targets)

    actual = predict_with_ridge(features, targets, query_features)

    assert actual == pytest.approx(reference.predict(query_features))


def test_summary_groups_items_by_training_density():
    results = make_results(
        make_answers({"dense": [1], "empty": [1]}),
        make_predictions({"dense": 7}),
        training=pd.DataFrame({"id": "t", "lat": [0.5] * 101 + [-0.5], "lon": 0.9}),
    )
    results.items.loc[1, ["lat", "lon"]] = 90, 180

    bands = summarise_condition(results)["by_density"]

    medians_km = {band["training_items"]: band["machine"]["median_km"] for band in bands}
    assert medians_km == {"0": None, "101–400": pytest.approx(7)}


def test_summary_groups_qualification_by_cohort_and_item():
    rows = [("a", "crowd", 1, 90, True), ("b", "crowd", 9, 50, False), ("c", "staff", 99, 9, False)]
    attempts = pd.DataFrame(rows, columns=["worker", "cohort", "error_km", "seconds", "passed"])
    results = make_results([], qualification=attempts.assign(id="q"))

    qualification = build_summary(results)["qualification"]

    assert (qualification["workers"], qualification["passed"]) == (3, 1)
    assert qualification["cohorts"]["crowd"]["pass_rate"] == 0.5
    expected_item = {"id": "q", "cohort": "crowd", "n": 2, "median_km": 5, "within_pass_km": 0.5}
    assert qualification["items"][0] == expected_item
    assert qualification["time_error_correlation"] == -1


def test_summary_is_invariant_to_row_order_and_worker_names():
    results = add_optional_tables(simulate_results(40))
    answers = results.answers.sample(frac=1, random_state=1)
    shuffled_results = dataclasses.replace(
        results,
        items=results.items[::-1],
        answers=answers.assign(worker=answers["worker"].str[::-1]),
    )

    assert build_summary(shuffled_results)["conditions"] == build_summary(results)["conditions"]


def test_assign_pseudonyms_preserves_existing_pseudonyms():
    pseudonyms = assign_pseudonyms(["ada", "W001", "bo", "ada"])

    assert pseudonyms == {"ada": "W002", "W001": "W001", "bo": "W003"}


def test_fixed_panel_intervals_are_stable_without_one_answer():
    results = simulate_results(200, worker_count=3, conditions=["av"])

    def compute_interval(answers):
        modified_results = dataclasses.replace(results, answers=answers, required_answer_count=None)
        return summarise_condition(modified_results)["humans"]["best"]["ci95"]["success"]

    expected = pytest.approx(compute_interval(results.answers), abs=0.02)
    assert compute_interval(results.answers[1:]) == expected
