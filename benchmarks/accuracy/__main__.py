"""Run the accuracy benchmarks.

python -m benchmarks.accuracy [SECTION...] [--data DIRECTORY]
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click

# Each section, and the optional package that it needs.
SECTIONS = {"text": None, "media": None, "models": "torch"}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=Path(__file__).parents[3] / "shared" / "data",
    help="The directory of real data sets.",
)
def main(sections: tuple[str, ...], data: Path) -> None:
    """Print the accuracy tables of the given sections, or of all that this install can run."""
    for section in sections or SECTIONS:
        if (package := SECTIONS[section]) and not find_spec(package):
            reason = f"The section '{section}' needs the `models` extra."
            if sections:
                raise click.ClickException(reason)
            print(f"\n{reason}")
        else:
            import_module(f"benchmarks.accuracy.{section}").main(data)


main()
