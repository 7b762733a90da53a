"""The map's JSON routes: gazetteer search, coordinate parsing, town labels and geocoding."""

import functools
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict
from threading import Lock
from typing import TYPE_CHECKING, NotRequired, TypedDict

from flask import Blueprint, abort, request
from pebble import concurrent

from geobaseline.corpus.coordinates import parse_coordinate, parse_coordinate_pair
from geobaseline.corpus.sphere import wrap_longitude
from geobaseline.hits.workers import find_worker
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page_content import get_page_content

if TYPE_CHECKING:
    from geobaseline.corpus.gazetteer.search import GazetteerSearch
    from geobaseline.task.geocoder import Geocoder

LOAD_TIMEOUT_SECONDS = 0.05
MAX_TOWNS = 150
MAX_QUERY_LENGTH = 200
ENTRY_FIELDS = ("label", "kind", "lat", "lon", "radius_km")

blueprint = Blueprint("worker_map_search", __name__)

# `functools.cache` may call its function twice under concurrency. These locks prevent a second
# gazetteer load, and a second geocoder with a rate limit of its own.
_search_lock = Lock()
_geocoder_lock = Lock()


class SearchResponse(TypedDict):
    """The results of a search."""

    places: Sequence[object]
    busy: NotRequired[bool]  # The page should retry in a moment.
    failed: NotRequired[bool]  # The geocoder failed, as opposed to finding nothing.


class CoordinatesResponse(TypedDict):
    """A latitude and longitude in degrees, or None if the input could not be parsed."""

    position: tuple[float, float] | None


BUSY_RESPONSE: SearchResponse = {"places": [], "busy": True}


def preload_search() -> Future[GazetteerSearch]:
    """Start loading the gazetteer, whose first build is slow, and return the load's future."""
    with _search_lock:
        return _load_search()


@blueprint.get("/map/search")
def search_gazetteer() -> SearchResponse:
    """Return the gazetteer entries that match the query `q`, or the coordinates in it."""
    query = request.args.get("q", "")
    if coordinates := parse_coordinate_pair(query):
        lat, lon = coordinates
        return {"places": [{"label": f"{lat:.5f}, {lon:.5f}", "lat": lat, "lon": lon}]}
    if not (gazetteer_search := _get_loaded_search()):
        return BUSY_RESPONSE
    return {
        "places": [
            {name: getattr(match.entry, name) for name in ENTRY_FIELDS}
            | {"also": match.name if match.name != match.entry.name else ""}
            for match in gazetteer_search.find_matches(query)
        ]
    }


@blueprint.get("/map/position")
def parse_coordinate_inputs() -> CoordinatesResponse:
    """Parse the `lat` and `lon` inputs. Either may contain both coordinates, or a map link."""
    raw_lat, raw_lon = request.args.get("lat", ""), request.args.get("lon", "")
    try:
        lat, lon = parse_coordinate(raw_lat, "latitude"), parse_coordinate(raw_lon, "longitude")
    except ValueError:
        return {"position": parse_coordinate_pair(raw_lat) or parse_coordinate_pair(raw_lon)}
    return {"position": (lat, wrap_longitude(lon)) if abs(lat) <= 90 and abs(lon) < 1e4 else None}


@blueprint.get("/map/towns")
def list_towns() -> SearchResponse:
    """Return the largest towns within the requested bounds, to label the built-in map."""
    bounds = [request.args.get(side, 0.0, float) for side in ("south", "west", "north", "east")]
    if not (gazetteer_search := _get_loaded_search()):
        return BUSY_RESPONSE
    return {"places": gazetteer_search.find_towns_in_box(*bounds, limit=MAX_TOWNS)}


@blueprint.get("/w/<token>/geocode")
def geocode_query(token: str) -> SearchResponse:
    """Return the online geocoder's results for the query `q`.

    A worker's `token` is required, so that outsiders cannot use up the study's rate limit.
    """
    from geobaseline.task.geocoder import GeocoderBusyError, GeocoderUnavailableError

    with get_current_study().database.begin_read() as connection:
        find_worker(connection, token)
    settings = get_page_content().settings
    if not settings.map.geocoder:
        abort(404)
    contact = settings.study.contact or settings.server.public_url
    with _geocoder_lock:
        geocoder = _get_geocoder(settings.map.geocoder, settings.map.geocoder_url, contact)
    try:
        results = geocoder.geocode_query(request.args.get("q", "")[:MAX_QUERY_LENGTH])
    except GeocoderBusyError:
        return BUSY_RESPONSE
    except GeocoderUnavailableError:
        return {"places": [], "failed": True}
    return {"places": [asdict(result) for result in results]}


@functools.cache
def _get_geocoder(service: str, url: str, contact: str) -> Geocoder:
    from geobaseline.task.geocoder import Geocoder

    return Geocoder(service, url, contact)


def _get_loaded_search() -> GazetteerSearch | None:
    """Return the search, or None while it loads: waiting would block threads that store answers.

    If the load failed, its exception is raised here.
    """
    future = preload_search()
    return future.result() if wait([future], LOAD_TIMEOUT_SECONDS).done else None


@functools.cache
@concurrent.thread(daemon=True)
def _load_search() -> GazetteerSearch:
    from geobaseline.corpus.gazetteer import load_gazetteer
    from geobaseline.corpus.gazetteer.search import GazetteerSearch

    return GazetteerSearch(load_gazetteer())
