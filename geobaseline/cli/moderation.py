"""The `worker`, `item` and `ideal10` commands: the console's moderation actions."""

from pathlib import Path

import click

from geobaseline.cli.terminal import open_study, study_directory_argument
from geobaseline.corpus.items import ROLES, Role

DECISIONS = ["qualify", "disqualify", "block", "unblock", "exclude", "restore", "withdraw"]
reason_option = click.option("--reason", default="", help="The reason, for the audit log.")


@click.command()
@study_directory_argument
@click.argument("name", metavar="WORKER")
@click.argument("decision", type=click.Choice(DECISIONS))
@reason_option
@click.option("--assignment", type=int, help="Exclude or restore only this assignment.")
@click.option("--yes", is_flag=True, help="Withdraw without a confirmation prompt.")
def worker(
    study_directory: Path, name: str, decision: str, reason: str, assignment: int | None, yes: bool
) -> None:
    """Qualify, block, exclude or withdraw a worker.

    WORKER is a pseudonym such as W007, a platform's worker id, or the name of a link.

    A blocked worker gets no more assignments. Excluding a worker also stops counting their HITs,
    and reopens the slots. Withdrawal permanently erases their identity and answers.
    """
    from geobaseline import moderation
    from geobaseline.payments.account import find_worker_id

    study = open_study(study_directory)
    worker_id = find_worker_id(study, name)
    if decision != "withdraw":
        click.echo(moderation.apply_decision(study, worker_id, decision, reason, assignment))
    elif assignment is not None:
        raise click.UsageError(
            f"--assignment {assignment} cannot be used with withdraw, which erases all assignments."
        )
    elif yes or click.confirm(f"Permanently erase {name} and their answers?", abort=True):
        click.echo(moderation.withdraw_worker(study, worker_id))


@click.command()
@study_directory_argument
@click.argument("ids", nargs=-1, required=True)
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), help="The items' new role.")
@click.option("--position", metavar="LAT,LON", help="The corrected coordinates of one item.")
@click.option("--withdraw/--reinstate", default=None, help="Stop or resume showing the items.")
@click.option("--training", is_flag=True, help="Look up IDS among the training items.")
@reason_option
def item(
    study_directory: Path,
    ids: tuple[str, ...],
    role: Role | None,
    position: str | None,
    withdraw: bool | None,
    training: bool,
    reason: str,
) -> None:
    """Change items' role or coordinates, or withdraw them."""
    from geobaseline import item_edits
    from geobaseline.monitoring.item_catalog import get_item_key

    if sum(change is not None for change in (role, position, withdraw)) != 1:
        raise click.UsageError(
            "Give exactly one of --role, --position, --withdraw and --reinstate."
        )
    if position is not None and len(ids) > 1:
        raise click.UsageError(f"--position requires exactly one id, got {len(ids)}.")
    study = open_study(study_directory)
    keys = [get_item_key(study, item_id, training=training) for item_id in ids]
    if position is not None:
        click.echo(item_edits.fix_coordinates(study, keys[0], position, reason))
    elif withdraw is not None:
        click.echo(item_edits.set_withdrawn(study, keys, withdraw, reason))
    elif role is not None:
        click.echo(item_edits.change_role(study, keys, role, reason))


@click.command()
@study_directory_argument
@click.argument("ids", nargs=-1)
def ideal10(study_directory: Path, ids: tuple[str, ...]) -> None:
    """Show the pilots' results, or select IDS as the qualification items."""
    from geobaseline import pilots
    from geobaseline.monitoring.item_catalog import get_item_key

    study = open_study(study_directory)
    if ids:
        pilots.select_qualification_items(study, [get_item_key(study, item_id) for item_id in ids])
    pilot_results = pilots.get_pilot_results(study)
    for candidate in pilot_results.rank_candidates():
        solved_text = (
            f"{candidate.solved:4.0%} of {candidate.answers:<4}" if candidate.answers else ""
        )
        usage = "test" if candidate.in_test else "reserve"
        click.echo(f"{usage:<9}{candidate.verdict:<19}{solved_text:<13}{candidate.id}")
    test_keys = [candidate.key for candidate in pilot_results.candidates if candidate.in_test]
    for rate in pilot_results.compute_pass_rates(test_keys):
        click.echo(f"{rate.cohort}: {rate.passed} of {rate.workers} would have passed this test.")
