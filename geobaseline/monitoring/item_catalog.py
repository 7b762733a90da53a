"""Queries for browsing a study's items: as a list, on a map, and individually."""

import typing
from dataclasses import dataclass
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, Integer, Row, Select, Table, cast, func, or_, select

from geobaseline.core.errors import InputError
from geobaseline.corpus.conditions import (
    QUALIFICATION_CONDITION,
    ConditionName,
    get_item_conditions,
)
from geobaseline.corpus.items import ROLES, ItemView, Role
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.item_edits import build_assignment_filter, get_role_change_error
from geobaseline.hits.rounds import get_effective_rules
from geobaseline.hits.schema import (
    answers,
    assignments,
    build_id_namespace_filter,
    incidents,
    items,
)
from geobaseline.hits.steps import Step, build_step_view
from geobaseline.monitoring.pagination import Page, paginate_query
from geobaseline.study import Study

MAP_GRID_SIZE = 60  # Grid cells along the map's longer side; limits the number of points.
MAX_ANSWER_ROWS = 500  # For one item's answers, and for its incidents.


@dataclass(frozen=True)
class ItemFilter:
    """The criteria that select items in the console."""

    role: str = ""  # A role, "withdrawn", or "" for all roles.
    search: str = ""  # A substring of the id, uploader, title or tags.

    def filter_query(self, query: Select[Any]) -> Select[Any]:
        """Restrict `query`, which must select from `items`, to the matching items."""
        query = query.where(items.c.withdrawn == (self.role == "withdrawn"))
        if self.role in ROLES:
            query = query.where(items.c.role == self.role)
        if search_text := self.search.strip():
            search_columns = items.c["id", "user", "title", "tags"]
            query = query.where(
                or_(*(column.icontains(search_text, autoescape=True) for column in search_columns))
            )
        return query


class MapPoint(TypedDict):
    """The `count` items of one role in one grid cell, at their mean coordinates."""

    role: Role
    lat: float
    lon: float
    count: int
    key: int  # `key` and `id` identify the first of the items.
    id: str


class ItemAnswer(TypedDict):
    """A worker's answer for an item, with its error `km`."""

    worker_id: int
    condition: ConditionName
    lat: float
    lon: float
    seconds: float
    practice: bool
    hit_id: int | None  # None in a qualification.
    counted: bool
    km: float


@dataclass(frozen=True)
class ItemDetails:
    """An item with its views, answers and incidents."""

    item: Row
    views: dict[ConditionName, ItemView]
    role_change_errors: dict[Role, str]  # For each other role; "" if the change is allowed.
    answers: list[ItemAnswer]
    incidents: list[Row]


def count_items_by_role(study: Study) -> dict[str, int]:
    """Count the items of `study` by role. Withdrawn items are counted under "withdrawn" only."""
    group_columns = items.c.role, items.c.withdrawn
    item_counts = dict.fromkeys([*ROLES, "withdrawn"], 0)
    with study.database.begin_read() as connection:
        for role, withdrawn, item_count in connection.execute(
            select(*group_columns, func.count()).group_by(*group_columns)
        ):
            item_counts["withdrawn" if withdrawn else role] += item_count
    return item_counts


def list_items(study: Study, item_filter: ItemFilter, page: int = 1) -> Page[Row]:
    """Return page number `page` of the items that match `item_filter`, in import order."""
    with study.database.begin_read() as connection:
        return paginate_query(
            connection, item_filter.filter_query(select(items)).order_by(items.c.key), page
        )


def list_map_points(
    study: Study, item_filter: ItemFilter, *, south: float, west: float, north: float, east: float
) -> list[MapPoint]:
    """Cluster the items that match `item_filter` into points, by role and grid cell.

    The bounds `south`, `west`, `north` and `east` are in degrees, and are clamped to valid ranges.
    """
    south, north = (min(90, max(-90, lat)) for lat in (south, north))
    west, east = (min(180, max(-180, lon)) for lon in (west, east))
    cell_degrees = max(east - west, north - south, 1e-6) / MAP_GRID_SIZE
    bounded_query = select(
        *items.c["key", "role", "lat", "lon"],
        cast((items.c.lat - south) / cell_degrees, Integer).label("row"),
        cast((items.c.lon - west) / cell_degrees, Integer).label("column"),
    ).where(items.c.lat.between(south, north), items.c.lon.between(west, east))
    grid_items = item_filter.filter_query(bounded_query).subquery()
    cluster_query = select(
        grid_items.c.role,
        func.avg(grid_items.c.lat).label("lat"),
        func.avg(grid_items.c.lon).label("lon"),
        func.count().label("count"),
        func.min(grid_items.c.key).label("key"),
    ).group_by(grid_items.c.row, grid_items.c.column, grid_items.c.role)
    clusters = cluster_query.subquery()
    query = select(clusters, items.c.id).join_from(clusters, items, items.c.key == clusters.c.key)
    with study.database.begin_read() as connection:
        return [typing.cast(MapPoint, row._asdict()) for row in connection.execute(query)]


def get_item_key(study: Study, item_id: str, *, training: bool = False) -> int:
    """Return the key of the item `item_id`, or raise `InputError` if there is none.

    Training items have a separate id namespace, which `training` selects.
    """
    key_query = select(items.c.key).filter_by(id=item_id).where(build_id_namespace_filter(training))
    with study.database.begin_read() as connection:
        if (key := connection.scalar(key_query)) is None:
            raise InputError(f"There is no {'training ' * training}item {item_id!r}.")
    return key


def find_item(study: Study, key: int) -> Row | None:
    """Return the item with `key`, or None."""
    with study.database.begin_read() as connection:
        return connection.execute(select(items).filter_by(key=key)).first()


def build_worker_views(study: Study, item: Row) -> dict[ConditionName, ItemView]:
    """Build the view of `item` that a worker gets under each condition, by the effective rules."""
    conditions = get_item_conditions(bool(item.sound), bool(item.picture))
    if item.role in ("tutorial", "qualification"):
        conditions = (QUALIFICATION_CONDITION.name,)
    with study.database.begin_read() as connection:
        rules = get_effective_rules(connection, study.settings.rules)
        return {
            condition: build_step_view(connection, Step(item.key, condition), rules)
            for condition in conditions
        }


def get_item_details(study: Study, item: Row) -> ItemDetails:
    """Return the views, allowed role changes, answers and incidents of `item`."""
    answer_query = _build_step_query(
        item,
        answers,
        *answers.c["lat", "lon", "seconds", "practice"],
        assignments.c.hit_id,
        assignments.c.id.in_(COUNTED_ASSIGNMENTS).label("counted"),
    )
    incident_query = _build_step_query(item, incidents, incidents.c.kind)
    views = build_worker_views(study, item)
    with study.database.begin_read() as connection:
        return ItemDetails(
            item=item,
            views=views,
            role_change_errors={
                role: get_role_change_error(connection, item, role)
                for role in ROLES
                if role != item.role
            },
            answers=[_add_error_km(row, item) for row in connection.execute(answer_query)],
            incidents=list(connection.execute(incident_query)),
        )


def _build_step_query(item: Row, table: Table, *columns: ColumnElement[Any]) -> Select[Any]:
    """Select the worker, the condition and `columns` of the rows about `item` in `table`."""
    return (
        select(assignments.c.worker_id, table.c.condition, *columns)
        .join_from(assignments, table)
        .where(build_assignment_filter(item), table.c.item_key == item.key)
        .order_by(assignments.c.id, table.c.step)
        .limit(MAX_ANSWER_ROWS)
    )


def _add_error_km(answer: Row, item: Row) -> ItemAnswer:
    error_km = float(compute_distance_km(item.lat, item.lon, answer.lat, answer.lon))
    return typing.cast(ItemAnswer, {**answer._mapping, "km": error_km})
