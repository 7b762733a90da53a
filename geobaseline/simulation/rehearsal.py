"""Rehearses a study: copies its items and settings to a new one, and runs simulated workers."""

import posixpath
import shutil
from collections import Counter
from pathlib import Path

from filelock import FileLock
from sqlalchemy import insert, select

from geobaseline.core.errors import InputError
from geobaseline.core.progress import (
    NotifyCallback,
    ProgressCallback,
    ignore_notification,
    ignore_progress,
)
from geobaseline.hits.schema import items
from geobaseline.hits.settings.file import SettingsChanges
from geobaseline.simulation.crowd import CrowdSimulation, SimulatedClock, SimulationEvent
from geobaseline.status import status
from geobaseline.study import SETTINGS_FILE, Study

COPY_BATCH_ROWS = 20_000


def rehearse_study(
    study: Study,
    *,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    notify: NotifyCallback = ignore_notification,
) -> Counter[SimulationEvent]:
    """Run simulated workers on a copy of `study`, replacing its `rehearsal` directory.

    Args:
        study: The study to copy. It is not modified.
        seed: The random seed. The same seed gives the same answers.
        progress: Called as assignments are completed.
        notify: Called with a note for each part that the study lacks the items for.

    Returns:
        The number of times that each event occurred.
    """
    rehearsal_directory = study.folder / "rehearsal"
    staging_directory = study.folder / ".partial-rehearsal"
    settings = _build_rehearsal_settings(study, notify)
    with FileLock(study.folder / ".rehearsal.lock"):
        check_replaceable(rehearsal_directory)
        shutil.rmtree(staging_directory, ignore_errors=True)
        clock = SimulatedClock()
        with Study.create(staging_directory, settings, simulated=True, clock=clock) as rehearsal:
            _copy_items(study, rehearsal)
            simulation = CrowdSimulation(rehearsal, clock, seed, progress)
            simulation.run_rounds()
        shutil.rmtree(rehearsal_directory, ignore_errors=True)
        staging_directory.rename(rehearsal_directory)
    return simulation.event_counts


def check_replaceable(directory: Path) -> None:
    """Raise `InputError` unless `directory` is missing, empty, or an earlier simulation."""
    if directory.exists() and any(directory.iterdir()):
        if (directory / SETTINGS_FILE).exists():
            with Study(directory) as existing_study:
                if existing_study.simulated:
                    return
        raise InputError(
            f"{directory} contains files that are not from a simulation. Move them first."
        )


def _build_rehearsal_settings(study: Study, notify: NotifyCallback) -> SettingsChanges:
    """Return the settings of `study`, changed to use SQLite, no budget, and the same media files.

    `notify` is called if the study has too few qualification items or no training items.
    """
    item_counts = status(study)["items"]
    if not item_counts["main"]:
        raise InputError("The study has no main items to rehearse with. Import some first.")
    settings = study.settings.model_dump(mode="json", exclude={"server": True, "pay": {"budget"}})
    media_path = posixpath.join("..", Path(study.settings.server.media).as_posix())
    qualification = settings["qualification"]
    if qualification["required"] and item_counts["qualification"] < qualification["items"]:
        qualification["required"] = False
        notify(
            f"Skipped the qualification test: it needs {qualification['items']} items, and the "
            f"study has {item_counts['qualification']}. Import them with --role qualification."
        )
    if not item_counts["training"]:
        notify(
            "The study has no training items, so its report will omit the trainable systems. "
            "Import some with --role training."
        )
    return settings | {"server": {"media": media_path}}


def _copy_items(study: Study, rehearsal: Study) -> None:
    """Copy the items of `study` that are not withdrawn into `rehearsal`."""
    columns = [column for column in items.c if column.name not in ("key", "hit_id")]
    query = select(*columns).filter_by(withdrawn=False).order_by(items.c.key)
    with study.database.begin_read() as source, rehearsal.database.begin_write() as target:
        for rows in source.execute(query).mappings().partitions(COPY_BATCH_ROWS):
            target.execute(insert(items), list(map(dict, rows)))
