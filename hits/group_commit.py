"""Group commit for SQLite: concurrent writer threads share one fsync.

An fsync takes longer than processing an answer. Writers therefore run one at a time inside a shared
transaction, each under a savepoint, and the last writer in the queue commits. No writer returns
before that commit.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from sqlalchemy import Connection, Engine

COMMIT_TIMEOUT_SECONDS = 0.05  # Timeout for queued writers to join the commit.


class SharedTransaction:
    """An open transaction that several writers use in sequence."""

    def __init__(self, engine: Engine) -> None:
        self.ended = threading.Event()
        self.error: BaseException | None = None
        self.connection = engine.connect()
        self._driver_connection = cast(
            sqlite3.Connection, self.connection.connection.driver_connection
        )
        try:
            self.connection.exec_driver_sql("BEGIN IMMEDIATE")
        except BaseException:
            self.connection.close()
            raise

    @contextmanager
    def begin_savepoint(self) -> Iterator[Connection]:
        """Run one writer's block under a savepoint, and roll back only that block on error."""
        try:
            self._driver_connection.execute("SAVEPOINT member")
            yield self.connection
        except BaseException:
            try:
                self._driver_connection.execute("ROLLBACK TO member")
            except sqlite3.Error as error:  # A full disk aborts the whole transaction.
                self.error = sqlite3.OperationalError(f"the transaction was lost ({error})")
                self.end_transaction()
            raise

    def end_transaction(self) -> None:
        """Commit unless `error` is set, and wake the waiting writers. Repeated calls do nothing."""
        if self.ended.is_set():
            return
        try:
            if not self.error:
                self.connection.commit()
        except BaseException as error:  # Every writer in the transaction raises it.
            self.error = error
        finally:
            if self.error:
                self.connection.invalidate()
            self.connection.close()
            self.ended.set()


class GroupCommit:
    """The writer queue of one SQLite engine."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # SQLite's busy handler polls, which starves some writers. Threads queue on this lock.
        self._writer_lock = threading.Lock()
        self._queued_thread_ids: set[int] = set()
        self._transaction: SharedTransaction | None = None

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Run the block in the shared transaction, and wait until that transaction is committed."""
        transaction, thread_id = None, threading.get_ident()
        try:
            self._queued_thread_ids.add(thread_id)
            with self._writer_lock:
                if self._transaction is None or self._transaction.ended.is_set():
                    self._transaction = SharedTransaction(self._engine)
                transaction = self._transaction
                with transaction.begin_savepoint() as connection:
                    yield connection
        finally:
            self._queued_thread_ids.discard(thread_id)
            if transaction and not (
                self._queued_thread_ids and transaction.ended.wait(COMMIT_TIMEOUT_SECONDS)
            ):
                with self._writer_lock:
                    transaction.end_transaction()
        if transaction.error:
            raise transaction.error
