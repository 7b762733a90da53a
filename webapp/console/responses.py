"""The console's redirects, error responses and security headers."""

from typing import Any

from flask import Blueprint, flash, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from geobaseline.core.errors import InputError

MAX_MESSAGE_LENGTH = 600  # A flashed message must fit in the session cookie.
CSRF_ERROR_MESSAGE = "This form has expired, so nothing was changed. Reload the page."
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_ajax_request() -> bool:
    """Return whether the console's JavaScript sent the request, instead of a page navigation."""
    return request.headers.get("X-Requested-With") == "console"


def redirect_with_message(message: str, endpoint: str, **url_values: Any) -> Response:
    """Redirect to `endpoint` with `url_values`, and flash `message` there unless it is empty."""
    if message:
        flash(message[:MAX_MESSAGE_LENGTH])
    return redirect(url_for(endpoint, **url_values), 303)


def convert_ajax_redirect(response: Response) -> Response:
    """Turn `response` into JSON with a `location` if it redirects an AJAX request.

    `fetch` would follow the redirect, which would consume the flashed message.
    """
    if response.status_code == 303 and is_ajax_request():
        response.set_data(jsonify(location=response.headers.pop("Location")).get_data())
        response.status_code, response.mimetype = 200, "application/json"
    return response


def add_security_headers(response: Response) -> Response:
    """Add the `SECURITY_HEADERS` that `response` lacks, and forbid caching and framing."""
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Cache-Control"] = "no-store"  # No page stays cached after sign-out.
    response.headers["Content-Security-Policy"] += "; frame-ancestors 'none'"
    return response


def register_error_handlers(blueprint: Blueprint) -> None:
    """Make `blueprint` report expected errors as a page, or as JSON to an AJAX request."""
    blueprint.register_error_handler(InputError, lambda error: _render_error(str(error), 400))
    blueprint.register_error_handler(OSError, lambda error: _render_error(str(error), 503))
    blueprint.register_error_handler(CSRFError, lambda _: _render_error(CSRF_ERROR_MESSAGE, 403))
    blueprint.register_error_handler(
        HTTPException, lambda error: _render_error(error.description, error.code)
    )


def _render_error(message: str, status: int) -> ResponseReturnValue:
    if is_ajax_request():
        return {"error": message}, status
    return render_template("console/error.html", message=message), status
