"""The `report`, `export` and `backup` commands, which write a study's results to files."""

from pathlib import Path
from typing import Any

import click

from geobaseline.analysis.summary_types import Summary
from geobaseline.cli.terminal import open_study, print_note, show_progress, study_directory_argument


@click.command()
@study_directory_argument
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME",
    help="Run only this system; repeat it for more. By default, those in study.toml, or all.",
)
@click.option("--fresh", is_flag=True, help="Run every system again, even if nothing has changed.")
@click.option("--public", is_flag=True, help="Omit comments, and media without an open licence.")
def report(study_directory: Path, **options: Any) -> None:
    """Run the systems, and write the report that compares them with the workers."""
    from geobaseline import reporting

    study = open_study(study_directory)
    with show_progress() as progress:
        summary = reporting.report(study, progress=progress, **options)
    print_findings(summary, study_directory / "report")


@click.command()
@study_directory_argument
def export(study_directory: Path) -> None:
    """Write the items, answers, predictions and workers as CSV files."""
    from geobaseline import exporting

    row_counts = exporting.export(open_study(study_directory), print_note)
    for path, row_count in row_counts.items():
        click.echo(f"{row_count:>9,} rows in {study_directory / 'export' / path.name}")


@click.command()
@study_directory_argument
@click.argument("target", type=click.Path(file_okay=False, path_type=Path))
def backup(study_directory: Path, target: Path) -> None:
    """Copy the study into the new directory TARGET, even while it is being served."""
    from geobaseline.backup import back_up

    study = open_study(study_directory)
    with show_progress() as progress:
        back_up(study, target, progress)
    click.echo(f"The backup is {target}. It can be opened as a study.")


def print_findings(summary: Summary, report_directory: Path) -> None:
    """Print the findings of `summary`, and the path of the page in `report_directory`."""
    for paragraph in summary["findings"]:
        click.echo(paragraph)
    click.echo(f"The report is {report_directory / 'index.html'}")
