"""Views that list workers, their comments and incidents, and that apply moderation decisions."""

import secrets
import time
from contextlib import suppress

from flask import Blueprint, abort, render_template
from werkzeug import Response

from geobaseline import jobs, moderation
from geobaseline.core.errors import InputError
from geobaseline.hits.workers import format_pseudonym
from geobaseline.monitoring import flags, worker_roster
from geobaseline.payments import account
from geobaseline.webapp.console.forms import (
    ID_CONVERTER,
    ChoiceField,
    ConsoleForm,
    PageForm,
    TextField,
    WholeNumberField,
)
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("workers", __name__, url_prefix="/workers")

WORKER_PATH = f"/<{ID_CONVERTER}:worker_id>"
FLAGS_REFRESH_SECONDS = 60
FLAGGED_GROUP = "flagged"  # The workers of the default group that have a quality flag.
GROUPS = (*worker_roster.GROUP_FILTERS, FLAGGED_GROUP)


class WorkerListForm(PageForm):
    """The filter, sort order and page of the worker list."""

    group = ChoiceField(GROUPS)
    order = ChoiceField(worker_roster.SORT_ORDERS)
    search = TextField()


class DecisionForm(ConsoleForm):
    """A moderation decision about a worker, or about one of their assignments."""

    decision = TextField()
    reason = TextField()
    assignment_id = WholeNumberField(name="assignment")


class CompensationForm(ConsoleForm):
    """An extra amount owed to a worker."""

    amount = TextField()
    reason = TextField()
    idempotency_key = TextField(name="key")


class WithdrawalForm(ConsoleForm):
    """The worker's pseudonym, retyped to confirm that their data should be erased."""

    pseudonym = TextField(name="confirm")


@blueprint.get("/")
def list_workers() -> str:
    """Show one page of workers, with their scores and quality flags."""
    study, form, cached_flags = get_current_study(), WorkerListForm.parse_request(), _get_flags()
    group, worker_ids = form.group.data, None
    if group == FLAGGED_GROUP:
        group = GROUPS[0]
        worker_ids = [
            worker_roster.parse_worker_id(pseudonym)
            for pseudonym, quality in cached_flags.workers.items()
            if quality["flags"]
        ]
    page = worker_roster.list_workers(
        study,
        group,
        worker_ids=worker_ids,
        search=form.search.data,
        order=form.order.data,
        page=form.page.data,
    )
    return render_template(
        "console/workers.html",
        page=page,
        scores=worker_roster.get_qualification_scores(study, [worker.id for worker in page.rows]),
        flags=cached_flags,
        job=jobs.get_latest_job(study, "flags"),
        form=form,
        groups=GROUPS,
        orders=worker_roster.SORT_ORDERS,
    )


@blueprint.get("/comments")
def list_comments() -> str:
    """Show one page of workers' comments."""
    page = worker_roster.list_comments(get_current_study(), _parse_page_number())
    return render_template("console/comments.html", page=page)


@blueprint.get("/incidents")
def list_incidents() -> str:
    """Show one page of skipped steps."""
    page = worker_roster.list_incidents(get_current_study(), _parse_page_number())
    return render_template("console/incidents.html", page=page)


@blueprint.get("/log")
def show_audit_log() -> str:
    """Show one page of the audit log."""
    page = worker_roster.list_audit_entries(get_current_study(), _parse_page_number())
    return render_template("console/audit_log.html", page=page)


@blueprint.get(WORKER_PATH)
def show_worker(worker_id: int) -> str:
    """Show the assignments, payments and moderation forms of the worker with `worker_id`."""
    study = get_current_study()
    if not (details := worker_roster.get_worker_details(study, worker_id)):
        abort(404, f"There is no worker {format_pseudonym(worker_id)}, or they have withdrawn.")
    return render_template(
        "console/worker.html",
        details=details,
        score=worker_roster.get_qualification_scores(study, [worker_id]).get(worker_id),
        flags=_get_flags(),
        payments=account.list_worker_payments(study, worker_id),
        currency=study.settings.pay.currency,
        idempotency_key=secrets.token_hex(8),
    )


@blueprint.post(f"{WORKER_PATH}/decide")
def apply_decision(worker_id: int) -> Response:
    """Apply a moderation decision to the worker with `worker_id`."""
    study, form = get_current_study(), DecisionForm.parse_request()
    message = moderation.apply_decision(
        study, worker_id, form.decision.data, form.reason.data, form.assignment_id.data
    )
    return redirect_with_message(message, ".show_worker", worker_id=worker_id)


@blueprint.post(f"{WORKER_PATH}/compensate")
def compensate_worker(worker_id: int) -> Response:
    """Record an extra amount owed to the worker with `worker_id`."""
    study, form = get_current_study(), CompensationForm.parse_request()
    account.compensate(
        study, worker_id, form.amount.data, form.reason.data, key=form.idempotency_key.data
    )
    message = "The amount is owed, and will be sent with the next payment."
    return redirect_with_message(message, ".show_worker", worker_id=worker_id)


@blueprint.post(f"{WORKER_PATH}/withdraw")
def withdraw_worker(worker_id: int) -> Response:
    """Erase the data of the worker with `worker_id`, if the form repeats their pseudonym."""
    if worker_roster.parse_worker_id(WithdrawalForm.parse_request().pseudonym.data) != worker_id:
        raise InputError(f"Type {format_pseudonym(worker_id)} to confirm. Nothing has been erased.")
    message = moderation.withdraw_worker(get_current_study(), worker_id)
    return redirect_with_message(message, ".list_workers")


def _parse_page_number() -> int:
    return PageForm.parse_request().page.data


def _get_flags() -> flags.Flags:
    """Return the cached quality flags, and start a job that recomputes them if they are stale."""
    study = get_current_study()
    cached_flags, last_job = flags.load_cached_flags(study), jobs.get_latest_job(study, "flags")
    is_due = last_job is None or time.time() > last_job.started_at + FLAGS_REFRESH_SECONDS
    if is_due and not flags.is_cache_current(study, cached_flags):
        with suppress(InputError):  # A flags job is already running.
            jobs.start_job(study, "flags")
    return cached_flags
