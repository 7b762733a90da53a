"""Background jobs, which run in separate processes so that they never delay workers' requests.

A job's state is stored in the study's directory, so it is visible to every server of the study and
outlives the server that started it. At most one job of each kind runs at a time.
"""

import subprocess
import sys
import threading
import time
from typing import Literal, overload

from geobaseline.core.errors import InputError
from geobaseline.jobs.job import Job, JobKind, JobState
from geobaseline.jobs.store import JOB_DIRECTORY_NAME, JobStore
from geobaseline.study import Study

__all__ = [
    "JOB_DIRECTORY_NAME",
    "Job",
    "JobKind",
    "JobState",
    "discard_job",
    "get_latest_job",
    "start_job",
    "stop_job",
]

POLL_INTERVAL_SECONDS = 0.1


def get_latest_job(study: Study, kind: JobKind) -> Job | None:
    """Return the latest job of `kind` in `study`, or None if there has been none."""
    return JobStore(study.folder, kind).read_job()


@overload
def start_job(study: Study, kind: Literal["playback", "flags", "export"]) -> None: ...
@overload
def start_job(
    study: Study,
    kind: Literal["import"],
    *,
    batch: str,
    role: str | None = ...,
    max_seconds: float | None = ...,
    id_prefix: str = ...,
) -> None: ...
@overload
def start_job(
    study: Study, kind: Literal["predictions"], *, batch: str, name: str, condition: str | None
) -> None: ...
@overload
def start_job(
    study: Study,
    kind: Literal["report"],
    *,
    fresh: bool = ...,
    public: bool = ...,
    only_pack: bool = ...,
) -> None: ...
@overload
def start_job(
    study: Study, kind: Literal["pay"], *, as_of: float | None = ..., by_hand: bool = ...
) -> None: ...
def start_job(study: Study, kind: JobKind, **arguments: object) -> None:
    """Start a process that calls `tasks.TASKS[kind]` for `study` with `arguments`, and return.

    Raises:
        InputError: If a job of the same `kind` is still active.
    """
    store = JobStore(study.folder, kind)
    with store.state_lock:
        if (previous_job := store.read_job()) and previous_job.is_active:
            raise InputError(f"The previous {kind} job is still running. Wait for it, or stop it.")
        store.stop_path.unlink(missing_ok=True)
        with store.log_path.open("wb") as log:
            command = [sys.executable, "-P", "-m", __name__, str(study.folder), kind]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        store.write_job(Job(kind, arguments, time.time()))
    threading.Thread(target=process.wait, daemon=True).start()  # Reaps the process when it exits.


def stop_job(study: Study, kind: JobKind) -> None:
    """Interrupt the active job of `kind` in `study`, as Ctrl+C would. Completed work is kept."""
    store = JobStore(study.folder, kind)
    with store.state_lock:
        if (job := store.read_job()) and job.is_active:
            store.stop_path.touch()


def discard_job(study: Study, kind: JobKind) -> None:
    """Stop the job of `kind` in `study`, wait for it to exit, and delete its record."""
    stop_job(study, kind)
    store = JobStore(study.folder, kind)
    while (job := store.read_job()) and job.is_active:
        time.sleep(POLL_INTERVAL_SECONDS)
    with store.state_lock:
        store.state_path.unlink(missing_ok=True)
