"""Computes every number of a report, in the schema that `summary_types` defines."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from geobaseline.analysis.accuracy import THRESHOLDS_KM, compute_accuracy, compute_proportion
from geobaseline.analysis.accuracy_breakdowns import (
    build_density_grid,
    compute_accuracy_by_density,
    compute_accuracy_by_worker_count,
)
from geobaseline.analysis.cases import count_cases, count_cues, find_agreed_failures
from geobaseline.analysis.comparison import Comparison, ErrorSample
from geobaseline.analysis.intervals import apply_holm_correction
from geobaseline.analysis.paper import PAPER_RESULTS
from geobaseline.analysis.qualification import summarise_qualification
from geobaseline.analysis.quality import compute_worker_flags
from geobaseline.analysis.results import Results, SystemMetadata
from geobaseline.analysis.summary_types import (
    AnswersPerItem,
    ConditionSummaries,
    ConditionSummary,
    HolmFamilySizes,
    MachineAccuracy,
    PairedTest,
    ScoredAccuracy,
    Statistics,
    SystemSummary,
    TeamRuleAccuracy,
    TeamSummary,
)
from geobaseline.analysis.team import compute_oracle_errors, cross_validate_team
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.corpus.conditions import ConditionName

DEFAULT_PASS_KM = 5


def summarise_results(
    results: Results,
    comparisons: Mapping[ConditionName, Comparison],
    progress: ProgressCallback = ignore_progress,
) -> Statistics:
    """Compute the statistics of the normalized `results`, as built-in types valid in strict JSON.

    `comparisons` is the result of `compare_conditions`. `progress` counts the conditions.
    """
    density_grid = None if _is_empty(results.training) else build_density_grid(results.training)
    conditions: ConditionSummaries = {}
    for name, comparison in comparisons.items():
        progress("Analysing the conditions", len(conditions), len(comparisons))
        conditions[name] = _summarise_condition(comparison, density_grid)
    progress("Analysing the conditions", len(comparisons), len(comparisons))
    family_sizes = _adjust_p_values(conditions)

    qualification = None
    if not _is_empty(results.qualification):
        pass_km = results.design.get("pass_km", DEFAULT_PASS_KM)
        qualification = summarise_qualification(results.qualification, pass_km)
    counted_answers = results.answers[results.answers["counted"]]
    statistics: Statistics = {
        "title": results.title,
        "simulated": results.simulated,
        "items": len(results.items),
        "items_unanswered": int((~results.items["id"].isin(counted_answers["id"])).sum()),
        "uploaders": results.items["user"][results.items["user"] != ""].nunique(),
        "workers": counted_answers["worker"].nunique(),
        "answers": len(counted_answers),
        "answers_not_counted": len(results.answers) - len(counted_answers),
        "answers_wanted": results.required_answer_count,
        "training_items": None if results.training is None else len(results.training),
        "tests": family_sizes,
        "design": results.design,
        "conditions": conditions,
        "systems": {
            system.name: _summarise_system(system, conditions) for system in results.systems
        },
        "qualification": qualification,
        "worker_quality": _convert_to_records(compute_worker_flags(results.items, counted_answers)),
        "exclusions": _convert_to_records(results.exclusions),
        "incidents": _convert_to_records(results.incidents),
        "paper_2013": PAPER_RESULTS,
    }
    # The JSON round trip converts NumPy's numbers to Python's, and NaN to None.
    text = json.dumps(statistics, default=_convert_to_json_value)
    return json.loads(text, parse_constant=lambda _: None)


def _summarise_condition(
    comparison: Comparison, density_grid: np.ndarray | None
) -> ConditionSummary:
    answer_counts = np.bincount(comparison.answers["item"])
    return {
        "n": answer_counts.size,
        "answers": len(comparison.answers),
        "workers": comparison.answers["worker"].nunique(),
        "answers_per_item": _summarise_answer_counts(answer_counts),
        "success_km": comparison.success_km,
        "failure_km": comparison.failure_km,
        "primary_system": comparison.primary_system,
        "humans": {
            baseline: _score_errors(errors, comparison.success_km)
            for baseline, errors in comparison.humans.items()
        },
        "machines": {name: _summarise_machine(comparison, name) for name in comparison.machines},
        "team": _summarise_team(comparison),
        "by_workers": compute_accuracy_by_worker_count(comparison),
        "cues": count_cues(comparison),
        "agreed_but_wrong": find_agreed_failures(comparison),
        "left_short": _convert_to_records(comparison.incomplete_items),
        "by_density": (
            [] if density_grid is None else compute_accuracy_by_density(comparison, density_grid)
        ),
    }


def _summarise_answer_counts(counts: np.ndarray) -> AnswersPerItem:
    if not counts.size:
        return {"min": None, "mean": None, "max": None}
    return {"min": int(counts.min()), "mean": float(counts.mean()), "max": int(counts.max())}


def _summarise_system(system: SystemMetadata, conditions: ConditionSummaries) -> SystemSummary:
    return {
        "name": system.name,
        "inputs": list(system.inputs),
        "facts": dict(system.fit_metadata),
        "left_out": system.skip_reason,
        "conditions": [name for name in conditions if system.name in conditions[name]["machines"]],
    }


def _score_errors(errors: ErrorSample, success_km: float) -> ScoredAccuracy:
    """Return the accuracy of `errors`, the proportion within `success_km`, and their intervals."""
    errors_km, sample = errors.errors_km, errors.sample
    return {
        **compute_accuracy(errors_km),
        "success": compute_proportion(errors_km <= success_km),
        "ci95": {
            "median_km": list(sample.compute_median_interval(errors_km)),
            "success": list(sample.compute_proportion_interval(errors_km <= success_km)),
            "within_km": {
                f"{km:g}": list(sample.compute_proportion_interval(errors_km <= km))
                for km in THRESHOLDS_KM
            },
        },
    }


def _summarise_machine(comparison: Comparison, system: str) -> MachineAccuracy:
    machine_errors = comparison.get_machine_errors(system)
    paired_tests = {
        baseline: _run_paired_test(machine_errors, human_errors)
        for baseline, human_errors in comparison.humans.items()
    }
    return {
        **_score_errors(machine_errors, comparison.success_km),
        "beats_best": paired_tests["best"]["machine_closer"],
        "beats_second_best": paired_tests["second_best"]["machine_closer"],
        "cases": count_cases(comparison, system),
        "against": paired_tests,
    }


def _run_paired_test(machine: ErrorSample, humans: ErrorSample) -> PairedTest:
    """Test `machine` against `humans` on the same items. `_adjust_p_values` sets `p_holm`."""
    # Rounded to the millimetre, so that floating-point error cannot break an exact tie.
    signs = np.sign(np.round(humans.errors_km - machine.errors_km[humans.item_indices], 6))
    return {
        "n": signs.size,
        "machine_closer": compute_proportion(signs > 0),
        "human_closer": compute_proportion(signs < 0),
        "ci95": {"machine_closer": list(humans.sample.compute_proportion_interval(signs > 0))},
        "p": humans.sample.run_sign_test(signs),
        "p_holm": None,
    }


def _adjust_p_values(conditions: ConditionSummaries) -> HolmFamilySizes:
    """Set `p_holm` in every paired test of `conditions`, and return the size of each family.

    The primary systems were chosen in advance, so their tests are corrected as a separate family.
    The other systems' tests are corrected over all tests.
    """
    all_machines = [
        machine for condition in conditions.values() for machine in condition["machines"].values()
    ]
    primary_machines = [
        condition["machines"][system]
        for condition in conditions.values()
        if (system := condition["primary_system"]) is not None
    ]
    total_count = _adjust_family(all_machines)
    primary_count = _adjust_family(primary_machines)  # Overwrites the primary systems' values.
    return {"all": total_count, "primary": primary_count}


def _adjust_family(machines: Iterable[MachineAccuracy]) -> int:
    """Apply Holm's correction over the paired tests of `machines`, and return their number."""
    tests = [test for machine in machines for test in machine["against"].values()]
    p_values = {index: test["p"] for index, test in enumerate(tests) if test["p"] is not None}
    for index, p_holm in zip(p_values, apply_holm_correction([*p_values.values()]), strict=True):
        tests[index]["p_holm"] = p_holm
    return len(p_values)


def _summarise_team(comparison: Comparison) -> TeamSummary | None:
    system, success_km = comparison.primary_system, comparison.success_km
    if not system or comparison.answers.empty:
        return None
    rule: TeamRuleAccuracy | None = None
    if team := cross_validate_team(comparison, system):
        machine_proportion = compute_proportion(team.machine_mask)
        rule = {**_score_errors(team.errors, success_km), "machine_chosen": machine_proportion}
    consensus_oracle = compute_oracle_errors(comparison, system, "consensus")
    best_oracle = compute_oracle_errors(comparison, system, "best")
    return {
        "rule": rule,
        "oracle": _score_errors(consensus_oracle, success_km),
        "oracle_with_best": _score_errors(best_oracle, success_km),
    }


def _is_empty(frame: pd.DataFrame | None) -> bool:
    return frame is None or frame.empty


def _convert_to_records(frame: pd.DataFrame | None) -> list[Any]:
    return [] if frame is None else frame.to_dict("records")


def _convert_to_json_value(value: object) -> object:
    """Convert `value`, which may be anything that a system's `fit` returned, for `json.dumps`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)
