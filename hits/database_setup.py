"""Opening a study's database, and copying it between SQLite and PostgreSQL."""

from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import Connection, delete, func, insert, select
from sqlalchemy.exc import OperationalError

import geobaseline.hits.accounting.schema  # noqa: F401  Registers its tables in `metadata`.
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.database import Clock, Database
from geobaseline.hits.migrations import migrate_database
from geobaseline.hits.schema import items, metadata, workers

RETIRED_DATABASE_FILE = "study-before-postgresql.sqlite"
COPY_BATCH_SIZE = 10_000  # Rows.


def open_database(location: Path | str, clock: Clock) -> Database:
    """Open the SQLite file or PostgreSQL URL `location`, and migrate it to the current format."""
    with ExitStack() as cleanup_stack:
        database = Database(location, clock)
        cleanup_stack.callback(database.close)
        migrate_database(database)
        cleanup_stack.pop_all()
    return database


def move_database(sqlite_path: Path, target: Database) -> None:
    """Move the data in `sqlite_path` to `target`, and rename the file to `RETIRED_DATABASE_FILE`.

    A file without items or workers is deleted instead.

    Raises:
        InputError: Both databases contain a study, or another process has the file open.
    """
    with closing(Database(sqlite_path)) as source:
        with source.begin_read() as connection:
            has_rows = not is_database_empty(connection)
        if has_rows:
            _check_can_move(source, target, sqlite_path)
            copy_database(source, target)
    if has_rows:
        sqlite_path.replace(sqlite_path.with_name(RETIRED_DATABASE_FILE))
    else:
        sqlite_path.unlink()


def _check_can_move(source: Database, target: Database, sqlite_path: Path) -> None:
    with target.begin_read() as connection:
        if not is_database_empty(connection):
            raise InputError(
                f"Both {sqlite_path} and server.database in study.toml contain a study. "
                "To move this study, set server.database to an empty database. To use the study "
                "in that database, move the file out of the study directory."
            )
    try:
        with source.engine.connect() as connection:
            # Leaving WAL mode needs exclusive access, which proves that no server is writing.
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
    except OperationalError:
        raise InputError(
            f"Stop the server that uses {sqlite_path}, so that the study can move to PostgreSQL."
        ) from None


def is_database_empty(connection: Connection) -> bool:
    """Return whether the database behind `connection` has no items and no workers."""
    return not any(connection.execute(select(table).limit(1)).first() for table in (items, workers))


def copy_database(
    source: Database, target: Database, progress: ProgressCallback = ignore_progress
) -> None:
    """Copy a snapshot of `source` into the empty `target`, in one transaction.

    Either database can be SQLite or PostgreSQL. `progress` is called after each table.
    """
    migrate_database(target)
    with source.begin_read() as source_connection, target.begin_write() as target_connection:
        for table in reversed(metadata.sorted_tables):
            target_connection.execute(delete(table))  # Rows inserted by the migrations.
        for completed_count, table in enumerate(metadata.sorted_tables, 1):
            result = source_connection.execute(
                select(table).execution_options(yield_per=COPY_BATCH_SIZE)
            )
            for rows in result.mappings().partitions():
                target_connection.execute(insert(table), list(map(dict, rows)))
            if not target.is_sqlite and (key_column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, key_column.name)
                target_connection.execute(select(func.setval(sequence, func.max(key_column))))
            progress("Copying the database", completed_count, len(metadata.sorted_tables))
