"""Builds the tables on the study's systems, qualification test, workers and incomplete items."""

from collections.abc import Iterator

from geobaseline.analysis.quality import FLAG_THRESHOLDS
from geobaseline.analysis.report.columns import (
    ANSWER_COUNT,
    CONDITION,
    ITEM,
    MEDIAN,
    SAMPLE_SIZE,
    SYSTEM,
    WORKER,
)
from geobaseline.analysis.report.formatting import (
    INTERVAL_NOTE,
    format_kilometres,
    format_metadata,
    format_percent,
    format_significant,
)
from geobaseline.analysis.report.table import Column, Row, Table
from geobaseline.analysis.summary_types import QualificationSummary, Summary

COHORT = Column("cohort", "Cohort")
NOT_STATED = "not stated"


def build_study_tables(summary: Summary) -> Iterator[Table]:
    """Yield the tables of `summary` that describe how the study ran."""
    yield _build_system_table(summary)
    yield _build_skipped_system_table(summary)
    if summary["qualification"]:
        yield from _build_qualification_tables(summary["qualification"])
    yield from _build_worker_tables(summary)
    yield _build_incomplete_item_table(summary)
    yield Table(
        "incidents",
        "Steps that a worker could not do. An incident is no answer.",
        [CONDITION, ITEM, WORKER, Column("kind", "Incident")],
        summary["incidents"],
    )


def _build_system_table(summary: Summary) -> Table:
    rows = []
    for name, system in summary["systems"].items():
        if not system["conditions"]:
            continue
        fit_metadata = dict(system["facts"])
        training_size = fit_metadata.pop("training_items", None)
        primary_conditions = [
            condition_name
            for condition_name, condition in summary["conditions"].items()
            if condition["primary_system"] == name
        ]
        rows.append(
            {
                "system": name,
                "inputs": ", ".join(system["inputs"]) or NOT_STATED,
                "training_items": training_size,
                "conditions": ", ".join(system["conditions"]),
                "primary": ", ".join(primary_conditions),
                "details": format_metadata(fit_metadata),
            }
        )
    columns = [
        SYSTEM,
        Column("inputs", "Inputs"),
        Column("training_items", "Training items", _format_training_size),
        Column("conditions", "Ran under"),
        Column("primary", "Primary for"),
        Column("details", "Details"),
    ]
    return Table("systems", "The machine systems.", columns, rows)


def _format_training_size(item_count: int | None) -> str:
    return NOT_STATED if item_count is None else format_significant(item_count)


def _build_skipped_system_table(summary: Summary) -> Table:
    rows = [
        {"system": name, "reason": system["left_out"] or "It placed no item."}
        for name, system in summary["systems"].items()
        if not system["conditions"]
    ]
    columns = [SYSTEM, Column("reason", "Why, and what would enable it")]
    return Table("systems-left-out", "Systems that were left out.", columns, rows)


def _build_qualification_tables(qualification: QualificationSummary) -> Iterator[Table]:
    rows: list[Row] = [{**rate, "cohort": name} for name, rate in qualification["cohorts"].items()]
    if len(rows) > 1:
        rows.append({**qualification, "cohort": "All"})
    yield Table(
        "qualification",
        f"Workers who finished the qualification, and who passed. {INTERVAL_NOTE}",
        [
            COHORT,
            Column("workers", "Finished", format_significant),
            Column("passed", "Passed", format_significant),
            Column("pass_rate", "Pass rate", format_percent, has_interval=True),
        ],
        rows,
    )
    heading = f"Within {format_significant(qualification['pass_km'])} km"
    yield Table(
        "qualification-items",
        "Each cohort's accuracy on each qualification item.",
        [ITEM, COHORT, SAMPLE_SIZE, MEDIAN, Column("within_pass_km", heading, format_percent)],
        qualification["items"],
    )


def _build_worker_tables(summary: Summary) -> Iterator[Table]:
    columns = [
        WORKER,
        Column("flags", "Flags"),
        ANSWER_COUNT,
        MEDIAN,
        Column("median_seconds", "Median time, s", format_significant),
        *(Column(flag, flag.capitalize(), format_percent) for flag in FLAG_THRESHOLDS),
    ]
    workers = summary["worker_quality"]
    yield Table("workers", "Every worker's counted answers.", columns, workers)
    yield Table(
        "workers-flagged",
        "Workers with a flag. Their answers are counted.",
        columns,
        [worker for worker in workers if worker["flags"]],
    )
    yield Table(
        "exclusions",
        "Work that the researcher excluded.",
        [WORKER, ANSWER_COUNT, *([] if summary["public"] else [Column("reason", "Reason")])],
        summary["exclusions"],
    )


def _build_incomplete_item_table(summary: Summary) -> Table:
    rows = [
        {**item, "condition": name}
        for name, condition in summary["conditions"].items()
        for item in condition["left_short"]
    ]
    best_column = Column("best_km", "Best error so far, km", format_kilometres)
    caption = "Items with too few counted answers. They are in none of the comparisons."
    return Table("left-short", caption, [CONDITION, ITEM, ANSWER_COUNT, best_column], rows)
