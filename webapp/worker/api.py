"""The worker's JSON routes. Each is idempotent, and responds with the worker's whole state."""

from dataclasses import replace

from flask import Blueprint, Response, current_app, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from geobaseline.hits import claims, request_handlers, workers
from geobaseline.hits.database import DatabaseUnavailableError
from geobaseline.hits.errors import InvalidStateError, NoWorkError, UnknownWorkerError
from geobaseline.hits.request_bodies import Answer, Background, Comment, Consent, Incident
from geobaseline.hits.worker_state import WorkerState
from geobaseline.task.completion import get_completion, get_return_advice
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page_content import get_page_content
from geobaseline.webapp.worker.state import StatePayload, load_worker_state, serialize_worker_state

blueprint = Blueprint("worker_api", __name__, url_prefix="/w/<token>")


@blueprint.get("/state")
def get_state(token: str) -> StatePayload:
    """Return the state of the worker with `token`."""
    return _build_response(token, load_worker_state(token))


@blueprint.post("/consent")
def record_consent(token: str) -> StatePayload:
    """Record the consent of the worker with `token`, unless the text changed since it was shown."""
    body = Consent.model_validate_json(request.get_data())
    consent_text = get_page_content().get_consent_text(load_worker_state(token))
    if body.version not in (None, workers.hash_consent_text(consent_text)):
        raise InvalidStateError("The consent text has changed since it was shown.")
    workers.record_consent(get_current_study().database, token, consent_text)
    return get_state(token)


@blueprint.post("/background")
def record_background(token: str) -> StatePayload:
    """Record the optional background answers of the worker with `token`."""
    body = Background.model_validate_json(request.get_data())
    background = body.model_dump(exclude_defaults=True)
    workers.record_background(get_current_study().database, token, background)
    return get_state(token)


@blueprint.post("/tutorial")
def finish_tutorial(token: str) -> StatePayload:
    """Record that the worker with `token` has read the lessons."""
    workers.finish_tutorial(get_current_study().database, token)
    return get_state(token)


@blueprint.post("/claim")
def claim_assignment(token: str) -> StatePayload:
    """Give the worker with `token` an assignment, or the reason that there is none."""
    try:
        claims.claim_assignment(get_current_study().database, token)
    except NoWorkError as error:
        worker_state = replace(load_worker_state(token), stage="no_work", reason=error.reason)
        return _build_response(token, worker_state)
    return get_state(token)


@blueprint.post("/answer")
def submit_answer(token: str) -> StatePayload:
    """Store an answer of the worker with `token`. A practice answer also gets `feedback`."""
    body = Answer.model_validate_json(request.get_data())
    next_state, feedback = request_handlers.submit_answer(get_current_study().database, token, body)
    payload = _build_response(token, next_state)
    if feedback:
        payload["feedback"] = feedback
    return payload


@blueprint.post("/incident")
def submit_incident(token: str) -> StatePayload:
    """Skip the current step of the worker with `token`, and store the reason."""
    body = Incident.model_validate_json(request.get_data())
    next_state = request_handlers.submit_incident(get_current_study().database, token, body)
    return _build_response(token, next_state)


@blueprint.post("/comment")
def submit_comment(token: str) -> StatePayload:
    """Store the closing comment of the worker with `token`."""
    body = Comment.model_validate_json(request.get_data())
    next_state = request_handlers.submit_comment(get_current_study().database, token, body)
    return _build_response(token, next_state)


@blueprint.after_request
def disable_caching(response: Response) -> Response:
    """Forbid caching of `response`, so that Back cannot show a step that has been answered."""
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.app_errorhandler(UnknownWorkerError)
def handle_unknown_worker(error: UnknownWorkerError) -> ResponseReturnValue:
    """Respond to `error` with 404."""
    return {"error": "This link is not valid."}, 404


@blueprint.app_errorhandler(DatabaseUnavailableError)
def handle_database_unavailable(error: DatabaseUnavailableError) -> ResponseReturnValue:
    """Log `error`, and respond with 503 so that the page retries."""
    current_app.logger.error("%s", error)
    return {"error": "The study cannot store anything just now. Try again shortly."}, 503


@blueprint.errorhandler(InvalidStateError)
def handle_invalid_state(error: InvalidStateError) -> ResponseReturnValue:
    """Respond to `error` with 409, which makes the page reload the worker's state."""
    return {"error": str(error)}, 409


@blueprint.errorhandler(ValidationError)
def handle_validation_error(error: ValidationError) -> ResponseReturnValue:
    """Respond with 400, and name the first invalid field of `error`."""
    first_error = error.errors()[0]
    field_path = ".".join(map(str, first_error["loc"])) or "The body"
    return {"error": f"{field_path}: {first_error['msg']}."}, 400


def _build_response(token: str, worker_state: WorkerState) -> StatePayload:
    """Serialize `worker_state`. Between assignments, add what the worker with `token` submits."""
    payload = serialize_worker_state(worker_state)
    if worker_state.stage in ("ready", "no_work"):
        payload["completion"] = get_completion(get_current_study(), token)
        if worker_state.stage == "no_work" and not payload["completion"]:
            payload["advice"] = get_return_advice(get_current_study(), token)
    return payload
