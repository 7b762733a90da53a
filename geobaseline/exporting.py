"""Exports a study's data as plain tables, from which `compare` reproduces its statistics."""

import json
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import TypedDict

import pandas as pd

from geobaseline.analysis.runs import PREDICTION_COLUMNS
from geobaseline.core.formatting import format_list
from geobaseline.core.progress import NotifyCallback, ignore_notification
from geobaseline.corpus.tables import write_table
from geobaseline.hits.rounds import get_effective_rules
from geobaseline.machine_runs import add_missing_predictions, load_stored_runs
from geobaseline.output_files import get_export_path, list_uploaded_systems
from geobaseline.records import StudySnapshot, open_snapshot
from geobaseline.study import Study


class ExportTables(TypedDict):
    """A study's tables, each with a `simulated` column. Workers appear under their pseudonyms.

    Attributes:
        items: The main items that are not withdrawn.
        answers: The answers to those items, counted or not, with the study's scoring rules.
        predictions: The predictions of the latest report's systems, and the uploaded ones.
        workers: The workers who have consented, with their background answers.
        qualification: The answers to qualification items.
        incidents: The steps that a worker could not or would not answer.
    """

    items: pd.DataFrame
    answers: pd.DataFrame
    predictions: pd.DataFrame
    workers: pd.DataFrame
    qualification: pd.DataFrame
    incidents: pd.DataFrame


def export(study: Study, notify: NotifyCallback = ignore_notification) -> dict[Path, int]:
    """Write each of the study's `tables` as a CSV file in its `export/` directory.

    Args:
        study: The study to export.
        notify: Called with a warning if some predictions are omitted, as in `tables`.

    Returns:
        The row count of each written file, by path.
    """
    frames: dict[str, pd.DataFrame] = dict(tables(study, notify))
    row_counts = {}
    for name, frame in frames.items():
        path = get_export_path(study, name)
        write_table(frame, path)
        row_counts[path] = len(frame)
    return row_counts


def tables(study: Study, notify: NotifyCallback = ignore_notification) -> ExportTables:
    """Read a consistent snapshot of a study as data frames.

    Args:
        study: The study to read.
        notify: Called with a warning if a system's predictions are omitted because items were
            added after it ran.

    Returns:
        The tables that `export` writes, by name.
    """
    settings, uploaded_systems = study.settings, list_uploaded_systems(study)

    def add_simulated_column(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(simulated=study.simulated)

    with open_snapshot(study) as snapshot:
        items, answers = snapshot.read_items("main"), snapshot.read_answers()
        rules = get_effective_rules(snapshot.connection, settings.rules)
        predictions = _collect_predictions(snapshot, items, uploaded_systems, notify)
        workers, incidents = snapshot.read_workers(), snapshot.read_incidents()
        qualification_answers = snapshot.read_qualification_answers()
    answers = answers.assign(
        answers_wanted=rules.hits.workers,
        success_km=answers["condition"].map(settings.report.success_km),
        failure_km=settings.report.failure_km,
    )
    return {
        "items": add_simulated_column(_format_items(items, study)),
        "answers": add_simulated_column(_format_answers(answers)),
        "predictions": add_simulated_column(predictions),
        "workers": add_simulated_column(workers),
        "qualification": add_simulated_column(_format_answers(qualification_answers)),
        "incidents": add_simulated_column(incidents),
    }


def _format_items(items: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Replace the media columns of `items` with `file`, a path relative to the `study`'s export."""
    media_path = posixpath.join("..", Path(study.settings.server.media).as_posix())
    files = items["picture"].where(items["picture"] != "", items["sound"])
    files = files.str.replace(str(study.media_directory), media_path, n=1, regex=False)
    return items.drop(columns=["sound", "picture"]).assign(file=files)


def _format_answers(answers: pd.DataFrame) -> pd.DataFrame:
    """Convert the searches of `answers` to JSON, and their timestamps to ISO 8601."""
    searches = [
        json.dumps(search_terms, ensure_ascii=False) if search_terms else ""
        for search_terms in answers["searches"]
    ]
    timestamps = pd.to_datetime(answers["received_at"], unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return answers.assign(searches=searches, received_at=timestamps)


def _collect_predictions(
    snapshot: StudySnapshot,
    items: pd.DataFrame,
    uploaded_systems: Collection[str],
    notify: NotifyCallback,
) -> pd.DataFrame:
    """Return the predictions in `snapshot` for every step of `items`.

    A run that predates some of the items is omitted, since they would count as its failures. That
    does not apply to `uploaded_systems`, which cannot be run again.
    """
    stored_predictions, systems = load_stored_runs(snapshot)
    rows = add_missing_predictions(stored_predictions.assign(queried=True), systems, items)
    unqueried_mask = rows["queried"].isna() & ~rows["system"].isin(uploaded_systems)
    if stale_systems := rows["system"][unqueried_mask].unique().tolist():
        notify(
            f"The predictions of {format_list(stale_systems)} are omitted, because items were "
            "added after they were made. Run `report`, then export again."
        )
    return rows.loc[~rows["system"].isin(stale_systems), PREDICTION_COLUMNS].reset_index(drop=True)
