"""The entry point of a job's process: `python -m geobaseline.jobs DIR KIND`."""

import _thread
import os
import signal
import sys
import threading
import traceback
from pathlib import Path

from geobaseline.core.errors import InputError
from geobaseline.jobs import Job, JobState
from geobaseline.jobs.store import JobStore
from geobaseline.jobs.tasks import TASKS
from geobaseline.study import Study

PROGRESS_INTERVAL_SECONDS = 0.3
STOP_TIMEOUT_SECONDS = 10


def run_job(study_directory: Path, kind: str) -> None:
    """Run the stored job of `kind` in `study_directory`, and store its result or error."""
    store = JobStore(study_directory, kind)
    with store.process_lock:
        job = store.read_job()
        assert job is not None
        job.state = JobState.RUNNING
        finished_event = threading.Event()
        monitor_thread = threading.Thread(target=_monitor_job, args=(job, store, finished_event))
        try:
            monitor_thread.start()
            with Study(study_directory) as study:
                summary = TASKS[job.kind](study, job, **job.arguments)
            job.state, job.summary = JobState.DONE, summary
        except KeyboardInterrupt:
            job.state, job.summary = (
                JobState.STOPPED,
                "The job was stopped. Completed work is kept.",
            )
        except (InputError, OSError) as error:
            job.state, job.summary = JobState.FAILED, str(error)
        except Exception as error:  # A bug. Nothing else would report it to the console.
            traceback.print_exc()
            job.state = JobState.FAILED
            job.summary = f"{error!r}. The traceback is in {store.log_path}."
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            finished_event.set()
            monitor_thread.join()
            store.write_job(job)


def _monitor_job(job: Job, store: JobStore, finished_event: threading.Event) -> None:
    """Write `job` to `store` periodically until `finished_event`, and forward a stop request."""
    while not store.stop_path.exists():
        store.write_job(job)
        if finished_event.wait(PROGRESS_INTERVAL_SECONDS):
            return
    _thread.interrupt_main()
    if not finished_event.wait(STOP_TIMEOUT_SECONDS):
        os._exit(1)  # Native code can delay the interrupt. Every task is safe to kill.


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)  # Workers' requests have priority.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A daemon may have ignored it.
    run_job(Path(sys.argv[1]), sys.argv[2])
