"""Real summaries match the types that users' type checkers rely on.

mypy checks the keys that the code spells out. These tests also cover the rows built by pandas.
"""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from geobaseline.analysis.report import write_report
from geobaseline.analysis.results import SystemMetadata
from geobaseline.analysis.summary_types import Summary
from tests.support.results import add_optional_tables, make_results, simulate_results

pytestmark = pytest.mark.usefixtures("without_figures")

RECORDED_SUMMARY = Path(__file__).parents[1] / "compatibility/study-0002/expected/summary.json"
SUMMARY_ADAPTER = TypeAdapter(Summary)


def validate_summary(summary):
    """Raise `ValidationError` if `summary` has a missing key, an extra key or a mistyped value."""
    SUMMARY_ADAPTER.validate_python(summary, strict=True, extra="forbid")


@pytest.mark.parametrize("public", [False, True])
def test_summary_with_every_section_matches_types(public, tmp_path):
    results = add_optional_tables(simulate_results(60, system_count=2))
    skipped_system = SystemMetadata(
        "skipped", fit_metadata={"loss": np.nan}, skip_reason="No data."
    )
    # The first item lacks an answer, and all workers give the same wrong answer to the second.
    answers = results.answers[1:].copy()
    answers.loc[answers["id"] == "00001", ["lat", "lon"]] = -89, 0
    results = dataclasses.replace(
        results, answers=answers, systems=(*results.systems, skipped_system)
    )

    summary = write_report(results, tmp_path, public=public)

    validate_summary(summary)
    audio = summary["conditions"]["audio"]
    assert all(audio.values()) and audio["team"]["rule"], "A section of the condition is empty."
    assert summary["qualification"]["times"] and summary["exclusions"] and summary["incidents"]


@pytest.mark.parametrize(
    "results",
    [
        make_results([]),
        make_results([], [("a", "m", "avt", 0)]),
        make_results([("a", "ada", "av", 10)], systems=(SystemMetadata("m", conditions=("av",)),)),
        make_results([("a", "ada", "av", 10)], required_answer_count=3),
    ],
    ids=["empty", "no answers", "no predictions", "all incomplete"],
)
def test_summary_of_sparse_results_matches_types(results, tmp_path):
    validate_summary(write_report(results, tmp_path))


def test_recorded_study_summary_matches_types():
    validate_summary(json.loads(RECORDED_SUMMARY.read_text()))


@pytest.mark.parametrize("change", [{"n": "4"}, {"median_km": "far"}, {"unknown_key": 1}])
def test_validation_rejects_invalid_nested_value(change):
    summary = json.loads(RECORDED_SUMMARY.read_text())
    summary["conditions"]["av"]["humans"]["best"].update(change)

    with pytest.raises(ValidationError):
        validate_summary(summary)
