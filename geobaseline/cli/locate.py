"""The `locate` command, which runs one system without a study."""

from pathlib import Path
from typing import Any

import click

from geobaseline.cli.terminal import TABLE_PATH, make_mapping_callback, print_note, show_progress
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.corpus.items import TEXT_FIELDS

TEXT_FIELD_CHOICE = click.Choice(TEXT_FIELDS, case_sensitive=False)


@click.command()
@click.argument("queries", type=TABLE_PATH)
@click.option(
    "--system", required=True, metavar="NAME", help="The system, such as text, fusion or visual-nn."
)
@click.option("--train", "training", type=TABLE_PATH, help="The training items, with coordinates.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The table to write: .csv, .xlsx, .parquet, .geojson, or .txt for a Placing Task run.",
)
@click.option(
    "--condition",
    type=click.Choice(CONDITIONS),
    help="Limits the system's inputs. By default, the first condition that allows all of them.",
)
@click.option(
    "--text",
    default=",".join(TEXT_FIELDS),
    show_default=True,
    callback=lambda _, __, fields: [
        TEXT_FIELD_CHOICE(field.strip()) for field in fields.split(",")
    ],
    help="The text fields that the system may read. By default, a study's workers read only tags.",
)
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=make_mapping_callback(str),
    help="An option of the system. Repeat it for more.",
)
@click.option(
    "--use-uploader",
    is_flag=True,
    help="Let the system use an uploader's home and other uploads, which no worker could know.",
)
@click.option("--cluster", default="", metavar="ADDRESS", help="The Dask scheduler to run on.")
def locate(queries: Path, system: str, output: Path, **options: Any) -> None:
    """Predict the location of each item in QUERIES with one system."""
    from geobaseline import locating

    with show_progress() as progress:
        rows = locating.locate(
            queries, system, output=output, progress=progress, notify=print_note, **options
        )
    located_count = rows["lat"].notna().sum()
    click.echo(f"Placed {located_count:,} of {len(rows):,} items in {output}.")
