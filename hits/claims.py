"""Assignment of work: eligibility, per-worker caps, and slot allocation in order of request."""

from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, insert, select

from geobaseline.hits import slots
from geobaseline.hits.accounting import accruals, submission_keys
from geobaseline.hits.database import Database, lock_rows
from geobaseline.hits.errors import NoWorkError, NoWorkReason
from geobaseline.hits.qualification import build_qualification_steps
from geobaseline.hits.recruiters import is_platform
from geobaseline.hits.rounds import get_latest_round, get_lease_minutes, parse_rules
from geobaseline.hits.schema import assignments, items, rounds, sightings
from geobaseline.hits.schema import slots as slot_rows
from geobaseline.hits.steps import Step, build_hit_steps, record_exposures
from geobaseline.hits.workers import lock_consented_worker

DAY_SECONDS = 24 * 60 * 60
# Time after lease expiry during which the worker's page still resumes the HIT.
GRACE_PERIOD_SECONDS = DAY_SECONDS

ASSIGNMENT_QUERY = select(assignments, rounds.c.rules, rounds.c.pilot).join_from(
    assignments, rounds
)
LATEST_ASSIGNMENT_QUERY = (
    ASSIGNMENT_QUERY.where(assignments.c.worker_id == bindparam("worker"))
    .order_by(assignments.c.id.desc())
    .limit(1)
)
CLAIM_COUNTS_QUERY = select(
    func.count().filter(assignments.c.hit_id.is_(None)).label("qualification_count"),
    func.count(assignments.c.hit_id).label("total_count"),
    func.count(assignments.c.hit_id)
    .filter(assignments.c.claimed_at > bindparam("window_start"))
    .label("daily_count"),
).where(assignments.c.worker_id == bindparam("worker"))

_slot_items = select(items.c.key).where(items.c.hit_id == slot_rows.c.hit_id)
_has_exposure = (
    _slot_items.join(sightings).where(sightings.c.worker_id == bindparam("worker")).exists()
)
SLOT_HAS_ITEMS = _slot_items.where(~items.c.withdrawn).exists()
FREE_SLOTS_QUERY = select(slot_rows.c.id, slot_rows.c.hit_id).where(
    slot_rows.c.assignment_id.is_(None), SLOT_HAS_ITEMS
)
NEXT_SLOT_QUERY = lock_rows(
    FREE_SLOTS_QUERY.where(~_has_exposure).order_by(slot_rows.c.id).limit(1), skip_locked=True
)
LEASED_SLOTS_QUERY = select(slot_rows.c.id).join(assignments).where(assignments.c.state == "open")
INSERT_ASSIGNMENT = insert(assignments).returning(assignments.c.id)


def claim_assignment(database: Database, token: str) -> None:
    """Create an assignment for the worker with `token`, unless they have an unfinished one.

    One transaction expires overdue leases, takes a slot and reserves the pay.

    Raises:
        NoWorkError: No assignment is available to this worker.
    """
    with database.begin_write() as connection:
        now = database.clock()
        worker = lock_consented_worker(connection, token)
        latest_assignment = get_latest_assignment(connection, worker.id)
        if latest_assignment and is_unfinished(latest_assignment, now):
            return
        round_row = get_claimable_round(connection, worker, now)
        slots.expire_leases(connection, now)
        if round_row.kind == "qualification":
            steps = build_qualification_steps(connection, round_row, worker.id)
            if not steps:
                raise NoWorkError("all_seen")
            assignment_id = _create_assignment(
                connection, now, worker, round_row, steps, hit_id=None
            )
        elif slot := connection.execute(NEXT_SLOT_QUERY, {"worker": worker.id}).first():
            steps = build_hit_steps(connection, slot.hit_id)
            assignment_id = _create_assignment(
                connection, now, worker, round_row, steps, slot.hit_id
            )
            slots.assign_slot(connection, slot.id, assignment_id)
        else:
            raise NoWorkError(_get_no_slot_reason(connection, worker.id))
        lapses_at = now + 60 * get_lease_minutes(round_row) + GRACE_PERIOD_SECONDS
        accruals.reserve_pay(
            connection,
            now,
            worker,
            round_row.id,
            assignment_id,
            step_count=len(steps),
            lapses_at=lapses_at,
        )


def get_latest_assignment(connection: Connection, worker_id: int) -> Row[Any] | None:
    """Return the latest assignment of `worker_id`, with its round's `rules` and `pilot`."""
    return connection.execute(LATEST_ASSIGNMENT_QUERY, {"worker": worker_id}).first()


def is_unfinished(assignment: Row[Any], now: float) -> bool:
    """Return whether `assignment` is incomplete and can be resumed at time `now`.

    A qualification has no deadline, because there is no second attempt.
    """
    is_within_deadline = (
        assignment.hit_id is None or now < assignment.expires_at + GRACE_PERIOD_SECONDS
    )
    return assignment.state != "complete" and is_within_deadline


def get_claimable_round(connection: Connection, worker: Row[Any], now: float) -> Row[Any]:
    """Return the round in which `worker` can claim an assignment at time `now`.

    Raises:
        NoWorkError: There is no such round.
    """
    round_row = _get_eligible_round(connection, worker, now)
    if round_row.recruiter != worker.recruiter:
        raise NoWorkError("other_recruiter")
    if is_platform(round_row.recruiter) and not submission_keys.has_unused_submission(
        connection, worker.id, round_row, now
    ):
        raise NoWorkError("through_platform")
    return round_row


def _get_eligible_round(connection: Connection, worker: Row[Any], now: float) -> Row[Any]:
    """Return the open round that matches the qualification and the caps of `worker`."""
    if worker.blocked:
        raise NoWorkError("blocked")
    if worker.qualified is False:
        raise NoWorkError("failed_qualification")
    claim_counts = connection.execute(
        CLAIM_COUNTS_QUERY, {"worker": worker.id, "window_start": now - DAY_SECONDS}
    ).one()
    main_round = get_latest_round(connection, "main")
    if not worker.qualified and (
        main_round is None or parse_rules(main_round.rules).qualification.required
    ):
        if claim_counts.qualification_count:
            raise NoWorkError("pilot_done")
        return _require_open_round(get_latest_round(connection, "qualification"))
    main_round = _require_open_round(main_round)
    hit_settings = parse_rules(main_round.rules).hits
    if claim_counts.total_count >= hit_settings.max_per_worker:
        raise NoWorkError("total_cap")
    if claim_counts.daily_count >= hit_settings.max_per_day:
        raise NoWorkError("daily_cap")
    return main_round


def _require_open_round(round_row: Row[Any] | None) -> Row[Any]:
    if round_row is None:
        raise NoWorkError("not_started")
    if round_row.state != "open":
        raise NoWorkError(round_row.state)
    return round_row


def _create_assignment(
    connection: Connection,
    now: float,
    worker: Row[Any],
    round_row: Row[Any],
    steps: list[Step],
    hit_id: int | None,
) -> int:
    """Insert an open assignment with `steps`, record its exposures, and return its id."""
    record_exposures(connection, worker.id, steps)
    assignment = {
        "round_id": round_row.id,
        "worker_id": worker.id,
        "hit_id": hit_id,
        "state": "open",
        "steps": steps,
        "claimed_at": now,
        "step_shown_at": now,
        "expires_at": now + 60 * get_lease_minutes(round_row),
    }
    return connection.execute(INSERT_ASSIGNMENT, assignment).scalar_one()


def _get_no_slot_reason(connection: Connection, worker_id: int) -> NoWorkReason:
    """Return the reason why no slot is available to `worker_id`."""
    if connection.execute(
        LEASED_SLOTS_QUERY.where(~_has_exposure).limit(1), {"worker": worker_id}
    ).first():
        return "all_taken"
    has_remaining_slots = any(
        connection.execute(query.limit(1)).first()
        for query in (FREE_SLOTS_QUERY, LEASED_SLOTS_QUERY)
    )
    return "all_seen" if has_remaining_slots else "all_done"
