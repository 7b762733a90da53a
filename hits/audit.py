"""The audit log: the researcher's actions, each with its time, subject and reason."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from geobaseline.hits.schema import audit_log


class AuditAction(StrEnum):
    """A logged action. The values are stored in `audit_log.action`, so they must not change."""

    QUALIFY_WORKER = "qualify"
    DISQUALIFY_WORKER = "disqualify"
    BLOCK_WORKER = "block"
    UNBLOCK_WORKER = "unblock"
    EXCLUDE_WORK = "exclude"
    RESTORE_WORK = "restore"
    WITHDRAW_WORKER = "withdraw"
    COMPENSATE_WORKER = "compensate"

    CHANGE_ROLE = "change role"
    FIX_COORDINATES = "fix position"
    WITHDRAW_ITEM = "withdraw item"
    REINSTATE_ITEM = "reinstate item"
    SELECT_QUALIFICATION_ITEMS = "choose qualification"

    LAUNCH_ROUND = "launch"
    EXTEND_ROUND = "extend"
    ADD_HITS = "add"
    CHANGE_CAPS = "change caps"
    SET_BUDGET = "budget"
    # These values equal the round's new `RoundState`.
    RESUME_ROUND = "open"
    PAUSE_ROUND = "paused"
    CLOSE_ROUND = "closed"


def record_action(
    connection: Connection,
    now: float,
    action: AuditAction,
    *,
    detail: str = "",
    worker_id: int | None = None,
    subject: str = "",
    reason: str = "",
) -> None:
    """Append an entry to the audit log.

    Args:
        connection: The transaction that performs the action.
        now: The Unix time of the action.
        action: The action.
        detail: Text that is stored after the action's value, such as a compensation's amount.
            A query for the action's value does not match such an entry.
        worker_id: The affected worker, if any.
        subject: A description of the affected item, round or assignment.
        reason: The researcher's reason.
    """
    entry = {
        "at": now,
        "action": f"{action} {detail}" if detail else str(action),
        "worker_id": worker_id,
        "subject": subject,
        "reason": reason,
    }
    connection.execute(insert(audit_log), entry)


def list_entries(connection: Connection, worker_id: int | None = None) -> Sequence[Row[Any]]:
    """Return the log entries about `worker_id`, or all entries if it is None, newest first."""
    query = select(audit_log).order_by(audit_log.c.id.desc())
    if worker_id is not None:
        query = query.where(audit_log.c.worker_id == worker_id)
    return connection.execute(query).all()
