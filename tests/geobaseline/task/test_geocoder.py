"""Tests of the geocoder client against fake Nominatim and Photon servers."""

import pytest

from geobaseline.task.geocoder import (
    Geocoder,
    GeocoderBusyError,
    GeocoderResult,
    GeocoderUnavailableError,
)
from tests.support.fake_map_services import FakeMapServices
from tests.support.loopback import serve_wsgi_app
from tests.support.rate_limits import patch_rate_limit_clock


@pytest.fixture
def map_services():
    return FakeMapServices()


@pytest.fixture(params=["nominatim", "photon"])
def geocoder(request, map_services, clock, monkeypatch):
    patch_rate_limit_clock(monkeypatch, clock)
    with serve_wsgi_app(map_services.app) as base_url:
        yield Geocoder(request.param, base_url + "/", "labö@example.org", clock)


def test_geocoder_sends_user_agent_and_caches_queries(geocoder, map_services):
    for query in ("rua da prata", " Rua  da Prata"):
        assert geocoder.geocode_query(query) == [
            GeocoderResult("Rua da Prata, Lisboa", 38.7104, -9.1369)
        ]
    (request,) = map_services.requests
    assert request["User-Agent"].startswith("geobaseline/")
    assert "@example.org" in request["User-Agent"]


def test_geocoder_sends_one_request_per_second(geocoder, map_services, clock):
    assert geocoder.geocode_query("first") == []
    clock.advance(seconds=0.9)
    with pytest.raises(GeocoderBusyError):
        geocoder.geocode_query("second")
    clock.advance(seconds=0.2)
    geocoder.geocode_query("second")
    assert len(map_services.requests) == 2


@pytest.mark.parametrize(
    "response", [("", 500), "<html>", {"features": [1], "lat": "x", "lon": "y"}]
)
def test_geocoder_raises_on_failure_and_does_not_cache_it(geocoder, map_services, clock, response):
    map_services.error_response = response
    with pytest.raises(GeocoderUnavailableError):
        geocoder.geocode_query("prata")
    map_services.error_response = None
    clock.advance(seconds=2)
    assert geocoder.geocode_query("prata")


@pytest.mark.parametrize("response", [("", 429, {"Retry-After": "120"}), ("", 403)])
def test_geocoder_backs_off_after_rejection(geocoder, map_services, clock, response):
    map_services.error_response = response
    for _ in range(2):
        with pytest.raises(GeocoderUnavailableError):
            geocoder.geocode_query("prata")
        clock.advance(seconds=100)
    assert len(map_services.requests) == 1
    map_services.error_response = None
    clock.advance(minutes=10)
    assert geocoder.geocode_query("prata")
