"""Tests of SQLite's group commit."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from geobaseline.hits import group_commit
from geobaseline.hits.database import Database, DatabaseUnavailableError


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(group_commit, "COMMIT_TIMEOUT_SECONDS", 30)
    database = Database(tmp_path / "test.sqlite")
    with database.begin_write() as connection:
        connection.exec_driver_sql("CREATE TABLE rows (name TEXT, padding BLOB)")
    yield database
    database.close()


def read_names(database):
    with database.begin_read() as connection:
        return sorted(connection.exec_driver_sql("SELECT name FROM rows").scalars())


def write_in_shared_transaction(database, second_write):
    """Run two writers in one transaction, and return their futures.

    They insert "first" and "second". The second writer then calls `second_write(connection)`.
    """
    first_write_started = threading.Event()

    def write_first():
        with database.begin_write() as connection:
            connection.exec_driver_sql("INSERT INTO rows (name) VALUES ('first')")
            first_write_started.set()
            while len(database._transaction.__self__._queued_thread_ids) < 2:
                time.sleep(0.001)
        return read_names(database)

    def write_second():
        first_write_started.wait()
        with database.begin_write() as connection:
            connection.exec_driver_sql("INSERT INTO rows (name) VALUES ('second')")
            second_write(connection)

    with ThreadPoolExecutor(2) as pool:
        return pool.submit(write_first), pool.submit(write_second)


def test_writers_share_one_commit_and_return_after_it(database):
    commits = []
    event.listen(database.engine, "commit", commits.append)

    first, _ = write_in_shared_transaction(database, lambda connection: None)

    assert first.result() == ["first", "second"]
    assert len(commits) == 1


def test_failed_writer_rolls_back_only_its_savepoint(database):
    first, second = write_in_shared_transaction(database, lambda connection: 1 / 0)

    assert first.result() == ["first"]
    assert isinstance(second.exception(), ZeroDivisionError)


def test_lost_transaction_raises_in_all_writers(database):
    def fill_disk(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 10")
        connection.exec_driver_sql("INSERT INTO rows VALUES ('large', zeroblob(1000000))")

    first, second = write_in_shared_transaction(database, fill_disk)

    assert isinstance(first.exception(), DatabaseUnavailableError)
    assert "full" in str(second.exception())
    assert read_names(database) == []
    with database.begin_write() as connection:
        connection.exec_driver_sql("INSERT INTO rows (name) VALUES ('later')")
    assert read_names(database) == ["later"]
