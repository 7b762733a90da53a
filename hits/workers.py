"""Worker records: creation, lookup by token, consent, background questions and the tutorial."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Insert, Row, Table, bindparam, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from geobaseline.hits.database import Database, lock_rows
from geobaseline.hits.errors import InvalidStateError, UnknownWorkerError
from geobaseline.hits.schema import assignments, consents, workers

WORKER_BY_TOKEN_QUERY = select(workers).where(workers.c.token == bindparam("token"))
LOCK_WORKER_BY_TOKEN_QUERY = lock_rows(WORKER_BY_TOKEN_QUERY)


def format_pseudonym(worker_id: int) -> str:
    """Format `worker_id` as a pseudonym, such as "W007"."""
    return f"W{worker_id:03d}"


def generate_token() -> str:
    """Generate a random 128-bit token for a link, in hexadecimal."""
    return secrets.token_hex(16)


def get_or_create_worker(
    connection: Connection, now: float, recruiter: str, name: str | None = None
) -> Row[Any]:
    """Return the worker of `recruiter` with `name`, creating it if needed.

    If `name` is None, always create a worker.
    """
    worker_values = {
        "recruiter": recruiter,
        "name": name,
        "token": generate_token(),
        "joined_at": now,
    }
    if name is None:
        return connection.execute(insert(workers).returning(workers), worker_values).one()
    name_query = select(workers).filter_by(recruiter=recruiter, name=name)
    if existing_worker := connection.execute(name_query).first():
        return existing_worker
    connection.execute(_build_insert_or_ignore(connection, workers), worker_values)
    return connection.execute(name_query).one()


def find_worker(connection: Connection, token: str, *, lock: bool = False) -> Row[Any]:
    """Return the worker with `token`, or raise `UnknownWorkerError`.

    If `lock` is true, the worker's other requests wait until the transaction ends.
    """
    if not token.isalnum():  # PostgreSQL raises an error on a NUL character.
        raise UnknownWorkerError
    worker = connection.execute(
        LOCK_WORKER_BY_TOKEN_QUERY if lock else WORKER_BY_TOKEN_QUERY, {"token": token}
    ).first()
    if worker is None:
        raise UnknownWorkerError
    return worker


def hash_consent_text(text: str) -> str:
    """Return the version identifier of the consent `text`."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def record_consent(database: Database, token: str, text: str) -> None:
    """Record that the worker with `token` agreed to `text`. Only the first consent is stored."""
    with database.begin_write() as connection:
        worker = find_worker(connection, token, lock=True)
        if worker.consented_at is None:
            version = hash_consent_text(text)
            connection.execute(
                _build_insert_or_ignore(connection, consents), {"version": version, "text": text}
            )
            update_worker(
                connection, worker.id, consent_version=version, consented_at=database.clock()
            )


def record_background(database: Database, token: str, background: Mapping[str, str]) -> None:
    """Store `background`, which may be empty, for the worker with `token`, unless one is stored."""
    with database.begin_write() as connection:
        worker = lock_consented_worker(connection, token)
        if worker.background is None:
            update_worker(connection, worker.id, background=dict(background))


def finish_tutorial(database: Database, token: str) -> None:
    """Record that the worker with `token` has finished the tutorial."""
    with database.begin_write() as connection:
        worker = lock_consented_worker(connection, token)
        if worker.tutorial_done_at is None:
            now = database.clock()
            update_worker(connection, worker.id, tutorial_done_at=now)
            # Restart the first step's timer, so that it excludes the time spent in the tutorial.
            update_unstarted = update(assignments).filter_by(worker_id=worker.id, position=0)
            connection.execute(update_unstarted.values(step_shown_at=now))


def lock_consented_worker(connection: Connection, token: str) -> Row[Any]:
    """Lock and return the worker with `token`. Raise `InvalidStateError` without their consent."""
    worker = find_worker(connection, token, lock=True)
    if worker.consented_at is None:
        raise InvalidStateError("This request requires consent, which the worker has not given.")
    return worker


def update_worker(connection: Connection, worker_id: int, **values: object) -> None:
    """Set the column `values` of `worker_id`."""
    connection.execute(update(workers).filter_by(id=worker_id).values(values))


def _build_insert_or_ignore(connection: Connection, table: Table) -> Insert:
    dialect: Any = sqlite if connection.dialect.name == "sqlite" else postgresql
    return dialect.insert(table).on_conflict_do_nothing()
