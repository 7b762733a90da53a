"""Batching of main items into HITs, each with one slot per required worker."""

import math
import random
from collections.abc import Sequence

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from geobaseline.hits.database import lock_rows
from geobaseline.hits.schema import assignments, hits, items, slots
from geobaseline.hits.settings.sections import HitSettings


def create_hits(connection: Connection, hit_settings: HitSettings) -> int:
    """Batch the main items without a HIT by `hit_settings`; return the number of new HITs."""
    unbatched_query = select(items.c.key, items.c.user).filter_by(
        role="main", withdrawn=False, hit_id=None
    )
    groups = partition_items(
        connection.execute(lock_rows(unbatched_query.order_by(items.c.key))).all(),
        hit_settings.items,
    )
    if not groups:
        return 0
    first_id = (connection.scalar(select(func.max(hits.c.id))) or 0) + 1
    hit_ids = range(first_id, first_id + len(groups))
    connection.execute(insert(hits), [{"id": hit_id} for hit_id in hit_ids])
    connection.execute(
        insert(slots),
        [{"hit_id": hit_id} for hit_id in hit_ids for _ in range(hit_settings.workers)],
    )
    connection.execute(
        update(items).where(items.c.key == bindparam("item")).values(hit_id=bindparam("hit")),
        [
            {"item": key, "hit": hit_id}
            for hit_id, keys in zip(hit_ids, groups, strict=True)
            for key in keys
        ],
    )
    return len(groups)


def delete_unclaimed_hits(connection: Connection) -> None:
    """Delete the HITs without assignments, so that a new round can batch their items again."""
    claimed_hit_ids = select(assignments.c.hit_id).where(assignments.c.hit_id.is_not(None))
    is_in_unclaimed_hit = items.c.hit_id.is_not(None) & items.c.hit_id.not_in(claimed_hit_ids)
    connection.execute(update(items).where(is_in_unclaimed_hit).values(hit_id=None))
    connection.execute(delete(slots).where(slots.c.hit_id.not_in(claimed_hit_ids)))
    connection.execute(delete(hits).where(hits.c.id.not_in(claimed_hit_ids)))


def partition_items(item_rows: Sequence[Row], hit_size: int) -> list[list[int]]:
    """Shuffle the keys in `item_rows` into groups of `hit_size`; the last group may be smaller.

    Each row is a `(key, user)` pair. An uploader's items go to different groups where possible,
    because the tags of one item can reveal the location of another.
    """
    keys_by_uploader: dict[object, list[int]] = {}
    for key, user in item_rows:
        keys_by_uploader.setdefault(user or key, []).append(key)
    uploader_groups = list(keys_by_uploader.values())
    random.Random(len(item_rows)).shuffle(uploader_groups)
    shuffled_keys = iter(key for uploader_group in uploader_groups for key in uploader_group)
    groups: list[list[int]] = [[] for _ in range(math.ceil(len(item_rows) / hit_size))]
    for item_index in range(hit_size):
        for group_index, group in enumerate(groups):
            if group_index * hit_size + item_index < len(item_rows):
                group.append(next(shuffled_keys))
    return groups
