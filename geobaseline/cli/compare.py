"""The `score` and `compare` commands, which analyse plain tables without a study."""

import json
from pathlib import Path
from typing import Any, get_args

import click

from geobaseline.cli.results import print_findings
from geobaseline.cli.terminal import TABLE_PATH, make_mapping_callback, print_note, show_progress
from geobaseline.corpus.conditions import CONDITIONS, ConditionName, Modality

MODALITY_CHOICE = click.Choice(get_args(Modality))


@click.command()
@click.argument("truth", type=TABLE_PATH)
@click.argument("predictions", type=TABLE_PATH)
@click.option("--system", help="The system to score, if the table contains several.")
@click.option(
    "--condition",
    type=click.Choice(CONDITIONS),
    help="The condition to score, if the table contains several.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def score(
    truth: Path,
    predictions: Path,
    system: str | None,
    condition: ConditionName | None,
    as_json: bool,
) -> None:
    """Print one run's accuracy. A missing prediction counts as a failure."""
    from geobaseline import comparing

    accuracy = comparing.score(
        truth, predictions, system=system, condition=condition, notify=print_note
    )
    if as_json:
        click.echo(json.dumps(accuracy, indent=2))
        return
    median_km = accuracy["median_km"]
    median = "too many missing" if median_km is None else f"{median_km:9,.2f} km"
    click.echo(f"Items            {accuracy['n']:>9,}")
    click.echo(f"Missing          {accuracy['missing']:>9,}")
    click.echo(f"Median error     {median}")
    for threshold_km, proportion in accuracy["within_km"].items():
        click.echo(f"Within {threshold_km:>5} km  {proportion:>9.1%}")


@click.command()
@click.argument("truth", type=TABLE_PATH)
@click.option("--humans", type=TABLE_PATH, help="The workers' answers: id, worker, lat, lon.")
@click.option(
    "--machine",
    "machines",
    multiple=True,
    metavar="NAME=TABLE",
    # A shell does not expand a tilde that follows the equals sign.
    callback=make_mapping_callback(lambda value: TABLE_PATH(str(Path(value).expanduser()))),
    help="A system's predictions. Repeat it for more; the first is the primary system.",
)
@click.option(
    "-o",
    "--output",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The output directory of the report.",
)
@click.option(
    "--condition",
    type=click.Choice(CONDITIONS),
    help="The condition of predictions that state none.",
)
@click.option(
    "--inputs",
    multiple=True,
    metavar="NAME=INPUTS",
    callback=make_mapping_callback(
        lambda value: [MODALITY_CHOICE(part.strip()) for part in value.split(",")]
    ),
    help="The modalities that a system used, for the report to state: sound,picture,text.",
)
@click.option(
    "--training-size",
    "training_sizes",
    multiple=True,
    metavar="NAME=COUNT",
    callback=make_mapping_callback(click.IntRange(min=0)),
    help="The number of items that a system was trained on, for the report to state.",
)
@click.option(
    "--train", "training", type=TABLE_PATH, help="The training items, for the density map."
)
@click.option("--title", default="Humans and machines", help="The report's title.")
@click.option("--public", is_flag=True, help="Omit comments, and media without an open licence.")
def compare(
    truth: Path,
    humans: Path | None,
    machines: dict[str, Path],
    output_directory: Path,
    **options: Any,
) -> None:
    """Write a report that compares workers with systems, from plain tables."""
    from geobaseline import comparing

    with show_progress() as progress:
        summary = comparing.compare(
            truth,
            humans,
            machines,
            output_directory,
            progress=progress,
            notify=print_note,
            **options,
        )
    print_findings(summary, output_directory)
