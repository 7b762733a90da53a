"""Times the commands, console pages and API calls at several study sizes.

python -m benchmarks.timings [SIZES]...

Commands are timed as complete processes. Pages and API calls are timed on their second use.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

import geobaseline
from benchmarks.servers import GEOBASELINE_COMMAND, ServerProcess
from benchmarks.studies import add_videos, generate_tagged_items
from geobaseline import jobs
from geobaseline.simulation.client import WorkerClient
from geobaseline.status import status
from geobaseline.study import Study
from geobaseline.webapp.console import build_sign_in_url
from geobaseline.webapp.factory import create_app

TRAINING_ROWS_PER_ITEM = 15
MAIN_PAGES = {"overview": "/console/"} | {
    name: f"/console/{name}/" for name in ("items", "rounds", "workers", "money", "reports")
}
type Timings = Iterator[tuple[str, float]]


@click.command()
@click.argument("sizes", nargs=-1, type=int)
def main(sizes: tuple[int, ...]) -> None:
    """Print a table of seconds. SIZES are numbers of videos: by default 20, 1000 and 10000."""
    columns = {}
    for size in sizes or (20, 1000, 10_000):
        with tempfile.TemporaryDirectory() as temporary_directory:
            columns[size] = {}
            for name, seconds in _time_operations(Path(temporary_directory), size):
                print(f"{size:>6,} {name}: {seconds:.3f}", file=sys.stderr)
                columns[size][name] = seconds
    print("| Seconds |", " | ".join(f"{size:,} videos" for size in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in columns[size]:
        print(
            f"| {name} |",
            " | ".join(
                f"{column[name]:.{_choose_decimals(column[name])}f}" for column in columns.values()
            ),
            "|",
        )


def _choose_decimals(seconds: float) -> int:
    """Return the number of decimals with which to print `seconds`."""
    return 3 if seconds < 0.1 else 2 if seconds < 1 else 1 if seconds < 20 else 0


def _time_operations(temporary_directory: Path, size: int) -> Timings:
    """Yield each operation's name and seconds, for `size` videos in `temporary_directory`."""
    yield from _time_commands(temporary_directory, size)
    with Study(temporary_directory / "study/rehearsal") as study:
        yield from _time_pages(study)
        yield "API: `Study`", _time_second_call(lambda: Study(study.folder).close())
        yield "API: `status`", _time_second_call(partial(status, study))
        yield "API: `tables`", _time_second_call(partial(geobaseline.tables, study))
        export = study.folder / "export"
        truth, run = export / "items.csv", temporary_directory / "run.csv"
        yield "API: `score`", _time_second_call(partial(geobaseline.score, truth, run))


def _time_commands(temporary_directory: Path, size: int) -> Timings:
    """Build a study of `size` videos in `temporary_directory`, yielding each command's seconds."""

    def time_command(command: str, name: str = "") -> tuple[str, float]:
        run = partial(
            subprocess.run, check=True, cwd=temporary_directory, stdout=subprocess.DEVNULL
        )
        run_silently = partial(
            run, [*GEOBASELINE_COMMAND, *command.split()], stderr=subprocess.DEVNULL
        )
        return name or f"`{command.split()[0]}`", _time_call(run_silently)

    generate_tagged_items(TRAINING_ROWS_PER_ITEM * size, "training").to_csv(
        temporary_directory / "train.csv", index=False
    )
    yield time_command("--help")
    yield time_command("init study")
    yield time_command("import study train.csv --role training", "`import`, training rows")
    yield time_command("import study train.csv --role training", "`import`, the same again")
    with Study(temporary_directory / "study") as study:
        add_videos(study, size)
        add_videos(study, 10, "qualification")
    yield time_command("rehearse study")
    yield time_command("launch study main")
    yield time_command("links study --new 100")
    rehearsal_path, export = "study/rehearsal", "study/rehearsal/export"
    yield time_command(f"status {rehearsal_path}")
    yield time_command(f"pay {rehearsal_path} --dry-run", "`pay --dry-run`")
    yield time_command(f"report {rehearsal_path} --system text", "`report --system text`")
    yield time_command(f"report {rehearsal_path} --system text", "`report`, the same again")
    yield time_command(f"export {rehearsal_path}")
    yield time_command(f"backup {rehearsal_path} backup")
    yield time_command(f"locate {export}/items.csv --system text --train train.csv -o run.csv")
    yield time_command(f"score {export}/items.csv run.csv")
    yield time_command(
        f"compare {export}/items.csv --humans {export}/answers.csv --machine text=run.csv -o out"
    )
    started_at = time.perf_counter()
    with ServerProcess.serve_study(temporary_directory / rehearsal_path):
        yield "`serve`, until it listens", time.perf_counter() - started_at


def _time_pages(study: Study) -> Timings:
    """Yield the seconds that the console pages and a worker page of `study` take to load."""
    app = create_app(study)
    browser = app.test_client()
    browser.get(build_sign_in_url(study, ""), follow_redirects=True)

    def get_page(path: str) -> None:
        response = browser.get(path)
        assert response.status_code == 200, (path, response.status)

    browser.get("/console/workers/")
    while (flags_job := jobs.get_latest_job(study, "flags")) and flags_job.is_active:
        time.sleep(0.1)  # That page starts this job, which would distort the other timings.
    pages = {
        rule.rule: _time_second_call(partial(get_page, rule.rule))
        for rule in app.url_map.iter_rules()
        if rule.rule.startswith("/console") and not rule.arguments and "GET" in rule.methods
        if browser.get(rule.rule).status_code == 200
    }
    yield from ((f"Console: {name}", pages.pop(path)) for name, path in MAIN_PAGES.items())
    yield "Console: the slowest other page", max(pages.values())
    worker = WorkerClient(browser, geobaseline.make_links(study, 1)[0].token)
    yield "A worker's page", _time_second_call(partial(get_page, f"/w/{worker.token}/"))


def _time_call(operation: Callable[[], object]) -> float:
    """Return the wall-clock seconds of one call to `operation`."""
    started_at = time.perf_counter()
    operation()
    return time.perf_counter() - started_at


def _time_second_call(operation: Callable[[], object]) -> float:
    """Return the wall-clock seconds of `operation`, after one warm-up call."""
    operation()
    return _time_call(operation)


if __name__ == "__main__":
    main()
