"""The open link, which creates a worker for each visitor who presses Start."""

import hmac
import secrets
import threading
from collections import OrderedDict
from typing import NamedTuple

from flask import Blueprint, current_app, redirect, request, url_for
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from werkzeug import Response

from geobaseline import links
from geobaseline.hits.errors import UnknownWorkerError
from geobaseline.study import Study
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page import render_notice, render_page
from geobaseline.webapp.worker.page_content import get_page_content

WINDOW_SECONDS = 600
MAX_JOINS_PER_IP = 500  # Per `WINDOW_SECONDS`; high to allow for NAT and proxies.
MAX_JOINS_TOTAL = 2000
MAX_VISIT_ID_LENGTH = 64

blueprint = Blueprint("worker_join", __name__, url_prefix="/join/<open_token>")


class JoinRecord(NamedTuple):
    """The worker that one submission of the join form created."""

    expires_at: float
    token: str


class JoinRateLimiter:
    """Rate-limited worker creation, in which a resubmitted form gets the same worker."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._lock = threading.Lock()
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._ip_limit = RateLimitItemPerSecond(MAX_JOINS_PER_IP, WINDOW_SECONDS, namespace="ip")
        self._total_limit = RateLimitItemPerSecond(MAX_JOINS_TOTAL, WINDOW_SECONDS)
        self._recent_joins: OrderedDict[tuple[str, str], JoinRecord] = OrderedDict()

    def admit_worker(self, open_token: str, visit_id: str, client_ip: str) -> str | None:
        """Return a new worker's token, or None if `client_ip` or the study is over its limit.

        For `WINDOW_SECONDS`, the same `open_token` and `visit_id` return the same token, and do
        not count against the limits.

        Raises:
            UnknownWorkerError: No running round has `open_token`.
        """
        with self._lock:
            now = self._study.database.clock()
            self._evict_expired_joins(now)
            if record := self._recent_joins.get((open_token, visit_id)):
                return record.token
            if not (
                self._limiter.test(self._ip_limit, client_ip)
                and self._limiter.test(self._total_limit)
            ):
                return None
            # Only a successful join counts, so requests to an invalid link cannot use up a limit.
            token = links.join_by_open_link(self._study, open_token)
            self._limiter.hit(self._ip_limit, client_ip)
            self._limiter.hit(self._total_limit)
            self._recent_joins[open_token, visit_id] = JoinRecord(now + WINDOW_SECONDS, token)
            return token

    def _evict_expired_joins(self, now: float) -> None:
        while self._recent_joins and next(iter(self._recent_joins.values())).expires_at <= now:
            self._recent_joins.popitem(last=False)


@blueprint.get("")
@blueprint.get("/")
def show_invitation(open_token: str) -> Response:
    """Show the Start button for `open_token`.

    This changes nothing, because mail scanners and chat programs fetch links too.
    """
    study = get_current_study()
    if not any(url.endswith(f"/join/{open_token}") for url in links.get_open_links(study).values()):
        raise UnknownWorkerError
    # The key under which the browser stores its worker's URL. It is the same for every round.
    storage_key = hmac.digest(study.secret.encode(), b"open link", "sha256").hex()[:16]
    return render_page(
        "worker/join.html",
        texts=get_page_content().render_texts(),
        visit_id=_generate_visit_id(),
        storage_key=storage_key,
    )


@blueprint.post("")
@blueprint.post("/")
def join_study(open_token: str) -> Response:
    """Create a worker through `open_token`, and redirect to their page."""
    limiter: JoinRateLimiter = current_app.extensions["join_limiter"]
    visit_id = request.form.get("visit", "")[:MAX_VISIT_ID_LENGTH] or _generate_visit_id()
    if token := limiter.admit_worker(open_token, visit_id, request.remote_addr or ""):
        return redirect(url_for("worker_page.show_task_page", token=token), 303)
    response = render_notice("join.crowded", 429)
    response.headers["Retry-After"] = str(WINDOW_SECONDS)
    return response


@blueprint.errorhandler(UnknownWorkerError)
def handle_closed_link(error: UnknownWorkerError) -> Response:
    """Respond to `error` with a page that says the link is not open."""
    return render_notice("join.closed", 404)


def _generate_visit_id() -> str:
    return secrets.token_hex(16)
