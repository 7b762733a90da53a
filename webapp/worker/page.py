"""The worker's single page, which contains every screen, and the notice pages around it."""

import hashlib
import re
from collections.abc import Callable, Mapping

from flask import Blueprint, Response, current_app, make_response, render_template

from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.items import ItemView
from geobaseline.hits.errors import UnknownWorkerError
from geobaseline.hits.request_bodies import HELP_CHOICES
from geobaseline.hits.settings.sections import ORIGIN_PATTERN
from geobaseline.hits.worker_state import CurrentStep, has_audio_items
from geobaseline.hits.workers import find_worker, format_pseudonym, hash_consent_text
from geobaseline.task.completion import list_framing_sites
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page_content import get_page_content
from geobaseline.webapp.worker.state import load_worker_state, serialize_step

blueprint = Blueprint("worker_page", __name__, url_prefix="/w/<token>")


@blueprint.get("/")
def show_task_page(token: str) -> Response:
    """Show the page of the worker with `token`."""
    with get_current_study().database.begin_read() as connection:
        worker = find_worker(connection, token)
        needs_audio = has_audio_items(connection)
    return _render_task_page(
        "main.js",
        texts=get_texts(token),
        sound=needs_audio,
        participant=format_pseudonym(worker.id),
        # The browser's storage key for drafts. It is hashed so that it does not reveal the token.
        drafts=hashlib.sha256(token.encode()).hexdigest()[:16],
    )


@blueprint.get("/texts")
def get_texts(token: str) -> dict[str, str]:
    """Return the rendered texts for the round of the worker with `token`."""
    worker_state, page_content = load_worker_state(token), get_page_content()
    qualification = (worker_state.rules or page_content.settings).qualification
    rendered_texts = page_content.render_texts(worker_state)
    if worker_state.rules and not qualification.tutorial:
        rendered_texts["tutorial.lessons"] = ""  # This cohort must not see the lessons.
    return rendered_texts | {
        "consent.version": hash_consent_text(page_content.get_consent_text(worker_state)),
        "feedback.close_km": str(qualification.pass_km),
    }


@blueprint.errorhandler(UnknownWorkerError)
def handle_unknown_link(error: UnknownWorkerError) -> Response:
    """Respond to `error` with a page that says the link does not work."""
    return render_notice("trouble.unknown_link", 404)


def render_preview(
    views: Mapping[ConditionName, ItemView], build_media_url: Callable[[str], str]
) -> Response:
    """Render the task page for one item's `views`, as a worker sees it but storing nothing.

    `build_media_url` maps a media file's name to its URL.
    """
    steps = [
        CurrentStep(
            step_index=step_index,
            step_count=len(views),
            item_number=1,
            item_count=1,
            condition=condition,
            practice=False,
            item_view=view,
            previous_coordinates=None,
        )
        for step_index, (condition, view) in enumerate(views.items())
    ]
    return _render_task_page(
        "preview.js",
        texts=get_page_content().render_texts(),
        preview=[serialize_step(step, build_media_url) for step in steps],
    )


def render_notice(text_key: str, status: int = 200) -> Response:
    """Render a page that contains only the Markdown text `text_key`, with HTTP `status`."""
    texts = get_page_content().render_texts()
    return render_page("worker/notice.html", status, text_key=text_key, texts=texts)


def render_page(template: str, status: int = 200, **template_context: object) -> Response:
    """Render `template` with `template_context`, HTTP `status` and the security headers.

    Any site may frame the page: there is no cookie, so a frame can do nothing without the token.
    """
    html = render_template(template, simulated=get_current_study().simulated, **template_context)
    response = make_response(html, status)
    response.headers["Content-Security-Policy"] = _build_content_security_policy()
    # OpenStreetMap rejects tile requests without a Referer. This policy omits the token from it.
    response.headers["Referrer-Policy"] = "strict-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Robots-Tag"] = "noindex"
    response.cache_control.no_store = True
    return response


def _render_task_page(script: str, **page_config: object) -> Response:
    """Render the task page, whose entry point `script` reads `page_config` as JSON."""
    page_config["map"] = get_page_content().settings.map.model_dump(exclude={"geocoder_url"})
    return render_page(
        "worker/page.html",
        script=script,
        page_config=page_config,
        texts=page_config["texts"],
        help_choices=HELP_CHOICES,
    )


def _build_content_security_policy() -> str:
    tile_match = re.match(ORIGIN_PATTERN, get_page_content().settings.map.tiles)
    tile_source = tile_match[0].replace("{s}", "*") if tile_match else ""
    bucket = current_app.extensions["bucket"]
    media_sources = f"'self' {bucket.get_origin()}" if bucket else "'self'"
    directives = {
        "default-src": "'none'",
        "script-src": "'self'",
        "style-src": "'self'",
        "connect-src": "'self'",
        "img-src": f"{media_sources} data: {tile_source}",
        "media-src": media_sources,
        "form-action": " ".join(["'self'", *list_framing_sites(get_current_study())]),
        "base-uri": "'none'",
    }
    return "; ".join(f"{name} {sources}".strip() for name, sources in directives.items())
