"""The `fetch` command, which adds videos from a public collection."""

from pathlib import Path
from typing import Any

import click

from geobaseline.cli.terminal import (
    TABLE_PATH,
    open_study,
    print_note,
    show_progress,
    study_directory_argument,
)
from geobaseline.corpus.items import ROLES

POSITIVE_INTEGER = click.IntRange(min=1)


@click.command()
@study_directory_argument
@click.argument("source", type=click.Choice(["commons", "yfcc"]))
@click.option(
    "--count",
    type=POSITIVE_INTEGER,
    required=True,
    help="The total number of videos from this source for the role, including earlier runs.",
)
@click.option(
    "--role", type=click.Choice(ROLES, case_sensitive=False), default="main", show_default=True
)
@click.option(
    "--metadata",
    type=TABLE_PATH,
    help="The YFCC100M metadata file. Required for yfcc.",
)
@click.option("--seed", default=0, show_default=True, help="The random seed for the sample.")
@click.option(
    "--per-uploader",
    type=POSITIVE_INTEGER,
    default=3,
    show_default=True,
    help="The maximum number of videos from one uploader.",
)
@click.option(
    "--balance",
    type=click.Choice(["continent", "country"]),
    help="Sample equally from each continent or country.",
)
@click.option(
    "--cities",
    type=POSITIVE_INTEGER,
    help="Sample equally from this many cities, those with the most videos.",
)
@click.option(
    "--around",
    multiple=True,
    metavar="CITY",
    help="Sample around 'Tokyo', 'Paris, Texas' or '48.85, 2.35'. Repeat it for more cities.",
)
@click.option(
    "--radius-km",
    type=click.FloatRange(0, 5000, min_open=True),
    default=50,
    show_default=True,
    help="The radius of a city.",
)
@click.option(
    "--contact",
    help="Your e-mail address or URL, for Wikimedia. Defaults to the contact in study.toml.",
)
@click.option("--endpoint", metavar="URL", help="A mirror to use instead of the public service.")
def fetch(study_directory: Path, source: Any, count: int, role: Any, **options: Any) -> None:
    """Add openly licensed geotagged videos from Wikimedia Commons or YFCC100M.

    To resume after an interruption, run the same command again.
    """
    from geobaseline import fetching

    study = open_study(study_directory)
    with show_progress() as progress:
        result = fetching.fetch(
            study, source, count=count, role=role, progress=progress, notify=print_note, **options
        )
    click.echo(f"Added {result.added:,}. The {role} set has {result.total:,} from {source}.")
    if result.shortfall:
        raise click.ClickException(result.shortfall)
