"""Aligns the workers' answers with the systems' predictions, item by item, for each condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from geobaseline.analysis.accuracy import (
    compute_answer_errors_km,
    compute_row_distances_km,
    fill_missing_errors,
)
from geobaseline.analysis.consensus import aggregate_answers, weight_answers
from geobaseline.analysis.intervals import (
    ZERO_COMPONENT,
    ClusteredSample,
    VarianceComponent,
    build_membership_matrix,
)
from geobaseline.analysis.results import Results, SystemMetadata
from geobaseline.analysis.summary_types import HumanBaseline
from geobaseline.corpus.conditions import CONDITIONS, ConditionName
from geobaseline.corpus.sphere import FloatArray

HUMAN_BASELINES: tuple[HumanBaseline, ...] = get_args(HumanBaseline.__value__)

# The probability that a worker on one item is also on another, above which the worker effect
# cannot be estimated from per-item outcomes.
MAX_WORKER_OVERLAP = 0.3


@dataclass(frozen=True)
class ErrorSample:
    """The errors of one human baseline or system.

    Attributes:
        errors_km: The errors, which are infinite where a prediction is missing.
        item_indices: For each error, its row in `Comparison.items`.
        sample: The errors' grouping by uploader and worker, for intervals and tests.
    """

    errors_km: FloatArray
    item_indices: np.ndarray
    sample: ClusteredSample


@dataclass(frozen=True)
class Comparison:
    """All answers and predictions for the same items, under one condition.

    Attributes:
        condition: The condition's name.
        success_km: The largest error that is a success.
        failure_km: The error above which an answer or prediction is a failure.
        items: The items that have their required answers or, if none has, all that the systems
            were queried on.
        answers: The counted answers to `items`, with `item` (a row index of `items`), `error_km`
            and the columns that `weight_answers` adds.
        machines: Each system's prediction and `error_km` for every row of `items`, with the
            primary system first.
        primary_system: The first system that ran and is not a chance baseline, if any.
        incomplete_items: `id, answers, best_km` of the items that lack answers. No other
            statistic includes them.
        already_solved: For each row of `items`, whether a worker had already located it within
            `success_km` from its audio alone.
    """

    condition: ConditionName
    success_km: float
    failure_km: float
    items: pd.DataFrame
    answers: pd.DataFrame
    machines: dict[str, pd.DataFrame]
    primary_system: str | None
    incomplete_items: pd.DataFrame
    already_solved: np.ndarray

    @cached_property
    def consensus(self) -> pd.DataFrame:
        """The aggregated `lat, lon` of each item's answers."""
        return aggregate_answers(self.answers)

    @cached_property
    def humans(self) -> dict[HumanBaseline, ErrorSample]:
        """The errors of each human baseline. An item with one answer has no second best."""
        if self.answers.empty:
            no_errors = ErrorSample(np.zeros(0), np.zeros(0, int), ClusteredSample(0))
            return dict.fromkeys(HUMAN_BASELINES, no_errors)
        item_indices = self.answers["item"].to_numpy()
        errors_km = self.answers["error_km"].to_numpy()
        sorted_km = errors_km[np.lexsort([errors_km, item_indices])]
        answered_items, first_rows, answer_counts = np.unique(
            item_indices, return_index=True, return_counts=True
        )
        multi_answer_items = answered_items[answer_counts > 1]
        item_sample = self._build_item_sample(answered_items)
        consensus_km = _compute_item_errors_km(self.items, self.consensus)
        return {
            "best": ErrorSample(sorted_km[first_rows], answered_items, item_sample),
            "second_best": ErrorSample(
                sorted_km[first_rows[multi_answer_items] + 1],
                multi_answer_items,
                self._build_item_sample(multi_answer_items),
            ),
            "single": ErrorSample(errors_km, item_indices, self._answer_sample),
            "consensus": ErrorSample(consensus_km, answered_items, item_sample),
        }

    def get_machine_errors(self, system: str) -> ErrorSample:
        """Return the errors of `system`, one for each row of `items`."""
        errors_km = self.machines[system]["error_km"].to_numpy()
        return ErrorSample(errors_km, np.arange(errors_km.size), self._machine_sample)

    @cached_property
    def uploader_indices(self) -> np.ndarray:
        """An integer code for each item's uploader. An item without one gets a unique code."""
        users = self.items["user"]
        return pd.factorize(("user " + users).where(users != "", "item " + self.items["id"]))[0]

    @cached_property
    def _machine_sample(self) -> ClusteredSample:
        uploader_membership = build_membership_matrix(self.uploader_indices)
        return ClusteredSample(len(self.items), {"uploader": uploader_membership})

    @cached_property
    def _answer_sample(self) -> ClusteredSample:
        item_indices = self.answers["item"].to_numpy()
        groups = {"uploader": self.uploader_indices[item_indices], "worker": self.answers["worker"]}
        # With one item per uploader, the item effect would duplicate the uploader effect.
        if self.uploader_indices.max() + 1 < len(self.items):
            groups["item"] = item_indices
        groupings = {name: build_membership_matrix(labels) for name, labels in groups.items()}
        return ClusteredSample(item_indices.size, groupings)

    def _build_item_sample(self, item_indices: np.ndarray) -> ClusteredSample:
        """Group the items at `item_indices`, for outcomes that depend on all their workers."""
        answers = self.answers[self.answers["item"].isin(item_indices)]
        groupings = {"uploader": build_membership_matrix(self.uploader_indices[item_indices])}
        items_per_worker = answers["worker"].value_counts()
        if (items_per_worker**2).sum() < MAX_WORKER_OVERLAP * item_indices.size * len(answers):
            row_indices = np.searchsorted(item_indices, answers["item"])
            groupings["worker"] = build_membership_matrix(answers["worker"], row_indices)
            return ClusteredSample(item_indices.size, groupings)
        return ClusteredSample(item_indices.size, groupings, self._estimate_panel_effect())

    def _estimate_panel_effect(self) -> VarianceComponent:
        """Estimate the worker effect of a few workers who answered most of the items.

        Per-item outcomes cannot reveal it, but single answers can. The workers' fraction of the
        variance of an item's mean error rank is assumed to apply to every outcome.
        """
        ranks = self.answers["error_km"].rank()
        components = self._answer_sample.estimate_variance_components(ranks)
        worker_variance, degrees_of_freedom = components.get("worker", ZERO_COMPONENT)
        item_variance = ranks.groupby(self.answers["item"]).mean().var(ddof=0)
        total_variance = max(worker_variance, item_variance, 1e-9)
        return VarianceComponent(worker_variance / total_variance, degrees_of_freedom)


def compare_conditions(results: Results) -> dict[ConditionName, Comparison]:
    """Build a comparison for each assigned or answered condition of the normalized `results`."""
    answers = results.answers[results.answers["counted"]]
    answers = answers.assign(error_km=compute_answer_errors_km(results.items, answers))
    comparisons = [_build_comparison(results, answers, condition) for condition in CONDITIONS]
    return {
        comparison.condition: comparison
        for comparison in comparisons
        if len(comparison.items) or len(comparison.incomplete_items)
    }


def _build_comparison(
    results: Results, counted_answers: pd.DataFrame, condition: ConditionName
) -> Comparison:
    answers = counted_answers[counted_answers["condition"] == condition]
    predictions = results.predictions[results.predictions["condition"] == condition]
    systems = _list_active_systems(results, predictions, condition)

    answer_counts = _count_answers(answers, results.steps, condition)
    complete_mask = answer_counts["answers"] >= (results.required_answer_count or 1)
    complete_ids = answer_counts.index[complete_mask]
    if complete_mask.any():
        item_ids = complete_ids
    elif results.steps is None and systems:
        item_ids = results.items["id"]  # No answer or step restricts the systems' queries.
    else:
        item_ids = answer_counts.index
    items = results.items[results.items["id"].isin(item_ids)].reset_index(drop=True)
    answers = answers[answers["id"].isin(complete_ids)].reset_index(drop=True)
    answers["item"] = pd.Index(items["id"]).get_indexer(answers["id"])

    success_km = results.success_km[condition]
    solved_ids = _find_ids_solved_from_audio(counted_answers, condition, success_km)
    return Comparison(
        condition,
        success_km,
        results.failure_km,
        items,
        weight_answers(answers),
        machines={
            system.name: _align_predictions(predictions, system.name, items) for system in systems
        },
        primary_system=next((system.name for system in systems if not system.is_baseline), None),
        incomplete_items=answer_counts[~complete_mask].rename_axis("id").reset_index(),
        already_solved=items["id"].isin(solved_ids).to_numpy(),
    )


def _list_active_systems(
    results: Results, predictions: pd.DataFrame, condition: ConditionName
) -> list[SystemMetadata]:
    """List the systems of `results` that have `predictions` or ran under `condition`.

    They are in order of preference, with the chance baselines last.
    """
    predicting_names = set(predictions["system"].unique())
    systems = [
        system
        for system in results.systems
        if system.name in predicting_names or condition in system.conditions
    ]
    return sorted(systems, key=lambda system: system.is_baseline)


def _count_answers(
    answers: pd.DataFrame, steps: pd.DataFrame | None, condition: ConditionName
) -> pd.DataFrame:
    """Return `answers, best_km` for each id in `answers`, or in `steps` under `condition`."""
    counts = answers.groupby("id")["error_km"].agg(answers="size", best_km="min")
    if steps is not None:
        assigned_ids = pd.Index(steps["id"][steps["condition"] == condition])
        counts = counts.reindex(counts.index.union(assigned_ids))
    return counts.fillna({"answers": 0}).astype({"answers": int})


def _find_ids_solved_from_audio(
    answers: pd.DataFrame, condition: ConditionName, success_km: float
) -> list[str]:
    """Return the ids with one of `answers` within `success_km` from the audio alone.

    The 2013 paper excludes those items only when it measures what the visual input adds, so the
    result is empty unless `condition` allows exactly the audio and the visual input.
    """
    if CONDITIONS[condition].inputs != {"sound", "picture"}:
        return []
    audio_conditions = [name for name, other in CONDITIONS.items() if other.inputs == {"sound"}]
    solved_mask = answers["condition"].isin(audio_conditions) & (answers["error_km"] <= success_km)
    return answers["id"][solved_mask].tolist()


def _align_predictions(predictions: pd.DataFrame, system: str, items: pd.DataFrame) -> pd.DataFrame:
    """Return the `predictions` of `system` with their `error_km`, one for each row of `items`."""
    run = predictions[predictions["system"] == system]
    run = run.set_index("id").reindex(items["id"]).reset_index(drop=True)
    return run.assign(error_km=_compute_item_errors_km(items, run))


def _compute_item_errors_km(items: pd.DataFrame, predictions: pd.DataFrame) -> FloatArray:
    return fill_missing_errors(compute_row_distances_km(items, predictions))
