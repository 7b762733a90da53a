"""The `demo` and `rehearse` commands, which run complete studies with simulated workers."""

from pathlib import Path

import click

from geobaseline.cli.results import print_findings
from geobaseline.cli.serve import port_option, run_server
from geobaseline.cli.terminal import (
    open_study,
    print_note,
    quote_path,
    show_progress,
    study_directory_argument,
)


@click.command()
@study_directory_argument
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same answers.")
def rehearse(study_directory: Path, seed: int) -> None:
    """Run simulated workers through a copy of the study, in DIR/rehearsal.

    The study itself is not modified, and nothing is paid.
    """
    from geobaseline.simulation.crowd import SimulationEvent
    from geobaseline.simulation.rehearsal import rehearse_study

    study = open_study(study_directory)
    with show_progress() as progress:
        event_counts = rehearse_study(study, seed=seed, progress=progress, notify=print_note)
    click.echo(
        f"{event_counts[SimulationEvent.WORKER_RECRUITED]:,} simulated workers gave "
        f"{event_counts[SimulationEvent.ANSWER_SUBMITTED]:,} answers. "
        f"{event_counts[SimulationEvent.QUALIFICATION_FAILED]:,} failed the qualification, and "
        f"{event_counts[SimulationEvent.ASSIGNMENT_ABANDONED]:,} abandoned an assignment."
    )
    click.echo(f"Next: geobaseline report {quote_path(study_directory / 'rehearsal')}")


@click.command()
@click.argument(
    "study_directory", metavar="[DIR]", type=click.Path(path_type=Path), default="demo-study"
)
@click.option("--serve/--no-serve", default=True, help="Serve the report and a worker link.")
@port_option
def demo(study_directory: Path, serve: bool, port: int) -> None:
    """Generate a small study, rehearse it, and write its report."""
    from geobaseline.links import make_links
    from geobaseline.simulation.demo import make_demo

    with show_progress() as progress:
        summary = make_demo(study_directory, progress, for_visitors=serve)
    print_findings(summary, study_directory / "report")
    if serve:
        from geobaseline.webapp.console import build_sign_in_url

        study = open_study(study_directory)

        def print_urls(base_url: str) -> None:
            report_url = build_sign_in_url(study, base_url, landing_page="report")
            click.echo(f"Read the report: {report_url}")
            click.echo(f"Try it as a worker: {make_links(study, 1, base_url=base_url)[0].url}")

        run_server(study, "127.0.0.1", port, print_urls)
