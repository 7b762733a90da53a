"""The files in a study's directory through which servers and a job's process communicate."""

import json
import time
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.jobs.job import Job, JobState

JOB_DIRECTORY_NAME = ".console"
START_TIMEOUT_SECONDS = 60


class JobStore:
    """The files of the latest job of one `kind` in `study_directory`.

    Attributes:
        state_path: The `Job`, as JSON.
        log_path: The output of the job's process.
        stop_path: Exists if the job has been asked to stop.
        process_lock: Held by the job's process for as long as it runs.
        state_lock: Held while reading or writing `state_path`.
    """

    def __init__(self, study_directory: Path, kind: str) -> None:
        stem = study_directory / JOB_DIRECTORY_NAME / kind
        self.state_path = stem.with_suffix(".json")
        self.log_path = stem.with_suffix(".log")
        self.stop_path = stem.with_suffix(".stop")
        self.process_lock = FileLock(stem.with_suffix(".alive"))
        self.state_lock = FileLock(stem.with_suffix(".turn"))

    def read_job(self) -> Job | None:
        """Return the stored job, if any. One whose process has died is reported as stopped."""
        with self.state_lock:
            if not self.state_path.exists():
                return None
            job = Job(**json.loads(self.state_path.read_bytes()))
            start_deadline = job.started_at + START_TIMEOUT_SECONDS
            is_starting = job.state is JobState.STARTING and time.time() < start_deadline
            if job.is_active and not is_starting and not self._has_process():
                job.state = JobState.STOPPED
                job.summary = "The job's process ended unexpectedly. Start it again to resume."
            return job

    def write_job(self, job: Job) -> None:
        """Store `job` atomically."""
        with self.state_lock, replace_file_atomically(self.state_path) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(job)))

    def _has_process(self) -> bool:
        """Return whether a process holds `process_lock`."""
        try:
            with self.process_lock.acquire(blocking=False):
                return False
        except Timeout:
            return True
