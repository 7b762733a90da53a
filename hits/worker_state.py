"""Read-only queries for a worker's state, which determines what their page shows."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, func, select

from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.items import ItemView
from geobaseline.hits.claims import get_claimable_round, get_latest_assignment, is_unfinished
from geobaseline.hits.errors import NoWorkError, NoWorkReason
from geobaseline.hits.rounds import RoundKind, parse_rules
from geobaseline.hits.schema import answers, assignments, items
from geobaseline.hits.settings import Rules
from geobaseline.hits.steps import Step, build_step_view, parse_steps
from geobaseline.hits.workers import find_worker

Stage = Literal["consent", "ready", "background", "tutorial", "step", "comment", "no_work"]

PREVIOUS_ANSWER_QUERY = (
    select(answers.c.lat, answers.c.lon)
    .filter_by(assignment_id=bindparam("assignment"), item_key=bindparam("item"))
    .order_by(answers.c.step.desc())
    .limit(1)
)
COMPLETED_HIT_COUNT_QUERY = select(func.count(assignments.c.hit_id)).filter_by(
    worker_id=bindparam("worker"), state="complete"
)


@dataclass(frozen=True)
class CurrentStep:
    """The step that a worker must answer next."""

    step_index: int  # Zero-based.
    step_count: int
    item_number: int  # One-based; practice items and other items are numbered separately.
    item_count: int
    condition: ConditionName
    practice: bool
    item_view: ItemView
    previous_coordinates: tuple[float, float] | None  # The worker's last answer for this item.


@dataclass(frozen=True)
class WorkerState:
    """A worker's `stage`, with the data that the page needs to render it."""

    stage: Stage
    kind: RoundKind | None = None  # Of the current assignment, or of the claimable round.
    rules: Rules | None = None
    assignment: int | None = None
    step: CurrentStep | None = None
    reason: NoWorkReason | None = None
    pilot: bool = False
    # Set only between assignments.
    qualified: bool | None = None
    hits_done: int = 0


def get_worker_state(connection: Connection, token: str, now: float) -> WorkerState:
    """Return the state of the worker with `token` at time `now`.

    Raises:
        UnknownWorkerError: No worker has `token`.
    """
    worker = find_worker(connection, token)
    assignment = get_latest_assignment(connection, worker.id)
    if assignment and is_unfinished(assignment, now):
        if worker.background is None:
            return _build_assignment_state("background", assignment)
        if worker.tutorial_done_at is None and parse_rules(assignment.rules).qualification.tutorial:
            return _build_assignment_state("tutorial", assignment)
        steps = parse_steps(assignment)
        return build_step_state(connection, assignment, steps, assignment.position)
    if assignment and assignment.state == "complete" and assignment.comment is None:
        return _build_assignment_state("comment", assignment)
    worker_fields = {
        "qualified": worker.qualified,
        "hits_done": connection.scalar(COMPLETED_HIT_COUNT_QUERY, {"worker": worker.id}),
    }
    try:
        round_row = get_claimable_round(connection, worker, now)
    except NoWorkError as error:
        return WorkerState("no_work", reason=error.reason, **worker_fields)
    stage: Stage = "consent" if worker.consented_at is None else "ready"
    return WorkerState(
        stage, round_row.kind, parse_rules(round_row.rules), pilot=round_row.pilot, **worker_fields
    )


def build_step_state(
    connection: Connection, assignment: Row[Any], steps: list[Step], step_index: int
) -> WorkerState:
    """Build the state of a worker who is at `steps[step_index]` of `assignment`."""
    step = steps[step_index]
    item_keys = list(
        dict.fromkeys(
            other_step.item_key for other_step in steps if other_step.practice == step.practice
        )
    )
    previous_coordinates = None
    if step_index and steps[step_index - 1].item_key == step.item_key:
        parameters = {"assignment": assignment.id, "item": step.item_key}
        if previous_answer := connection.execute(PREVIOUS_ANSWER_QUERY, parameters).first():
            previous_coordinates = previous_answer.lat, previous_answer.lon
    current_step = CurrentStep(
        step_index=step_index,
        step_count=len(steps),
        item_number=item_keys.index(step.item_key) + 1,
        item_count=len(item_keys),
        condition=step.condition,
        practice=step.practice,
        item_view=build_step_view(connection, step, parse_rules(assignment.rules)),
        previous_coordinates=previous_coordinates,
    )
    return _build_assignment_state("step", assignment, current_step)


def can_download(connection: Connection, token: str, file_name: str) -> bool:
    """Return whether the worker with `token` is authorized to download the media `file_name`.

    The file must belong to the current or an earlier step of the worker's latest assignment.
    """
    assignment = get_latest_assignment(connection, find_worker(connection, token).id)
    if assignment is None:
        return False
    rules = parse_rules(assignment.rules)
    reached_steps = reversed(parse_steps(assignment)[: assignment.position + 1])
    item_views = (build_step_view(connection, step, rules) for step in reached_steps)
    return any(file_name in (item_view.sound, item_view.picture) for item_view in item_views)


def has_audio_items(connection: Connection) -> bool:
    """Return whether any item for workers has audio. In a study of photos, none has."""
    is_worker_item = items.c.role.in_(("main", "qualification", "tutorial"))
    audio_query = select(items.c.key).where(is_worker_item, items.c.sound != "")
    return connection.scalar(audio_query.limit(1)) is not None


def _build_assignment_state(
    stage: Stage, assignment: Row[Any], step: CurrentStep | None = None
) -> WorkerState:
    kind: RoundKind = "main" if assignment.hit_id else "qualification"
    rules = parse_rules(assignment.rules)
    return WorkerState(stage, kind, rules, assignment.id, step, pilot=assignment.pilot)
