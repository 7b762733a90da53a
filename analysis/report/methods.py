"""Generates the methods paragraph from the study's settings and counts, omitting unknown ones."""

from collections.abc import Iterator, Sequence

from geobaseline.analysis.report.formatting import (
    SIMULATED_LABEL,
    format_answers_per_item,
    format_metadata,
    format_percent,
    format_significant,
)
from geobaseline.analysis.summary_types import Statistics
from geobaseline.core.formatting import format_count, format_list, format_number
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.corpus.sphere import EARTH_RADIUS_KM


def describe_methods(statistics: Statistics, recruitment_channels: Sequence[str]) -> str:
    """Return the methods paragraph for `statistics`.

    Each of `recruitment_channels` completes the sentence "Workers were recruited ...".
    """
    sentences = [
        *([SIMULATED_LABEL] if statistics["simulated"] else []),
        *_describe_sample(statistics, recruitment_channels),
        *_describe_qualification(statistics),
        *_describe_exclusions(statistics),
        *_describe_task(statistics),
        *_describe_systems(statistics),
        *_describe_scoring(statistics),
        *_describe_inference(statistics),
    ]
    return " ".join(sentences)


def list_pretrained_systems(statistics: Statistics) -> list[str]:
    """List the systems in `statistics` whose fit metadata names a pretrained model."""
    systems = statistics["systems"]
    return [name for name, system in systems.items() if system["facts"].get("pretrained")]


def _describe_sample(statistics: Statistics, recruitment_channels: Sequence[str]) -> Iterator[str]:
    items = format_count(statistics["items"], "geotagged item")
    if uploader_count := statistics["uploaders"]:
        items += f" by {format_count(uploader_count, 'uploader')}"
    yield (
        f"We studied {items}, with {format_count(statistics['answers'], 'counted answer')} "
        f"from {format_count(statistics['workers'], 'worker')}."
    )
    if recruitment_channels:
        yield f"Workers were recruited {format_list(recruitment_channels)}."


def _describe_qualification(statistics: Statistics) -> Iterator[str]:
    design, qualification = statistics["design"], statistics["qualification"]
    if design.get("qualification_items") and design.get("pass_count") and design.get("pass_km"):
        yield (
            f"To qualify, they had to place {design['pass_count']} of "
            f"{format_count(design['qualification_items'], 'item')} "
            f"within {format_significant(design['pass_km'])} km."
        )
    if qualification and qualification["workers"]:
        yield (
            f"Of {format_number(qualification['workers'])} who finished the qualification, "
            f"{format_number(qualification['passed'])} passed "
            f"({format_percent(qualification['pass_rate'])})."
        )
    if admitted_count := design.get("qualified_by_hand"):
        workers = format_count(admitted_count, "worker")
        yield f"We admitted {workers} who had not passed the qualification."


def _describe_exclusions(statistics: Statistics) -> Iterator[str]:
    if exclusions := statistics["exclusions"]:
        answers = format_count(sum(exclusion["answers"] for exclusion in exclusions), "answer")
        workers = format_count(len({exclusion["worker"] for exclusion in exclusions}), "worker")
        yield f"We excluded {answers} by {workers}."
    if withdrawn_count := statistics["design"].get("withdrawn_workers"):
        yield f"The answers of {format_count(withdrawn_count, 'worker')} who withdrew were erased."
    if uncounted_count := statistics["answers_not_counted"]:
        yield f"In all, {format_count(uncounted_count, 'stored answer')} did not count."


def _describe_task(statistics: Statistics) -> Iterator[str]:
    design, conditions = statistics["design"], statistics["conditions"]
    if hit_size := design.get("items_per_hit"):
        reward = f", and paid {design['reward']}" if design.get("reward") else ""
        yield f"A task held up to {format_count(hit_size, 'item')}{reward}."
    descriptions = [
        f"{CONDITIONS[name].report_label.lower()} ({name}: {format_count(condition['n'], 'item')}, "
        f"answered by {format_answers_per_item(condition)} each)"
        for name, condition in conditions.items()
        if condition["n"]
    ]
    if descriptions:
        condition_count = format_count(len(descriptions), "condition")
        yield f"Items were placed under {condition_count}: {'; '.join(descriptions)}."
    if design.get("text") and any("text" in CONDITIONS[name].inputs for name in conditions):
        text_fields = format_list(design["text"])
        yield f"The text was the uploader's {text_fields}, with coordinates removed."
    incomplete_ids = {
        item["id"] for condition in conditions.values() for item in condition["left_short"]
    }
    if incomplete_ids:
        yield (
            f"For {format_count(len(incomplete_ids), 'item')}, a condition had fewer answers than "
            f"{statistics['answers_wanted'] or 1}, and was left out."
        )
    if unanswered_count := statistics["items_unanswered"]:
        yield f"No answer was counted for {format_count(unanswered_count, 'item')}."


def _describe_systems(statistics: Statistics) -> Iterator[str]:
    conditions_by_system: dict[str, list[str]] = {}
    for condition_name, condition in statistics["conditions"].items():
        if name := condition["primary_system"]:
            conditions_by_system.setdefault(name, []).append(condition_name)
    for name, condition_names in conditions_by_system.items():
        system = statistics["systems"][name]
        details = [f"inputs: {format_list(system['inputs'])}"] if system["inputs"] else []
        if (training_size := system["facts"].get("training_items")) is not None:
            details.append(f"training items: {format_metadata(training_size)}")
        description = f"{name} ({'; '.join(details)})" if details else name
        yield f"The primary system under {format_list(condition_names)} was {description}."
    if conditions_by_system:
        yield (
            "Under each condition, all were scored on the same items, and a missing "
            "prediction counted as a failure."
        )
    if names := list_pretrained_systems(statistics):
        yield f"The pretrained models in {format_list(names)} may have seen public items."


def _describe_scoring(statistics: Statistics) -> Iterator[str]:
    yield f"Error is the haversine distance on a sphere of radius {EARTH_RADIUS_KM:,} km."
    if conditions := statistics["conditions"]:
        success_limits = format_list(
            f"{format_significant(condition['success_km'])} km ({name})"
            for name, condition in conditions.items()
        )
        failure_km = format_significant(next(iter(conditions.values()))["failure_km"])
        yield f"Success is an error of at most {success_limits}; failure, one over {failure_km} km."
    if statistics["answers"]:
        yield (
            "Following Choi et al. (2013), we report each item's best answer. As that is chosen "
            "with the truth in hand, we also report the single worker (all counted answers) and a "
            "consensus: a robust mean of the item's answers, weighted by how their workers, and "
            "answers near them, fared on other items."
        )


def _describe_inference(statistics: Statistics) -> Iterator[str]:
    effects = "items, workers and uploaders" if statistics["uploaders"] else "items and workers"
    yield (
        f"The 95% intervals allow for random effects of {effects}, whose variances were estimated "
        "by the method of moments; shares have Korn–Graubard intervals and medians Woodruff's."
    )
    if not statistics["uploaders"]:
        yield "The uploaders are unknown, so items were taken as independent of each other."
    if statistics["workers"] == 1:
        yield "They hold for this one worker only."
    primary_count, total_count = statistics["tests"]["primary"], statistics["tests"]["all"]
    if primary_count:
        families = format_count(primary_count, "test")
        if total_count > primary_count:
            families += f" (for other systems, over all {format_number(total_count)})"
        yield (
            "People and machines were compared by two-sided paired sign tests with the same "
            f"variance estimate, and Holm's correction over the primary systems' {families}."
        )
