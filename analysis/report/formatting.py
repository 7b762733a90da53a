"""The labels and number formats that the report's page, tables and figures share."""

from collections.abc import Callable, Mapping, Sequence

from geobaseline.analysis.summary_types import Case, ConditionSummary, HumanBaseline
from geobaseline.core.formatting import format_number

SIMULATED_LABEL = "Simulated answers: no evidence about real people."
GROUND_TRUTH_NOTE = "Best and second best are chosen with the truth in hand."
INTERVAL_NOTE = "With 95% intervals."
MISSING_VALUE = "–"
MIN_DISPLAYED_P_VALUE = 0.001

CASE_LABELS: dict[Case, str] = {
    "human_better": "Humans better",
    "machine_better": "Machine better",
    "both_succeed": "Both succeed",
    "both_fail": "Both fail",
    "undecided": "Undecided",
    "already_solved": "Already solved from sound",
}


def get_human_labels(condition: ConditionSummary) -> dict[HumanBaseline, str]:
    """Return each human baseline's label, which states the answers per item in `condition`."""
    return {
        "best": f"Best of {format_answers_per_item(condition)}",
        "second_best": f"Second best of {format_answers_per_item(condition, lower_bound=2)}",
        "single": "Single worker",
        "consensus": "Consensus",
    }


def format_answers_per_item(condition: ConditionSummary, lower_bound: int = 0) -> str:
    """Format the answers per item in `condition` as "3" or "2 to 5", raised to `lower_bound`."""
    counts = condition["answers_per_item"]
    min_count = max(counts["min"] or 0, lower_bound)
    max_count = max(counts["max"] or 0, lower_bound)
    return f"{max_count}" if min_count == max_count else f"{min_count} to {max_count}"


def format_significant(value: float | None) -> str:
    """Format `value` with about three significant digits, but with its whole integer part."""
    if value is None:
        return MISSING_VALUE
    if value == int(value) or abs(value) >= 99.95:
        return format_number(value)
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3g}"


def format_kilometres(distance_km: float | None) -> str:
    """Format `distance_km` without its unit, and no more precisely than to the metre."""
    return format_significant(None if distance_km is None else round(distance_km, 3))


def format_percent(proportion: float | None) -> str:
    """Format `proportion`, from 0 to 1, as a percentage with one decimal."""
    return MISSING_VALUE if proportion is None else f"{proportion:.1%}"


def format_p_value(p_value: float | None) -> str:
    """Format `p_value` for a table cell: "0.023" or "< 0.001"."""
    if p_value is None:
        return MISSING_VALUE
    return f"< {MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.3f}"


def format_p_statement(p_value: float) -> str:
    """Format `p_value` for a sentence: "p = 0.023" or "p < 0.001"."""
    if p_value < MIN_DISPLAYED_P_VALUE:
        return f"p < {MIN_DISPLAYED_P_VALUE}"
    return f"p = {format_p_value(p_value)}"


def format_interval(
    interval: Sequence[float | None], formatter: Callable[[float | None], str]
) -> str:
    """Format the limits of `interval` with `formatter`. Return "" if it has no lower limit."""
    low, high = interval
    if low is None:
        return ""
    return f"{formatter(low)} or more" if high is None else f"{formatter(low)} to {formatter(high)}"


def format_metadata(value: object) -> str:
    """Format `value`, which is any JSON value of a system's fit metadata, on one line."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float() | None:
            return format_significant(value)
        case Mapping():
            return "; ".join(
                f"{key.replace('_', ' ')}: {format_metadata(entry)}" for key, entry in value.items()
            )
        case list():
            return ", ".join(map(format_metadata, value))
        case _:
            return str(value)
