"""`score` and `compare` on plain tables."""

import dataclasses

import pandas as pd
import pytest

from geobaseline.analysis.external_runs import read_external_runs
from geobaseline.analysis.report import write_report
from geobaseline.comparing import compare, score
from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import write_table
from tests.support.results import simulate_results


@pytest.fixture
def write_csv(tmp_path):
    def write_lines(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write_lines


@pytest.fixture
def truth(write_csv):
    return write_csv("truth.csv", "id,lat,lon", "00006,48,2", "00007,50,8", "00008,52,13")


@pytest.fixture
def runs(write_csv):
    rows = ["00006,48,2,b,av", "00006,49,2,b,avt", "00006,50,2,a,avt", "00007,,,a,audio"]
    return write_csv("runs.csv", "id,lat,lon,system,condition", *rows)


@pytest.mark.parametrize("run", ["", "-filtered", "-disjoint-users"])
def test_score_reproduces_published_medians(shared, run):
    path = shared / f"data/machine-runs/me2011-language-model{run}.csv"
    published = pd.read_csv(path)["published_km"].median()
    result = score(path.with_name("me2011-truth.csv"), path)
    assert result["median_km"] == pytest.approx(published, rel=0.002)


def test_score_counts_absent_or_blank_prediction_as_failure(truth, write_csv):
    result = score(truth, write_csv("run.csv", "id,lat,lon", "00006,48,2", "00007,,"))
    assert (result["n"], result["missing"], result["median_km"]) == (3, 2, None)
    assert result["within_km"]["2500"] == pytest.approx(1 / 3)


def test_score_rejects_unknown_item_id(truth, write_csv):
    with pytest.raises(InputError, match=r"run\.csv, row 2.*00006"):
        score(truth, write_csv("run.csv", "id,lat,lon", "6,48,2"))


def test_score_requires_selection_of_one_run(truth, runs):
    with pytest.raises(InputError, match="--system: b, a"):
        score(truth, runs)
    with pytest.raises(InputError, match="--condition: av, avt"):
        score(truth, runs, system="b")
    assert score(truth, runs, system="b", condition="av")["within_km"]["1"] == pytest.approx(1 / 3)


def test_read_external_runs_keeps_system_names_unless_one_is_selected(runs):
    def read_systems(name):
        _, system_metadata = read_external_runs(name, runs, ["00006", "00007"], ["av", "avt"])
        return [(metadata.name, metadata.conditions) for metadata in system_metadata]

    assert read_systems("mine") == [("b", ("av", "avt")), ("a", ("avt", "audio"))]
    assert read_systems("a") == [("a", ("avt", "audio"))]


def test_read_external_runs_requires_condition_when_ambiguous(write_csv):
    run = write_csv("run.csv", "id,lat,lon", "a,48,2")
    with pytest.raises(InputError, match="--condition"):
        read_external_runs("m", run, ["a"], ["av", "avt"])
    rows, _ = read_external_runs("m", run, ["a"], ["av", "avt"], "avt")
    assert rows["condition"].tolist() == ["avt"]
    rows, _ = read_external_runs("m", run, ["a"], ["audio"])
    assert rows["condition"].tolist() == ["audio"]


def test_compare_rejects_inputs_outside_condition(truth, write_csv, tmp_path):
    humans = write_csv("humans.csv", "id,worker,lat,lon", "00006,ada,48,3")
    with pytest.raises(InputError, match="unfair"):
        compare(truth, humans, {"m": truth}, tmp_path / "out", inputs={"m": ["text"]})


@pytest.mark.parametrize(("parameter", "value"), [("inputs", ["sound"]), ("training_sizes", 9)])
def test_compare_rejects_metadata_of_unknown_system(truth, tmp_path, parameter, value):
    with pytest.raises(InputError, match=f"Unknown system 'other' in {parameter}"):
        compare(truth, None, {"m": truth}, tmp_path / "out", **{parameter: {"other": value}})


def test_compare_scores_every_item_without_human_answers(truth, write_csv, tmp_path):
    run, notifications = write_csv("run.csv", "id,lat,lon", "00006,48,2"), []
    summary = compare(
        truth, None, {"m": run}, tmp_path / "out", training=run, notify=notifications.append
    )
    assert summary["conditions"]["av"]["machines"]["m"]["missing"] == 2
    assert "1 of its items are in the truth" in notifications[0]


def test_compare_reproduces_study_summary_from_export(tmp_path):
    study = simulate_results(30, system_count=2, conditions=["audio", "av"])
    study = dataclasses.replace(
        study,
        answers=study.answers.assign(counted=[row_index != 7 for row_index in range(180)]),
        success_km={"audio": 500, "av": 80, "avt": 5},
        failure_km=2000,
    )
    practice = pd.DataFrame([{"id": "practice", "lat": 48.0, "lon": 2.0, "role": "tutorial"}])
    rules = {"answers_wanted": 3, "failure_km": 2000, "simulated": True}
    rules["success_km"] = study.answers["condition"].map(study.success_km).to_numpy()
    exports = {
        tmp_path / "items.csv": pd.concat([study.items.assign(role="main"), practice]),
        tmp_path / "answers.csv": study.answers.assign(**rules),
        tmp_path / "predictions.csv": study.predictions,
    }
    for path, frame in exports.items():
        write_table(frame, path)
    items, answers, predictions = exports

    result = compare(items, answers, {"all": predictions}, tmp_path / "compared")
    assert result["conditions"] == write_report(study, tmp_path / "reported")["conditions"]
    assert result["simulated"] is True
    assert (result["items"], result["conditions"]["audio"]["n"]) == (30, 29)
