import time

import psutil
import pytest
from filelock import FileLock

from geobaseline import jobs
from geobaseline.core.errors import InputError
from geobaseline.jobs import uploads
from tests.support.console import wait_for_job
from tests.support.imports import read_item_columns
from tests.support.studies import add_clips

pytestmark = pytest.mark.console


def start_import(study):
    batch_id = uploads.create_batch(study)
    uploads.write_chunk(study, batch_id, "items.csv", 0, b"id,lat,lon\na,1,2\n")
    jobs.start_job(study, "import", batch=batch_id)


@pytest.fixture
def blocked_import(study):
    """Start an import job that blocks on the import lock, and yield that lock."""
    with FileLock(study.folder / ".import.lock") as lock:
        start_import(study)
        while jobs.get_latest_job(study, "import").state == "starting":
            time.sleep(0.05)
        yield lock


def test_start_job_rejects_concurrent_job_of_same_kind(study, blocked_import):
    with pytest.raises(InputError, match="still running"):
        start_import(study)

    blocked_import.release()

    assert wait_for_job(study, "import").summary.startswith("Added: 1.")


def test_stop_job_interrupts_running_job(study, blocked_import):
    jobs.stop_job(study, "import")

    assert wait_for_job(study, "import").state == "stopped"
    assert read_item_columns(study, "id") == []


def test_killed_job_is_detected_and_can_restart(study, blocked_import):
    (process,) = [
        child for child in psutil.Process().children() if str(study.folder) in child.cmdline()
    ]
    process.kill()
    assert "ended unexpectedly" in wait_for_job(study, "import").summary

    blocked_import.release()
    start_import(study)

    assert wait_for_job(study, "import").state == "done"


def test_failed_job_reports_error_message(study):
    jobs.start_job(study, "report")

    job = wait_for_job(study, "report")

    assert job.state == "failed" and "no main items" in job.summary


def test_playback_job_reports_corrupt_media(study, clip):
    add_clips(study, clip, 3)
    (study.media_directory / read_item_columns(study, "sound")[1]).write_bytes(b"not a recording")

    jobs.start_job(study, "playback")

    assert [problem[:7] for problem in wait_for_job(study, "playback").problems] == ["main-1:"]
