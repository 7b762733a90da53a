"""The steps of an assignment, and the item view for each step."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, select

from geobaseline.corpus.conditions import ConditionName, get_item_conditions
from geobaseline.corpus.items import Item, ItemView, build_view
from geobaseline.hits.schema import items, sightings
from geobaseline.hits.settings import Rules

# `Item` has no coordinates, so no view that is built from this query can leak the ground truth.
ITEM_QUERY = select(*(items.c[field.name] for field in fields(Item))).where(
    items.c.key == bindparam("key")
)


class Step(NamedTuple):
    """One item under one condition. It is stored as a JSON array, so the field order is fixed."""

    item_key: int
    condition: ConditionName
    practice: bool = False


def parse_steps(assignment: Row[Any]) -> list[Step]:
    """Return the steps stored in `assignment`."""
    return [Step(*step) for step in assignment.steps]


def build_hit_steps(connection: Connection, hit_id: int) -> list[Step]:
    """Build the steps of `hit_id`: each of its items under each applicable condition, in order."""
    item_query = select(items.c.key, items.c.sound, items.c.picture).order_by(items.c.key)
    return [
        Step(key, condition)
        for key, audio_name, visual_name in connection.execute(
            item_query.filter_by(hit_id=hit_id, withdrawn=False)
        )
        for condition in get_item_conditions(bool(audio_name), bool(visual_name))
    ]


def build_step_view(connection: Connection, step: Step, rules: Rules) -> ItemView:
    """Build the item view for `step`, with the text fields that `rules` allows."""
    item = Item(*connection.execute(ITEM_QUERY, {"key": step.item_key}).one())
    return build_view(item, step.condition, rules.hits.text)


def record_exposures(connection: Connection, worker_id: int, steps: Iterable[Step]) -> None:
    """Record that the items of `steps` were assigned to `worker_id`."""
    item_keys = {step.item_key for step in steps}
    connection.execute(
        insert(sightings),
        [{"worker_id": worker_id, "item_key": item_key} for item_key in item_keys],
    )
