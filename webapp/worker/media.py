"""The route that sends a worker the media of the steps that they have reached, and no others."""

from flask import Blueprint, abort, current_app, redirect
from werkzeug import Response

from geobaseline.hits.worker_state import can_download
from geobaseline.webapp.byte_ranges import send_media
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("worker_media", __name__)


@blueprint.get("/w/<token>/media/<name>")
def send_step_media(token: str, name: str) -> Response:
    """Send the media file `name` to the worker with `token`, or redirect to a presigned URL."""
    study = get_current_study()
    with study.database.begin_read() as connection:
        if not can_download(connection, token, name):
            abort(404)
    if bucket := current_app.extensions["bucket"]:
        response = redirect(bucket.create_presigned_url(name))
        response.cache_control.no_store = True
        return response
    return send_media(study.media_directory / name)
