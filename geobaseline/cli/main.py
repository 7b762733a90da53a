"""The `geobaseline` entry point, which registers the commands and reports their errors."""

from typing import Any

import click

from geobaseline.cli import (
    compare,
    fetch,
    locate,
    moderation,
    pay,
    results,
    rounds,
    serve,
    setup,
    simulation,
    status,
)
from geobaseline.core.errors import InputError


class CommandGroup(click.Group):
    """A group that lists commands in workflow order and prints errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in registration order, instead of sorted. `ctx` is unused."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command of `ctx`, converting `InputError` and `OSError` to `ClickException`."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently on this error.
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=CommandGroup,
    commands=[
        simulation.demo,
        setup.init,
        setup.import_,
        fetch.fetch,
        setup.texts,
        simulation.rehearse,
        rounds.launch,
        rounds.links,
        rounds.round_,
        serve.serve,
        serve.sign_in,
        status.status,
        moderation.ideal10,
        moderation.item,
        moderation.worker,
        pay.pay,
        pay.budget,
        pay.compensate,
        results.report,
        results.export,
        results.backup,
        locate.locate,
        compare.score,
        compare.compare,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="geobaseline")
def main() -> None:
    """Measure how well people and machines can tell where a video was shot."""
