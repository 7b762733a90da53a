"""Worker moderation. Every operation requires a reason, and is recorded in the audit log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from geobaseline.core.errors import InputError
from geobaseline.hits import audit, slots
from geobaseline.hits.accounting import accruals
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.database import Database, lock_rows
from geobaseline.hits.schema import answers, assignments, audit_log, incidents, sightings, workers
from geobaseline.hits.workers import format_pseudonym, update_worker

# The columns of `workers` that a withdrawal sets to NULL.
PERSONAL_COLUMNS = (
    "name",
    "token",
    "consent_version",
    "consented_at",
    "background",
    "tutorial_done_at",
    "qualified",
)


def set_qualified(database: Database, worker_id: int, qualified: bool, reason: str) -> None:
    """Override the qualification result of `worker_id` with `qualified`."""
    action = AuditAction.QUALIFY_WORKER if qualified else AuditAction.DISQUALIFY_WORKER
    with begin_audited_transaction(database, worker_id, action, reason) as connection:
        update_worker(connection, worker_id, qualified=qualified)


def set_blocked(database: Database, worker_id: int, blocked: bool, reason: str) -> None:
    """Block or unblock `worker_id`, according to `blocked`.

    A blocked worker cannot claim assignments, but can finish the current one and is paid for it.
    """
    action = AuditAction.BLOCK_WORKER if blocked else AuditAction.UNBLOCK_WORKER
    with begin_audited_transaction(database, worker_id, action, reason) as connection:
        update_worker(connection, worker_id, blocked=blocked)


def exclude_work(
    database: Database, worker_id: int, reason: str, assignment_id: int | None = None
) -> None:
    """Stop counting the assignment `assignment_id` of `worker_id`, and reopen its slot.

    If `assignment_id` is None, exclude all of the worker's HITs and block the worker.
    """
    with begin_audited_transaction(
        database, worker_id, AuditAction.EXCLUDE_WORK, reason, assignment_id
    ) as connection:
        excluded_assignments = _set_exclusion(connection, worker_id, assignment_id, reason)
        slots.release_slots(connection, excluded_assignments)
        if assignment_id is None:
            update_worker(connection, worker_id, blocked=True)


def restore_work(
    database: Database, worker_id: int, reason: str, assignment_id: int | None = None
) -> None:
    """Undo `exclude_work` for `assignment_id`, or for all HITs of `worker_id` if it is None.

    A restored assignment counts again if it is among the first of its HIT to be completed.
    Restoring all HITs also unblocks the worker, unless `set_blocked` blocked them.
    """
    with begin_audited_transaction(
        database, worker_id, AuditAction.RESTORE_WORK, reason, assignment_id
    ) as connection:
        restored_assignments = _set_exclusion(connection, worker_id, assignment_id, None)
        for hit_id in sorted(assignment.hit_id for assignment in restored_assignments):
            slots.lock_hit(connection, hit_id)
            slots.assign_free_slots(connection, hit_id)
        if assignment_id is None and not _is_explicitly_blocked(connection, worker_id):
            update_worker(connection, worker_id, blocked=False)


def withdraw_worker(database: Database, worker_id: int) -> None:
    """Erase the identity and all submitted data of `worker_id`.

    An anonymous row remains in `workers`, so that withdrawals can be counted.
    """
    with begin_audited_transaction(
        database, worker_id, AuditAction.WITHDRAW_WORKER, "The worker withdrew."
    ) as connection:
        null_values = dict.fromkeys(PERSONAL_COLUMNS)
        update_worker(
            connection, worker_id, withdrawn=True, blocked=False, joined_at=0, **null_values
        )
        statement = update(assignments).filter_by(worker_id=worker_id).values(exclusion="withdrawn")
        assignment_rows = connection.execute(
            statement.returning(assignments.c.id, assignments.c.hit_id)
        ).all()
        slots.release_slots(connection, assignment_rows)
        assignment_ids = [row.id for row in assignment_rows]
        for table in (answers, incidents):
            connection.execute(delete(table).where(table.c.assignment_id.in_(assignment_ids)))
        for table in (assignments, sightings, audit_log):
            connection.execute(delete(table).filter_by(worker_id=worker_id))
        accruals.anonymize_entries(connection, worker_id)
    database.truncate_wal()


@contextmanager
def begin_audited_transaction(
    database: Database,
    worker_id: int,
    action: AuditAction,
    reason: str,
    assignment_id: int | None = None,
    *,
    detail: str = "",
) -> Iterator[Connection]:
    """Begin a transaction that locks `worker_id`, and log `action` if the block succeeds.

    The log entry also holds `reason`, `assignment_id` and `detail`; see `audit.record_action`.

    Raises:
        InputError: `reason` is blank, or the worker does not exist or has withdrawn.
    """
    if not reason.strip():
        raise InputError(f"Give a reason for the audit log: reason is {reason!r}.")
    with database.begin_write() as connection:
        worker_query = select(workers.c.id).filter_by(id=worker_id, withdrawn=False)
        if connection.scalar(lock_rows(worker_query)) is None:
            raise InputError(
                f"There is no worker {format_pseudonym(worker_id)}, or they have withdrawn."
            )
        yield connection
        audit.record_action(
            connection,
            database.clock(),
            action,
            detail=detail,
            worker_id=worker_id,
            subject=f"assignment {assignment_id}" if assignment_id else "",
            reason=reason,
        )


def _is_explicitly_blocked(connection: Connection, worker_id: int) -> bool:
    """Return whether the latest block or unblock entry for `worker_id` is a block."""
    for entry in audit.list_entries(connection, worker_id):
        if entry.action in (AuditAction.BLOCK_WORKER, AuditAction.UNBLOCK_WORKER):
            return entry.action == AuditAction.BLOCK_WORKER
    return False


def _set_exclusion(
    connection: Connection, worker_id: int, assignment_id: int | None, exclusion: str | None
) -> Sequence[Row[Any]]:
    """Store `exclusion` on the selected HIT assignments, and return their `id` and `hit_id`."""
    statement = update(assignments).filter_by(worker_id=worker_id).values(exclusion=exclusion)
    statement = statement.where(assignments.c.hit_id.is_not(None))
    if assignment_id is not None:
        statement = statement.filter_by(id=assignment_id)
    updated_rows = connection.execute(
        statement.returning(assignments.c.id, assignments.c.hit_id)
    ).all()
    if assignment_id is not None and not updated_rows:
        raise InputError(
            f"{format_pseudonym(worker_id)} has no HIT with assignment {assignment_id}."
        )
    return updated_rows
