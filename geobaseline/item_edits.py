"""Edits of items after import. Each is logged, and returns a confirmation message.

Items are identified by key, because a training item can have the same id as another item; see
`item_catalog.get_item_key`. An edit of several items is atomic.
"""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_count
from geobaseline.corpus.coordinates import parse_coordinate_pair
from geobaseline.corpus.items import ROLES, Role
from geobaseline.hits import audit, item_edits
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.database import lock_rows
from geobaseline.hits.schema import items
from geobaseline.media_store import publish_media
from geobaseline.study import Study


def change_role(study: Study, keys: Collection[int], role: Role, reason: str = "") -> str:
    """Change the role of the items with `keys` to `role`, and log `reason`."""
    if role not in ROLES:
        raise InputError(f"Choose a role: {', '.join(ROLES)}; got {role!r}.")
    with study.database.begin_write() as connection:
        changed_items = [item for item in _lock_items(connection, keys) if item.role != role]
        for item in changed_items:
            item_edits.change_role(connection, item, role)
            subject = f"{item.id}, from {item.role} to {role}"
            _record_edit(study, connection, AuditAction.CHANGE_ROLE, subject, reason)
    publish_media(study)
    return f"{format_count(len(changed_items), 'item')} given the role {role}."


def fix_coordinates(study: Study, key: int, raw_coordinates: str, reason: str = "") -> str:
    """Set the ground truth of the item with `key` to `raw_coordinates`, and log `reason`.

    `raw_coordinates` is user input, in any format that `parse_coordinate_pair` accepts. Failed
    qualification attempts that include the item are regraded.
    """
    if not (coordinates := parse_coordinate_pair(raw_coordinates)):
        raise InputError(
            f"{raw_coordinates[:100]!r} is not a position. Give a latitude and a longitude, "
            "such as 48.8584, 2.2945, or a link to a map."
        )
    lat, lon = coordinates
    with study.database.begin_write() as connection:
        (item,) = _lock_items(connection, [key])
        newly_passed_count = item_edits.set_coordinates(connection, item, lat, lon)
        subject = f"{item.id}, from {item.lat}, {item.lon} to {lat}, {lon}"
        _record_edit(study, connection, AuditAction.FIX_COORDINATES, subject, reason)
    message = f"{item.id} is now at {lat}, {lon}."
    if newly_passed_count:
        workers_text = format_count(newly_passed_count, "more worker")
        message += f" That lets {workers_text} pass the qualification."
    return message


def set_withdrawn(study: Study, keys: Collection[int], withdrawn: bool, reason: str = "") -> str:
    """Withdraw the items with `keys`, or reinstate them if `withdrawn` is false; log `reason`."""
    with study.database.begin_write() as connection:
        changed_items = [
            item for item in _lock_items(connection, keys) if item.withdrawn != withdrawn
        ]
        incomplete_ids = []
        for item in changed_items:
            if withdrawn:
                item_edits.withdraw_item(connection, item)
                _record_edit(study, connection, AuditAction.WITHDRAW_ITEM, item.id, reason)
            else:
                item_edits.reinstate_item(connection, item)
                _record_edit(study, connection, AuditAction.REINSTATE_ITEM, item.id, reason)
                if item_edits.has_missing_steps(connection, item):
                    incomplete_ids.append(item.id)
    items_text = format_count(len(changed_items), "item")
    message = f"{items_text} {'withdrawn' if withdrawn else 'reinstated'}."
    if incomplete_ids:
        message += (
            f" Workers continued without {', '.join(incomplete_ids)}, "
            "which will be reported as left short."
        )
    return message


def _lock_items(connection: Connection, keys: Collection[int]) -> Iterator[Row[Any]]:
    """Lock and yield the items with `keys`, in key order to avoid deadlock."""
    if not keys:
        raise InputError("Select at least one item.")
    for key in sorted(set(keys)):
        if not (item := connection.execute(lock_rows(select(items).filter_by(key=key))).first()):
            raise InputError(f"There is no item with key {key}.")
        yield item


def _record_edit(
    study: Study, connection: Connection, action: AuditAction, subject: str, reason: str
) -> None:
    audit.record_action(connection, study.database.clock(), action, subject=subject, reason=reason)
