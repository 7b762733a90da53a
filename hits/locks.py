"""Inter-process locks for operations that span transactions because they call a platform.

SQLite studies use a lock file and PostgreSQL studies an advisory lock. Both are released when the
owning process dies.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import func, select

from geobaseline.core.errors import InputError
from geobaseline.hits.database import Database


class LockName(StrEnum):
    """An operation with a separate lock, so that pausing a round need not wait for `pay`.

    The value is part of the lock file's name and the advisory lock's key.
    """

    PAYING = "paying"
    POSTING = "posting"
    EXTENDING = "extending"


@contextmanager
def acquire_lock(database: Database, lock_name: LockName, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock `lock_name` on `database` for the duration of the `with` block.

    Raises:
        InputError: If `wait` is false and another process or thread holds the lock.
    """
    busy_error = InputError(
        f"Another operation holds the '{lock_name}' lock. Try again when it has finished."
    )
    if database.is_sqlite:
        lock = FileLock(Path(str(database.engine.url.database)).with_name(f".{lock_name}.lock"))
        try:
            acquired_lock = lock.acquire(blocking=wait)
        except Timeout:
            raise busy_error from None
        with acquired_lock:
            yield
    else:
        lock_function = func.pg_advisory_xact_lock if wait else func.pg_try_advisory_xact_lock
        with database.engine.begin() as connection:
            if connection.scalar(select(lock_function(func.hashtext(lock_name.value)))) is False:
                raise busy_error
            yield
