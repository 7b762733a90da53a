"""Stores each round's prices and capacity, and syncs them to its recruiter."""

import dataclasses
import secrets
from typing import Any

from sqlalchemy import Connection, Row, Select, func, insert, select, update

from geobaseline.hits.accounting import budget
from geobaseline.hits.accounting.schema import account, postings
from geobaseline.hits.database import Database
from geobaseline.hits.recruiters import PLATFORM_NAMES, get_platform, get_recruiter
from geobaseline.hits.recruiters.protocol import Posting
from geobaseline.hits.rounds import get_latest_round, get_lease_minutes, parse_rules
from geobaseline.hits.schema import assignments, rounds, workers

POSTINGS_QUERY = (
    select(
        postings,
        *rounds.c["recruiter", "kind", "state", "pilot", "rules"],
        select(account.c.key).scalar_subquery().label("study_key"),
    )
    .join_from(postings, rounds)
    .order_by(postings.c.round_id)
)
PLATFORM_POSTINGS_QUERY = POSTINGS_QUERY.where(rounds.c.recruiter.in_(PLATFORM_NAMES))
UNSYNCED_POSTINGS_QUERY = PLATFORM_POSTINGS_QUERY.where(~postings.c.in_step)


def create_posting(connection: Connection, round_id: int, public_url: str, **columns: Any) -> None:
    """Insert the posting of `round_id`, with a new key and an arrival URL under `public_url`.

    `columns` holds the title, the prices and the capacity.
    """
    key = secrets.token_hex(8)
    connection.execute(
        insert(postings).values(
            round_id=round_id,
            key=key,
            secret=secrets.token_hex(16),
            address=f"{public_url}/arrive/{key}",
            remote={},
            **columns,
        )
    )


def update_posting(connection: Connection, round_id: int, **changes: object) -> None:
    """Lock the account, and write the column values `changes` to the posting of `round_id`."""
    budget.lock_account(connection)
    connection.execute(update(postings).filter_by(round_id=round_id).values(changes))


def read_postings(connection: Connection, query: Select[Any]) -> list[Posting]:
    """Return the postings selected by `query`, which is `POSTINGS_QUERY` with any filters."""
    return [_build_posting(row) for row in connection.execute(query)]


def get_posting(connection: Connection, round_id: int) -> Posting | None:
    """Return the posting of the round `round_id`, if it has one."""
    row = connection.execute(POSTINGS_QUERY.where(postings.c.round_id == round_id)).first()
    return _build_posting(row) if row else None


def add_capacity(
    connection: Connection, round_id: int, added_capacity: int, added_target_capacity: int
) -> None:
    """Raise the capacity of the round `round_id` by `added_capacity`.

    The target becomes the previous capacity plus `added_target_capacity`.
    """
    update_posting(
        connection,
        round_id,
        places=postings.c.places + added_capacity,
        wanted=postings.c.places + added_target_capacity,
    )


def push_posting(database: Database, posting: Posting) -> None:
    """Send the state and capacity of `posting` to its recruiter, and mark it synced.

    The caller holds the lock `LockName.POSTING`. Raises `PlatformError` if a request fails.
    """
    recruiter = get_recruiter(posting.recruiter, posting.rules.pay)
    if posting.state == "open" and not posting.metadata:
        # The ids are committed before publication, so that every public posting is recorded.
        posting = dataclasses.replace(posting, metadata=recruiter.prepare_posting(posting))
        with database.begin_write() as connection:
            update_posting(connection, posting.round_id, remote=posting.metadata)
    if posting.state == "open" and not posting.is_synced:
        push_qualified_workers(database)
    metadata = recruiter.publish_posting(posting) if posting.metadata else {}
    with database.begin_write() as connection:
        update_posting(connection, posting.round_id, remote=metadata, in_step=True)


def sync_posting(database: Database, round_id: int) -> list[str]:
    """Complete a pending pause or close of `round_id`, or reopen its returned capacity.

    A pending launch, resume or extension is left to the researcher: the result is then a list with
    one note that says how to complete it, and otherwise empty.
    """
    with database.begin_read() as connection:
        posting = get_posting(connection, round_id)
    if posting and posting.state == "open" and not posting.is_synced:
        return [format_resync_advice(posting)]
    if posting and (posting.state == "open" or not posting.is_synced):
        push_posting(database, posting)
    return []


def format_resync_advice(posting: Posting) -> str:
    """Return a message that names the command to sync `posting` with its platform."""
    action = {"open": "resume", "paused": "pause", "closed": "close"}[posting.state]
    return (
        f"The {posting.kind} round is {posting.state} here, but its platform may not have received "
        f"the latest change. `geobaseline round DIR {posting.kind} {action}` sends it again."
    )


def push_qualified_workers(database: Database) -> None:
    """Set each platform's qualification group to the eligible workers in `database`.

    A worker is eligible if qualified, not blocked, and below `hits.max_per_worker`.
    """
    eligible_query = select(workers.c.name).filter_by(qualified=True, blocked=False)
    with database.begin_read() as connection:
        if main_round := get_latest_round(connection, "main"):
            completed_count = (
                select(func.count(assignments.c.hit_id))
                .filter_by(state="complete")
                .where(assignments.c.worker_id == workers.c.id)
                .scalar_subquery()
            )
            max_per_worker = parse_rules(main_round.rules).hits.max_per_worker
            eligible_query = eligible_query.where(completed_count < max_per_worker)
        latest_postings = {
            posting.recruiter: posting
            for posting in read_postings(connection, POSTINGS_QUERY)
            if posting.metadata.get("group")
        }
        eligible_workers = {
            recruiter: set(connection.scalars(eligible_query.filter_by(recruiter=recruiter)))
            for recruiter in latest_postings
        }
    for recruiter, posting in latest_postings.items():
        platform = get_platform(recruiter, posting.rules.pay)
        platform.set_qualified_workers(posting, eligible_workers[recruiter])


def _build_posting(row: Row[Any]) -> Posting:
    """Convert a `row` of `POSTINGS_QUERY` to a `Posting`."""
    return Posting(
        round_id=row.round_id,
        recruiter=row.recruiter,
        kind=row.kind,
        state=row.state,
        pilot=row.pilot,
        rules=parse_rules(row.rules),
        key=row.key,
        secret=row.secret,
        study_key=row.study_key,
        title=row.title,
        arrival_url=row.address,
        reward_cents=row.reward,
        fee_rate_ppm=row.fee_rate,
        capacity=row.places,
        filled_count=row.filled,
        target_capacity=row.wanted,
        lease_minutes=get_lease_minutes(row),
        is_synced=row.in_step,
        metadata=row.remote,
    )
