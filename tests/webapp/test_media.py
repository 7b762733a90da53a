"""Tests of serving media from the study's directory and from an S3 bucket."""

import socket
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
import requests
from moto.server import DomainDispatcherApplication, create_backend_app

from geobaseline.core.errors import InputError
from geobaseline.launching import launch
from geobaseline.media_store import URL_EXPIRY_SECONDS
from geobaseline.webapp.server import THREAD_COUNT
from tests.support.browser import serve_study
from tests.support.loopback import serve_wsgi_app
from tests.support.studies import CrowdHarness, add_clips


@pytest.fixture
def first_step_media(main_round_factory):
    crowd = main_round_factory(1)
    worker = crowd.create_worker()
    worker.start_assignment()
    media = worker.state["step"]["media"]
    return crowd.study, f"/w/{worker.token}/{media}", crowd.study.media_directory / Path(media).name


def test_server_sends_byte_ranges(first_step_media):
    study, url_path, media_path = first_step_media
    content = media_path.read_bytes()
    with serve_study(study) as base_url, requests.Session() as http:
        for byte_range, expected in {
            "0-1": content[:2],
            "100-": content[100:],
            "-7": content[-7:],
        }.items():
            response = http.get(base_url + url_path, headers={"Range": f"bytes={byte_range}"})
            assert (response.status_code, response.content) == (206, expected)
        assert (
            response.headers["Content-Range"]
            == f"bytes {len(content) - 7}-{len(content) - 1}/{len(content)}"
        )
        assert response.headers["Content-Type"] == "audio/mp4"
        assert http.get(base_url + url_path).content == content
        assert http.get(base_url + url_path, headers={"Range": "bytes=999999-"}).status_code == 416


def test_stalled_downloads_block_no_thread(first_step_media):
    study, url_path, media_path = first_step_media
    with media_path.open("ab") as stream:
        stream.truncate(100_000_000)
    with serve_study(study) as base_url:
        stalled_connections = [socket.create_connection(("127.0.0.1", urlsplit(base_url).port), 20)]
        stalled_connections += [
            socket.create_connection(stalled_connections[0].getpeername(), 20)
            for _ in range(THREAD_COUNT)
        ]
        for connection in stalled_connections:
            connection.sendall(
                f"GET {url_path} HTTP/1.1\r\nHost: here\r\nRange: bytes=1-\r\n\r\n".encode()
            )
            assert connection.recv(12).endswith(b"206")

        state = requests.get(
            base_url + url_path.partition("/media")[0] + "/state", timeout=20
        ).json()

        for connection in stalled_connections:
            connection.close()
    assert state["stage"] == "step"


@pytest.fixture
def s3(monkeypatch):
    with serve_wsgi_app(DomainDispatcherApplication(create_backend_app)) as base_url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", base_url)
        yield boto3.client("s3")
        requests.post(f"{base_url}/moto-api/reset")


def test_bucket_serves_media_by_presigned_url_per_step(s3, study_factory, clip):
    s3.create_bucket(Bucket="clips")
    study = study_factory(qualification={"required": False}, server={"bucket": "s3://clips/one/"})
    add_clips(study, clip, 1)
    add_clips(study, clip, 1, "training")
    launch(study, "main")
    worker = CrowdHarness(study).create_worker()
    worker.start_assignment()
    worker_path = f"/w/{worker.token}/"

    link = worker.http.get(worker_path + worker.state["step"]["media"]).location

    assert parse_qs(urlsplit(link).query)["X-Amz-Expires"] == [str(URL_EXPIRY_SECONDS)]
    response = requests.get(link)
    assert response.content == clip["sound"].read_bytes()
    assert response.headers["Content-Type"] == "audio/mp4"
    keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket="clips")["Contents"]]
    (video,) = [key for key in keys if key.endswith(".mp4")]  # Training media stay local.
    assert Path(video).stem not in link
    assert worker.http.get(f"{worker_path}media/{Path(video).name}").status_code == 404
    assert requests.get(f"{s3.meta.endpoint_url}/clips/{video}").status_code == 403


def test_launch_rejects_missing_bucket(s3, study_factory, clip):
    study = study_factory(server={"bucket": "s3://absent"})
    add_clips(study, clip, 1)
    with pytest.raises(InputError, match="s3://absent cannot be used"):
        launch(study, "main")
