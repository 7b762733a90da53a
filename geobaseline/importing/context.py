"""The state of one import run: its lock, decoder pool, staging area and result."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock, Timeout
from sqlalchemy import ColumnDefault

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.media.decoder_pool import DecoderPool
from geobaseline.hits.schema import items
from geobaseline.importing.staging import StagingArea
from geobaseline.media_store import publish_media
from geobaseline.study import Study


@dataclass
class ImportResult:
    """The result of `import_items` or `add_items`.

    Attributes:
        added: The number of new items.
        already_there: The number of rows and files that the study already had.
        problems: One message for each rejected source, row or file, with the cause.
        notes: Informational messages, such as a changed id or a skipped duplicate.
        rejected_files: The cause for each rejected media file, which is also in `problems`.
    """

    added: int = 0
    already_there: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rejected_files: dict[Path, str] = field(default_factory=dict, repr=False)


class TableRow(NamedTuple):
    """The location of a row, with `row_number` as the user sees it in the table."""

    table_path: Path
    row_number: int


@dataclass
class PendingItem:
    """An item that has a media file and has not been inserted yet."""

    row: dict[str, Any]  # Values for the columns of the `items` table.
    file: Path
    origin: TableRow | None = None  # None if no table lists the file.


@dataclass
class ImportContext:
    """The resources that the stages of an import share, and the `result` that they update."""

    study: Study
    progress: ProgressCallback
    decoder_pool: DecoderPool
    staging: StagingArea
    id_prefix: str
    result: ImportResult = field(default_factory=ImportResult)

    def insert_items(self, frame: pd.DataFrame) -> None:
        """Insert the rows of `frame` into the `items` table in one transaction.

        This uses raw SQL, because SQLAlchemy's per-row overhead exceeds the database's own time.
        """
        values = {name: frame[name].tolist() for name in frame}
        defaults = {
            column.name: [column.default.arg] * len(frame)
            for column in items.c
            if isinstance(column.default, ColumnDefault)
        }
        columns = defaults | values
        names = ", ".join(f'"{name}"' for name in columns)
        placeholders = ", ".join(["?" if self.study.database.is_sqlite else "%s"] * len(columns))
        rows = list(zip(*columns.values(), strict=True))
        with self.study.database.begin_write() as connection:
            connection.exec_driver_sql(f"INSERT INTO items ({names}) VALUES ({placeholders})", rows)
        self.result.added += len(rows)

    def reject_item(self, item: PendingItem, cause: str) -> None:
        """Record that the file of `item` is unusable. `cause` has no final period."""
        if origin := item.origin:
            problem = Problem(origin.table_path, t"{item.file}: {cause}", origin.row_number)
        else:
            problem = Problem(item.file, cause)
        self.result.problems.append(problem)
        self.result.rejected_files[item.file] = cause


@contextmanager
def open_import_context(
    study: Study, progress: ProgressCallback, max_seconds: float | None, id_prefix: str
) -> Iterator[ImportContext]:
    """Yield a context for importing into `study`, once no other import is running.

    Media is trimmed to `max_seconds`, and ids get `id_prefix`. On success, the new media is
    published to the study's bucket. An `OSError` in the block is converted to `InputError`.
    """
    staging = StagingArea(study.media_directory, max_seconds)
    context = ImportContext(study, progress, DecoderPool(), staging, id_prefix)
    try:
        with _acquire_import_lock(study, progress), context.decoder_pool:
            yield context
            staging.remove_directory()
    except OSError as error:
        path = error.filename or study.media_directory
        cause = f"Cannot write to {path}: {error.strerror}" if error.strerror else error
        raise InputError(
            f"{cause}. Items added so far are kept ({context.result.added:,}). "
            "Fix the cause and run the command again to resume."
        ) from error
    publish_media(study, progress)


@contextmanager
def _acquire_import_lock(study: Study, progress: ProgressCallback) -> Iterator[None]:
    """Hold the import lock of `study`, reporting each second of waiting to `progress`."""
    lock, task = FileLock(study.folder / ".import.lock"), "Waiting for another import"
    waited_seconds = 0
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=1)
            break
        progress(task, waited_seconds := waited_seconds + 1, None)
    try:
        if waited_seconds:
            progress(task, waited_seconds, waited_seconds)
        yield
    finally:
        lock.release()
