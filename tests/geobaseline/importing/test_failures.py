"""Imports under decoder crashes, signals, a full disk and concurrency."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.media import decoder_pool
from geobaseline.importing import import_items, staging
from geobaseline.importing.context import ImportContext
from tests.support.imports import (
    assert_no_orphan_files,
    prepare_with_failures,
    read_item_columns,
    write_csv,
    write_photo,
    write_video,
)
from tests.support.media_files import write_recording

SCRIPT_TEMPLATE = """
from geobaseline.cli.main import main
from geobaseline.corpus.media import decoder_pool
from geobaseline.importing import staging
from tests.support.imports import prepare_with_failures
staging.prepare, decoder_pool.cpu_count = prepare_with_failures, lambda: 2
{}
main()
"""


@pytest.fixture
def start_import(study):
    """A function that starts `import` in a subprocess, with injected failures and two decoders."""
    processes = []

    def start_process(*sources, setup_code=""):
        script = SCRIPT_TEMPLATE.format(setup_code)
        command = [sys.executable, "-c", script, "import", study.folder, *sources]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, cwd=Path(__file__).parents[3], **pipes))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def list_manifests(study):
    return list(study.media_directory.glob(".incoming/[!.]*.json"))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_import_isolates_decoder_crash_to_one_file(study, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "prepare", prepare_with_failures)
    for lat, name in enumerate(["a", "b-crash", "c", "d-malformed", "e"]):
        write_photo(tmp_path / f"trip/{name}.jpg", lat)
    crash, decoder_error = import_items(study, tmp_path / "trip").problems
    assert "b-crash.jpg: the decoder crashed" in crash
    assert "d-malformed.jpg: cannot be read (ZeroDivisionError" in decoder_error
    assert read_item_columns(study, "id") == ["a", "c", "e"]
    assert_no_orphan_files(study)


def test_import_reports_unwritable_media_directory(study, tmp_path):
    study.media_directory.rmdir()
    study.media_directory.touch()
    with pytest.raises(InputError, match=r"Cannot write to .*media"):
        import_items(study, write_photo(tmp_path / "a.jpg", 1))
    study.media_directory.unlink()
    assert import_items(study, tmp_path / "a.jpg").added == 1


def test_import_reuses_files_moved_before_interruption(study, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ImportContext, "insert_items", raise_interrupt)
        import_items(study, write_photo(tmp_path / "a.jpg", 1))
    assert import_items(study, tmp_path / "a.jpg").added == 1
    assert_no_orphan_files(study)


def test_import_schedules_large_file_first(study, tmp_path, monkeypatch):
    file_orders = []
    map_files = decoder_pool.DecoderPool.map_files
    monkeypatch.setattr(decoder_pool, "cpu_count", lambda: 1)
    monkeypatch.setattr(
        decoder_pool.DecoderPool,
        "map_files",
        lambda *arguments: file_orders.append(arguments[2]) or map_files(*arguments),
    )
    files = [
        write_photo(tmp_path / "a.jpg", 1),
        write_photo(tmp_path / "b.jpg", 2),
        write_video(tmp_path / "c.mov", 3),
    ]
    import_items(study, *files)
    assert file_orders[-1][0] == files[2]
    assert read_item_columns(study, "id") == ["a", "b", "c"]


@pytest.mark.faults
@pytest.mark.parametrize("stop_method", ["kill", "interrupt"])
def test_interrupted_import_repeats_only_unfinished_file(
    study, tmp_path, start_import, stop_method
):
    source_directory = tmp_path / "trip"
    for lat in range(1, 7):
        write_photo(source_directory / f"{lat}.jpg", lat)
    # This blocks one decoder, like a long video, while the other prepares the remaining files.
    (source_directory / "2.hold").touch()
    process = start_import(source_directory)
    wait_until(lambda: len(list_manifests(study)) == 5 and read_item_columns(study, "id") == ["1"])
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal({"kill": 9, "interrupt": 2}[stop_method])
    assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: all(map(has_exited, children)))
    prepared_names = {path.name for path in study.media_directory.rglob("*.jpg")}

    result = import_items(study, source_directory)
    assert (result.added, result.already_there, result.problems) == (5, 1, [])
    assert read_item_columns(study, "id") == list("123456")
    assert len(prepared_names) == 5 and prepared_names < set(read_item_columns(study, "picture"))
    assert_no_orphan_files(study)


@pytest.mark.faults
def test_concurrent_import_waits_for_lock(database_backend, study, tmp_path, start_import):
    source_directory = tmp_path / "trip"
    write_photo(source_directory / "a.jpg", 1)
    write_photo(source_directory / "b.jpg", 2)
    (source_directory / "b.hold").touch()
    first = start_import(source_directory)
    wait_until(lambda: list_manifests(study))
    second = start_import(source_directory)
    assert "Waiting for another import" in second.stderr.readline()
    (source_directory / "b.hold").unlink()
    assert "Added: 2." in first.communicate()[0]
    assert "Added: 0. Already in the study: 2." in second.communicate()[0]
    assert_no_orphan_files(study)


@pytest.mark.faults
@pytest.mark.parametrize("full_path", ["media", "study.sqlite"])
def test_import_stops_on_full_disk_without_rejecting_files(
    study, tmp_path, start_import, full_path
):
    if full_path == "media":
        source = write_recording(tmp_path / "a.mp4", seconds=20, tags={"location": "+48+002/"})
        count = 1
    else:
        source, count = write_csv(tmp_path / "a.csv", *(f"{n},48,2," for n in range(5000))), 5000
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    process = start_import(source, setup_code=limit)
    message = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in message
    assert str(study.folder / full_path) in message and "run the command again" in message
    assert import_items(study, source).added == count
    assert_no_orphan_files(study)
