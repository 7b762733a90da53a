"""Views that receive chunked uploads, and that monitor and stop background jobs."""

from typing import Any, get_args

from flask import Blueprint, Response, jsonify, render_template, request

from geobaseline import jobs
from geobaseline.jobs import uploads
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("jobs", __name__)

JOB_PATH = f"/jobs/<any({', '.join(map(repr, get_args(jobs.JobKind)))}):kind>"


@blueprint.get(JOB_PATH)
def show_job(kind: jobs.JobKind) -> str:
    """Return the HTML fragment with the progress or result of the latest job of `kind`."""
    return render_template("console/job.html", job=jobs.get_latest_job(get_current_study(), kind))


@blueprint.post(f"{JOB_PATH}/stop")
def stop_job(kind: jobs.JobKind) -> Response:
    """Stop the running job of `kind`."""
    jobs.stop_job(get_current_study(), kind)
    return jsonify({})


@blueprint.post("/uploads")
def create_upload() -> Response:
    """Create an upload batch, and return its id and the chunk size in bytes."""
    return jsonify(batch=uploads.create_batch(get_current_study()), piece_bytes=uploads.CHUNK_BYTES)


@blueprint.put("/uploads/<batch_id>/<int:offset>")
def upload_chunk(batch_id: str, offset: int) -> Response:
    """Write the request body at byte `offset` of a file in the batch `batch_id`."""
    file_name = request.args["name"]
    uploads.write_chunk(get_current_study(), batch_id, file_name, offset, request.get_data())
    return jsonify({})


@blueprint.url_value_preprocessor
def raise_chunk_size_limit(endpoint: str | None, url_values: dict[str, Any] | None) -> None:
    """Allow a body of one chunk if `endpoint` is `upload_chunk`, whatever its `url_values`.

    This must run before the CSRF check, which opens the request body under the current limit.
    """
    if endpoint == "console.jobs.upload_chunk":
        request.max_content_length = uploads.CHUNK_BYTES
