"""Runs systems on a study's items, and stores their predictions in its database."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions

import pandas as pd
from sqlalchemy import bindparam, delete, insert, select, update

from geobaseline.analysis.external_runs import read_external_runs
from geobaseline.analysis.results import SystemMetadata
from geobaseline.analysis.runs import list_steps, run_on_worker_steps
from geobaseline.core.errors import InputError
from geobaseline.core.progress import NotifyCallback, ProgressCallback, ignore_notification
from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.items import TextField
from geobaseline.corpus.tables import TableSource
from geobaseline.hits.schema import predictions, runs
from geobaseline.machine.registry import BUILT_IN_SYSTEMS, create_system, list_systems
from geobaseline.machine.workspace import Workspace
from geobaseline.output_files import list_uploaded_systems
from geobaseline.records import StudySnapshot, open_snapshot
from geobaseline.study import Study

MAX_NAME_LENGTH = 60
NO_FINGERPRINT = ""  # Marks a stored run that is never reused.


def update_runs(
    study: Study,
    queries: pd.DataFrame,
    training: pd.DataFrame,
    *,
    text: Sequence[TextField],
    names: Sequence[str],
    fresh: bool,
    progress: ProgressCallback,
) -> None:
    """Run each system whose stored run is missing or stale, and store the order of preference.

    Each run is stored as soon as it ends, so a later call resumes an interrupted one.

    Args:
        study: The study that stores the runs.
        queries: The main items.
        training: The result of `build_training_set`.
        text: The text fields that workers read.
        names: The systems in order of preference. If empty, those in the settings, or else all.
            Uploaded systems that are not named come last.
        fresh: Whether to run every system, even if its stored run is current.
        progress: Called with the number of systems completed, and by the systems themselves.
    """
    settings = study.settings.machines
    uploaded_names = list_uploaded_systems(study)
    names = list(dict.fromkeys([*(names or settings.systems or list_systems()), *uploaded_names]))
    for name, configured_options in settings.options.items():
        create_system(name, configured_options)  # Reject invalid options before any system runs.
    options = {
        name: _resolve_options(name, settings.options)
        for name in names
        if name not in uploaded_names
    }
    systems = {name: create_system(name, options[name]) for name in options}
    input_fingerprint = _compute_fingerprint(queries, training, text)
    with study.database.begin_read() as connection:
        stored_runs = connection.execute(select(runs)).all()
    stored_fingerprints = {run.system: run.fingerprint for run in stored_runs}
    skipped_names = {run.system for run in stored_runs if run.left_out}
    # Skipped systems are retried first. If one can run now, it may also be a component of
    # `fusion`, so all later runs are stale.
    retry_names = [name for name in systems if name in skipped_names]
    workspace = Workspace(progress=progress, scheduler_address=settings.cluster)
    for completed_count, name in enumerate(dict.fromkeys([*retry_names, *systems])):
        progress("Running the machine systems", completed_count, len(options))
        # The fingerprint does not cover a plug-in's code, or the files that options may name.
        is_cacheable = name in BUILT_IN_SYSTEMS and not options[name]
        is_current = is_cacheable and stored_fingerprints.get(name) == input_fingerprint
        if is_current and not fresh and name not in retry_names:
            continue
        system = systems.pop(
            name
        )  # Releases the previous system's model before this one is fitted.
        rows, metadata = run_on_worker_steps(name, system, queries, training, workspace, text=text)
        rows = add_missing_predictions(rows, [metadata], queries)
        _store_run(study, rows, metadata, input_fingerprint if is_cacheable else NO_FINGERPRINT)
        fresh |= name in retry_names and not metadata.skip_reason
    progress("Running the machine systems", len(options), len(options))
    _store_preferences(study, names)


def load_stored_runs(snapshot: StudySnapshot) -> tuple[pd.DataFrame, tuple[SystemMetadata, ...]]:
    """Load the latest report's runs and the uploaded ones from `snapshot`.

    Returns:
        Their predictions, and their metadata in order of preference.
    """
    run_query = (
        select(runs)
        .where(runs.c.preference.is_not(None) | runs.c.uploaded)
        .order_by(runs.c.preference.nulls_last(), runs.c.system)
    )
    systems = tuple(
        SystemMetadata(
            run.system,
            inputs=tuple(run.inputs),
            fit_metadata=run.facts,
            skip_reason=run.left_out,
            conditions=tuple(run.conditions),
        )
        for run in snapshot.connection.execute(run_query)
    )
    prediction_query = (
        select(predictions)
        .where(predictions.c.system.in_([system.name for system in systems]))
        .order_by(*predictions.primary_key)
    )
    return snapshot.read_frame(prediction_query), systems


def add_missing_predictions(
    prediction_rows: pd.DataFrame, systems: Sequence[SystemMetadata], items: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each of the `systems` and each step of `items` under its conditions.

    A step that is absent from `prediction_rows` gets NaN coordinates.
    """
    system_conditions = pd.DataFrame(
        [(system.name, condition) for system in systems for condition in system.conditions],
        columns=["system", "condition"],
        dtype="str",
    )
    steps = system_conditions.merge(list_steps(items))
    return steps.merge(prediction_rows, how="left").fillna({"evidence": "", "match": ""})


def add_predictions(
    study: Study,
    name: str,
    source: TableSource,
    condition: ConditionName | None = None,
    notify: NotifyCallback = ignore_notification,
) -> None:
    """Store predictions that were made elsewhere, so that every later report includes them.

    They replace any earlier predictions of the same name.

    Args:
        study: The study whose main items were predicted.
        name: The system's name in the report. If the table contains several systems, `name`
            selects one of them, and any other name stores them all under their own names.
        source: The predictions, as a path or a data frame.
        condition: The condition of rows that state none. It is required for such rows if the
            study's items have several conditions.
        notify: Called with each note on how the table was read.

    Raises:
        InputError: The table is invalid, an id is not a main item's, or a name is empty, too long
            or that of an installed system.
    """
    with open_snapshot(study) as snapshot:
        items = snapshot.read_items("main")
    conditions = list_steps(items)["condition"].unique().tolist()
    rows, systems = read_external_runs(
        name.strip(), source, items["id"], conditions, condition, notify
    )
    for system in systems:
        if not 0 < len(system.name) <= MAX_NAME_LENGTH:
            raise InputError(
                f"name must have 1 to {MAX_NAME_LENGTH} characters, got {system.name!r}."
            )
        if system.name in list_systems():
            raise InputError(
                f"name {system.name!r} belongs to an installed system. Choose another name."
            )
    for system in systems:
        system_rows = rows[rows["system"] == system.name]
        _store_run(study, system_rows, system, NO_FINGERPRINT, uploaded=True)


def remove_predictions(study: Study, name: str) -> None:
    """Delete the uploaded predictions called `name` from `study`, or raise `InputError`."""
    with study.database.begin_write() as connection:
        if not connection.execute(delete(runs).filter_by(system=name, uploaded=True)).rowcount:
            raise InputError(f"No predictions named {name!r} have been uploaded.")


def _resolve_options(name: str, options: Mapping[str, dict[str, object]]) -> dict[str, object]:
    """Return the `options` of the system `name`. `fusion` also gets those of its components."""
    system_options = options.get(name, {})
    component_options = {system: options[system] for system in options if system != name}
    if name == "fusion" and component_options:
        return {"cue_options": component_options, **system_options}
    return dict(system_options)


def _compute_fingerprint(queries: pd.DataFrame, training: pd.DataFrame, text: Sequence[str]) -> str:
    """Hash `queries`, `training`, the `text` field names and the installed package versions."""
    packages = sorted({f"{package.name} {package.version}" for package in distributions()})
    digest = hashlib.sha256(repr((packages, tuple(text))).encode())
    for frame in (queries, training):
        digest.update(pd.util.hash_pandas_object(frame, categorize=False).to_numpy().tobytes())
    return digest.hexdigest()


def _store_run(
    study: Study,
    rows: pd.DataFrame,
    metadata: SystemMetadata,
    fingerprint: str,
    *,
    uploaded: bool = False,
) -> None:
    """Replace the run of `metadata.name` in `study` with the prediction `rows`, atomically."""
    fit_metadata_json = pd.Series(metadata.fit_metadata, dtype=object).to_json(default_handler=str)
    run = {
        "system": metadata.name,
        "uploaded": uploaded,
        "fingerprint": fingerprint,
        "inputs": metadata.inputs,
        "conditions": metadata.conditions,
        "facts": json.loads(fit_metadata_json),
        "left_out": metadata.skip_reason,
    }
    prediction_rows = rows[predictions.columns.keys()]
    with study.database.begin_write() as connection:
        connection.execute(delete(runs).filter_by(system=metadata.name))
        connection.execute(insert(runs), run)
        if len(prediction_rows):
            nullable_rows = prediction_rows.astype(object).where(prediction_rows.notna(), None)
            connection.execute(insert(predictions), nullable_rows.to_dict("records"))


def _store_preferences(study: Study, names: Sequence[str]) -> None:
    """Rank the runs of `study` in the order of `names`. Other runs become unranked."""
    with study.database.begin_write() as connection:
        connection.execute(update(runs).values(preference=None))
        connection.execute(
            update(runs).where(runs.c.system == bindparam("name")),
            [{"name": name, "preference": preference} for preference, name in enumerate(names)],
        )
