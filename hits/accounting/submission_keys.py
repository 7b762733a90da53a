"""Links each assignment to the platform submission that pays for it, one to one.

The ledger stores a submission only as a submission key (the column `ticket`): a hash that can be
matched against the platform's list of submissions, but that identifies nobody by itself.
"""

import hashlib
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, text

from geobaseline.hits.accounting import ledger
from geobaseline.hits.accounting.schema import PLATFORM_REWARD_PREDICATE, EntryState, visits
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.database import Database
from geobaseline.hits.recruiters import is_platform
from geobaseline.hits.rounds import get_lease_minutes
from geobaseline.hits.schema import rounds
from geobaseline.hits.workers import find_worker, get_or_create_worker

VISIT_QUERY = select(visits).where(visits.c.worker_id == bindparam("worker"))
REWARD_QUERY = select(entries).where(
    entries.c.ticket == bindparam("submission_key"), text(PLATFORM_REWARD_PREDICATE)
)


def compute_submission_key(posting_key: str, submission_id: str, platform_worker_id: str) -> str:
    """Return the submission key of `submission_id` in the posting `posting_key`.

    It includes `platform_worker_id`, because MTurk reuses the id of a returned assignment. Keys are
    stored, so a change to the hash input would break the matching of existing payments.
    """
    hash_input = f"{posting_key} {submission_id} {platform_worker_id}"
    return hashlib.sha256(hash_input.encode()).hexdigest()[:32]


def compute_link_code(token: str) -> str:
    """Return the completion code of the link worker with `token`.

    The code starts with letters, so that a spreadsheet does not parse it as a number.
    """
    return "GB" + hashlib.sha256(f"code {token}".encode()).hexdigest()[:8].upper()


def get_current_visit(connection: Connection, worker_id: int) -> Row[Any] | None:
    """Return the latest arrival of `worker_id` from a platform, if there is one."""
    return connection.execute(VISIT_QUERY, {"worker": worker_id}).first()


def get_current_submission_key(connection: Connection, worker: Row[Any]) -> str:
    """Return the key of the current submission of `worker`, or else their link code."""
    visit = get_current_visit(connection, worker.id) if is_platform(worker.recruiter) else None
    return visit.ticket if visit else compute_link_code(worker.token)


def find_reward_entry(connection: Connection, submission_key: str) -> ledger.Entry | None:
    """Return the reward entry of the platform submission `submission_key`, if there is one."""
    return connection.execute(REWARD_QUERY, {"submission_key": submission_key}).first()


def has_unused_submission(
    connection: Connection, worker_id: int, round_row: Row[Any], now: float
) -> bool:
    """Return whether `worker_id` has a submission in `round_row` that can pay for a claim.

    The submission must have no reward entry, and its lease must not have expired by `now`.
    """
    visit = get_current_visit(connection, worker_id)
    if visit is None or visit.round_id != round_row.id:
        return False
    is_within_lease = now < visit.arrived_at + 60 * get_lease_minutes(round_row)
    return is_within_lease and find_reward_entry(connection, visit.ticket) is None


def record_arrival(
    database: Database,
    round_id: int,
    platform_worker_id: str,
    submission_id: str,
    submission_key: str,
) -> str:
    """Admit `platform_worker_id` to the round `round_id`, and return the worker's token.

    The caller has verified `submission_id` with the platform. It is stored with its
    `submission_key`, and replaces the worker's previous visit.
    """
    with database.begin_write() as connection:
        now = database.clock()
        round_row = connection.execute(select(rounds).filter_by(id=round_id)).one()
        token = get_or_create_worker(connection, now, round_row.recruiter, platform_worker_id).token
        worker = find_worker(connection, token, lock=True)
        connection.execute(delete(visits).filter_by(worker_id=worker.id))
        connection.execute(
            insert(visits).values(
                worker_id=worker.id,
                round_id=round_id,
                submission=submission_id,
                ticket=submission_key,
                arrived_at=now,
            )
        )
        ledger.release_expired_reservations(connection, now)
        _transfer_reservations(connection, worker.id, round_row, submission_key)
        return token


def _transfer_reservations(
    connection: Connection, worker_id: int, round_row: Row[Any], submission_key: str
) -> None:
    """Link the resumable work of `worker_id` in `round_row` to the new `submission_key`."""
    reward_entry = find_reward_entry(connection, submission_key)
    if reward_entry and reward_entry.via:
        # MTurk has reissued an id whose work was paid as a bonus or on a payout sheet.
        ledger.update_entry(connection, reward_entry, ticket=None)
    elif reward_entry and reward_entry.state != EntryState.RELEASED:
        return
    unearned_query = (
        select(entries)
        .filter_by(worker_id=worker_id, round_id=round_row.id, earned_at=None)
        .order_by(entries.c.id)
    )
    for entry in connection.execute(unearned_query).all():
        is_released = entry.state == EntryState.RELEASED
        if entry.state == EntryState.RESERVED or (
            is_released and round_row.kind == "qualification"
        ):
            ledger.update_entry(connection, entry, ticket=submission_key)
        elif is_released:  # Too old to resume, and MTurk may have reused its id.
            ledger.update_entry(connection, entry, ticket=None)
