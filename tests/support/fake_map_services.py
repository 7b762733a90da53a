"""Fakes of a tile server and of the Nominatim and Photon geocoders."""

import io

from flask import Flask, request
from PIL import Image


class FakeMapServices:
    """A WSGI `app` for all three services, which records each request in `requests`."""

    def __init__(self):
        self.requests = []
        self.error_response = None  # If set, the Flask response to every request.
        self.app = app = Flask("map services")
        app.before_request(self._record_request)
        app.add_url_rule("/<int:z>/<int:x>/<int:y>.png", "tile", _render_tile)
        app.add_url_rule("/search", "nominatim", _search_nominatim)
        app.add_url_rule("/api", "photon", _search_photon)

    def _record_request(self):
        self.requests.append({"query": request.args.get("q"), **request.headers})
        return self.error_response


def _render_tile(z, x, y):
    buffer = io.BytesIO()
    Image.new("RGB", (256, 256), "lightgreen").save(buffer, "png")
    return buffer.getvalue(), {"Content-Type": "image/png"}


def _search_nominatim():
    result = {"display_name": "Rua da Prata, Lisboa", "lat": "38.7104", "lon": "-9.1369"}
    return [result] if "prata" in request.args["q"] else []


def _search_photon():
    result = {
        "geometry": {"type": "Point", "coordinates": [-9.1369, 38.7104]},
        "properties": {"name": "Rua da Prata", "city": "Lisboa"},
    }
    return {"features": [result] if "prata" in request.args["q"] else []}
