"""Backups. Each backup is a complete study, which any command can open."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.database import Database
from geobaseline.hits.database_setup import copy_database
from geobaseline.hits.settings.file import apply_changes, write_settings_text
from geobaseline.study import DATABASE_FILE, SETTINGS_FILE, Study

# A command can regenerate each of these, so a backup omits them.
GENERATED_DIRECTORIES = ("report", "export", "rehearsal", "downloads")


def back_up(study: Study, folder: Path | str, progress: ProgressCallback = ignore_progress) -> None:
    """Copy a study into a new directory, as a complete study on SQLite.

    It is safe to call while workers are answering. After an interruption, call it again with the
    same `folder`.

    Args:
        study: The study to copy.
        folder: The backup directory. It must be outside the study, and empty or absent.
        progress: Called with a task name, the completed count and the total count.

    Raises:
        InputError: `folder` is inside the study, or is not empty.
    """
    directory = Path(folder)
    if directory.resolve().is_relative_to(study.folder.resolve()):
        raise InputError(f"Backup directory {directory} is inside the study. Choose another one.")
    marker_path = directory / ".unfinished-backup"
    if directory.exists() and any(directory.iterdir()) and not marker_path.exists():
        raise InputError(f"Backup directory {directory} is not empty. Use a new one each time.")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    marker_path.touch()
    # An import writes media files before their rows. Copying the database first therefore ensures
    # that the backup has the files of all its items.
    with (
        replace_file_atomically(directory / DATABASE_FILE) as temporary_path,
        closing(Database(temporary_path)) as backup_database,
    ):
        copy_database(study.database, backup_database, progress)
    relative_paths = dict(_iterate_backup_files(study))
    for completed_count, (source_path, relative_path) in enumerate(relative_paths.items(), 1):
        target_path = directory / relative_path
        # Media files are immutable, so a resumed backup does not copy them again.
        if relative_path.parts[0] != "media" or not target_path.exists():
            with replace_file_atomically(target_path) as temporary_path:
                shutil.copy2(source_path, temporary_path)
        progress("Copying files", completed_count, len(relative_paths))
    (directory / "media").mkdir(exist_ok=True)
    # The settings file comes last, because its presence makes the directory a study.
    local_settings = {"server": {"database": "", "media": "media"}}
    settings_text, _ = apply_changes(study.folder / SETTINGS_FILE, local_settings)
    write_settings_text(directory / SETTINGS_FILE, settings_text)
    marker_path.unlink()


def _iterate_backup_files(study: Study) -> Iterator[tuple[Path, Path]]:
    """Yield each file of `study` that is copied verbatim, with its relative path in the backup."""
    for path in study.media_directory.glob("[!.]*"):
        yield path, Path("media", path.name)
    for entry in study.folder.glob("[!.]*"):
        is_copied_separately = (
            entry == study.media_directory
            or entry.name == SETTINGS_FILE
            or entry.name.startswith(DATABASE_FILE)
        )
        if not is_copied_separately and entry.name not in GENERATED_DIRECTORIES:
            for path in filter(Path.is_file, [entry, *entry.rglob("*")]):
                yield path, path.relative_to(study.folder)
