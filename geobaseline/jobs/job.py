"""The record of a background job. Its field names and arguments are stored as JSON keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

JobKind = Literal["import", "playback", "flags", "predictions", "report", "export", "pay"]


class JobState(StrEnum):
    """The lifecycle of a job. The values are stored."""

    STARTING = "starting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclass
class Job:
    """The request, progress and result of one job.

    Attributes:
        kind: Selects the function in `tasks.TASKS`.
        arguments: The keyword arguments for that function.
        started_at: The Unix time at which the job was started.
        state: The job's stage in its lifecycle.
        task: The name of the current step, for the progress bar.
        done: The completed count of the current step.
        total: The total count of the current step, or None if it is unknown.
        summary: The result of the job, or the reason why it failed.
        notes: Informational messages.
        problems: Errors that affected only a part of the job.
    """

    kind: JobKind
    arguments: Mapping[str, object]
    started_at: float
    state: JobState = JobState.STARTING
    task: str = "Starting"
    done: int = 0
    total: int | None = None
    summary: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.state = JobState(self.state)  # It is a plain string when loaded from JSON.

    @property
    def is_active(self) -> bool:
        """Whether the job is starting or running."""
        return self.state in (JobState.STARTING, JobState.RUNNING)

    def update_progress(self, task: str, completed_count: int, total: int | None) -> None:
        """Record that `task` has reached `completed_count` of `total`: a `ProgressCallback`."""
        self.task, self.done, self.total = task, completed_count, total
