"""Listing Wikimedia Commons against a fake API, and parsing its pages."""

import pytest
from flask import Response

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.collections import commons as commons_module
from geobaseline.corpus.collections.commons import CommonsCollection
from geobaseline.corpus.collections.commons_pages import parse_video_page
from geobaseline.corpus.collections.videos import Circle
from tests.support.collections import (
    make_429_response,
    make_api_error,
    make_commons_page,
    serve_commons,
)

API_URL = "http://127.0.0.1/w/api.php"
PAGES = [make_commons_page(page_id) for page_id in range(1, 8)]


def iter_listings(endpoint, cache_directory, circles=(), contact="ana@example.org"):
    return CommonsCollection(endpoint, contact).iter_listings(
        cache_directory, circles, ignore_progress
    )


def make_page_with_info(**changes):
    page = make_commons_page(1)
    page["videoinfo"][0] |= changes
    return page


def test_listing_follows_batch_and_property_continuations(tmp_path):
    with serve_commons(PAGES, {}) as (endpoint, server):
        (videos,) = iter_listings(endpoint, tmp_path)
    assert [video.id for video in videos] == [f"M{page_id}" for page_id in range(1, 8)]
    assert videos[0]._asdict() == {
        "id": "M1",
        "lat": 48.85837,
        "lon": 2.29448,
        "user": "Uploader 1",
        "title": "Tram 1",
        "tags": "Trams,Paris France",
        "description": "A tram at dusk",
        "licence": "CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0",
        "credit": "Author & co 1, https://commons.example/wiki/File:Tram_1.ogv",
        "precise": True,
        "locator": endpoint.replace("w/api.php", "files/1/480p.webm"),
    }
    agent = server.requests[0]["HTTP_USER_AGENT"]
    assert agent.startswith("geobaseline/") and "(ana@example.org) python-requests/" in agent


@pytest.mark.parametrize(
    "page",
    [
        make_commons_page(
            1, coordinates=[{"lat": 1.2, "lon": 3.4, "globe": "earth", "primary": True}]
        ),
        make_commons_page(
            1, coordinates=[{"lat": 1.2, "lon": 3.4, "globe": "mars", "type": "camera"}]
        ),
        make_commons_page(1, videoinfo=[]),
        make_page_with_info(extmetadata=[]),
        make_page_with_info(duration=10**5, size=10**10),
    ],
)
def test_parse_video_page_rejects_unusable_pages(page):
    assert parse_video_page(page, API_URL) is None


def test_parse_video_page_falls_back_to_smaller_or_original_file():
    assert parse_video_page(make_page_with_info(duration=6000), API_URL).locator.endswith(
        "/240p.webm"
    )
    assert parse_video_page(make_page_with_info(derivatives=[]), API_URL).locator.endswith(
        "/original.ogv"
    )


@pytest.mark.parametrize("position", [(51, 9), (48.85, 2.35), (48.833333, -2.366667)])
def test_parse_video_page_marks_rounded_coordinates_imprecise(position):
    assert not parse_video_page(make_commons_page(1, *position), API_URL).precise


def test_listing_retries_transient_errors_with_backoff(tmp_path, sleep_durations):
    with serve_commons(PAGES, {}) as (endpoint, server):
        busy = make_api_error("cirrussearch-too-busy-error")
        server.queue_faults(
            "api", make_api_error("maxlag"), make_429_response(42), busy, "truncate"
        )
        assert len(next(iter_listings(endpoint, tmp_path))) == 7
    assert sleep_durations == [5, 42, 20, 1]


def test_listing_limits_anonymous_requests_to_ten_per_minute(tmp_path, sleep_durations):
    with serve_commons(PAGES[:6], {}, batch_size=1) as (endpoint, server):
        next(iter_listings(endpoint, tmp_path, contact=""))
    assert len(server.requests) == 12
    assert sleep_durations == [pytest.approx(60, abs=0.1)]  # Before the 11th request.


def test_listing_resumes_after_interruption(tmp_path):
    with serve_commons(PAGES, {}) as (endpoint, server):
        server.queue_faults("api", None, None, make_429_response(86_400))
        with pytest.raises(InputError, match=r"429.*Run the same command later"):
            next(iter_listings(endpoint, tmp_path))
        for expected_request_count in (4, 0):
            server.requests.clear()
            assert len(next(iter_listings(endpoint, tmp_path))) == 7
            assert len(server.requests) == expected_request_count


@pytest.mark.parametrize(
    ("error_response", "expected_message"),
    [
        (make_api_error("badvalue"), "Error badvalue"),
        (Response("<html>"), "not from a MediaWiki API"),
        (Response("", 403), "403"),
    ],
)
def test_listing_reports_search_errors(tmp_path, error_response, expected_message):
    with (
        serve_commons(PAGES, {}) as (endpoint, server),
        pytest.raises(InputError, match=expected_message),
    ):
        server.queue_faults("api", error_response)
        next(iter_listings(endpoint, tmp_path))


def test_listing_searches_by_area_beyond_result_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(commons_module, "MAX_SEARCH_RESULTS", 3)
    locations = [(48.9, 2.3), (52.5, 13.4), (41.9, 12.5), (55.7, 37.6), (-33.9, 151.2), (89, -179)]
    pages = [
        make_commons_page(page_id, *coordinates) for page_id, coordinates in enumerate(locations)
    ]
    with serve_commons(pages, {}, max_results=3) as (endpoint, _):
        assert [len(videos) for videos in iter_listings(endpoint, tmp_path)] == [3, 6]


def test_listing_restricts_search_to_circles(tmp_path):
    with serve_commons([*PAGES, make_commons_page(9, 35.681, 139.767)], {}) as (endpoint, _):
        (videos,) = iter_listings(endpoint, tmp_path, circles=[Circle(35.7, 139.7, 50)])
    assert [video.id for video in videos] == ["M9"]
