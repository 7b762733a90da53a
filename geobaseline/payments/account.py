"""A study's account: its status, its budget, and compensation. None of it needs the network."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TypedDict

from sqlalchemy import Connection, func, select

from geobaseline.core.errors import InputError
from geobaseline.hits import audit
from geobaseline.hits.accounting import accruals, budget, ledger, postings
from geobaseline.hits.accounting.currency import (
    FAIR_HOURLY_CENTS,
    convert_to_cents,
    format_amount,
    format_decimal,
    parse_amount,
)
from geobaseline.hits.accounting.schema import EntryKind, EntryState
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.database import Database
from geobaseline.hits.moderation import begin_audited_transaction
from geobaseline.hits.schema import rounds, workers
from geobaseline.hits.settings.sections import MAX_PAYMENT_AMOUNT
from geobaseline.study import Study

MAX_REASON_LENGTH = 2000
TOTALS_BY_STATE_QUERY = select(entries.c.state, func.sum(entries.c.cents + entries.c.fee)).group_by(
    entries.c.state
)


class RoundCapacity(TypedDict):
    """The capacity of a running round on a platform."""

    open: int
    wanted: int  # The target capacity.


class AccountStatus(TypedDict):
    """The `money` object of `status --json`.

    Amounts include fees, except the hourly pay. Spent, owed, reserved and left sum to the budget.
    """

    currency: str
    budget_cents: int | None  # None means unlimited.
    spent_cents: int
    owed_cents: int
    reserved_cents: int
    left_cents: int | None
    unfunded_cents: int  # Late work that the budget does not cover.
    unconfirmed_cents: int  # The part of `spent_cents` that is in flight.
    median_hourly_cents: int | None
    places: dict[str, RoundCapacity]  # By round kind.
    notes: list[str]


class WorkerPayment(TypedDict):
    """One ledger entry of a worker."""

    kind: EntryKind
    state: EntryState
    cents: int
    fee_cents: int
    note: str


def get_account_status(study: Study) -> AccountStatus:
    """Return the totals of the account of `study`, after releasing expired reservations."""
    database, pay = study.database, study.settings.pay
    _release_expired_reservations(database)
    running_query = postings.PLATFORM_POSTINGS_QUERY.where(rounds.c.state != "closed")
    with database.begin_read() as connection:
        balance = budget.get_balance(connection)
        cents_by_state = Counter(
            {state: int(cents) for state, cents in connection.execute(TOTALS_BY_STATE_QUERY)}
        )
        capacities = {
            row.kind: RoundCapacity(open=row.places, wanted=row.wanted)
            for row in connection.execute(running_query)
        }
        unsynced_postings = postings.read_postings(connection, postings.UNSYNCED_POSTINGS_QUERY)
        median_hourly_cents = _compute_median_hourly_cents(connection)
    configured_budget_cents = None if pay.budget is None else convert_to_cents(pay.budget)
    if balance.currency is None:  # The account row does not exist yet.
        balance = budget.Balance(pay.currency, configured_budget_cents)
    in_flight_cents = sum(cents_by_state[state] for state in ledger.IN_FLIGHT_STATES)
    status = AccountStatus(
        currency=balance.currency or pay.currency,
        budget_cents=balance.budget_cents,
        spent_cents=cents_by_state[EntryState.PAID] + in_flight_cents,
        owed_cents=cents_by_state[EntryState.OWED],
        reserved_cents=cents_by_state[EntryState.RESERVED] + balance.capacity_cents,
        left_cents=balance.remaining_cents,
        unfunded_cents=cents_by_state[EntryState.UNFUNDED],
        unconfirmed_cents=in_flight_cents,
        median_hourly_cents=median_hourly_cents,
        places=capacities,
        notes=[],
    )
    status["notes"] += _generate_notes(status, configured_budget_cents)
    status["notes"] += map(postings.format_resync_advice, unsynced_postings)
    return status


def format_account_status(status: AccountStatus) -> list[tuple[str, str]]:
    """Return `status` as (label, text) pairs for display."""

    def format_cents(cents: int) -> str:
        return format_amount(cents, status["currency"])

    totals = {
        "spent": status["spent_cents"],
        "owed": status["owed_cents"],
        "reserved": status["reserved_cents"],
    }
    parts = [f"{format_cents(cents)} {label}" for label, cents in totals.items() if cents]
    lines = [("Money", ", ".join(parts) or f"{format_cents(0)} spent")]
    if status["budget_cents"] is not None and status["left_cents"] is not None:
        remaining, total = format_cents(status["left_cents"]), format_cents(status["budget_cents"])
        lines.append(("Budget", f"{remaining} left of {total}"))
    if status["median_hourly_cents"] is not None:
        lines.append(("Hourly pay", f"{format_cents(status['median_hourly_cents'])} (median)"))
    for kind, capacity in status["places"].items():
        lines.append(("Places", f"{capacity['open']:,} of {capacity['wanted']:,} opened ({kind})"))
    return lines + [("Note", note) for note in status["notes"]]


def set_budget(study: Study, amount: str | float | Decimal | None = None) -> None:
    """Apply a budget immediately, and fund any late work that it covers.

    Args:
        study: The study whose budget is set.
        amount: The budget in the study's currency, such as "500" or "$1,000". It is also written to
            `study.toml`. The default is the value of `pay.budget` there.

    Raises:
        InputError: If `amount` is malformed, or less than the amount already committed.
    """
    pay = study.settings.pay
    if amount is not None:
        cents = parse_amount(amount, pay.currency)
        with study.database.begin_read() as connection:  # Validate it before editing study.toml.
            new_pay = pay.model_copy(update={"budget": Decimal(cents) / 100})
            budget.preview_balance(connection, new_pay)
        study.change_settings({"pay": {"budget": format_decimal(cents)}})
    with study.database.begin_write() as connection:
        now = study.database.clock()
        ledger.release_expired_reservations(connection, now)
        budget_cents = budget.apply_budget(connection, study.settings.pay).budget_cents
        accruals.fund_late_entries(connection, now)
        subject = "none" if budget_cents is None else format_amount(budget_cents, pay.currency)
        audit.record_action(connection, now, AuditAction.SET_BUDGET, subject=subject)


def compensate(
    study: Study, worker_id: int, amount: str | float | Decimal, reason: str, *, key: str = ""
) -> None:
    """Record an additional amount as owed to a worker. The next `pay` pays it.

    Args:
        study: The study that owes the amount.
        worker_id: The worker's id, which is 7 for the pseudonym W007.
        amount: The amount in the study's currency, such as "2.50".
        reason: The explanation for the audit log. The worker does not see it.
        key: An idempotency key. A repeated call with the same worker and key has no effect.

    Raises:
        InputError: If an argument is invalid, the study is simulated, or the budget does not cover
            the amount and its fee.
    """
    pay = study.settings.pay
    cents, max_cents = parse_amount(amount, pay.currency), 100 * MAX_PAYMENT_AMOUNT
    if study.simulated:
        raise InputError("A simulated study pays nothing.")
    if not 0 < cents <= max_cents:
        raise InputError(
            f"amount must be greater than 0 and at most {format_amount(max_cents, pay.currency)}, "
            f"got {amount!r}."
        )
    if len(reason) > MAX_REASON_LENGTH:
        raise InputError(
            f"reason must have at most {MAX_REASON_LENGTH:,} characters, got {len(reason):,}."
        )
    idempotency_key = f"compensation {worker_id} {key}" if key else None
    detail = format_amount(cents, pay.currency)
    with (
        suppress(accruals.DuplicateCompensationError),
        begin_audited_transaction(
            study.database, worker_id, AuditAction.COMPENSATE_WORKER, reason, detail=detail
        ) as connection,
    ):
        worker = connection.execute(select(workers).filter_by(id=worker_id)).one()
        budget.apply_budget(connection, pay)
        now = study.database.clock()
        accruals.grant_compensation(connection, now, worker, cents, reason, idempotency_key)


def find_worker_id(study: Study, name: str) -> int:
    """Return the id of the worker in `study` whose pseudonym, platform id or label is `name`.

    Raises:
        InputError: Unless exactly one worker who has not withdrawn matches.
    """
    name = name.strip()
    name_filter = workers.c.name == name
    if pseudonym_match := re.fullmatch(r"[Ww]([0-9]{1,9})", name):
        name_filter |= workers.c.id == int(pseudonym_match[1])
    with study.database.begin_read() as connection:
        worker_query = select(workers.c.id).where(name_filter, ~workers.c.withdrawn)
        worker_ids = connection.scalars(worker_query).all()
    if len(worker_ids) != 1:
        raise InputError(f"{len(worker_ids) or 'No'} workers are called {name!r}.")
    return worker_ids[0]


def list_worker_payments(study: Study, worker_id: int) -> list[WorkerPayment]:
    """Return the ledger entries of `worker_id` in `study`, oldest first, except released ones."""
    entries_query = (
        select(entries)
        .filter_by(worker_id=worker_id)
        .where(entries.c.state != EntryState.RELEASED)
        .order_by(entries.c.id)
    )
    with study.database.begin_read() as connection:
        return [
            WorkerPayment(
                kind=EntryKind(entry.kind),
                state=EntryState(entry.state),
                cents=entry.cents,
                fee_cents=entry.fee,
                note=entry.note,
            )
            for entry in connection.execute(entries_query)
        ]


def _release_expired_reservations(database: Database) -> None:
    """Release expired reservations, opening a write transaction only if there are any."""
    expired_query = ledger.EXPIRED_RESERVATIONS_QUERY.limit(1)
    with database.begin_read() as connection:
        has_expired = connection.execute(expired_query, {"now": database.clock()}).first()
    if has_expired:
        with database.begin_write() as connection:
            ledger.release_expired_reservations(connection, database.clock())


def _compute_median_hourly_cents(connection: Connection) -> int | None:
    """Return the median hourly pay of finished assignments, timed from claim to last answer."""
    if not (row_count := connection.execute(select(func.count(entries.c.hourly))).scalar_one()):
        return None
    sorted_query = select(entries.c.hourly).where(entries.c.hourly.is_not(None)).order_by("hourly")
    middle_query = sorted_query.offset((row_count - 1) // 2).limit(2 - row_count % 2)
    middle_values = connection.scalars(middle_query).all()
    return round(sum(middle_values) / len(middle_values))


def _generate_notes(status: AccountStatus, configured_budget_cents: int | None) -> Iterator[str]:
    currency = status["currency"]
    if status["budget_cents"] != configured_budget_cents:
        yield "The budget in study.toml is not yet in force. `geobaseline budget` applies it."
    if unfunded_cents := status["unfunded_cents"]:
        amount = format_amount(unfunded_cents, currency)
        yield f"{amount} for very late work waits for a larger budget."
    if unconfirmed_cents := status["unconfirmed_cents"]:
        amount = format_amount(unconfirmed_cents, currency)
        yield f"{amount} of what is spent is unconfirmed. `pay` checks it."
    median_cents, fair_cents = status["median_hourly_cents"], FAIR_HOURLY_CENTS.get(currency, 0)
    if median_cents is not None and median_cents < fair_cents:
        amount = format_amount(fair_cents, currency)
        yield f"Workers earn less than {amount} an hour. Consider paying more."
