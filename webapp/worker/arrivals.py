"""The entry route for workers from a platform, which verifies them and redirects to their page."""

import threading

from flask import Blueprint, current_app, redirect, request
from werkzeug import Response

from geobaseline.hits.errors import InvalidStateError, UnknownWorkerError
from geobaseline.hits.recruiters.protocol import PlatformError
from geobaseline.task.completion import admit_arrival, get_posting_by_key
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page import render_notice

RETRY_SECONDS = 3

blueprint = Blueprint("worker_arrivals", __name__)
# Limits concurrent platform requests, so that a slow platform cannot block every server thread.
_platform_check_semaphore = threading.BoundedSemaphore(2)


@blueprint.get("/arrive/<posting_key>")
def receive_arrival(posting_key: str) -> Response:
    """Verify the submission in the query string against the posting with `posting_key`."""
    if not _platform_check_semaphore.acquire(blocking=False):
        return _render_retry_notice()
    try:
        study = get_current_study()
        token = admit_arrival(study, get_posting_by_key(study, posting_key), request.args)
    except UnknownWorkerError:
        return render_notice("arrival.unknown", 403)
    except InvalidStateError:
        return render_notice("arrival.over", 410)
    except PlatformError as error:
        current_app.logger.error("Cannot verify a worker's submission. %s", error)
        return _render_retry_notice()
    finally:
        _platform_check_semaphore.release()
    if token is None:
        return render_notice("arrival.preview")
    response = redirect(f"/w/{token}/", 303)
    response.cache_control.no_store = True
    return response


def _render_retry_notice() -> Response:
    response = render_notice("arrival.busy", 503)
    response.headers["Refresh"] = response.headers["Retry-After"] = str(RETRY_SECONDS)
    return response
