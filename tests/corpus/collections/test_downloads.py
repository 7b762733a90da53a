"""Contract tests for the downloads of both collections."""

import random
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from flask import Response

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.collections import transfers
from geobaseline.corpus.collections.commons import CommonsCollection
from geobaseline.corpus.collections.videos import VideoUnavailableError
from geobaseline.corpus.collections.yfcc import YfccCollection
from tests.support import collections as fakes

CONTENT = random.Random(0).randbytes(600_000)


@pytest.fixture(params=["commons", "yfcc"])
def source(request, tmp_path):
    """A collection that lists two videos. The second video's file is missing."""
    with ExitStack() as stack:
        if request.param == "commons":
            pages = [fakes.make_commons_page(1), fakes.make_commons_page(2)]
            endpoint, server = stack.enter_context(fakes.serve_commons(pages, {1: CONTENT}))
            collection = CommonsCollection(endpoint)
        else:
            endpoint, server = stack.enter_context(fakes.serve_multimedia_commons({1: CONTENT}))
            (tmp_path / "yfcc.tsv").write_text(fakes.make_yfcc_row(1) + fakes.make_yfcc_row(2))
            collection = YfccCollection(tmp_path / "yfcc.tsv", endpoint)
        videos = next(collection.iter_listings(tmp_path, (), ignore_progress))
        server.requests.clear()
        target = tmp_path / "downloads/video.mp4"

        def download(video_id=1):
            collection.download_video(videos[video_id - 1], target)
            return target.read_bytes()

        yield SimpleNamespace(download=download, server=server, directory=target.parent)


def test_download_sends_one_request_with_user_agent_and_no_credentials(source):
    assert source.download() == source.download() == CONTENT
    (request,) = source.server.requests
    assert "geobaseline/" in request["HTTP_USER_AGENT"]
    assert "HTTP_AUTHORIZATION" not in request


def test_download_does_not_retry_missing_file(source):
    with pytest.raises(VideoUnavailableError, match=r"40[34]"):
        source.download(2)
    assert len(source.server.requests) == 1


def test_download_resumes_after_truncation(source):
    source.server.queue_faults("/", "truncate", Response("", 500), "truncate")
    assert source.download() == CONTENT
    offsets = [int(r.get("HTTP_RANGE", "bytes=0-")[6:-1]) for r in source.server.requests]
    assert 0 == offsets[0] < offsets[1] == offsets[2] < offsets[3]


def test_download_restarts_when_server_ignores_range(source):
    source.server.queue_faults("/", "truncate", "ignore range")
    assert source.download() == CONTENT


def test_download_fails_after_max_attempts(source):
    source.server.queue_faults("/", *["truncate"] * transfers.MAX_ATTEMPTS)
    with pytest.raises(VideoUnavailableError, match="was truncated"):
        source.download()
    assert not list(source.directory.iterdir())


def test_download_honours_retry_after_and_resumes_on_next_run(source, sleep_durations):
    source.server.queue_faults("/", "truncate", *[fakes.make_429_response(77)] * 4)
    with pytest.raises(InputError, match="429"):
        source.download()
    assert sleep_durations.count(77) == 3
    assert source.download() == CONTENT
    assert "HTTP_RANGE" in source.server.requests[-1]


def test_download_rejects_oversized_file(source, monkeypatch):
    monkeypatch.setattr(transfers, "MAX_DOWNLOAD_BYTES", 1000)
    with pytest.raises(VideoUnavailableError, match="over the limit"):
        source.download()


def test_throttle_chunks_limits_byte_rate(sleep_durations, monkeypatch):
    monkeypatch.setattr(transfers, "monotonic", lambda: sum(sleep_durations))
    assert b"".join(transfers.throttle_chunks([b"abcd"] * 3, bytes_per_second=2)) == b"abcd" * 3
    assert sleep_durations == [2, 2, 2]
