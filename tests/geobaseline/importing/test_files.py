"""Importing directories and files that have GPS metadata."""

import csv
import os
import sys

import pytest
from click.testing import CliRunner

from geobaseline.cli.main import main
from geobaseline.importing import import_items
from geobaseline.study import Study
from tests.support.imports import (
    assert_no_orphan_files,
    read_item_columns,
    write_csv,
    write_photo,
    write_video,
)
from tests.support.media_files import write_recording


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_import_adds_directory_media_once_in_natural_order(study, tmp_path):
    directory = tmp_path / "trip"
    write_video(directory / "clip10.MOV", 10)
    write_video(directory / "clip2.mp4", -2)
    write_photo(directory / "d/a.jpg", 3)
    for ignored_name in ("._clip2.jpg", ".thumbs/a.jpg", "@eaDir/a.jpg", "notes.txt"):
        write_photo(directory / ignored_name, 50)
    first = import_items(study, directory, role="qualification")
    assert (first.added, first.problems) == (3, [])
    assert read_item_columns(study, "id", "lat", "lon") == [
        ("clip2", -2, 10),
        ("clip10", 10, 10),
        ("d/a", 3, 10),
    ]
    assert list(map(bool, read_item_columns(study, "sound"))) == [True, True, False]

    (directory / "clip2.mp4").rename(directory / "renamed.mp4")
    second = import_items(study, directory)
    assert (second.added, second.already_there, second.problems) == (0, 3, [])
    other_role = import_items(study, directory / "renamed.mp4", role="main")
    assert "already has it as a qualification item" in other_role.problems[0]
    assert_no_orphan_files(study)


def test_import_reports_duplicates_id_collisions_and_missing_coordinates(study, tmp_path):
    files = [
        write_photo(tmp_path / name, n)
        for name, n in [("a/1.jpg", 1), ("b/1.jpg", 2), ("c.jpg", 1)]
    ]
    result = import_items(study, *files, write_photo(tmp_path / "bare.jpg", 3, exif=False))
    assert read_item_columns(study, "id", "lat") == [("1", 1), ("1-2", 2)]
    assert "as a copy of" in result.notes[0] and "its id is '1-2'" in result.notes[1]
    assert len(result.problems) == 1 and "bare.jpg: it has no GPS position" in result.problems[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs symlinks and non-UTF-8 file names")
def test_import_handles_symlinks_and_non_utf_8_names(study, tmp_path):
    write_photo(tmp_path / os.fsdecode(b"caf\xe9.jpg"), 1)
    (tmp_path / "circle").symlink_to(tmp_path)
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "absent")
    for _ in range(2):  # The study is inside the directory, and its media must not be imported.
        (problem,) = import_items(study, tmp_path).problems
        assert "gone.jpg: no such file" in problem
    assert read_item_columns(study, "id") == ["caf\ufffd"]


def test_import_prefers_table_row_to_unlisted_file(study, tmp_path):
    write_photo(tmp_path / "trip/a.jpg", 1)
    import_items(study, tmp_path / "trip", write_csv(tmp_path / "a.csv", "mine,48,2,trip/a.jpg"))
    assert read_item_columns(study, "id", "lat") == [("mine", 48)]


def test_import_rejects_audio_only_qualification_item(study, tmp_path):
    write_recording(tmp_path / "a.wav", video=None, audio="pcm_s16le")
    result = import_items(
        study, write_csv(tmp_path / "a.csv", "a,48,2,a.wav"), role="qualification"
    )
    assert "must be a video or photo" in result.problems[0]
    assert_no_orphan_files(study)


def test_init_and_import_commands_report_results(tmp_path):
    directory = tmp_path / "study"
    assert "not a study" in run_command("import", directory, "a.csv").stderr
    assert run_command("init", directory).exit_code == 0
    assert "already a study" in run_command("init", directory).stderr

    clip = write_recording(tmp_path / "a.mp4", seconds=3, tags={"location": "+48.8500+002.3500/"})
    good = run_command("import", directory, clip, "--role", "Tutorial", "--max-seconds", 1)
    assert (good.exit_code, good.stdout) == (0, "Added: 1. Already in the study: 0.\n")
    source = write_csv(tmp_path / "a.csv", "good,48,2,", *(f"{n},48,x," for n in range(150)))
    bad = run_command("import", directory, source)
    assert bad.exit_code == 1 and "Added: 1." in bad.stdout
    assert f"{source}, row 3: " in bad.stderr and "rejected: 150" in bad.stderr
    assert len((directory / "import-problems.txt").read_text().splitlines()) == 150
    with Study(directory) as study:
        assert read_item_columns(study, "id", "role", "seconds") == [
            ("a", "tutorial", 1),
            ("good", "main", 0),
        ]


@pytest.mark.slow
def test_import_reads_real_camera_files(shared, study):
    directory = shared / "data/phone-videos"
    result = run_command("import", study.folder, directory)
    assert result.exit_code == 1 and "truncated.mp4: is truncated" in result.stderr
    with (directory / "expected.csv").open() as file:
        expected = {
            row["file"].split(".")[0]: pytest.approx(
                [float(row["lat"]), float(row["lon"])], abs=1e-4
            )
            for row in csv.DictReader(file)
            if row["file"] != "truncated.mp4"
        }
    assert {
        id: position for id, *position in read_item_columns(study, "id", "lat", "lon")
    } == expected
    assert_no_orphan_files(study)
