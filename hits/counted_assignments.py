"""The single definition of which assignments count.

An assignment counts if it is among the first N of its HIT that are complete and not excluded, where
N is the HIT's slot count (three by default). Later ones are stored but not counted, because an
extra answer would inflate the accuracy of "best of three".
"""

from sqlalchemy import func, select

from geobaseline.hits.schema import assignments, slots

_ranked_assignments = (
    select(
        assignments.c.id,
        assignments.c.hit_id,
        func.row_number()
        .over(partition_by=assignments.c.hit_id, order_by=assignments.c.finish_order)
        .label("rank"),
    )
    .filter_by(state="complete", exclusion=None)
    .where(assignments.c.hit_id.is_not(None))
    .subquery()
)
_slot_count = (
    select(func.count()).where(slots.c.hit_id == _ranked_assignments.c.hit_id).scalar_subquery()
)

COUNTED_ASSIGNMENTS = select(_ranked_assignments.c.id).where(
    _ranked_assignments.c.rank <= _slot_count
)
