"""Ledger writes, which also maintain the cached totals in `account` and `postings`.

Callers hold the lock of `budget.lock_account`, and pass entries that they read under that lock.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from geobaseline.hits.accounting import budget
from geobaseline.hits.accounting.schema import EntryKind, EntryState, account, ledger, postings
from geobaseline.hits.database import Database

type Entry = Row[Any]

UNCOUNTED_STATES = (EntryState.RELEASED, EntryState.UNFUNDED)  # These use none of the budget.
UNEARNED_STATES = (EntryState.RESERVED, EntryState.RELEASED)
IN_FLIGHT_STATES = (EntryState.SENDING, EntryState.SENT)

INSERT_ENTRY = insert(ledger)
UPDATE_ENTRY = update(ledger).where(ledger.c.id == bindparam("entry_id"))
ADD_TO_TOTAL = update(account).values(entered=account.c.entered + bindparam("delta"))
ADD_TO_FILLED_COUNT = (
    update(postings)
    .where(postings.c.round_id == bindparam("round"))
    .values(filled=postings.c.filled + bindparam("delta"))
)
EXPIRED_RESERVATIONS_QUERY = select(ledger).where(
    # Rendered as a literal, because a bound parameter would not match the partial index.
    ledger.c.state == bindparam("reserved", EntryState.RESERVED.value, literal_execute=True),
    ledger.c.lapses_at <= bindparam("now"),
)


def insert_entry(connection: Connection, **columns: Any) -> None:
    """Insert a ledger entry with the values `columns`."""
    connection.execute(INSERT_ENTRY, columns)
    _update_totals(connection, columns | {"state": EntryState.RELEASED}, columns)


def update_entry(connection: Connection, entry: Entry, **changes: Any) -> None:
    """Write the column values `changes` to `entry`."""
    connection.execute(UPDATE_ENTRY, {"entry_id": entry.id, **changes})
    old_values = entry._asdict()
    _update_totals(connection, old_values, old_values | changes)


def lock_entry(connection: Connection, entry_id: int) -> Entry:
    """Lock the account, and return the current row of the entry `entry_id`."""
    budget.lock_account(connection)
    return connection.execute(select(ledger).filter_by(id=entry_id)).one()


def commit_entry_update(database: Database, entry_id: int, **changes: Any) -> None:
    """Write `changes` to the entry `entry_id` in a new transaction, which is durable on return."""
    with database.begin_write() as connection:
        update_entry(connection, lock_entry(connection, entry_id), **changes)


def release_expired_reservations(connection: Connection, now: float) -> None:
    """Lock the account, and release the reservations that have expired by `now`."""
    budget.lock_account(connection)
    for entry in connection.execute(EXPIRED_RESERVATIONS_QUERY, {"now": now}).all():
        update_entry(connection, entry, state=EntryState.RELEASED)


def can_afford(connection: Connection, round_id: int, cents: int, *, uses_capacity: bool) -> bool:
    """Return whether the budget covers `cents` more in the round `round_id`.

    If `uses_capacity` and the round has unfilled capacity, the cost of one assignment is already
    committed and counts towards `cents`.
    """
    balance = budget.get_balance(connection)
    if balance.can_cover(cents):
        return True
    unit_cost_query = (
        select(postings.c.place_cost)
        .filter_by(round_id=round_id)
        .where(postings.c.places > postings.c.filled)
    )
    return uses_capacity and balance.can_cover(cents - (connection.scalar(unit_cost_query) or 0))


def _update_totals(
    connection: Connection, old_values: Mapping[str, Any], new_values: Mapping[str, Any]
) -> None:
    """Apply an entry's change from `old_values` to `new_values` to the cached totals."""
    was_counted = old_values["state"] not in UNCOUNTED_STATES
    is_counted = new_values["state"] not in UNCOUNTED_STATES
    old_cents = old_values["cents"] + old_values["fee"] if was_counted else 0
    new_cents = new_values["cents"] + new_values["fee"] if is_counted else 0
    if new_cents != old_cents:
        connection.execute(ADD_TO_TOTAL, {"delta": new_cents - old_cents})
    if is_counted != was_counted and new_values["kind"] == EntryKind.REWARD:
        connection.execute(
            ADD_TO_FILLED_COUNT, {"round": new_values["round_id"], "delta": 1 if is_counted else -1}
        )
