"""Replacing a report preserves the user's files, and the previous report on failure."""

import pytest

from geobaseline.analysis.report.output_directory import MANIFEST_PATH, replace_report
from geobaseline.core.errors import InputError


def write_files(directory, names, text):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def write_fake_report(directory, *names, text="report"):
    with replace_report(directory) as staging_directory:
        write_files(staging_directory, ["index.html", "summary.json", *names], text)


def test_replace_report_removes_only_previous_report_files(tmp_path):
    user_files = ["notes.txt", "figures/mine.pdf", "media/mine.mp4"]
    write_files(tmp_path, user_files, "mine")
    write_fake_report(tmp_path, "figures/old.pdf", "media/private.mp4", "tables/old.csv")
    write_fake_report(tmp_path, "figures/new.pdf")
    remaining_files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("[!.]*.*")}
    assert remaining_files == {
        *user_files,
        "index.html",
        "summary.json",
        "figures/new.pdf",
        MANIFEST_PATH,
    }


@pytest.mark.parametrize("name", ["index.html", "figures/medians.pdf"])
def test_replace_report_refuses_to_overwrite_user_file(tmp_path, name):
    write_files(tmp_path, [name], "mine")
    with pytest.raises(InputError, match="not part of an earlier report"):
        write_fake_report(tmp_path, "figures/medians.pdf")
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "summary.json").exists()


def test_replace_report_keeps_previous_report_on_interrupt(tmp_path):
    write_fake_report(tmp_path, text="old")
    paths_before = set(tmp_path.rglob("*"))
    with pytest.raises(KeyboardInterrupt), replace_report(tmp_path) as staging_directory:
        write_files(staging_directory, ["index.html", "media/new.mp4"], "new")
        raise KeyboardInterrupt
    assert (tmp_path / "index.html").read_text() == "old"
    assert set(tmp_path.rglob("*")) == paths_before


def test_replace_report_removes_stale_staging_directory(tmp_path):
    write_files(tmp_path, [".partial-report/media/private.mp4"], "private")
    write_fake_report(tmp_path)
    assert not list(tmp_path.rglob("private.mp4"))


def test_replace_report_ignores_manifest_paths_outside_directory(tmp_path):
    write_files(tmp_path, ["thesis.tex"], "mine")
    write_files(tmp_path / "report", [MANIFEST_PATH], f"../thesis.tex\n{tmp_path / 'thesis.tex'}\n")
    write_fake_report(tmp_path / "report")
    assert (tmp_path / "thesis.tex").exists()


def test_replace_report_raises_when_directory_cannot_be_created(tmp_path):
    write_files(tmp_path, ["file"], "mine")
    with pytest.raises(InputError, match="cannot be written to"):
        write_fake_report(tmp_path / "file" / "report")
