"""Fake Wikimedia Commons and Multimedia Commons servers, with fault injection."""

import re
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import quote_plus

import boto3
from flask import Flask, Response, request
from limits.storage import memory
from moto.server import create_backend_app

from geobaseline.corpus.collections import transfers
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.corpus.tables.yfcc import compute_media_hash
from tests.support.loopback import serve_wsgi_app


def install_fake_clock(monkeypatch):
    """Make the clients' sleeps advance a fake clock, and return the list of their durations."""
    sleep_durations = []

    def get_time():
        return 1e6 + sum(sleep_durations)

    monkeypatch.setattr(transfers, "sleep", sleep_durations.append)
    monkeypatch.setattr(transfers, "time", get_time)
    monkeypatch.setattr(memory, "time", SimpleNamespace(time=get_time))
    return sleep_durations


class FaultInjector:
    """WSGI middleware that records requests and injects queued faults, each of them once.

    A fault is a `Response`, "truncate" (send half the body), "ignore range", or None (no fault).
    """

    def __init__(self, app):
        self.app = app
        self.requests = []
        self._queues = defaultdict(list)

    def queue_faults(self, path_part, *injected_faults):
        """Queue `injected_faults` for the next requests whose path contains `path_part`."""
        self._queues[path_part] += injected_faults

    def __call__(self, environ, start_response):
        self.requests.append(dict(environ))
        queues = (f for part, f in self._queues.items() if f and part in environ["PATH_INFO"])
        fault = next(queues, [None]).pop(0)
        if isinstance(fault, Response):
            return fault(environ, start_response)
        if fault == "ignore range":
            del environ["HTTP_RANGE"]
        body = b"".join(self.app(environ, start_response))
        return [body[: len(body) // 2] if fault == "truncate" else body]


def make_429_response(seconds):
    """Return an HTTP 429 response with a Retry-After of `seconds`."""
    return Response("Slow down", 429, {"Retry-After": str(seconds)})


def make_api_error(code):
    """Return a MediaWiki error response with `code`, which has HTTP status 200."""
    return Response(f'{{"error": {{"code": "{code}", "info": "Error {code}"}}}}', 200)


def make_commons_page(page_id, lat=48.85837, lon=2.29448, user=None, **changes):
    """Return the API's page object for `page_id`, with `changes` overriding its keys."""
    derivatives = [
        {"src": f"/files/{page_id}/{height}p.webm", "type": 'video/webm; codecs="vp9, opus"'}
        | {"height": height, "bandwidth": 2000 * height, "transcodekey": f"{height}p.vp9.webm"}
        for height in (240, 480, 1080)
    ]
    metadata = {
        "LicenseShortName": "CC BY-SA 4.0",
        "LicenseUrl": "https://creativecommons.org/licenses/by-sa/4.0",
        "Artist": f'<a href="//commons.example/wiki/User:{page_id}">Author &amp; co {page_id}</a>',
        "ImageDescription": "<style>p {}</style><p>A tram</p><p>at <b>dusk</b></p>",
    }
    info = {
        "user": user or f"Uploader {page_id}",
        "url": f"/files/{page_id}/original.ogv",
        "descriptionurl": f"https://commons.example/wiki/File:Tram_{page_id}.ogv",
        "size": 10**6,
        "duration": 20,
        "extmetadata": {key: {"value": value} for key, value in metadata.items()},
        "derivatives": derivatives,
    }
    return {
        "pageid": page_id,
        "title": f"File:Tram {page_id}.ogv",
        "coordinates": [
            {"lat": 1.2345, "lon": 6.789, "primary": True, "globe": "earth", "type": "landmark"},
            {"lat": lat, "lon": lon, "primary": False, "globe": "earth", "type": "camera"},
        ],
        "categories": [{"ns": 14, "title": f"Category:{c}"} for c in ("Trams", "Paris, France")],
        "videoinfo": [info],
    } | changes


@contextmanager
def serve_commons(pages, files, *, batch_size=3, max_results=10_000):
    """Serve `pages` and `files` (bytes by page id). Yield the API's URL and its `FaultInjector`.

    Like the real API, it splits a batch's coordinates and categories across two responses.
    """
    app = Flask(__name__)

    @app.get("/w/api.php")
    def search():
        parameters = request.args
        expected = {"formatversion": "2", "maxlag": "5", "coprimary": "all"}
        assert {name: parameters[name] for name in expected} == expected
        hits = pages
        if near := re.search(r"nearcoord:(\d+)km,(\S+),(\S+)", parameters["gsrsearch"]):
            radius, *centre = map(float, near.groups())
            cameras = [page["coordinates"][-1] for page in pages]
            distances = [compute_distance_km(*centre, c["lat"], c["lon"]) for c in cameras]
            hits = [page for page, km in zip(pages, distances, strict=True) if km <= radius]
        offset = int(parameters.get("gsroffset", 0))
        if offset >= max_results:
            return make_api_error("cirrussearch-offset-too-large")
        is_second = "cocontinue" in parameters
        property_slice = slice(1, None) if is_second else slice(1)
        parts = [
            page
            | {
                "coordinates": page["coordinates"][property_slice],
                "categories": page["categories"][property_slice],
            }
            for page in hits[offset : offset + batch_size]
        ]
        payload = {"query": {"searchinfo": {"totalhits": len(hits)}, "pages": parts}}
        if parts and not is_second:
            return payload | {
                "continue": {"gsroffset": offset, "cocontinue": "1", "continue": "||"}
            }
        for part in parts:
            del part["videoinfo"]
        if offset + batch_size < len(hits):
            payload["continue"] = {"gsroffset": offset + batch_size, "continue": "gsroffset||"}
        return payload | {"batchcomplete": True}

    @app.get("/files/<int:page_id>/<name>")
    def get_file(page_id, name):
        if page_id not in files:
            return "File not found", 404
        content = files[page_id]
        return Response(content).make_conditional(request, True, len(content))

    injector = FaultInjector(app)
    with serve_wsgi_app(injector) as server_url:
        yield f"{server_url}/w/api.php", injector


def _make_download_url(photo_id):
    return f"http://www.flickr.com/videos/someone/{photo_id}/play/orig/abc"


def make_yfcc_row(photo_id, lat=48.85837, lon=2.29448, user=None, accuracy=16, marker=1):
    """Return the line for `photo_id` in the 23-column metadata format."""
    user = user or f"{photo_id}@N00"
    text = [quote_plus(f"Nick {photo_id}"), "", "", "", "A+tram", "", "tram,s%C3%A3o+paulo", ""]
    page = f"http://www.flickr.com/photos/{user}/{photo_id}/"
    licence = ["Attribution License", "http://creativecommons.org/licenses/by/2.0/"]
    download_url = _make_download_url(photo_id)
    fields = [photo_id, user, *text, lon, lat, accuracy, page, download_url, *licence]
    return "\t".join(map(str, [*fields, 1, 2, "a", "b", "jpg", marker])) + "\n"


@contextmanager
def serve_multimedia_commons(files):
    """Serve `files` (bytes by photo id) from a bucket. Yield its URL and its `FaultInjector`."""
    injector = FaultInjector(create_backend_app("s3"))
    with serve_wsgi_app(injector) as server_url:
        bucket = boto3.resource("s3", endpoint_url=server_url).Bucket("multimedia-commons")
        bucket.create(ACL="public-read")
        for photo_id, content in files.items():
            name = compute_media_hash(_make_download_url(photo_id))
            key = f"data/videos/mp4/{name[:3]}/{name[3:6]}/{name}.mp4"
            bucket.put_object(Key=key, Body=content, ACL="public-read")
        injector.requests.clear()
        try:
            yield server_url, injector
        finally:
            bucket.objects.delete()
            bucket.delete()
