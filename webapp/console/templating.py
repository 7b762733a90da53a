"""The variables and filters that every console template can use."""

from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import urlencode

from flask import request
from flask_wtf.csrf import generate_csrf

from geobaseline.core.formatting import (
    format_count,
    format_duration,
    format_list,
    format_number,
)
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.hits.accounting.currency import format_amount
from geobaseline.hits.recruiters import RECRUITERS
from geobaseline.hits.workers import format_pseudonym
from geobaseline.webapp.console.responses import is_ajax_request
from geobaseline.webapp.context import get_current_study

MISSING_VALUE = "–"


def get_template_context() -> dict[str, object]:
    """Return the variables that are added to every console template."""
    return {
        "csrf_token": generate_csrf,
        "is_ajax_request": is_ajax_request(),
        "get_study_title": _get_study_title,
        "simulated": get_current_study().simulated,
        "build_page_url": _build_page_url,
        "conditions": CONDITIONS,
        "recruiters": RECRUITERS,
    }


def _get_study_title() -> str:
    # Called lazily, because the error page must render when the settings are invalid.
    return get_current_study().settings.study.title


def _build_page_url(**query_changes: object) -> str:
    """Return the current page's URL, with `query_changes` applied to its query string."""
    return f"{request.path}?{urlencode(request.args.to_dict() | query_changes)}"


def _format_km(km: float) -> str:
    if km < 0.9995:
        return f"{format_number(km * 1000)} m"
    return f"{format_number(km, decimals=1 if km < 10 else 0)} km"


def _format_time_ago(timestamp: float) -> str:
    seconds = get_current_study().database.clock() - timestamp
    return "just now" if seconds < 60 else f"{format_duration(max(seconds, 90))} ago"


def _format_utc(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def _format_bytes(byte_count: float) -> str:
    if byte_count >= 1e6:
        return f"{format_number(byte_count / 1e6, decimals=1)} MB"
    return f"{format_number(max(byte_count / 1e3, 1))} kB"


def _make_optional(formatter: Callable[[float], str]) -> Callable[[float | None], str]:
    """Wrap `formatter` so that it formats None as `MISSING_VALUE`."""
    return lambda value: MISSING_VALUE if value is None else formatter(value)


FILTERS: dict[str, Callable[..., object]] = {
    "number": _make_optional(format_number),
    "percent": _make_optional("{:.0%}".format),
    "km": _make_optional(_format_km),
    "duration": _make_optional(format_duration),
    "ago": _make_optional(_format_time_ago),
    "utc": _make_optional(_format_utc),
    "bytes": _format_bytes,
    "as_options": lambda values: {value: value for value in values},
    "labels": lambda records: {name: record.label for name, record in records.items()},
    "count_of": format_count,
    "join_words": format_list,
    "money": format_amount,
    "pseudonym": format_pseudonym,
}
