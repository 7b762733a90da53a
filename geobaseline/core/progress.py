"""Callback types through which long-running functions report progress and notes."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int | None], None]
"""Called with the task's name, the completed count, and the total count (None if unknown)."""

type NotifyCallback = Callable[[str], None]
"""Called with each informational message for the user, such as how a table was read."""


def ignore_progress(task: str, completed_count: int, total: int | None) -> None:
    """Discard the progress of `task`. This is the default `ProgressCallback`."""


def ignore_notification(message: str) -> None:
    """Discard `message`. This is the default `NotifyCallback`."""
