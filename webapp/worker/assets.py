"""Assets that are the same for every worker, and that Flask's static route cannot serve."""

import functools
import gzip
import mimetypes
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from flask import Blueprint, Response, current_app, request, send_from_directory
from werkzeug.exceptions import NotFound
from xstatic.pkg.leaflet import BASE_DIR as LEAFLET_DIRECTORY

from geobaseline.task.texts import IMAGES_DIRECTORY
from geobaseline.webapp.context import get_current_study

CACHE_SECONDS = 24 * 60 * 60
SAMPLE_RATE = 22_050

blueprint = Blueprint("worker_assets", __name__)

# The Windows registry may map .js to another type, with which browsers refuse to load modules.
mimetypes.add_type("text/javascript", ".js")


@blueprint.get("/leaflet/<path:name>")
def send_leaflet_file(name: str) -> Response:
    """Send the file `name` of the Leaflet library."""
    return send_from_directory(LEAFLET_DIRECTORY, name, max_age=CACHE_SECONDS)


@blueprint.get("/map/countries.json")
def send_country_borders() -> Response:
    """Send the built-in map's borders, compressed if the client accepts gzip."""
    if "gzip" not in request.accept_encodings:
        return current_app.send_static_file("map/countries.json")
    headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
    response = Response(_compress_countries(), mimetype="application/json", headers=headers)
    response.cache_control.max_age = CACHE_SECONDS
    return response


@blueprint.get(f"/{IMAGES_DIRECTORY}/<name>")
def send_image(name: str) -> Response:
    """Send the illustration `name`. The study's file takes precedence over the package's."""
    try:
        response = send_from_directory(get_current_study().folder / IMAGES_DIRECTORY, name)
    except NotFound:
        response = current_app.send_static_file(f"worker/pictures/{name}")
    response.headers["Content-Security-Policy"] = "sandbox"  # An SVG file can contain scripts.
    return response


@blueprint.get("/sound-check/<int(min=1, max=5):beep_count>.m4a")
def send_audio_check(beep_count: int) -> Response:
    """Send an audio file with `beep_count` beeps."""
    audio_bytes = _generate_beeps(beep_count)
    response = Response(audio_bytes, mimetype="audio/mp4")
    response.make_conditional(request, accept_ranges=True, complete_length=len(audio_bytes))
    return response


@functools.cache
def _compress_countries() -> bytes:
    return gzip.compress((files("geobaseline.static") / "map" / "countries.json").read_bytes(), 6)


@functools.cache
def _generate_beeps(beep_count: int) -> bytes:
    """Encode `beep_count` beeps like the study's audio, so that the check also tests the codec."""
    from geobaseline.corpus.media import encode  # Slow to import.

    times = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * (times - 0.4)  # Starts after 0.4 s, because wireless headphones drop the start.
    envelope = np.clip(4 * np.sin(2 * np.pi * phase), 0, 1) * (phase > 0) * (phase < beep_count)
    waveform = (0.2 * envelope * np.sin(2 * np.pi * 660 * times)).astype(np.float32)
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "beeps.m4a"
        with encode.create_mp4(path) as container:
            audio_stream = encode.add_audio_track(container, SAMPLE_RATE, 1)
            encode.interleave_packets(
                container, encode.encode_audio(audio_stream, [waveform[None]])
            )
        return path.read_bytes()
