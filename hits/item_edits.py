"""Edits of stored items, with the checks that prevent an edit from leaking ground truth."""

from sqlalchemy import ColumnElement, Connection, Row, delete, func, select, update

from geobaseline.core.errors import InputError
from geobaseline.corpus.conditions import get_item_conditions
from geobaseline.corpus.items import Role
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.database import lock_rows
from geobaseline.hits.qualification import find_reserve_step, grade_attempt
from geobaseline.hits.rounds import get_latest_round, parse_rules
from geobaseline.hits.schema import (
    answers,
    assignments,
    audit_log,
    build_id_namespace_filter,
    items,
    round_items,
    rounds,
    sightings,
    slots,
    workers,
)
from geobaseline.hits.steps import Step, parse_steps, record_exposures
from geobaseline.hits.workers import update_worker


def change_role(connection: Connection, item: Row, role: Role) -> None:
    """Change the role of `item` to `role`, and remove the item from its HIT and from all rounds.

    Raises:
        InputError: The change is not allowed; see `get_role_change_error`.
    """
    _wait_for_claims(connection, item)
    if error_message := get_role_change_error(connection, item, role):
        raise InputError(f"{item.id} cannot become a {role} item. {error_message}")
    connection.execute(delete(round_items).filter_by(item_key=item.key))  # It may be a reserve.
    _update_item(connection, item, role=role, hit_id=None, priority=0)


def get_role_change_error(connection: Connection, item: Row, role: Role) -> str:
    """Return the reason why `item` cannot change to `role`, or "" if it can."""
    if role in ("tutorial", "qualification") and not item.picture:
        return "It has no picture."
    if _find_running_qualification(connection, item):
        return "It is in the running qualification round. Close that round first."
    if _has_exposures(connection, item):
        if item.role == "main":
            return "Workers have been assigned it. Withdraw it instead."
        if item.role == "qualification" and _has_graded_attempts(connection, item):
            return "Workers have been graded on it. Withdraw it instead."
        if item.role in ("tutorial", "training") and role in ("main", "qualification"):
            return "Workers have been assigned it, and may have been shown its ground truth."
    if (item.role == "training") != (role == "training"):
        is_duplicate = items.c.id == item.id
        if item.checksum:
            is_duplicate |= items.c.checksum == item.checksum
        in_id_namespace = build_id_namespace_filter(role == "training")
        if duplicate := connection.execute(
            select(*items.c["id", "role"]).where(is_duplicate, in_id_namespace)
        ).first():
            return f"The {duplicate.role} item {duplicate.id} has the same id or file."
    return ""


def set_coordinates(connection: Connection, item: Row, lat: float, lon: float) -> int:
    """Set the ground truth of `item` to `lat`, `lon`, and regrade the failed qualifications.

    Passed attempts are not regraded, so no worker loses a qualification through the researcher's
    error. A worker whom the researcher has disqualified stays disqualified.

    Returns:
        The number of failed attempts that now pass.
    """
    _update_item(connection, item, lat=lat, lon=lon)
    item_answers = select(answers).filter_by(assignment_id=assignments.c.id, item_key=item.key)
    failed_attempts = (
        select(*assignments.c["id", "worker_id"], rounds.c.rules)
        .join_from(assignments, rounds)
        .where(assignments.c.passed.is_(False), item_answers.exists())
    )
    passing_attempts = [
        attempt
        for attempt in connection.execute(failed_attempts.order_by(assignments.c.worker_id)).all()
        if grade_attempt(connection, attempt.id, parse_rules(attempt.rules).qualification)
    ]
    for attempt in passing_attempts:
        disqualifications = select(audit_log).filter_by(
            worker_id=attempt.worker_id, action=AuditAction.DISQUALIFY_WORKER
        )
        if not connection.scalar(select(disqualifications.exists())):
            update_worker(connection, attempt.worker_id, qualified=True)
        connection.execute(update(assignments).filter_by(id=attempt.id).values(passed=True))
    return len(passing_attempts)


def withdraw_item(connection: Connection, item: Row) -> None:
    """Stop showing `item` to workers. Its answers remain stored, but are no longer counted.

    Raises:
        InputError: `item` is in the running qualification, which has no reserve to replace it.
    """
    _check_reserve_available(connection, item)
    unfinished_query = select(assignments).where(
        assignments.c.state != "complete", build_assignment_filter(item)
    )
    unfinished_query = lock_rows(unfinished_query.order_by(assignments.c.id))
    connection.execute(unfinished_query)  # Assignments are always locked before slots.
    _wait_for_claims(connection, item)
    hit_id = item.hit_id if _has_exposures(connection, item) else None
    _update_item(connection, item, withdrawn=True, hit_id=hit_id)
    for assignment in connection.execute(unfinished_query).all():
        _drop_future_steps(connection, assignment, item)


def reinstate_item(connection: Connection, item: Row) -> None:
    """Undo `withdraw_item` for `item`. Steps that the withdrawal dropped are not restored."""
    _update_item(connection, item, withdrawn=False)


def has_missing_steps(connection: Connection, item: Row) -> bool:
    """Return whether an assignment of the HIT of `item` lacks a step for it, after a withdrawal."""
    expected_step_count = len(get_item_conditions(bool(item.sound), bool(item.picture)))
    hit_assignments = select(assignments).where(
        assignments.c.hit_id == item.hit_id, assignments.c.hit_id.is_not(None)
    )
    return any(
        sum(step.item_key == item.key for step in parse_steps(assignment)) < expected_step_count
        for assignment in connection.execute(hit_assignments)
    )


def build_assignment_filter(item: Row) -> ColumnElement[bool]:
    """Build a filter for the assignments that can contain `item`: its HIT's, and qualifications."""
    return assignments.c.hit_id.is_(None) | (assignments.c.hit_id == item.hit_id)


def _has_exposures(connection: Connection, item: Row) -> bool:
    """Return whether `item` has been assigned to any worker."""
    # The filter on `worker_id` lets the query use the primary key of `sightings`.
    exposures = select(sightings).filter_by(item_key=item.key)
    exposures = exposures.where(sightings.c.worker_id.in_(select(workers.c.id)))
    return bool(connection.scalar(select(exposures.exists())))


def _wait_for_claims(connection: Connection, item: Row) -> None:
    """Wait for concurrent claims of the HIT of `item`, which lock a slot until they commit."""
    connection.execute(lock_rows(select(slots.c.id).filter_by(hit_id=item.hit_id)))


def _drop_future_steps(connection: Connection, assignment: Row, item: Row) -> None:
    """Remove the future steps for `item` from `assignment`; in a qualification, insert a reserve.

    The current step stays, so that the worker's answer is stored for the item on their screen.
    """
    steps, worker_id = parse_steps(assignment), assignment.worker_id
    remaining_steps: list[Step] = steps[: assignment.position + 1]
    for step in steps[assignment.position + 1 :]:
        if step.item_key != item.key:
            remaining_steps.append(step)
            continue
        is_test_step = assignment.hit_id is None and not step.practice
        if is_test_step and (
            replacement_step := find_reserve_step(connection, assignment.round_id, worker_id)
        ):
            record_exposures(connection, worker_id, [replacement_step])
            remaining_steps.append(replacement_step)
    if remaining_steps != steps:
        connection.execute(
            update(assignments).filter_by(id=assignment.id).values(steps=remaining_steps)
        )


def _check_reserve_available(connection: Connection, item: Row) -> None:
    running_round = _find_running_qualification(connection, item)
    if running_round is None or running_round.pilot or item.role != "qualification":
        return
    count_query = select(func.count()).join_from(round_items, items)
    count_query = count_query.where(
        round_items.c.round_id == running_round.id, ~round_items.c.practice
    )
    test_item_count = connection.execute(count_query.where(~items.c.withdrawn)).scalar_one()
    if test_item_count <= parse_rules(running_round.rules).qualification.items:
        raise InputError(
            f"The running qualification has no reserve to replace {item.id}, and would "
            "be harder to pass. Close it, withdraw the item, add another, and launch it again."
        )


def _find_running_qualification(connection: Connection, item: Row) -> Row | None:
    """Return the open or paused qualification round if it contains `item`."""
    latest_round = get_latest_round(connection, "qualification")
    if latest_round is None or latest_round.state == "closed":
        return None
    membership_query = select(round_items).filter_by(round_id=latest_round.id, item_key=item.key)
    return latest_round if connection.execute(membership_query).first() else None


def _has_graded_attempts(connection: Connection, item: Row) -> bool:
    """Return whether `item` was in any qualification attempt outside a pilot."""
    is_exposure = (sightings.c.worker_id == assignments.c.worker_id) & (
        sightings.c.item_key == item.key
    )
    attempts = select(assignments.c.id).join(rounds).join(sightings, is_exposure)
    graded_attempts = attempts.where(assignments.c.hit_id.is_(None), ~rounds.c.pilot)
    return bool(connection.scalar(select(graded_attempts.exists())))


def _update_item(connection: Connection, item: Row, **values: object) -> None:
    connection.execute(update(items).filter_by(key=item.key).values(values))
