"""The `init`, `texts` and `import` commands, which create a study and its content."""

from pathlib import Path
from typing import Any

import click

from geobaseline.cli.terminal import (
    TABLE_PATH,
    open_study,
    print_note,
    quote_path,
    show_progress,
    study_directory_argument,
)
from geobaseline.corpus.items import ROLES

MAX_PRINTED_PROBLEMS = 100


@click.command()
@study_directory_argument
def init(study_directory: Path) -> None:
    """Create a study, with the rules of the 2013 paper as its default settings."""
    from geobaseline.study import SETTINGS_FILE, Study

    Study.create(study_directory).close()
    settings_path = study_directory / SETTINGS_FILE
    click.echo(f"Created the study {study_directory}. Its settings are in {settings_path}.")
    click.echo(f"Next: geobaseline import {quote_path(study_directory)} items.csv")


@click.command()
@study_directory_argument
def texts(study_directory: Path) -> None:
    """Write every worker-facing text to texts.toml, so that you can edit it."""
    from geobaseline.task.texts import write_texts

    texts_path = write_texts(open_study(study_directory))
    click.echo(f"Edit {texts_path}. Changes take effect immediately.")


@click.command("import")
@study_directory_argument
@click.argument("sources", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--role",
    type=click.Choice(ROLES, case_sensitive=False),
    help="The role of every item. Defaults to the table's `role` column, or main.",
)
@click.option(
    "--positions",
    "positions_from",
    type=TABLE_PATH,
    help="A second table with the coordinates for the same ids.",
)
@click.option(
    "--max-seconds", type=click.FloatRange(min=1), help="Trim longer media to this duration."
)
@click.option("--id-prefix", default="", help="Text to prepend to each id, to keep the ids unique.")
def import_(study_directory: Path, sources: tuple[Path, ...], **options: Any) -> None:
    """Add items from tables, or from media files or directories with GPS metadata.

    Invalid files and rows are reported, and the valid ones are added. To resume after an
    interruption, run the same command again.
    """
    from geobaseline.importing import import_items

    study = open_study(study_directory)
    with show_progress() as progress:
        result = import_items(study, *sources, progress=progress, **options)
    for line in [*result.notes, *result.problems[:MAX_PRINTED_PROBLEMS]]:
        print_note(line)
    click.echo(f"Added: {result.added:,}. Already in the study: {result.already_there:,}.")
    if len(result.problems) > MAX_PRINTED_PROBLEMS:
        problems_path = study_directory / "import-problems.txt"
        problems_path.write_text("\n".join(result.problems) + "\n", encoding="utf-8")
        print_note(f"All the problems are listed in {problems_path}.")
    if result.problems:
        raise click.ClickException(f"Files or rows rejected: {len(result.problems):,}.")
