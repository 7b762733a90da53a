"""Handlers for a worker's answers, incidents and comments.

Each handler commits before it returns, and is idempotent, so a browser can retry any request that
got no response. Error messages go to the worker: they must not contain ground truth or item ids.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits import slots
from geobaseline.hits.accounting import accruals
from geobaseline.hits.claims import ASSIGNMENT_QUERY
from geobaseline.hits.database import Database, lock_rows
from geobaseline.hits.errors import InvalidStateError
from geobaseline.hits.qualification import find_reserve_step, grade_attempt
from geobaseline.hits.request_bodies import Answer, Comment, Incident, list_allowed_cues
from geobaseline.hits.rounds import parse_rules
from geobaseline.hits.schema import answers, assignments, incidents, items, workers
from geobaseline.hits.steps import Step, parse_steps, record_exposures
from geobaseline.hits.worker_state import WorkerState, build_step_state, get_worker_state
from geobaseline.hits.workers import find_worker

WORKER_ASSIGNMENT_QUERY = lock_rows(
    ASSIGNMENT_QUERY.where(
        assignments.c.id == bindparam("assignment"), assignments.c.worker_id == bindparam("worker")
    ),
    of=assignments,
)
INSERT_ANSWER = insert(answers)
UPDATE_ASSIGNMENT = update(assignments).where(assignments.c.id == bindparam("assignment"))
MAX_FINISH_ORDER_QUERY = select(func.max(assignments.c.finish_order)).filter_by(
    hit_id=bindparam("hit")
)


@dataclass(frozen=True)
class PracticeFeedback:
    """The ground truth of an answered practice item, and the answer's error."""

    lat: float
    lon: float
    error_km: float


def submit_answer(
    database: Database, token: str, answer: Answer
) -> tuple[WorkerState, PracticeFeedback | None]:
    """Store `answer` for the worker with `token`, and advance their assignment.

    Returns:
        The worker's new state, and feedback if the step was a practice step.

    Raises:
        InvalidStateError: `answer` is neither for the current step nor a retry of a stored answer.
    """
    with database.begin_write() as connection:
        now = database.clock()
        worker, assignment = _lock_worker_assignment(connection, token, answer.assignment)
        if answer.step < assignment.position:
            step = _get_repeated_step(connection, answer)
            next_state = get_worker_state(connection, token, now)
        else:
            step = _get_current_step(worker, assignment, answer.step)
            _store_answer(connection, now, assignment, step, answer)
            next_state = _advance_assignment(
                connection, now, token, assignment, parse_steps(assignment)
            )
        return next_state, _build_feedback(connection, step, answer) if step.practice else None


def submit_incident(database: Database, token: str, incident: Incident) -> WorkerState:
    """Store `incident` for the worker with `token`, and return their new state.

    An "unplayable" incident skips the current step, and a "declined" one skips all remaining steps
    of the item. In a qualification, a reserve item replaces the skipped one if any is left.
    """
    with database.begin_write() as connection:
        now = database.clock()
        worker, assignment = _lock_worker_assignment(connection, token, incident.assignment)
        if incident.step < assignment.position:
            return get_worker_state(connection, token, now)
        step = _get_current_step(worker, assignment, incident.step)
        steps = parse_steps(assignment)
        skipped_indexes = [incident.step]
        if incident.kind == "declined":
            skipped_indexes = [
                index
                for index in range(incident.step, len(steps))
                if steps[index].item_key == step.item_key
            ]
        connection.execute(
            insert(incidents).values(kind=incident.kind),
            [
                _build_step_row(assignment, step_index, steps[step_index], now)
                for step_index in skipped_indexes
            ],
        )
        is_test_step = assignment.hit_id is None and not step.practice
        if is_test_step and (
            replacement_step := find_reserve_step(connection, assignment.round_id, worker.id)
        ):
            record_exposures(connection, worker.id, [replacement_step])
            steps.insert(incident.step + 1, replacement_step)
            _update_assignment(connection, assignment, steps=steps)
        return _advance_assignment(
            connection, now, token, assignment, steps, step_count=len(skipped_indexes)
        )


def submit_comment(database: Database, token: str, comment: Comment) -> WorkerState:
    """Store `comment` on a complete assignment of the worker with `token`, and return their state.

    Only the first comment on an assignment is stored.
    """
    with database.begin_write() as connection:
        _, assignment = _lock_worker_assignment(connection, token, comment.assignment)
        if assignment.state != "complete":
            raise InvalidStateError(
                f"Cannot comment on assignment {assignment.id}: its state is {assignment.state!r}, "
                "expected 'complete'."
            )
        if assignment.comment is None:
            help_used = ",".join(dict.fromkeys(comment.help_used))
            _update_assignment(
                connection, assignment, comment=comment.comment.strip(), help_used=help_used
            )
        return get_worker_state(connection, token, database.clock())


def _lock_worker_assignment(
    connection: Connection, token: str, assignment_id: int
) -> tuple[Row[Any], Row[Any]]:
    """Lock and return the worker with `token` and their assignment `assignment_id`."""
    worker = find_worker(connection, token, lock=True)
    assignment = connection.execute(
        WORKER_ASSIGNMENT_QUERY, {"assignment": assignment_id, "worker": worker.id}
    ).first()
    if assignment is None:
        raise InvalidStateError(
            f"Invalid assignment {assignment_id}: this worker does not have it."
        )
    return worker, assignment


def _get_current_step(worker: Row[Any], assignment: Row[Any], step_index: int) -> Step:
    """Return the step at `step_index`, which must be the current step of `assignment`."""
    if assignment.state == "complete":
        raise InvalidStateError(f"Invalid step {step_index}: the assignment is complete.")
    if step_index != assignment.position:
        raise InvalidStateError(f"Invalid step {step_index}: expected {assignment.position}.")
    if worker.tutorial_done_at is None and parse_rules(assignment.rules).qualification.tutorial:
        raise InvalidStateError(f"Cannot submit step {step_index}: the tutorial is not finished.")
    return Step(*assignment.steps[step_index])


def _get_repeated_step(connection: Connection, answer: Answer) -> Step:
    """Return the step of the stored answer that `answer` repeats."""
    identical_answer_query = select(
        answers.c.item_key, answers.c.condition, answers.c.practice
    ).filter_by(assignment_id=answer.assignment, step=answer.step, lat=answer.lat, lon=answer.lon)
    if stored_step := connection.execute(identical_answer_query).first():
        return Step(*stored_step)
    raise InvalidStateError(f"Invalid step {answer.step}: it is already answered or skipped.")


def _store_answer(
    connection: Connection, now: float, assignment: Row[Any], step: Step, answer: Answer
) -> None:
    if invalid_cues := set(answer.cues).difference(list_allowed_cues(step.condition)):
        raise InvalidStateError(f"Invalid cues {sorted(invalid_cues)} for step {answer.step}.")
    # The browser measures the time on screen. The server's elapsed time is its upper bound.
    elapsed_seconds = max(now - assignment.step_shown_at, 0)
    seconds = elapsed_seconds if answer.seconds is None else min(answer.seconds, elapsed_seconds)
    answer_values = {
        "lat": answer.lat,
        "lon": answer.lon,
        "seconds": seconds,
        "played": answer.played,
        "same_as_before": answer.same_as_before,
        "cues": ",".join(dict.fromkeys(answer.cues)),
        "searches": answer.searches,
    }
    connection.execute(
        INSERT_ANSWER, _build_step_row(assignment, answer.step, step, now) | answer_values
    )


def _build_step_row(
    assignment: Row[Any], step_index: int, step: Step, now: float
) -> dict[str, object]:
    return {
        "assignment_id": assignment.id,
        "step": step_index,
        "received_at": now,
        **step._asdict(),
    }


def _advance_assignment(
    connection: Connection,
    now: float,
    token: str,
    assignment: Row[Any],
    steps: list[Step],
    step_count: int = 1,
) -> WorkerState:
    """Advance `assignment` by `step_count` steps, and complete it after the last of `steps`."""
    next_index = assignment.position + step_count
    _update_assignment(connection, assignment, position=next_index, step_shown_at=now)
    if next_index < len(steps):
        return build_step_state(connection, assignment, steps, next_index)
    if assignment.hit_id is None:
        _complete_qualification(connection, now, assignment)
    else:
        _complete_hit(connection, now, assignment)
    accruals.accrue_pay(connection, now, assignment.id)
    return get_worker_state(connection, token, now)


def _complete_hit(connection: Connection, now: float, assignment: Row[Any]) -> None:
    """Mark the HIT `assignment` complete. If its lease has expired, it takes any free slot."""
    slots.lock_hit(connection, assignment.hit_id)
    finish_order = (connection.scalar(MAX_FINISH_ORDER_QUERY, {"hit": assignment.hit_id}) or 0) + 1
    _update_assignment(
        connection, assignment, state="complete", completed_at=now, finish_order=finish_order
    )
    if assignment.state == "expired":
        slots.assign_free_slots(connection, assignment.hit_id)


def _complete_qualification(connection: Connection, now: float, assignment: Row[Any]) -> None:
    """Mark the qualification `assignment` complete, and grade it unless it is a pilot."""
    passed = None
    if not assignment.pilot:
        passed = grade_attempt(
            connection, assignment.id, parse_rules(assignment.rules).qualification
        )
        update_undecided_worker = update(workers).filter_by(id=assignment.worker_id, qualified=None)
        connection.execute(update_undecided_worker.values(qualified=passed))
    _update_assignment(connection, assignment, state="complete", completed_at=now, passed=passed)


def _update_assignment(connection: Connection, assignment: Row[Any], **values: object) -> None:
    connection.execute(UPDATE_ASSIGNMENT, {"assignment": assignment.id, **values})


def _build_feedback(connection: Connection, step: Step, answer: Answer) -> PracticeFeedback:
    ground_truth_query = select(items.c.lat, items.c.lon).filter_by(key=step.item_key)
    lat, lon = connection.execute(ground_truth_query).one()
    return PracticeFeedback(lat, lon, float(compute_distance_km(lat, lon, answer.lat, answer.lon)))
