"""How pay becomes owed: reserved by a claim and earned on completion, or granted."""

from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, select

from geobaseline.core.errors import InputError
from geobaseline.hits.accounting import budget, ledger, submission_keys
from geobaseline.hits.accounting.currency import compute_fee, format_amount
from geobaseline.hits.accounting.schema import EntryKind, EntryState, postings, visits
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.accuracy import get_answer_errors_km
from geobaseline.hits.errors import NoWorkError
from geobaseline.hits.rounds import parse_rules
from geobaseline.hits.schema import assignments, rounds
from geobaseline.hits.workers import format_pseudonym

POSTING_QUERY = select(postings).where(postings.c.round_id == bindparam("round"))
UNEARNED_ENTRIES_QUERY = (
    select(entries, assignments.c.claimed_at)
    .join_from(entries, assignments, entries.c.assignment_id == assignments.c.id)
    .where(entries.c.assignment_id == bindparam("assignment"), entries.c.earned_at.is_(None))
    .order_by(entries.c.kind)  # The bonus sorts before the reward, whose hourly pay includes it.
)


class DuplicateCompensationError(Exception):
    """The ledger already has a compensation with the same idempotency key."""


def reserve_pay(
    connection: Connection,
    now: float,
    worker: Row[Any],
    round_id: int,
    assignment_id: int,
    *,
    step_count: int,
    lapses_at: float,
) -> None:
    """Reserve the maximum that an assignment can earn, with fees.

    Args:
        connection: The transaction of the claim.
        now: The current time, in seconds since the epoch.
        worker: The claiming worker's row.
        round_id: The round whose prices apply.
        assignment_id: The new assignment.
        step_count: The assignment's number of steps, each of which can earn a bonus.
        lapses_at: When the reservation expires, in seconds since the epoch.

    Raises:
        NoWorkError: If the budget does not cover the reservation.
    """
    posting = connection.execute(POSTING_QUERY, {"round": round_id}).first()
    if posting is None or not (posting.reward or posting.bonus):
        return
    ledger.release_expired_reservations(connection, now)
    amounts = {EntryKind.REWARD: posting.reward, EntryKind.BONUS: posting.bonus * step_count}
    fees = {kind: compute_fee(cents, posting.fee_rate) for kind, cents in amounts.items()}
    cost_cents = sum(amounts.values()) + sum(fees.values())
    if not ledger.can_afford(connection, round_id, cost_cents, uses_capacity=True):
        raise NoWorkError("no_budget")
    payee_columns = _get_payee_columns(connection, worker)
    for kind, cents in amounts.items():
        if cents:
            ledger.insert_entry(
                connection,
                round_id=round_id,
                assignment_id=assignment_id,
                kind=kind,
                state=EntryState.RESERVED,
                cents=cents,
                fee=fees[kind],
                lapses_at=lapses_at,
                **payee_columns,
            )


def accrue_pay(connection: Connection, now: float, assignment_id: int) -> None:
    """Record that `assignment_id` was completed at `now`, which makes its pay owed.

    The reward is owed however inaccurate or late the work is.
    """
    budget.lock_account(connection)
    total_cents = 0
    for entry in connection.execute(UNEARNED_ENTRIES_QUERY, {"assignment": assignment_id}).all():
        changes: dict[str, Any] = {"cents": entry.cents, "fee": entry.fee}
        if entry.kind == EntryKind.BONUS:
            changes = _compute_accuracy_bonus(connection, entry)
        total_cents += changes["cents"]
        duration_seconds = now - entry.claimed_at
        if entry.kind == EntryKind.REWARD and duration_seconds >= 1:
            changes["hourly"] = round(total_cents * 3600 / duration_seconds)
        if entry.state in ledger.UNEARNED_STATES:  # Otherwise the platform has paid it in advance.
            state = EntryState.OWED if entry.state == EntryState.RESERVED else EntryState.UNFUNDED
            changes["state"] = state if changes["cents"] else EntryState.RELEASED
        ledger.update_entry(connection, entry, earned_at=now, **changes)
        if changes.get("state") == EntryState.UNFUNDED:
            _fund_entry(connection, ledger.lock_entry(connection, entry.id))


def fund_late_entries(connection: Connection, now: float) -> None:
    """Make unfunded entries owed, oldest first, as far as the budget at `now` covers them."""
    ledger.release_expired_reservations(connection, now)
    unfunded_query = (
        select(entries).filter_by(state=EntryState.UNFUNDED).order_by(entries.c.earned_at)
    )
    for entry in connection.execute(unfunded_query).all():
        _fund_entry(connection, entry)


def grant_compensation(
    connection: Connection,
    now: float,
    worker: Row[Any],
    cents: int,
    reason: str,
    idempotency_key: str | None,
) -> None:
    """Record that `cents` is owed to `worker` for `reason`, independently of any assignment.

    Raises:
        DuplicateCompensationError: If the ledger already has `idempotency_key`.
        InputError: If the worker's recruiter has no round, or the budget is insufficient.
    """
    ledger.release_expired_reservations(connection, now)
    if idempotency_key and connection.scalar(select(entries.c.id).filter_by(key=idempotency_key)):
        raise DuplicateCompensationError(idempotency_key)
    # The round of the worker's last visit, or else the latest round of their recruiter.
    visited_round_id = select(visits.c.round_id).filter_by(worker_id=worker.id).scalar_subquery()
    posting = connection.execute(
        select(postings)
        .join(rounds)
        .where(rounds.c.recruiter == worker.recruiter)
        .where(rounds.c.id == func.coalesce(visited_round_id, rounds.c.id))
        .order_by(rounds.c.id.desc())
    ).first()
    if posting is None:
        raise InputError(
            f"Cannot compensate {format_pseudonym(worker.id)}: no round has been launched with "
            f"their recruiter, {worker.recruiter!r}."
        )
    fee_cents = compute_fee(cents, posting.fee_rate)
    balance = budget.get_balance(connection)
    if not balance.can_cover(cents + fee_cents):
        currency = balance.currency or ""
        raise InputError(
            f"The compensation costs {format_amount(cents + fee_cents, currency)} with fees, and "
            f"the budget has {format_amount(balance.remaining_cents or 0, currency)} left. "
            "Raise pay.budget."
        )
    ledger.insert_entry(
        connection,
        round_id=posting.round_id,
        kind=EntryKind.COMPENSATION,
        state=EntryState.OWED,
        cents=cents,
        fee=fee_cents,
        note=reason,
        key=idempotency_key,
        earned_at=now,
        **_get_payee_columns(connection, worker),
    )


def anonymize_entries(connection: Connection, worker_id: int) -> None:
    """Remove every reference to the withdrawing worker `worker_id` from the accounting tables.

    Earned entries keep their submission key, through which they are still paid.
    """
    connection.execute(delete(visits).filter_by(worker_id=worker_id))
    budget.lock_account(connection)
    for entry in connection.execute(select(entries).filter_by(worker_id=worker_id)).all():
        changes = {"worker_id": None, "assignment_id": None, "note": "", "key": None}
        if entry.state in ledger.UNEARNED_STATES:
            changes |= {"state": EntryState.RELEASED, "ticket": None}
        ledger.update_entry(connection, entry, **changes)


def _get_payee_columns(connection: Connection, worker: Row[Any]) -> dict[str, object]:
    """Return the ledger column values that identify `worker` as the payee."""
    submission_key = submission_keys.get_current_submission_key(connection, worker)
    return {"worker_id": worker.id, "recruiter": worker.recruiter, "ticket": submission_key}


def _fund_entry(connection: Connection, entry: ledger.Entry) -> None:
    """Make the unfunded `entry` owed if the budget covers it."""
    cost_cents, is_reward = entry.cents + entry.fee, entry.kind == EntryKind.REWARD
    if ledger.can_afford(connection, entry.round_id, cost_cents, uses_capacity=is_reward):
        ledger.update_entry(connection, entry, state=EntryState.OWED)


def _compute_accuracy_bonus(connection: Connection, entry: ledger.Entry) -> dict[str, object]:
    """Return the column values of the bonus `entry`, from its assignment's accurate answers."""
    posting = connection.execute(
        select(postings, rounds.c.rules).join(rounds).where(rounds.c.id == entry.round_id)
    ).one()
    bonus_km = parse_rules(posting.rules).pay.bonus_km
    errors_km = get_answer_errors_km(connection, entry.assignment_id)
    accurate_count = sum(error_km <= bonus_km for error_km in errors_km)
    cents = accurate_count * posting.bonus
    note = f"{accurate_count} of {len(errors_km)} answers within {bonus_km:g} km"
    return {"cents": cents, "fee": compute_fee(cents, posting.fee_rate), "note": note}
