"""Helpers shared by the commands: the study argument, option parsing and progress output."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from geobaseline.core.progress import ProgressCallback

if TYPE_CHECKING:
    from geobaseline.study import Study

TABLE_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)
study_directory_argument = click.argument(
    "study_directory", metavar="DIR", type=click.Path(path_type=Path)
)


def open_study(study_directory: Path) -> Study:
    """Open the study in `study_directory`, and close it when the command exits."""
    from geobaseline.study import Study

    return click.get_current_context().with_resource(Study(study_directory))


def quote_path(path: Path) -> str:
    """Quote `path` for use in a shell command."""
    return shlex.quote(path.as_posix())


def print_note(text: str) -> None:
    """Print `text` to stderr."""
    click.echo(text, err=True)


def make_mapping_callback[T](convert: Callable[[str], T]) -> Callable[..., dict[str, T]]:
    """Create a click callback that parses a repeated NAME=VALUE option into a dictionary.

    `convert` is applied to each value.
    """

    def parse_pairs(
        _: click.Context, option: click.Parameter, pairs: tuple[str, ...]
    ) -> dict[str, T]:
        values = {}
        for pair in pairs:
            name, _equals, value = pair.partition("=")
            if not name.strip() or not value:
                raise click.BadParameter(f"{pair!r} is not of the form {option.metavar}.")
            if name in values:
                raise click.BadParameter(f"{name!r} is given twice.")
            values[name] = convert(value)
        return values

    return parse_pairs


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback that writes to stderr: bars on a terminal, otherwise lines."""
    if not sys.stderr.isatty():
        yield _ProgressLogger()
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        task_ids: dict[str, progress.TaskID] = {}

        def update_bar(task: str, completed_count: int, total: int | None) -> None:
            if task not in task_ids:
                task_ids[task] = bars.add_task(task)
            bars.update(
                task_ids[task],
                completed=completed_count,
                total=total,
                visible=completed_count != total,
            )

        yield update_bar


class _ProgressLogger:
    """A progress callback that prints at most one line every `INTERVAL_SECONDS`."""

    INTERVAL_SECONDS = 2

    def __init__(self) -> None:
        self._last_logged_at = time.monotonic()

    def __call__(self, task: str, completed_count: int, total: int | None) -> None:
        if time.monotonic() - self._last_logged_at >= self.INTERVAL_SECONDS:
            self._last_logged_at = time.monotonic()
            print_note(f"{task}: {completed_count:,}" + (f" of {total:,}" if total else ""))
