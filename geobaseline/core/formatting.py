"""English formatting of numbers, counts, lists and durations."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

# Fixed, so that output does not depend on the system locale. British lists have no serial comma.
LOCALE = "en_GB"

# Each entry is the unit's label, its length in seconds, and the count at which the next takes over.
DURATION_UNITS = (("s", 1, 90), ("min", 60, 90), ("hours", 3600, 48))
SECONDS_PER_DAY = 24 * 3600


def format_number(value: float | Decimal, decimals: int = 0) -> str:
    """Format `value` with thousands separators and exactly `decimals` decimals: "1,234.50"."""
    return f"{value:,.{decimals}f}"


def pluralize_noun(count: int, noun: str, plural: str | None = None) -> str:
    """Return the form of `noun` that agrees with `count`. `plural` defaults to `noun` + "s"."""
    return noun if count == 1 else plural or f"{noun}s"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format `count` followed by `noun` or its `plural`: "1 row", "1,200 rows"."""
    return f"{format_number(count)} {pluralize_noun(count, noun, plural)}"


def format_list(words: Iterable[str], conjunction: Literal["and", "or"] = "and") -> str:
    """Join `words` with commas and a final `conjunction`: "a, b and c"."""
    from babel import lists  # Imported lazily: with its locale data it takes 50 ms to load.

    return lists.format_list(list(words), "or" if conjunction == "or" else "standard", LOCALE)


def format_duration(seconds: float) -> str:
    """Format `seconds` as a whole number of the most readable unit: "45 s", "36 hours"."""
    for unit, unit_seconds, max_count in DURATION_UNITS:
        if seconds < unit_seconds * max_count:
            return f"{format_number(seconds / unit_seconds)} {unit}"
    return f"{format_number(seconds / SECONDS_PER_DAY)} days"
