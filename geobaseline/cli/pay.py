"""The commands `pay`, `budget` and `compensate`."""

from pathlib import Path

import click

from geobaseline.cli.terminal import (
    open_study,
    print_note,
    quote_path,
    show_progress,
    study_directory_argument,
)

yes_option = click.option("--yes", "-y", is_flag=True, help="Spend the money without confirmation.")


def confirm_spending(question: str, yes: bool) -> None:
    """Prompt with `question` unless `yes`, and abort the command if it is not confirmed."""
    try:
        is_confirmed = yes or click.confirm(question)
    except click.Abort:  # Also raised at the end of standard input.
        raise click.ClickException("Nothing was spent. Answer y, or pass --yes.") from None
    if not is_confirmed:
        raise click.ClickException("Nothing was spent.")


@click.command()
@study_directory_argument
@yes_option
@click.option("--dry-run", is_flag=True, help="Only show what would be paid.")
@click.option("--by-hand", is_flag=True, help="Put what a platform cannot pay on a payout sheet.")
def pay(study_directory: Path, yes: bool, dry_run: bool, by_hand: bool) -> None:
    """Reconcile the ledger with the platform, and pay what is owed."""
    from geobaseline.hits.accounting.currency import format_amount
    from geobaseline.hits.accounting.schema import PaymentMethod
    from geobaseline.payments import execution

    study = open_study(study_directory)
    if study.simulated:
        click.echo("A simulated study pays nothing.")
        return
    plan = execution.plan_payment(study, by_hand=by_hand, wait=True)
    plan_lines = plan.lines
    click.echo("\n".join(plan_lines))
    if dry_run:
        return
    # Writing a payout sheet transfers no money, so it needs no confirmation.
    if any(payment.method is not PaymentMethod.PAYOUT_SHEET for payment in plan.payments):
        confirm_spending(f"Pay {format_amount(plan.cents, plan.currency)}?", yes)
    with show_progress() as progress:
        result = execution.pay(study, as_of=plan.as_of, by_hand=by_hand, progress=progress)
    for line in result.lines:
        if line not in plan_lines:
            click.echo(line)
    for failure in result.failures:
        print_note(failure)
    if result.failures:
        raise click.ClickException("Some requests failed. It is safe to run `pay` again.")


@click.command()
@study_directory_argument
@click.argument("amount", required=False)
def budget(study_directory: Path, amount: str | None) -> None:
    """Set the study's maximum cost to AMOUNT. Without AMOUNT, apply the budget in study.toml."""
    from geobaseline.payments import account

    study = open_study(study_directory)
    account.set_budget(study, amount)
    for label, text in account.format_account_status(account.get_account_status(study)):
        click.echo(f"{label:<14}{text}")


@click.command()
@study_directory_argument
@click.argument("worker")
@click.argument("amount")
@click.option("--reason", required=True, help="For the audit log. The worker does not see it.")
def compensate(study_directory: Path, worker: str, amount: str, reason: str) -> None:
    """Owe AMOUNT to a worker whose task failed.

    WORKER is a pseudonym such as W007, a name or a platform id.
    """
    from geobaseline.payments import account

    study = open_study(study_directory)
    account.compensate(study, account.find_worker_id(study, worker), amount, reason)
    click.echo(f"It is owed. Next: geobaseline pay {quote_path(study_directory)}")
