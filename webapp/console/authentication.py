"""Console sessions, CSRF protection, and sign-in by the study's secret or a signed link.

Failed attempts are rate-limited per client, but cannot lock the researcher out: a link is never
rate-limited, and a browser that has signed in before has its own limit.
"""

import hashlib
import secrets
import threading
from datetime import timedelta
from typing import Literal

from flask import (
    Blueprint,
    Flask,
    Request,
    abort,
    current_app,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from itsdangerous import BadData, URLSafeSerializer
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from werkzeug import Response

from geobaseline.core.errors import InputError
from geobaseline.study import SECRET_FILE, Study
from geobaseline.webapp.console.forms import ConsoleForm, TextField
from geobaseline.webapp.console.responses import is_ajax_request
from geobaseline.webapp.context import get_current_study

URL_PREFIX = "/console"
PUBLIC_ENDPOINTS = {"console.authentication.show_sign_in", "console.authentication.sign_in"}
LANDING_PATHS = {"overview": "/", "report": "/report/index.html"}

MIN_SECRET_LENGTH = 32
SESSION_LIFETIME = timedelta(hours=12)  # From sign-in, or from the last change.
LINK_LIFETIME_SECONDS = 60 * 60
BROWSER_COOKIE_SECONDS = 365 * 24 * 60 * 60

MAX_FAILED_ATTEMPTS = 5
ATTEMPT_WINDOW_MINUTES = 5
FAILED_ATTEMPT_LIMIT = RateLimitItemPerMinute(MAX_FAILED_ATTEMPTS, ATTEMPT_WINDOW_MINUTES)

blueprint = Blueprint("authentication", __name__)

# Not passed the app, because `init_app` would add a hook to every worker request too.
_csrf_protection = CSRFProtect()
# Makes testing the limit and recording a failure one step, so parallel attempts cannot exceed it.
_attempt_lock = threading.Lock()


class SignInForm(ConsoleForm):
    """The signed token of a sign-in link, and the path to open after sign-in."""

    ticket = TextField()
    next = TextField()


class ConsoleSessionInterface(SecureCookieSessionInterface):
    """A cookie session that exists only below `URL_PREFIX`, so worker pages set no cookie."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Return the session of `request`, or None if it is not a console request of `app`."""
        return super().open_session(app, request) if request.path.startswith(URL_PREFIX) else None

    def get_cookie_secure(self, app: Flask) -> bool:
        """Return whether sign-in to `app` used HTTPS, which not every proxy reports per request."""
        return bool(session.get("https"))


def configure_authentication(app: Flask, study: Study) -> None:
    """Set up the sessions, CSRF protection and sign-in rate limit of `app` for `study`.

    Raises:
        InputError: The study's secret is shorter than `MIN_SECRET_LENGTH`. The sign-in page gives
            anyone a signed cookie, against which a short secret could be brute-forced offline.
    """
    if len(study.secret) < MIN_SECRET_LENGTH:
        raise InputError(
            f"{study.folder / SECRET_FILE} has fewer than {MIN_SECRET_LENGTH} characters, and "
            "could be guessed. Delete the file to generate a new secret."
        )
    app.session_interface = ConsoleSessionInterface()
    # The moving-window strategy would keep a key for every client until the server restarts.
    app.extensions["sign_in_limiter"] = FixedWindowRateLimiter(MemoryStorage())
    app.config.update(
        SECRET_KEY=study.secret,
        # Cookies ignore ports, so two studies on one host need different cookie names.
        SESSION_COOKIE_NAME=f"console-{hashlib.sha256(study.secret.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_PATH=URL_PREFIX,
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=SESSION_LIFETIME,
        # Otherwise a page's background refresh could restore the cookie after sign-out.
        SESSION_REFRESH_EACH_REQUEST=False,
        WTF_CSRF_METHODS={"POST", "PUT", "PATCH", "DELETE", "OPTIONS"},
        WTF_CSRF_FIELD_NAME="csrf_token",
        WTF_CSRF_HEADERS=["X-CSRF-Token"],
        WTF_CSRF_TIME_LIMIT=None,
        # The strict check compares Referer with Host, which a reverse proxy may rewrite.
        WTF_CSRF_SSL_STRICT=False,
    )


def is_signed_in() -> bool:
    """Return whether the current request has a researcher's session."""
    return session.get("researcher") is True


def require_sign_in() -> Response | None:
    """Redirect or reject a request that has no session, unless its endpoint is public.

    Loopback clients are not exempt, because every request is local behind a reverse proxy.
    """
    if request.endpoint in PUBLIC_ENDPOINTS or is_signed_in():
        return None
    if request.method not in ("GET", "HEAD") or is_ajax_request():
        abort(403, "You are not signed in. Reload the page to sign in.")
    next_path = request.full_path.rstrip("?")
    return redirect(url_for("console.authentication.show_sign_in", next=next_path), 303)


def require_csrf_token() -> None:
    """Raise `CSRFError` if the request may change something and has no valid CSRF token."""
    _csrf_protection.protect()


def build_sign_in_url(
    study: Study, base_url: str, landing_page: Literal["overview", "report"] = "overview"
) -> str:
    """Return a URL below `base_url` that signs in to `study` and opens `landing_page`.

    The URL works for anyone who has it, for `LINK_LIFETIME_SECONDS`.
    """
    expires_at = int(study.database.clock()) + LINK_LIFETIME_SECONDS
    payload = [expires_at, landing_page, base_url.startswith("https:")]
    token = _create_serializer(study, "link").dumps(payload)
    return f"{base_url.rstrip('/')}{URL_PREFIX}/sign-in?ticket={token}"


@blueprint.get("/sign-in")
def show_sign_in() -> ResponseReturnValue:
    """Sign in with the link's token, or show the form if the URL has none."""
    study = get_current_study()
    if not (token := SignInForm.parse_request().ticket.data):
        return redirect(_get_next_path(), 303) if is_signed_in() else _render_sign_in_form()
    try:
        expires_at, landing_page, https = _create_serializer(study, "link").loads(token)
    except BadData:
        return _render_sign_in_form("This link is incomplete, or is for another study."), 403
    landing_path = URL_PREFIX + LANDING_PATHS[landing_page]
    if study.database.clock() < expires_at:
        return _complete_sign_in(landing_path, https=https)
    if is_signed_in():
        return redirect(landing_path, 303)
    return _render_sign_in_form("This link is over an hour old."), 403


@blueprint.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    """Sign in with the study's secret, unless the client has too many failed attempts."""
    limiter: FixedWindowRateLimiter = current_app.extensions["sign_in_limiter"]
    client_id = _get_browser_id() or request.remote_addr or ""
    submitted_secret = request.form.get("secret", "").strip().encode()
    with _attempt_lock:
        if not limiter.test(FAILED_ATTEMPT_LIMIT, client_id):
            message = (
                f"Too many failed attempts. Wait {ATTEMPT_WINDOW_MINUTES} minutes, or use a link."
            )
            headers = {"Retry-After": str(FAILED_ATTEMPT_LIMIT.get_expiry())}
            return _render_sign_in_form(message), 429, headers
        if not secrets.compare_digest(submitted_secret, get_current_study().secret.encode()):
            limiter.hit(FAILED_ATTEMPT_LIMIT, client_id)
            return _render_sign_in_form("That is not this study's secret."), 403
    return _complete_sign_in(_get_next_path(), https=(request.origin or "").startswith("https:"))


@blueprint.post("/sign-out")
def sign_out() -> Response:
    """End this browser's session."""
    session.clear()
    return redirect(url_for(".show_sign_in"), 303)


def _render_sign_in_form(error_message: str = "") -> str:
    return render_template(
        "console/sign_in.html", error_message=error_message, next_path=_get_next_path()
    )


def _get_next_path() -> str:
    """Return the path to open after sign-in. It is always inside the console."""
    requested_path = SignInForm.parse_request().next.data
    is_console_path = requested_path.startswith(f"{URL_PREFIX}/") and requested_path.isprintable()
    return requested_path if is_console_path else f"{URL_PREFIX}/"


def _complete_sign_in(next_path: str, *, https: bool) -> Response:
    """Start a session and redirect to `next_path`. With `https`, the cookies are `Secure`."""
    https |= request.is_secure
    _start_session(https=https)
    browser_id = _get_browser_id() or secrets.token_hex(8)
    response = redirect(next_path, 303)
    response.set_cookie(
        _get_browser_cookie_name(),
        _create_serializer(get_current_study(), "browser").dumps(browser_id),
        max_age=BROWSER_COOKIE_SECONDS,
        path=url_for(".show_sign_in"),
        secure=https,
        httponly=True,
        samesite="Lax",
    )
    return response


def _start_session(*, https: bool) -> None:
    # An existing session keeps its CSRF token, so that forms in other tabs stay valid.
    csrf_token = session.get("csrf_token") if is_signed_in() else None
    session.clear()
    session.update(researcher=True, https=https)
    if csrf_token:
        session["csrf_token"] = csrf_token
    session.permanent = True


def _get_browser_id() -> str:
    """Return the id that an earlier sign-in gave this browser, or "" if it has none."""
    cookie = request.cookies.get(_get_browser_cookie_name(), "")
    try:
        return _create_serializer(get_current_study(), "browser").loads(cookie)
    except BadData:
        return ""


def _get_browser_cookie_name() -> str:
    return f"{current_app.config['SESSION_COOKIE_NAME']}-browser"


def _create_serializer(study: Study, purpose: str) -> URLSafeSerializer:
    return URLSafeSerializer(study.secret, salt=f"console {purpose}")
