"""Scores a run, and compares workers with systems, from plain tables and without a study."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from geobaseline.analysis.accuracy import compute_accuracy, compute_prediction_errors_km
from geobaseline.analysis.external_runs import read_external_runs
from geobaseline.analysis.results import Results, SystemMetadata
from geobaseline.analysis.summary_types import Accuracy, Summary
from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_count, format_list, format_number
from geobaseline.core.messages import Message, Problem
from geobaseline.core.progress import (
    NotifyCallback,
    ProgressCallback,
    ignore_notification,
    ignore_progress,
)
from geobaseline.corpus.conditions import CONDITIONS, ConditionName, Modality
from geobaseline.corpus.items import ROLES
from geobaseline.corpus.tables import (
    Table,
    TableSource,
    check_ids,
    get_source_name,
    read_answers,
    read_items,
    read_predictions,
)


def score(
    truth: TableSource,
    predictions: TableSource,
    *,
    system: str | None = None,
    condition: ConditionName | None = None,
    notify: NotifyCallback = ignore_notification,
) -> Accuracy:
    """Compute the accuracy of one run on every item of a ground truth table.

    An item without a prediction counts as a failure.

    Args:
        truth: The items with their true coordinates, as a path or a data frame.
        predictions: The predicted coordinates by item id, as a path or a data frame.
        system: The system to score, if `predictions` contains several.
        condition: The condition to score, if `predictions` contains several.
        notify: Called with each note on how the tables were read.

    Returns:
        What `score --json` prints: `n`, `missing`, `median_km` and `within_km`.

    Raises:
        InputError: A table is invalid, a prediction's id is not in `truth`, or `system` and
            `condition` do not select exactly one run.
    """
    items, _ = _read_truth(truth, notify)
    path = get_source_name(predictions)
    rows = read_predictions(predictions, keep_missing=True).require_valid_rows(path, notify)
    rows = _select_rows(rows, "system", system, path)
    rows = _select_rows(rows, "condition", condition, path)
    Table(rows, check_ids(rows, items["id"], path)).strict()
    return compute_accuracy(compute_prediction_errors_km(items, rows))


def compare(
    truth: TableSource,
    humans: TableSource | None,
    machines: Mapping[str, TableSource],
    folder: Path | str,
    *,
    condition: ConditionName | None = None,
    inputs: Mapping[str, Collection[Modality]] | None = None,
    training_sizes: Mapping[str, int] | None = None,
    training: TableSource | None = None,
    title: str = Results.title,
    public: bool = False,
    progress: ProgressCallback = ignore_progress,
    notify: NotifyCallback = ignore_notification,
) -> Summary:
    """Write a report that compares workers' answers with systems' predictions.

    Each table is a path or a data frame.

    Args:
        truth: The items with their true coordinates.
        humans: The workers' answers, or None to report on the systems alone.
        machines: Tables of predictions by system name. A condition's primary system is the first
            that ran under it. If a table contains several systems, its key selects one of them,
            and any other key includes them all.
        folder: The output directory of the report.
        condition: The condition of predictions that state none. It is required if the answers
            cover several conditions.
        inputs: The modalities that each system used, by name, for the report to state.
        training_sizes: The number of training items of each system, by name, likewise.
        training: The systems' training items, for the density figures.
        title: The report's title.
        public: Whether to omit comments, and media that may not be republished.
        progress: Called with a task's name, its completed count and its total.
        notify: Called with each note on how the tables were read.

    Returns:
        The content of the report's `summary.json`.

    Raises:
        InputError: A table is invalid, an id is not in `truth`, a system used a modality that its
            conditions do not allow, or the report cannot be written.
    """
    # Imported here, so that `score` does not load matplotlib, SciPy or the media decoders.
    from geobaseline.analysis.report import write_report

    items, other_items = _read_truth(truth, notify)
    if humans is not None:
        answers = _read_main_answers(humans, items, other_items, notify)
    elif machines:
        answers = pd.DataFrame(columns=["id", "condition"])
    else:
        raise InputError("There is nothing to compare. Give --humans, --machine, or both.")
    answered_conditions = [name for name in CONDITIONS if (answers["condition"] == name).any()]

    prediction_frames, systems = [], []
    for name, source in machines.items():
        frame, table_systems = read_external_runs(
            name, source, items["id"], answered_conditions, condition, notify
        )
        prediction_frames.append(frame)
        systems += table_systems

    training_items = _read_training_items(training, items, other_items, notify)
    input_frames = [answers, *prediction_frames]
    # The report chooses how to show a file by its suffix, so every file can go under `picture`.
    results = Results(
        items.rename(columns={"file": "picture"}),
        answers,
        pd.concat(prediction_frames or [pd.DataFrame()]),
        systems=_annotate_systems(systems, inputs or {}, training_sizes or {}),
        training=(
            training_items.assign(picture=training_items["file"]) if len(training_items) else None
        ),
        title=title,
        simulated=any(frame["simulated"].any() for frame in input_frames if "simulated" in frame),
    )
    results = _apply_exported_rules(results)
    return write_report(results, Path(folder), public=public, progress=progress)


def _read_truth(source: TableSource, notify: NotifyCallback) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read `source`, and return its main items and the items that have another role."""
    path = get_source_name(source)
    items = read_items(source).require_valid_rows(path, notify)
    items = items.assign(role=items["role"].str.lower() if "role" in items else "")
    invalid_roles = items["role"][~items["role"].isin(["", *ROLES])]
    problems = [
        Problem(path, f"the role {role!r} is none of {', '.join(ROLES)}", row_number)
        for row_number, role in invalid_roles.items()
    ]
    Table(items, problems).strict()
    main_mask = items["role"].isin(["", "main"])
    if not main_mask.any():
        raise InputError(t"{path} has no main item with coordinates to compare with.")
    if other_count := int((~main_mask).sum()):
        ignored_items = format_count(other_count, "item")
        notify(Message(t"{path}: ignored {ignored_items} whose role is not 'main'."))
    return items[main_mask], items[~main_mask]


def _select_rows(
    rows: pd.DataFrame, column: str, requested_value: str | None, path: Path
) -> pd.DataFrame:
    """Return the `rows`, read from `path`, that have `requested_value` in `column`.

    Without a `requested_value`, the column must be constant. A blank column matches any value.
    """
    values = rows[column].unique().tolist()
    choices = ", ".join(value or "(blank)" for value in values)
    if requested_value is None and len(values) > 1:
        raise InputError(t"{path} contains several runs. Select one with --{column}: {choices}.")
    if requested_value is None or not any(values):
        return rows
    if requested_value not in values:
        raise InputError(t"{path} has no {column} {requested_value!r}, only {choices}.")
    return rows[rows[column] == requested_value]


def _read_main_answers(
    source: TableSource, items: pd.DataFrame, other_items: pd.DataFrame, notify: NotifyCallback
) -> pd.DataFrame:
    """Read the answers to `items` from `source`. Those to `other_items` are ignored."""
    path = get_source_name(source)
    answers = read_answers(source).require_valid_rows(path, notify)
    answers = answers[answers["id"].isin(items["id"]) | ~answers["id"].isin(other_items["id"])]
    return Table(answers, check_ids(answers, items["id"], path)).strict()


def _read_training_items(
    source: TableSource | None,
    items: pd.DataFrame,
    other_items: pd.DataFrame,
    notify: NotifyCallback,
) -> pd.DataFrame:
    """Read the training items from `source`, and `notify` of any overlap with `items`.

    Without a `source`, return those of `other_items` that the study's systems were trained on.
    """
    # Imported here, so that `score` does not load the media decoders.
    from geobaseline.analysis.runs import build_training_set

    if source is None:
        training = other_items[other_items["role"] == "training"]
    else:
        training = read_items(source).require_valid_rows(get_source_name(source), notify)
    disjoint_ids = build_training_set(training[["id", "user"]], items[["id", "user"]])["id"]
    disjoint_mask = training["id"].isin(disjoint_ids)
    if source is None:
        return training[disjoint_mask]
    if overlap_count := int((~disjoint_mask).sum()):
        notify(
            Message(
                t"{get_source_name(source)}: {format_number(overlap_count)} of its items are in "
                t"the truth table, or share an uploader with one that is. A system trained on them "
                t"has an unfair advantage."
            )
        )
    return training


def _annotate_systems(
    systems: list[SystemMetadata],
    inputs: Mapping[str, Collection[Modality]],
    training_sizes: Mapping[str, int],
) -> tuple[SystemMetadata, ...]:
    """Validate the user's `inputs` and `training_sizes`, and add them to the `systems`."""
    name_counts = Counter(system.name for system in systems)
    if duplicate_names := [name for name, count in name_counts.items() if count > 1]:
        raise InputError(
            f"Two tables contain a system named {duplicate_names[0]!r}. Rename one of them."
        )
    for parameter, names in {"inputs": inputs, "training_sizes": training_sizes}.items():
        if unknown_names := [name for name in names if name not in name_counts]:
            raise InputError(
                f"Unknown system {unknown_names[0]!r} in {parameter}. "
                f"The systems are: {', '.join(name_counts)}."
            )
    annotated_systems = []
    for system in systems:
        if modalities := set(inputs.get(system.name, ())):
            _check_inputs_allowed(system, modalities)
            system = dataclasses.replace(system, inputs=tuple(sorted(modalities)))
        if system.name in training_sizes:
            fit_metadata = {"training_items": training_sizes[system.name]}
            system = dataclasses.replace(system, fit_metadata=fit_metadata)
        annotated_systems.append(system)
    return tuple(annotated_systems)


def _check_inputs_allowed(system: SystemMetadata, modalities: set[Modality]) -> None:
    """Raise `InputError` unless one of the conditions of `system` allows all the `modalities`."""
    if not any(modalities <= CONDITIONS[name].inputs for name in system.conditions):
        raise InputError(
            f"System {system.name!r} uses {format_list(sorted(modalities))}, which is more than "
            f"workers had under {format_list(system.conditions, 'or')}. "
            "The comparison would be unfair."
        )


def _apply_exported_rules(results: Results) -> Results:
    """Apply the rules that a study's export stores with each answer of `results`, if it has any.

    They make `compare` reproduce the study's own statistics.
    """
    rules = results.answers.reindex(
        columns=["condition", "answers_wanted", "success_km", "failure_km"]
    )
    required_count, failure_km = rules["answers_wanted"].max(), rules["failure_km"].max()
    success_km = rules.groupby("condition")["success_km"].max().dropna().to_dict()
    return dataclasses.replace(
        results,
        required_answer_count=None if pd.isna(required_count) else int(required_count),
        success_km={**results.success_km, **success_km},
        failure_km=results.failure_km if pd.isna(failure_km) else float(failure_km),
    )
