"""Tests of the worker's pages and the map's routes, without a browser."""

import gzip
import json
import re
from typing import get_args

import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.media.decode import read_sound
from geobaseline.hits.errors import NoWorkReason
from geobaseline.launching import launch, set_round_state
from geobaseline.links import get_open_links
from geobaseline.task.texts import get_default_texts
from geobaseline.webapp.factory import create_app
from geobaseline.webapp.worker import join
from tests.support.rate_limits import patch_rate_limit_clock
from tests.support.studies import CrowdHarness, add_clips


@pytest.fixture
def http(study):
    return create_app(study).test_client()


@pytest.fixture
def join_url(study):
    return get_open_links(study)["main"]


def test_open_link_get_creates_no_worker(http, study, join_url, read_rows):
    assert http.get(join_url).status_code == 200
    assert read_rows(study, "workers") == []
    set_round_state(study, "main", "closed")
    for response in (http.get(join_url), http.post(join_url), http.get("/join/nonsense")):
        assert response.status_code == 404 and "not open" in response.text


def test_repeated_join_creates_one_worker(http, join_url):
    first, repeated, other = (http.post(join_url, data={"visit": v}).location for v in "aab")
    assert first == repeated != other
    assert http.get(first).status_code == 200


def test_join_is_rate_limited_per_ip_and_in_total(study, join_url, clock, monkeypatch):
    patch_rate_limit_clock(monkeypatch, clock)
    monkeypatch.setattr(join, "MAX_JOINS_PER_IP", 2)
    monkeypatch.setattr(join, "MAX_JOINS_TOTAL", 3)
    http = create_app(study).test_client()
    assert http.post("/join/nonsense").status_code == 404  # A failed join does not count.

    def get_join_status(client_ip):
        return http.post(join_url, environ_base={"REMOTE_ADDR": client_ip}).status_code

    assert [get_join_status(client_ip) for client_ip in "aaabb"] == [303, 303, 429, 303, 429]
    clock.advance(seconds=join.WINDOW_SECONDS + 1)
    assert get_join_status("a") == 303


def test_task_page_sets_strict_csp_and_no_cookie(main_round):
    worker = CrowdHarness(
        main_round(map={"tiles": "https://{s}.tiles.test/{z}/{x}/{y}.png"})
    ).create_worker()
    headers = worker.http.get(f"/w/{worker.token}/").headers
    policy = headers["Content-Security-Policy"]
    assert "img-src 'self' data: https://*.tiles.test;" in policy
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("strict-origin", "no-store")
    assert "Set-Cookie" not in headers and "X-Frame-Options" not in headers


@pytest.mark.parametrize(
    "map_settings",
    [
        {"tiles": "https://tiles.test/{z}/{x}.png"},
        {"tiles": "https://tiles.test/{z}/{x}/{y}.png?key={key}"},
        {"tiles": "https://tiles.test;script-src/{z}/{x}/{y}"},
        {"street_link": "javascript:alert(1)"},
        {"geocoder": "nominatim"},
    ],
)
def test_change_settings_rejects_invalid_map_settings(study, map_settings):
    with pytest.raises(InputError, match=next(iter(map_settings))):
        study.change_settings({"map": map_settings})


def test_every_no_work_reason_has_distinct_text():
    messages = {get_default_texts()[f"no_work.{reason}"] for reason in get_args(NoWorkReason)}
    assert len(messages) == len(get_args(NoWorkReason))


def test_task_page_references_only_existing_texts(study):
    worker = CrowdHarness(study).create_worker()
    page = worker.http.get(f"/w/{worker.token}/").text
    text_keys = set(re.findall(r'data-(?:text|prose|label)="(.*?)"', page))
    assert text_keys and text_keys <= set(get_default_texts())


def test_invalid_texts_file_falls_back_to_last_valid_texts(study):
    worker, path = CrowdHarness(study).create_worker(), study.folder / "texts.toml"
    for content in ('[task]\nsubmit = "Send"', "[task"):
        path.write_text(content)
        assert worker.http.get(f"/w/{worker.token}/texts").json["task.submit"] == "Send"
    with pytest.raises(InputError, match=r"texts\.toml"):
        create_app(study)


def test_pilot_consent_omits_qualification_test(study_factory, clip):
    study = study_factory()
    add_clips(study, clip, 1, "qualification")
    launch(study, "qualification", pilot=True)
    worker = CrowdHarness(study).create_worker()
    assert worker.state["pilot"]
    assert "one attempt" not in worker.http.get(f"/w/{worker.token}/texts").json["consent.text"]


def test_background_route_rejects_invalid_answers(study):
    worker = CrowdHarness(study).create_worker()
    worker.post("consent")
    for body in ({"countries": "x" * 201}, {"experience": "daily"}, {"age": "3"}):
        assert worker.http.post(f"/w/{worker.token}/background", json=body).status_code == 400


@pytest.mark.parametrize(
    ("lat", "lon", "expected"),
    [
        ("48,5", "−2°30′", [48.5, -2.5]),
        ("10", "190", [10, -170]),
        ("", "geo:1.5,2.5", [1.5, 2.5]),
        ("91", "0", None),
        ("1", "1e+999", None),
        ("48.5", "", None),
    ],
)
def test_position_route_parses_coordinates(http, lat, lon, expected):
    response = http.get("/map/position", query_string={"lat": lat, "lon": lon})
    assert response.json == {"position": expected}


def test_geocode_route_requires_worker_and_setting(study):
    worker = CrowdHarness(study).create_worker()
    for token in (worker.token, "nobody"):
        assert worker.http.get(f"/w/{token}/geocode?q=x").status_code == 404


def test_countries_route_supports_gzip(http):
    compressed = http.get("/map/countries.json", headers={"Accept-Encoding": "gzip"}).data
    assert json.loads(gzip.decompress(compressed)) == http.get("/map/countries.json").json


def test_study_image_overrides_default_image(http, study):
    (study.folder / "pictures").mkdir()
    (study.folder / "pictures" / "signs.svg").write_text("<svg/>")
    assert http.get("/pictures/signs.svg").text == "<svg/>"
    assert "Allowed" in http.get("/pictures/rules.svg").text
    assert http.get("/pictures/..%2Fstudy.toml").status_code == 404


@pytest.mark.parametrize("beep_count", [2, 3, 4])
def test_audio_check_contains_requested_beep_count(http, tmp_path, beep_count):
    url, path = f"/sound-check/{beep_count}.m4a", tmp_path / "beeps.m4a"
    assert http.get(url, headers={"Range": "bytes=0-1"}).status_code == 206
    path.write_bytes(http.get(url).data)
    waveform = read_sound(path, 8000)
    is_loud = abs(waveform[: len(waveform) // 200 * 200]).reshape(-1, 200).max(axis=1) > 0.05
    assert (is_loud[1:] & ~is_loud[:-1]).sum() == beep_count
