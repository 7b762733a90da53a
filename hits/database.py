"""Database connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Select, Table, create_engine, event, exc, make_url

from geobaseline.core.errors import InputError
from geobaseline.hits.group_commit import GroupCommit

type Clock = Callable[[], float]
"""Returns the Unix time in seconds. Tests and rehearsals inject one to advance time instantly."""

type TransactionFactory = Callable[[], AbstractContextManager[Connection]]


class DatabaseUnavailableError(OSError):
    """An operational failure, such as a full disk or a stopped server. A retry may succeed."""


class Database:
    """A study's connection pool and clock. It is safe to share between threads."""

    def __init__(self, location: Path | str, clock: Clock = time.time) -> None:
        """Connect to `location`: a `Path` for an SQLite file, or a PostgreSQL URL as a string."""
        self.clock = clock
        self.is_sqlite = isinstance(location, Path)
        self._location = location
        if self.is_sqlite:
            url = URL.create("sqlite", database=str(location))
            self.engine = create_engine(url, pool_size=32, connect_args={"timeout": 60})
            event.listen(self.engine, "connect", _configure_sqlite)
            self._transaction: TransactionFactory = GroupCommit(self.engine).begin_write
        else:
            url = make_url(str(location)).set(drivername="postgresql+psycopg")
            try:
                self.engine = create_engine(url, pool_size=16, pool_pre_ping=True)
            except ImportError:
                raise InputError(
                    "server.database needs geobaseline's `postgres` extra. Install it."
                ) from None
            self._transaction = self.engine.begin

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Begin a read transaction on a consistent snapshot. It does not block writers."""
        with self._translate_errors(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Begin a write transaction, which is durable when the block exits or else rolled back.

        SQLite serializes writers. On PostgreSQL, read the rows that the write depends on with
        `lock_rows`.
        """
        with self._translate_errors(), self._transaction() as connection:
            yield connection

    def truncate_wal(self) -> None:
        """Truncate SQLite's write-ahead log, which would otherwise retain deleted data."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def disable_fsync(self) -> None:
        """Trade SQLite's durability on power loss for speed. Use only for simulated answers."""
        event.listen(
            self.engine,
            "connect",
            lambda connection, _: connection.execute("PRAGMA synchronous=OFF"),
        )
        self.engine.dispose()

    def close(self) -> None:
        """Close all pooled connections."""
        self.engine.dispose()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert the driver's operational errors to `DatabaseUnavailableError`."""
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, sqlite3.OperationalError) as error:
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError):
                raise  # These indicate a bug, so the original traceback must propagate.
            cause = getattr(error, "orig", error)
            raise DatabaseUnavailableError(f"{self._location} cannot be used: {cause}") from error


def lock_rows[Query: Select](
    query: Query, *, of: Table | None = None, skip_locked: bool = False
) -> Query:
    """Return `query` with row locks that last until the transaction ends.

    To avoid deadlock, lock in this order: worker, assignments, HITs by id, slots, account.

    Args:
        query: The SELECT statement.
        of: The table whose rows to lock, or None for all tables in `query`.
        skip_locked: Whether to omit rows that another transaction has locked.
    """
    return query.with_for_update(of=of, key_share=True, skip_locked=skip_locked)


def _configure_sqlite(connection: sqlite3.Connection, connection_record: object) -> None:
    connection.isolation_level = None  # Disables the driver's implicit BEGIN.
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON", "temp_store=MEMORY"):
        connection.execute(f"PRAGMA {pragma}")
