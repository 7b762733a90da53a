"""The budget, and the amount of it that is committed.

The committed amount is the ledger's total, plus the maximum cost of each assignment that is open
on a platform and has no ledger entry yet: by default, a platform pays for all open capacity.
"""

import secrets
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, insert, select, update

from geobaseline.core.errors import InputError
from geobaseline.hits.accounting.currency import convert_to_cents, format_amount
from geobaseline.hits.accounting.schema import account, postings
from geobaseline.hits.database import lock_rows
from geobaseline.hits.schema import rounds
from geobaseline.hits.settings.sections import PaySettings

ACCOUNT_QUERY = select(account)
LOCKED_ACCOUNT_QUERY = lock_rows(ACCOUNT_QUERY)
UNFILLED_CAPACITY_COST_QUERY = select(
    func.coalesce(func.sum((postings.c.places - postings.c.filled) * postings.c.place_cost), 0)
).where(postings.c.places > postings.c.filled)


@dataclass(frozen=True)
class Balance:
    """The budget and its commitments."""

    currency: str | None  # None until a budget is set or a round is launched.
    budget_cents: int | None  # None means unlimited.
    ledger_cents: int = 0  # The total of the counted ledger entries, with fees.
    capacity_cents: int = 0  # The cost of the open capacity that has no ledger entry.

    @property
    def committed_cents(self) -> int:
        """The amount that is spent, owed or reserved."""
        return self.ledger_cents + self.capacity_cents

    @property
    def remaining_cents(self) -> int | None:
        """The uncommitted amount, or None if the budget is unlimited."""
        return None if self.budget_cents is None else self.budget_cents - self.committed_cents

    def can_cover(self, cents: int) -> bool:
        """Return whether `cents` more can be committed."""
        return self.remaining_cents is None or cents <= self.remaining_cents


def lock_account(connection: Connection) -> None:
    """Lock the account row until the transaction on `connection` ends.

    Call it before any accounting change and, to avoid deadlocks, after every other row lock.
    """
    if connection.dialect.name != "sqlite":  # SQLite serializes writers with `BEGIN IMMEDIATE`.
        connection.execute(LOCKED_ACCOUNT_QUERY)


def get_balance(connection: Connection) -> Balance:
    """Read the current balance through `connection`."""
    if (account_row := connection.execute(ACCOUNT_QUERY).first()) is None:
        return Balance(currency=None, budget_cents=None)
    capacity_cents = int(connection.execute(UNFILLED_CAPACITY_COST_QUERY).scalar_one())
    return Balance(account_row.currency, account_row.budget, account_row.entered, capacity_cents)


def preview_balance(connection: Connection, pay: PaySettings) -> Balance:
    """Return the balance that the settings `pay` would give, without storing it.

    Raises:
        InputError: If `pay` changes a currency that is in use, removes the budget of a study that
            recruits on a platform, or lowers the budget below the committed amount.
    """
    balance = get_balance(connection)
    running_round_query = select(rounds.c.id).where(rounds.c.state != "closed").limit(1)
    if balance.currency not in (None, pay.currency) and (
        balance.committed_cents or connection.scalar(running_round_query)
    ):
        raise InputError(
            f"study.toml: pay.currency is {pay.currency}, but this study has committed pay in "
            f"{balance.currency}. A study has one currency: change it back."
        )
    if pay.budget is None:
        if connection.scalar(select(postings.c.round_id).where(postings.c.wanted > 0).limit(1)):
            raise InputError("study.toml: a study that recruits on a platform needs pay.budget.")
        return replace(balance, currency=pay.currency, budget_cents=None)
    budget_cents = convert_to_cents(pay.budget)
    if budget_cents < balance.committed_cents and budget_cents != balance.budget_cents:
        raise InputError(
            f"A budget of {format_amount(budget_cents, pay.currency)} is less than the "
            f"{format_amount(balance.committed_cents, pay.currency)} that is already spent, "
            "owed or reserved."
        )
    return replace(balance, currency=pay.currency, budget_cents=budget_cents)


def apply_budget(connection: Connection, pay: PaySettings) -> Balance:
    """Store the currency and budget of `pay`, creating the account row if necessary.

    Returns the new balance. Raises `InputError` in the same cases as `preview_balance`.
    """
    if connection.execute(LOCKED_ACCOUNT_QUERY).first() is None:
        connection.execute(
            insert(account).values(id=1, key=secrets.token_hex(6), currency=pay.currency, entered=0)
        )
    balance = preview_balance(connection, pay)
    connection.execute(
        update(account).values(currency=balance.currency, budget=balance.budget_cents)
    )
    return balance
