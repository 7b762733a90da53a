"""The `status` command, which prints a study's progress and cost."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from geobaseline.cli.terminal import open_study, quote_path, study_directory_argument

if TYPE_CHECKING:
    from geobaseline.status import Status

type StatusLine = tuple[str, str]  # A label and its text.


@click.command()
@study_directory_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(study_directory: Path, as_json: bool) -> None:
    """Show a study's progress and cost, and what to do next."""
    from geobaseline.payments.account import format_account_status
    from geobaseline.status import status as get_status

    study_status = get_status(open_study(study_directory))
    if as_json:
        click.echo(json.dumps(study_status, indent=2))
        return
    if study_status["simulated"]:
        click.echo("Simulated: no real worker gave these answers.")
    for label, text in (
        *_format_progress(study_status),
        *_format_forecast(study_status),
        *format_account_status(study_status["money"]),
        *_format_next_step(study_status, study_directory),
    ):
        click.echo(f"{label:<13} {text}")


def _format_progress(study_status: Status) -> Iterator[StatusLine]:
    yield "Items", _format_counts(study_status["items"].items())
    round_texts = (
        f"{'pilot' if entry['pilot'] else entry['kind']} {entry['state']} ({entry['recruiter']})"
        for entry in study_status["rounds"]
    )
    yield "Rounds", ", ".join(round_texts) or "none launched"
    yield "Workers", _format_counts(study_status["workers"].items())
    if (counts := study_status["assignments"])["hits"]:
        complete_text = f"{counts['complete']:,} of {counts['wanted']:,} assignments complete"
        in_progress_text = f"{counts['under_way']:,} under way"
        yield "HITs", f"{counts['hits']:,}, with {complete_text} and {in_progress_text}"
    for condition, answers in study_status["answers"].items():
        if answers["wanted"]:
            yield f"Answers {condition}", f"{answers['counted']:,} of {answers['wanted']:,} counted"
    if study_status["incidents"]:
        yield "Incidents", f"{study_status['incidents']:,}"


def _format_forecast(study_status: Status) -> Iterator[StatusLine]:
    from geobaseline.core.formatting import format_count, format_duration

    throughput = study_status["pace"]
    if (median_minutes := throughput["median_minutes"]) is not None:
        per_hour = throughput["per_hour"]
        rate_text = f"{per_hour:.1f} assignments an hour, " if per_hour else ""
        duration_text = format_duration(60 * median_minutes)
        workers_text = format_count(throughput["active_workers"], "worker")
        yield "Pace", f"{rate_text}{duration_text} a HIT, {workers_text} active"
    expected_finish, remaining_hours = study_status["expected_finish"], study_status["hours_left"]
    if expected_finish and remaining_hours is not None:
        local_time = datetime.fromisoformat(expected_finish).astimezone()
        duration_text = format_duration(3600 * remaining_hours)
        yield "Finish", f"in about {duration_text}, {local_time:%Y-%m-%d %H:%M %Z}"


def _format_next_step(study_status: Status, study_directory: Path) -> Iterator[StatusLine]:
    """Yield the next step, preceded by the blockers that it does not describe itself."""
    from geobaseline.monitoring.next_step import find_primary_blocker

    next_step = study_status["next"]
    described_blocker = find_primary_blocker(study_status) if next_step["step"] == "free" else None
    for blocker in study_status["obstacles"]:
        if blocker is not described_blocker:
            yield "Held up", f"{blocker['why']} {blocker['remedy']}"
    yield "Next", next_step["text"]
    if next_step["command"]:
        yield "", f"geobaseline {next_step['command'].replace('DIR', quote_path(study_directory))}"


def _format_counts(counts: Iterable[tuple[str, object]]) -> str:
    """Format the nonzero (name, count) pairs in `counts` as a list."""
    return ", ".join(f"{count:,} {name}" for name, count in counts if count) or "none"
