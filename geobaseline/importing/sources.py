"""The import API, which dispatches on the source: table, media file, directory or data frame."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.corpus.items import ROLES, Role
from geobaseline.corpus.media.probe import is_media
from geobaseline.corpus.tables import TableSource, get_source_name, read_items
from geobaseline.importing.context import ImportContext, ImportResult, open_import_context
from geobaseline.importing.rows import import_rows
from geobaseline.importing.unlisted_media import find_media_files, import_unlisted_media
from geobaseline.study import Study


def import_items(
    study: Study,
    *sources: Path | str,
    role: Role | None = None,
    positions_from: Path | str | None = None,
    max_seconds: float | None = None,
    id_prefix: str = "",
    find_file: Callable[[str], str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> ImportResult:
    """Add the valid items of tables, media files and directories to a study.

    Items that the study already has are skipped, so an interrupted import can be repeated. An
    invalid source, row or file is reported in the result and does not stop the import.

    Args:
        study: The study to add items to.
        *sources: Paths of tables, media files or directories of media files.
        role: The role of every item. Defaults to the table's `role` column, or "main".
        positions_from: A second table that holds the coordinates for the same ids.
        max_seconds: Trim longer videos and audio recordings to this duration.
        id_prefix: Text to prepend to each id.
        find_file: A function that maps each path in a table to the path to read instead.
        progress: Called with the task name, the completed count and the total.

    Returns:
        The counts of new and existing items, and any problems and notes.

    Raises:
        InputError: `role` is invalid, or the study's files cannot be written.
    """
    _check_role(role)
    positions_path = Path(positions_from) if positions_from else None
    with open_import_context(study, progress, max_seconds, id_prefix) as context:
        unlisted_media: dict[Path, str] = {}
        for source in map(Path, sources):
            with _record_input_errors(context):
                if os.path.isdir(source):  # noqa: PTH112 - pathlib raises without permission.
                    unlisted_media |= find_media_files(context, source)
                elif is_media(source):
                    unlisted_media[source] = source.stem
                else:
                    frame = _read_table(context, source, positions_path)
                    if find_file:
                        frame["file"] = [file and find_file(file) for file in frame["file"]]
                    import_rows(context, frame, source, role)
        if unlisted_media:  # Last, because a table may list the same files with more data.
            import_unlisted_media(context, unlisted_media, role)
    return context.result


def add_items(
    study: Study,
    frame: pd.DataFrame,
    *,
    role: Role | None = None,
    max_seconds: float | None = None,
    id_prefix: str = "",
    progress: ProgressCallback = ignore_progress,
) -> ImportResult:
    """Add the valid rows of a data frame to a study.

    Args:
        study: The study to add items to.
        frame: A data frame with the columns of an items table.
        role: The role of every item. Defaults to the `role` column, or "main".
        max_seconds: Trim longer videos and audio recordings to this duration.
        id_prefix: Text to prepend to each id.
        progress: Called with the task name, the completed count and the total.

    Returns:
        The counts of new and existing items, and any problems and notes.

    Raises:
        InputError: `role` is invalid, `frame` lacks a required column or has no row with
            coordinates, or the study's files cannot be written.
    """
    _check_role(role)
    with open_import_context(study, progress, max_seconds, id_prefix) as context:
        rows = _read_table(context, frame)
        with _record_input_errors(context):
            import_rows(context, rows, get_source_name(frame), role)
    return context.result


def _check_role(role: str | None) -> None:
    if role not in (None, *ROLES):
        raise InputError(f"role must be one of {', '.join(ROLES)}, got {role!r}.")


@contextmanager
def _record_input_errors(context: ImportContext) -> Iterator[None]:
    """Record an `InputError` as a problem in `context`, so that other sources still run."""
    try:
        yield
    except InputError as error:
        context.result.problems.append(error.message)


def _read_table(
    context: ImportContext, source: TableSource, positions_from: Path | None = None
) -> pd.DataFrame:
    path = get_source_name(source)
    context.progress(f"Reading {path.name}", 0, None)
    table = read_items(source, positions_from=positions_from)
    context.progress(f"Reading {path.name}", 1, 1)
    context.result.problems += table.problems
    table.report_notes(path, context.result.notes.append)
    if table.frame.empty and not table.problems:
        raise InputError(Problem(path, "no row has an item with a position"))
    return table.frame
