"""Parsing, formatting and fee arithmetic for amounts in integer cents."""

import re
from decimal import Decimal

from geobaseline.core.errors import InputError

PARTS_PER_MILLION = 1_000_000
FAIR_HOURLY_CENTS = {"USD": 1200, "EUR": 1100, "GBP": 900}
CURRENCY_SYMBOLS = {"$": "USD", "£": "GBP", "€": "EUR"}
_UNIT_PATTERN = r"[$£€]|[A-Z]{3}"
_AMOUNT_PATTERN = re.compile(
    rf"(?P<prefix>{_UNIT_PATTERN})?(?=[.,]?\d)"
    r"(?P<integer>[1-9]\d{0,2}(?:,\d{3}){1,3}(?!,)|\d{0,12})(?:[.,](?P<fraction>\d{1,2}))?"
    rf"(?P<suffix>{_UNIT_PATTERN})?",
    re.ASCII,
)


def convert_to_cents(amount: Decimal | str) -> int:
    """Convert `amount` from major units, such as dollars, to cents."""
    return int(Decimal(amount) * 100)


def format_decimal(cents: int) -> str:
    """Format `cents` in major units for a platform or a spreadsheet: 150 becomes "1.50"."""
    return f"{Decimal(cents) / 100:.2f}"


def format_amount(cents: int, currency: str) -> str:
    """Format `cents` of `currency` for display, such as "USD 1,200.50"."""
    return f"{currency} {Decimal(cents) / 100:,.2f}"


def parse_amount(raw_amount: str | float | Decimal, currency: str) -> int:
    """Parse `raw_amount`, such as "2", "2.50", "2,50", "$1,200" or "USD 2.50", into cents.

    Raises:
        InputError: If `raw_amount` is malformed, or names a currency other than `currency`.
    """
    match = _AMOUNT_PATTERN.fullmatch("".join(str(raw_amount).upper().split()))
    if match is None:
        raise InputError(
            f"{raw_amount!r} is not an amount. Expected a number with at most two decimals, "
            "such as 2.50."
        )
    for unit in filter(None, match.group("prefix", "suffix")):
        # The codes of dollar currencies (USD, CAD, AUD) end in D.
        is_dollar_symbol = unit == "$" and currency.endswith("D")
        if CURRENCY_SYMBOLS.get(unit, unit) != currency and not is_dollar_symbol:
            raise InputError(f"{raw_amount!r} is not in {currency}, the study's pay.currency.")
    return convert_to_cents(f"{match['integer'].replace(',', '') or 0}.{match['fraction'] or 0}")


def compute_fee(amount_cents: int, rate_ppm: int) -> int:
    """Return the fee in cents on `amount_cents` at `rate_ppm` (parts per million).

    The fee is rounded up, so that a reservation is never less than the platform's charge.
    """
    return -(-amount_cents * rate_ppm // PARTS_PER_MILLION)


def add_fee(amount_cents: int, rate_ppm: int) -> int:
    """Return `amount_cents` plus its fee at `rate_ppm` (parts per million)."""
    return amount_cents + compute_fee(amount_cents, rate_ppm)
