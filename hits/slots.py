"""Slot allocation. A slot is occupied by an assignment that is in progress or is counted."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row, bindparam, select, update

from geobaseline.hits.database import lock_rows
from geobaseline.hits.schema import assignments, hits, slots

OVERDUE_ASSIGNMENTS_QUERY = lock_rows(
    select(assignments.c.id, assignments.c.hit_id).where(
        # Rendered as a literal, because a bound parameter would not match the partial index.
        assignments.c.state == bindparam("open", "open", literal_execute=True),
        assignments.c.expires_at <= bindparam("now"),
    ),
    skip_locked=True,
)
LOCK_HIT_QUERY = lock_rows(select(hits.c.id).where(hits.c.id == bindparam("hit")))
ASSIGN_SLOT = (
    update(slots)
    .where(slots.c.id == bindparam("slot"))
    .values(assignment_id=bindparam("assignment"))
)
FREE_HIT_SLOTS_QUERY = lock_rows(
    select(slots.c.id).where(slots.c.hit_id == bindparam("hit"), slots.c.assignment_id.is_(None)),
    skip_locked=True,
)
COMPLETE_WITHOUT_SLOT_QUERY = (
    select(assignments.c.id)
    .filter_by(hit_id=bindparam("hit"), state="complete", exclusion=None)
    .where(~select(slots.c.id).where(slots.c.assignment_id == assignments.c.id).exists())
    .order_by(assignments.c.finish_order)
)


def expire_leases(connection: Connection, now: float) -> None:
    """Free the slots of assignments that are overdue at `now`. Their workers can still finish."""
    release_slots(connection, connection.execute(OVERDUE_ASSIGNMENTS_QUERY, {"now": now}).all())


def release_slots(connection: Connection, assignment_rows: Sequence[Row]) -> None:
    """Expire the leases of `assignment_rows`, which have `id` and `hit_id`, and free the slots."""
    for assignment in assignment_rows:
        update_lease = update(assignments).filter_by(id=assignment.id, state="open")
        connection.execute(update_lease.values(state="expired"))
    for assignment in sorted(
        (row for row in assignment_rows if row.hit_id), key=lambda row: row.hit_id
    ):
        lock_hit(connection, assignment.hit_id)
        update_slot = update(slots).filter_by(assignment_id=assignment.id)
        connection.execute(update_slot.values(assignment_id=None))
        assign_free_slots(connection, assignment.hit_id)


def lock_hit(connection: Connection, hit_id: int) -> None:
    """Lock the HIT `hit_id` until the transaction ends."""
    connection.execute(LOCK_HIT_QUERY, {"hit": hit_id})


def assign_free_slots(connection: Connection, hit_id: int) -> None:
    """Give the free slots of `hit_id` to its complete assignments that have no slot.

    These are late or restored assignments. Without a slot, another worker would repeat their work.
    """
    if assignment_ids := connection.scalars(COMPLETE_WITHOUT_SLOT_QUERY, {"hit": hit_id}).all():
        free_slot_ids = connection.scalars(FREE_HIT_SLOTS_QUERY, {"hit": hit_id}).all()
        for slot_id, assignment_id in zip(free_slot_ids, assignment_ids, strict=False):
            assign_slot(connection, slot_id, assignment_id)


def assign_slot(connection: Connection, slot_id: int, assignment_id: int) -> None:
    """Mark the slot `slot_id` as occupied by `assignment_id`."""
    connection.execute(ASSIGN_SLOT, {"slot": slot_id, "assignment": assignment_id})
