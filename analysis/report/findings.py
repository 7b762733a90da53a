"""Generates the findings: one paragraph per condition, on the workers and the primary system."""

from dataclasses import dataclass

from geobaseline.analysis.report.formatting import (
    format_answers_per_item,
    format_interval,
    format_kilometres,
    format_p_statement,
    format_percent,
    format_significant,
)
from geobaseline.analysis.summary_types import ConditionSummary, ScoredAccuracy, Statistics
from geobaseline.core.formatting import format_count, format_list, format_number
from geobaseline.corpus.conditions import CONDITIONS

SIGNIFICANCE_LEVEL = 0.05
INTERVAL_LABEL = "95% interval "  # Precedes the first interval of a median in each paragraph.


@dataclass(frozen=True)
class Finding:
    """One paragraph of the findings. Its string form is the entry in `summary.json`."""

    text: str
    heading: str = ""

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}" if self.heading else self.text


def describe_findings(statistics: Statistics) -> list[Finding]:
    """Describe the result under each condition of `statistics`."""
    findings = [] if statistics["answers"] else [Finding("There are no counted answers.")]
    for name, condition in statistics["conditions"].items():
        sentences = [
            *_describe_verdict(condition),
            *_describe_humans(condition),
            *_describe_machine(condition),
            *_describe_incomplete_items(condition),
        ]
        findings.append(Finding(" ".join(sentences), f"{CONDITIONS[name].report_label} ({name})"))
    return findings


def _describe_verdict(condition: ConditionSummary) -> list[str]:
    """State who is ahead in `condition`, by the consensus, which does not use the ground truth."""
    if not (system := condition["primary_system"]):
        return []
    test = condition["machines"][system]["against"]["consensus"]
    p_value, machine_closer, human_closer = (
        test["p_holm"],
        test["machine_closer"],
        test["human_closer"],
    )
    if p_value is None or machine_closer is None or human_closer is None:
        return []
    if p_value >= SIGNIFICANCE_LEVEL:
        verdict = "The data do not show who is ahead"
    else:
        verdict = "The machine is ahead" if machine_closer > human_closer else "People are ahead"
    return [
        f"{verdict}: the workers' consensus was closer on {format_percent(human_closer)} of the "
        f"items, and the machine on {format_percent(machine_closer)} "
        f"(Holm-adjusted {format_p_statement(p_value)})."
    ]


def _describe_humans(condition: ConditionSummary) -> list[str]:
    if not condition["n"]:
        return ["No item has a full set of human answers."]
    humans = condition["humans"]
    single_clause = (
        f"On {format_count(condition['n'], 'item')}, the median error was "
        f"{_format_median(humans['single'], INTERVAL_LABEL)} for a single worker"
    )
    if condition["answers_per_item"]["max"] == 1:
        return [
            f"{single_clause}.",
            "With one answer an item, that is also the best and the consensus.",
        ]
    return [
        f"{single_clause}, {_format_median(humans['consensus'])} for the workers' truth-blind "
        f"consensus, and {_format_median(humans['best'])} for the best of "
        f"{format_answers_per_item(condition)} answers, which is chosen with the truth in hand."
    ]


def _describe_machine(condition: ConditionSummary) -> list[str]:
    system = condition["primary_system"]
    if not system and condition["machines"]:
        return [
            "No machine system can serve this condition yet, so the humans are shown beside chance "
            f"alone ({format_list(condition['machines'])})."
        ]
    if not system:
        return ["No machine system ran under this condition, so the humans are shown alone."]
    machine = condition["machines"][system]
    if machine["median_km"] is None:
        sentences = [f"The machine, {system}, placed too few items to have a median error."]
    else:
        median = _format_median(machine, "" if condition["n"] else INTERVAL_LABEL)
        sentences = [f"The machine, {system}, had a median error of {median}."]
    if machine["missing"]:
        sentences.append(
            f"It gave no prediction for {format_number(machine['missing'])} of "
            f"{format_count(machine['n'], 'item')}, which count as failures."
        )
    if condition["n"]:
        sentences += _describe_against_best(condition, system)
    return sentences


def _describe_against_best(condition: ConditionSummary, system: str) -> list[str]:
    machine = condition["machines"][system]
    clause = f"It was closer than the best worker on {format_percent(machine['beats_best'])}"
    clause += " of the items"
    limits = machine["against"]["best"]["ci95"]["machine_closer"]
    if interval := format_interval(limits, format_percent):
        clause += f" ({interval})"
    if machine["beats_second_best"] is not None:
        clause += f", and than the second best on {format_percent(machine['beats_second_best'])}"
    cases = machine["cases"]
    return [
        f"{clause}.",
        f"A worker came within {format_significant(condition['success_km'])} km where the machine "
        f"failed on {format_count(cases['human_better'], 'item')}, and the reverse happened on "
        f"{format_number(cases['machine_better'])}.",
    ]


def _describe_incomplete_items(condition: ConditionSummary) -> list[str]:
    if not (item_count := len(condition["left_short"])):
        return []
    return [f"Short of answers, and reported apart: {format_count(item_count, 'item')}."]


def _format_median(accuracy: ScoredAccuracy, interval_label: str = "") -> str:
    median = f"{format_kilometres(accuracy['median_km'])} km"
    interval = format_interval(accuracy["ci95"]["median_km"], format_kilometres)
    return f"{median} ({interval_label}{interval})" if interval else median
