"""The commands `launch`, `links` and `round`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from geobaseline.cli.pay import confirm_spending, yes_option
from geobaseline.cli.terminal import (
    open_study,
    print_note,
    quote_path,
    show_progress,
    study_directory_argument,
)
from geobaseline.hits.recruiters import LINK_RECRUITER, RECRUITERS, is_platform

if TYPE_CHECKING:
    from geobaseline.hits.rounds import RoundKind, RoundState
    from geobaseline.links import Link
    from geobaseline.payments.quotes import Quote
    from geobaseline.study import Study

DEFAULT_LINK_COUNT = 10
STATES_BY_ACTION: dict[str, RoundState] = {"pause": "paused", "resume": "open", "close": "closed"}
kind_argument = click.argument("kind", type=click.Choice(["qualification", "main"]))


@click.command()
@study_directory_argument
@kind_argument
@click.option(
    "--recruiter",
    type=click.Choice(list(RECRUITERS)),
    default=LINK_RECRUITER,
    show_default=True,
    help="The recruiter that admits and pays the workers.",
)
@click.option("--places", type=int, help="The total number of assignments to open on a platform.")
@yes_option
@click.option(
    "--links",
    "link_count",
    type=click.IntRange(min=0),
    help=f"How many personal links to create. Default: {DEFAULT_LINK_COUNT} if the study has none.",
)
@click.option("--open-link", is_flag=True, help="Create one link that anyone can use.")
@click.option("--pilot", is_flag=True, help="Test every qualification item, and qualify nobody.")
@click.option(
    "--tutorial/--no-tutorial", default=None, help="Override qualification.tutorial in study.toml."
)
@click.option("--cohort", default="", help="The name of this round's workers in the report.")
def launch(
    study_directory: Path, kind: RoundKind, link_count: int | None, yes: bool, **options: Any
) -> None:
    """Open the qualification or the main round."""
    from geobaseline import launching
    from geobaseline.checklist import run_checklist
    from geobaseline.payments import quotes

    study, recruiter = open_study(study_directory), options["recruiter"]
    if is_platform(recruiter) and (link_count is not None or options["open_link"]):
        raise click.UsageError(
            f"--links and --open-link require --recruiter {LINK_RECRUITER}, got {recruiter}."
        )
    launching.check_no_running_round(study, kind)
    quote = quotes.quote(study, kind, recruiter, places=options["places"])
    if quote.needs_agreement:  # Do not ask for confirmation of a launch that would be rejected.
        quote.checks[:0] = run_checklist(study, kind, pilot=options["pilot"])
    printed_warnings = _confirm_quote(study, quote, yes)
    with show_progress() as progress:
        result = launching.launch(
            study, kind, agreed_cents=quote.cents_now, progress=progress, **options
        )
    _print_warnings(warning for warning in result.warnings if warning not in printed_warnings)
    click.echo(
        f"The {kind} round is open" + (f", with {result.hits:,} new HITs." if result.hits else ".")
    )
    quoted_directory = quote_path(study_directory)
    serve_command = f"geobaseline serve {quoted_directory}"
    if not is_platform(recruiter):
        _print_invitations(study, kind, link_count, options["open_link"])
        click.echo(f"Next: {serve_command}")
        return
    click.echo(f"Workers may come at once, so keep `{serve_command}` running.")
    if result.capacity < quote.total_capacity:
        click.echo(f"To open the other places: geobaseline round {quoted_directory} {kind} extend")


def _confirm_quote(study: Study, quote: Quote, yes: bool) -> list[str]:
    """Print `quote`, and return its warnings. Unless `yes`, confirm any money that it commits."""
    from geobaseline.hits.accounting.currency import format_amount
    from geobaseline.launching import enforce_checks

    for label, text in quote.lines:
        click.echo(f"{label:<12}{text}")
    warnings = [check.text for check in quote.checks if not (check.passed or check.blocking)]
    _print_warnings(warnings)
    enforce_checks(quote.checks)
    if quote.needs_agreement:
        confirm_spending(
            f"Commit {format_amount(quote.cents_now, study.settings.pay.currency)}?", yes
        )
    return warnings


def _print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_note(f"Warning: {warning}")


def _print_invitations(
    study: Study, kind: RoundKind, link_count: int | None, open_link: bool
) -> None:
    from geobaseline.links import get_open_links, list_links, make_links

    if link_count is None:
        link_count = 0 if open_link or list_links(study) else DEFAULT_LINK_COUNT
    if link_count:
        _print_links(study, make_links(study, link_count))
    elif not open_link:
        click.echo("Workers keep the links that they have. `geobaseline links` lists them.")
    if open_link:
        click.echo(f"The open link: {get_open_links(study)[kind]}")


@click.command()
@study_directory_argument
@click.argument("names", nargs=-1)
@click.option(
    "--new",
    "link_count",
    type=click.IntRange(min=0),
    default=0,
    help="The number of links to create.",
)
@click.option(
    "--port", type=click.IntRange(1, 65535), help="The port of `serve`, if not the default."
)
def links(study_directory: Path, names: tuple[str, ...], link_count: int, port: int | None) -> None:
    """List the workers' links, or create new ones, including one for each of NAMES."""
    from geobaseline.links import get_open_links, list_links, make_links

    study = open_study(study_directory)
    base_url = f"http://127.0.0.1:{port}" if port else ""
    new_links = make_links(study, link_count, names, base_url=base_url)
    _print_links(study, new_links or list_links(study, base_url=base_url))
    for kind, url in get_open_links(study, base_url=base_url).items():
        click.echo(f"The {kind} round's open link: {url}")


@click.command("round")
@study_directory_argument
@kind_argument
@click.argument("action", type=click.Choice(["pause", "resume", "extend", "close", "add-items"]))
@click.option(
    "--places",
    type=int,
    help="The number of assignments that `extend` adds. Default: all that are needed.",
)
@yes_option
def round_(
    study_directory: Path, kind: RoundKind, action: str, places: int | None, yes: bool
) -> None:
    """Pause, resume, extend or close a round, or add the items imported since its launch."""
    from geobaseline import launching
    from geobaseline.payments import quotes

    study = open_study(study_directory)
    if places is not None and action != "extend":
        raise click.UsageError(f"--places requires the action extend, got {action}.")
    if action == "extend":
        quote = quotes.quote_extension(study, kind, places)
        _confirm_quote(study, quote, yes)
        added_capacity = launching.extend(study, kind, places, agreed_cents=quote.cents_now)
        click.echo(f"New places: {added_capacity:,}.")
    elif action == "add-items":
        if kind != "main":
            raise click.UsageError(f"add-items requires the main round, got {kind}.")
        click.echo(f"New HITs: {launching.add_new_items(study):,}.")
    else:
        state = STATES_BY_ACTION[action]
        launching.set_round_state(study, kind, state)
        click.echo(f"The {kind} round is {state}.")


def _print_links(study: Study, worker_links: list[Link]) -> None:
    for link in worker_links:
        click.echo(f"{link.worker}  {link.url}  {link.name}".rstrip())
    if worker_links and not study.settings.server.public_url:
        print_note(
            "These links work only on this computer until study.toml has a server.public_url."
        )
