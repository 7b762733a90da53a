"""`fetch` against fake Commons and YFCC100M servers."""

from collections import Counter
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from filelock import FileLock
from sqlalchemy import select

from geobaseline.cli.fetch import fetch as command
from geobaseline.core.errors import InputError
from geobaseline.corpus.media.probe import probe
from geobaseline.fetching import fetch
from geobaseline.hits.schema import items
from geobaseline.importing import collection_importer
from geobaseline.study import Study
from tests.support import collections as fakes
from tests.support.media_files import write_recording

PARIS, TOKYO, LIMA = (48.85837, 2.29448), (35.68124, 139.76712), (-12.04637, -77.04279)


@pytest.fixture(autouse=True)
def fake_clock(monkeypatch):
    fakes.install_fake_clock(monkeypatch)


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


def make_clip(output_directory, video_index, seconds=0.2):
    tags = {"title": str(video_index)}  # Gives each file a unique checksum.
    return write_recording(
        output_directory / "clip.mkv", seconds=seconds, fps=2, rate=8000, tags=tags
    ).read_bytes()


@pytest.fixture(params=["commons", "yfcc"])
def collection_factory(request, tmp_path):
    """A function that serves `videos`, given as (coordinates, uploader) and numbered from 0.

    Its `files` overrides their content, with None for a missing file. It returns the options for
    `fetch` and the server's `FaultInjector`.
    """
    with ExitStack() as stack:

        def start_collection(videos, files=None):
            files = {
                video_index: make_clip(tmp_path, video_index) for video_index in range(len(videos))
            } | (files or {})
            files = {video_index: content for video_index, content in files.items() if content}
            rows = [
                (video_index, *coordinates, user)
                for video_index, (coordinates, user) in enumerate(videos)
            ]
            options = {"source": request.param}
            if request.param == "commons":
                service = fakes.serve_commons(
                    [fakes.make_commons_page(*row) for row in rows], files
                )
            else:
                service = fakes.serve_multimedia_commons(files)
                options["metadata"] = tmp_path / "yfcc.tsv"
                lines = (fakes.make_yfcc_row(*row, 3 if row[1] % 1 == 0 else 16) for row in rows)
                options["metadata"].write_text("".join(lines))
            options["endpoint"], server = stack.enter_context(service)
            return options, server

        yield start_collection


def read_stored_items(study, role="main"):
    with study.database.begin_read() as connection:
        return connection.execute(select(items).where(items.c.role == role)).all()


def read_video_indexs(study, role="main"):
    return {int(item.id.lstrip("M")) for item in read_stored_items(study, role)}


def test_fetch_command_recovers_from_errors_and_is_idempotent(study, collection_factory):
    options, server = collection_factory(
        [(PARIS, None)] * 5, {1: None, 3: b"<html>Not a video</html>"}
    )
    server.queue_faults("api", fakes.make_api_error("maxlag"), fakes.make_429_response(9))
    for files in ("/files/", "/data/videos/"):
        server.queue_faults(files, fakes.make_429_response(9), "truncate")
    arguments = [str(study.folder), options.pop("source")]
    arguments += [f"--{name}={value}" for name, value in options.items()]

    first_run = CliRunner().invoke(command, [*arguments, "--count=4"])
    assert first_run.exit_code == 1
    assert first_run.output.count("Skipped") == 2
    assert "): is damaged, or is not a video" in first_run.output
    assert "5 were found; 2 could not be downloaded or read." in first_run.output
    assert read_video_indexs(study) == {0, 2, 4}
    for item in read_stored_items(study):
        assert (item.lat, item.lon) == PARIS
        assert "creativecommons.org" in item.licence and "://" in item.credit
        assert probe(study.folder / "media" / item.sound).has_audio
    assert not list(study.folder.glob("downloads/*.[vp]*"))

    server.requests.clear()
    second_run = CliRunner().invoke(command, [*arguments, "--count=3"])
    assert second_run.exit_code == 0 and "Added 0." in second_run.output
    assert not server.requests


def test_fetch_replaces_missing_videos_and_resumes_with_same_sample(tmp_path, collection_factory):
    options, server = collection_factory([(PARIS, None)] * 8, dict.fromkeys(range(4)))
    uninterrupted_study, interrupted_study = (
        Study.create(tmp_path / name) for name in ("uninterrupted", "interrupted")
    )
    result = fetch(uninterrupted_study, count=3, **options)
    assert (result.added, result.shortfall) == (3, "") and result.passed_over

    for files in ("/files/", "/data/videos/"):
        server.queue_faults(files, None, None, fakes.make_429_response(10**5))
    with pytest.raises(InputError, match="later"):
        fetch(interrupted_study, count=3, **options)
    fetch(interrupted_study, count=3, **options)
    assert read_video_indexs(interrupted_study) == read_video_indexs(uninterrupted_study)


def test_fetch_separates_uploaders_by_role_and_requires_precise_queries(study, collection_factory):
    videos = [(PARIS, user) for user in "aaabbb"] + [((51, 9), "c")]
    options, _ = collection_factory(videos)
    fetch(study, count=1, role="qualification", **options)
    main = fetch(study, count=5, per_uploader=2, **options)
    assert main.shortfall == (
        "Only 2 of 5 videos could be fetched. 7 were found; "
        "1 have ids that the study already uses; "
        "2 are by uploaders with items in another role; 1 have no precise position; "
        "1 would exceed the limit of 2 per uploader."
    )
    fetch(study, count=5, role="training", **options)
    users = [
        {item.user for item in read_stored_items(study, role)} for role in ("qualification", "main")
    ]
    assert sorted(map(sorted, users)) == [["a"], ["b"]]
    assert read_video_indexs(study, "training") == {6}


@pytest.mark.parametrize("collection_factory", ["commons"], indirect=True)
@pytest.mark.parametrize(
    ("stratification", "expected"),
    [
        ({"cities": 2}, {PARIS: 2, TOKYO: 2}),
        ({"around": ["-12, -77", "35.7, 139.7"]}, {LIMA: 1, TOKYO: 3}),
        pytest.param(
            {"balance": "continent"}, {PARIS: 1, TOKYO: 1, LIMA: 1}, marks=pytest.mark.slow
        ),
    ],
)
def test_fetch_stratifies_sample(study, collection_factory, stratification, expected):
    options, _ = collection_factory(
        [(coordinates, None) for coordinates in [PARIS] * 9 + [TOKYO] * 3 + [LIMA]]
    )
    fetch(study, count=sum(expected.values()), role="training", **stratification, **options)
    assert (
        Counter((item.lat, item.lon) for item in read_stored_items(study, "training")) == expected
    )


@pytest.mark.parametrize("collection_factory", ["commons"], indirect=True)
def test_fetch_trims_clips_to_90_seconds(tmp_path, study, collection_factory):
    options, _ = collection_factory([(PARIS, None)], {0: make_clip(tmp_path, 0, seconds=100)})
    fetch(study, count=1, **options)
    (item,) = read_stored_items(study)
    assert item.seconds == 90
    assert probe(study.folder / "media" / item.picture).seconds == pytest.approx(90, abs=0.5)


@pytest.mark.parametrize("collection_factory", ["commons"], indirect=True)
def test_fetch_raises_on_invalid_options_lock_conflict_and_repeated_failures(
    study, collection_factory, monkeypatch
):
    options, _ = collection_factory([(PARIS, None)] * 3, dict.fromkeys(range(3)))
    with pytest.raises(InputError, match=r"only one of.*got --balance and --cities"):
        fetch(study, count=1, cities=2, balance="country", **options)
    with pytest.raises(InputError, match="--metadata"):
        fetch(study, count=1, **options | {"source": "yfcc"})
    with FileLock(study.folder / "downloads/lock"), pytest.raises(InputError, match="Another"):
        fetch(study, count=1, **options)
    monkeypatch.setattr(collection_importer, "MAX_CONSECUTIVE_FAILURES", 2)
    with pytest.raises(InputError, match=r"2 consecutive videos.*404"):
        fetch(study, count=1, **options)
