"""Builds the tables that break results down by worker count, training density, cue and item."""

from collections.abc import Iterator

from geobaseline.analysis.report.columns import ANSWER_COUNT, CONDITION, ITEM, SAMPLE_SIZE
from geobaseline.analysis.report.formatting import (
    CASE_LABELS,
    format_kilometres,
    format_percent,
    format_significant,
)
from geobaseline.analysis.report.table import Column, Row, Table
from geobaseline.analysis.summary_types import ConditionSummaries


def build_breakdown_tables(conditions: ConditionSummaries) -> Iterator[Table]:
    """Yield the breakdown tables, each with rows for all `conditions`."""
    yield _build_worker_count_table(conditions)
    yield _build_density_table(conditions)
    yield _build_cue_table(conditions)
    yield _build_agreed_failure_table(conditions)


def _build_worker_count_table(conditions: ConditionSummaries) -> Table:
    columns = [
        CONDITION,
        Column("workers", "Workers", format_significant),
        SAMPLE_SIZE,
        Column("best_median_km", "Best: median, km", format_kilometres),
        Column("best_success", "Best: successes", format_percent),
        Column("consensus_median_km", "Consensus: median, km", format_kilometres),
        Column("consensus_success", "Consensus: successes", format_percent),
    ]
    rows = [
        {
            "condition": name,
            "workers": point["workers"],
            "n": point["n"],
            "best_median_km": point["best"]["median_km"],
            "best_success": point["best"]["success"],
            "consensus_median_km": point["consensus"]["median_km"],
            "consensus_success": point["consensus"]["success"],
        }
        for name, condition in conditions.items()
        for point in condition["by_workers"]
    ]
    caption = "Accuracy on the same items, by the number of workers drawn for each."
    return Table("accuracy-by-workers", caption, columns, rows)


def _build_density_table(conditions: ConditionSummaries) -> Table:
    columns = [
        CONDITION,
        Column("training_items", "Training items in the cell"),
        Column("machine_n", "n", format_significant),
        Column("machine_median_km", "Machine: median, km", format_kilometres),
        Column("consensus_median_km", "Consensus: median, km", format_kilometres),
    ]
    rows = [
        {
            "condition": name,
            "training_items": band["training_items"],
            "machine_n": band["machine"]["n"],
            "machine_median_km": band["machine"]["median_km"],
            "consensus_median_km": band["consensus"]["median_km"],
        }
        for name, condition in conditions.items()
        for band in condition["by_density"]
    ]
    caption = (
        "The primary system's accuracy by the training items in the one-degree cell of the truth. "
        "The consensus, which uses no training data, shows how hard those items are anyway."
    )
    return Table("accuracy-by-density", caption, columns, rows)


def _build_cue_table(conditions: ConditionSummaries) -> Table:
    columns = [
        CONDITION,
        Column("cue", "Cue"),
        Column("all", "All", format_significant),
        *(Column(case, label, format_significant) for case, label in CASE_LABELS.items()),
    ]
    rows: list[Row] = [
        {"condition": name, "cue": cue}
        | {case: counts.get(cue, 0) for case, counts in condition["cues"].items()}
        for name, condition in conditions.items()
        for cue in condition["cues"]["all"]
    ]
    caption = "Answers that named each cue, by the item's case with the primary system."
    return Table("cues", caption, columns, rows)


def _build_agreed_failure_table(conditions: ConditionSummaries) -> Table:
    columns = [
        CONDITION,
        ITEM,
        Column("agreeing", "Agreeing", format_significant),
        ANSWER_COUNT,
        Column("lat", "Their latitude", "{:.2f}".format),
        Column("lon", "Their longitude", "{:.2f}".format),
        Column("error_km", "Error, km", format_kilometres),
    ]
    rows = [
        {**failure, "condition": name}
        for name, condition in conditions.items()
        for failure in condition["agreed_but_wrong"]
    ]
    caption = "Items where at least two workers, and at least half, failed at the same place."
    return Table("agreed-but-wrong", caption, columns, rows)
