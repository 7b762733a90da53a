"""Views that launch and control rounds, and that create workers' links."""

from flask import Blueprint, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug import Response
from wtforms import BooleanField

from geobaseline import jobs, launching, links
from geobaseline.checklist import run_checklist
from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_count
from geobaseline.hits.recruiters import RECRUITERS
from geobaseline.hits.rounds import RoundKind
from geobaseline.monitoring.pagination import paginate_rows
from geobaseline.payments import quotes
from geobaseline.status import get_running_rounds, status
from geobaseline.webapp.console.forms import (
    ChoiceField,
    ConsoleForm,
    PageForm,
    TextField,
    WholeNumberField,
)
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("rounds", __name__, url_prefix="/rounds")

ROUND_PATH = "/<any(qualification, main):kind>"


class CapacityForm(ConsoleForm):
    """The number of assignments to open on a platform. If absent, the quote determines it."""

    capacity = WholeNumberField(name="places")


class LaunchForm(CapacityForm):
    """The options of a new round."""

    recruiter = ChoiceField(RECRUITERS)
    agreed_cents = WholeNumberField()
    open_link = BooleanField()
    pilot = BooleanField()
    tutorial = BooleanField()
    cohort = TextField()


class ExtensionForm(CapacityForm):
    """The capacity to add to a running round, and the cost that the researcher agreed to."""

    agreed_cents = WholeNumberField(required=True)


class RoundStateForm(ConsoleForm):
    """A running round's new state."""

    state = ChoiceField(("paused", "open", "closed"))


class CapsForm(ConsoleForm):
    """The main round's limits on HITs per worker."""

    max_per_worker = WholeNumberField(required=True)
    max_per_day = WholeNumberField(required=True)


class LinksForm(ConsoleForm):
    """The number of personal links to create, or one name per line."""

    count = WholeNumberField(default=0)
    names = TextField()


@blueprint.get("/")
def list_rounds() -> str:
    """Show the running rounds with their controls, and the closed rounds."""
    study = get_current_study()
    return render_template(
        "console/rounds.html",
        status=status(study),
        open_links=links.get_open_links(study, base_url=_get_base_url()),
    )


@blueprint.get(f"{ROUND_PATH}/launch")
def prepare_launch(kind: RoundKind) -> ResponseReturnValue:
    """Show the checklist and the quote for a new round of `kind`."""
    study = get_current_study()
    if kind in get_running_rounds(study):
        message = f"A {kind} round is running. Close it to launch another."
        return redirect_with_message(message, ".list_rounds")
    form = LaunchForm.parse_request()
    pilot = kind == "qualification" and form.pilot.data
    quote, error_message = None, ""
    try:
        quote = quotes.quote(study, kind, form.recruiter.data, places=form.capacity.data)
    except InputError as error:
        error_message = str(error)
    return render_template(
        "console/launch.html",
        kind=kind,
        pilot=pilot,
        recruiter=form.recruiter.data,
        capacity=form.capacity.data,
        quote=quote,
        error_message=error_message,
        checks=[*run_checklist(study, kind, pilot=pilot), *(quote.checks if quote else ())],
        settings=study.settings,
        job=jobs.get_latest_job(study, "playback"),
    )


@blueprint.post(f"{ROUND_PATH}/launch")
def launch_round(kind: RoundKind) -> Response:
    """Launch a round of `kind`."""
    form = LaunchForm.parse_request()
    result = launching.launch(
        get_current_study(),
        kind,
        recruiter=form.recruiter.data,
        places=form.capacity.data,
        agreed_cents=form.agreed_cents.data,
        open_link=form.open_link.data,
        pilot=form.pilot.data,
        tutorial=form.tutorial.data if kind == "qualification" else None,
        cohort=form.cohort.data,
    )
    hits_clause = f", with {format_count(result.hits, 'new HIT')}" if result.hits else ""
    return redirect_with_message(f"The {kind} round is open{hits_clause}.", ".list_rounds")


@blueprint.post("/playback")
def check_playback() -> Response:
    """Start the job that reads every media file to its end."""
    jobs.start_job(get_current_study(), "playback")
    return jsonify({})


@blueprint.post(f"{ROUND_PATH}/state")
def set_round_state(kind: RoundKind) -> Response:
    """Pause, resume or close the running round of `kind`."""
    state = RoundStateForm.parse_request().state.data
    launching.set_round_state(get_current_study(), kind, state)
    return redirect_with_message(f"The {kind} round is {state}.", ".list_rounds")


@blueprint.get(f"{ROUND_PATH}/extend")
def prepare_extension(kind: RoundKind) -> str:
    """Show the quote for adding capacity to the running round of `kind`."""
    capacity = CapacityForm.parse_request().capacity.data
    quote = quotes.quote_extension(get_current_study(), kind, capacity)
    return render_template("console/extend.html", kind=kind, capacity=capacity, quote=quote)


@blueprint.post(f"{ROUND_PATH}/extend")
def extend_round(kind: RoundKind) -> Response:
    """Add capacity to the running round of `kind`."""
    form = ExtensionForm.parse_request()
    added_capacity = launching.extend(
        get_current_study(), kind, form.capacity.data, agreed_cents=form.agreed_cents.data
    )
    message = f"{format_count(added_capacity, 'more place')} opened."
    return redirect_with_message(message, ".list_rounds")


@blueprint.post("/main/caps")
def change_caps() -> Response:
    """Change the main round's limits on HITs per worker."""
    launching.change_caps(get_current_study(), **CapsForm.parse_request().data)
    return redirect_with_message("The caps are changed.", ".list_rounds")


@blueprint.post("/main/items")
def add_new_items() -> Response:
    """Create HITs for the main items that are in none."""
    new_hit_count = launching.add_new_items(get_current_study())
    message = f"The main round has {format_count(new_hit_count, 'new HIT')}."
    return redirect_with_message(message, ".list_rounds")


@blueprint.get("/links")
def list_links() -> str:
    """Show one page of personal links, newest first."""
    study = get_current_study()
    personal_links = links.list_links(study, base_url=_get_base_url())[::-1]
    return render_template(
        "console/links.html",
        page=paginate_rows(personal_links, PageForm.parse_request().page.data),
        has_public_url=bool(study.settings.server.public_url),
    )


@blueprint.post("/links")
def make_links() -> Response:
    """Create personal links."""
    form = LinksForm.parse_request()
    link_count, names = form.count.data, form.names.data.splitlines()
    if not (link_count or names):
        raise InputError("Enter a count of at least 1, or one name per line.")
    new_links = links.make_links(get_current_study(), link_count, names)
    message = f"{format_count(len(new_links), 'link')} ready to send."
    return redirect_with_message(message, ".list_links")


@blueprint.get("/links.csv")
def download_links() -> Response:
    """Send every personal link as a CSV file."""
    from geobaseline.link_sheet import build_link_sheet  # Imports pandas.

    sheet = build_link_sheet(get_current_study(), base_url=_get_base_url())
    headers = {"Content-Disposition": "attachment; filename=links.csv"}
    return Response(sheet, mimetype="text/csv", headers=headers)


def _get_base_url() -> str:
    """Return `server.public_url`, or the origin of the current request if that is not set."""
    return (get_current_study().settings.server.public_url or request.host_url).rstrip("/")
