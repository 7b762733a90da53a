"""The qualification test (the paper's Ideal10): item selection, reserves and grading."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from geobaseline.core.errors import InputError
from geobaseline.corpus.conditions import QUALIFICATION_CONDITION
from geobaseline.corpus.items import Role
from geobaseline.hits.accuracy import get_answer_errors_km
from geobaseline.hits.rounds import parse_rules
from geobaseline.hits.schema import items, round_items, sightings
from geobaseline.hits.settings.sections import QualificationSettings
from geobaseline.hits.steps import Step

MAX_PRACTICE_ITEMS = 5


def assign_round_items(connection: Connection, round_row: Row[Any]) -> None:
    """Store the practice, test and reserve items of `round_row`, by priority, then import order.

    Raises:
        InputError: The study has too few qualification items with a picture.
    """
    rules = parse_rules(round_row.rules).qualification
    test_keys = _list_eligible_keys(connection, "qualification")
    if len(test_keys) < (min_item_count := 1 if round_row.pilot else rules.items):
        raise InputError(
            f"The qualification needs {min_item_count} items with a picture, "
            f"and has {len(test_keys)}. Import more with --role qualification."
        )
    practice_keys = (
        _list_eligible_keys(connection, "tutorial")[:MAX_PRACTICE_ITEMS] if rules.tutorial else []
    )
    selected_items = [(key, True) for key in practice_keys] + [(key, False) for key in test_keys]
    connection.execute(
        insert(round_items).values(round_id=round_row.id),
        [
            {"item_key": key, "position": position, "practice": is_practice}
            for position, (key, is_practice) in enumerate(selected_items)
        ],
    )


def build_qualification_steps(
    connection: Connection, round_row: Row[Any], worker_id: int
) -> list[Step]:
    """Build the steps of `worker_id` in `round_row`: the practice items, then the test items.

    A pilot includes every candidate item.
    """
    unseen_steps = _list_unseen_steps(connection, round_row.id, worker_id)
    test_steps = [step for step in unseen_steps if not step.practice]
    test_length = None if round_row.pilot else parse_rules(round_row.rules).qualification.items
    return [step for step in unseen_steps if step.practice] + test_steps[:test_length]


def find_reserve_step(connection: Connection, round_id: int, worker_id: int) -> Step | None:
    """Return a step for the next test item of `round_id` that `worker_id` has not been assigned."""
    unseen_steps = _list_unseen_steps(connection, round_id, worker_id)
    return next((step for step in unseen_steps if not step.practice), None)


def is_passing(errors_km: Sequence[float], rules: QualificationSettings) -> bool:
    """Return whether at least `rules.pass_count` of `errors_km` are within `rules.pass_km`."""
    return sum(error_km <= rules.pass_km for error_km in errors_km) >= rules.pass_count


def grade_attempt(connection: Connection, assignment_id: int, rules: QualificationSettings) -> bool:
    """Return whether the qualification attempt `assignment_id` passes under `rules`."""
    return is_passing(get_answer_errors_km(connection, assignment_id), rules)


def _list_eligible_keys(connection: Connection, role: Role) -> Sequence[int]:
    key_query = (
        select(items.c.key).filter_by(role=role, withdrawn=False).where(items.c.picture != "")
    )
    return connection.scalars(key_query.order_by(items.c.priority.desc(), items.c.key)).all()


def _list_unseen_steps(connection: Connection, round_id: int, worker_id: int) -> list[Step]:
    exposed_keys = select(sightings.c.item_key).filter_by(worker_id=worker_id)
    rows = connection.execute(
        select(round_items.c.item_key, round_items.c.practice)
        .join(items)
        .where(
            round_items.c.round_id == round_id, ~items.c.withdrawn, items.c.key.not_in(exposed_keys)
        )
        .order_by(round_items.c.position)
    )
    return [Step(key, QUALIFICATION_CONDITION.name, practice) for key, practice in rows]
