"""Invariants of a study's assignments, which hold after any sequence of operations."""

from collections import Counter

from sqlalchemy import select

from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.schema import answers, assignments, incidents, slots


def assert_assignment_invariants(study):
    """Assert that the slots, counted assignments and steps of `study` are consistent."""
    with study.database.begin_read() as connection:
        assignments_by_id = {row.id: row for row in connection.execute(select(assignments))}
        slot_rows = connection.execute(select(slots)).all()
        counted_ids = set(connection.scalars(COUNTED_ASSIGNMENTS))
        step_rows = [
            row for table in (answers, incidents) for row in connection.execute(select(table))
        ]
    _assert_slot_invariants(assignments_by_id, slot_rows, counted_ids)
    _assert_step_invariants(assignments_by_id.values(), step_rows)


def _assert_slot_invariants(assignments_by_id, slot_rows, counted_ids):
    # No expired or excluded assignment occupies a slot.
    occupants = [assignments_by_id[slot.assignment_id] for slot in slot_rows if slot.assignment_id]
    assert all(row.state != "expired" and row.exclusion is None for row in occupants)

    # Every open assignment occupies a slot, and no worker has two.
    hit_rows = [row for row in assignments_by_id.values() if row.hit_id and row.exclusion is None]
    open_rows = [row for row in hit_rows if row.state == "open"]
    assert {row.id for row in open_rows} <= {row.id for row in occupants}
    assert len({row.worker_id for row in open_rows}) == len(open_rows)

    # Each HIT counts its complete assignments, up to its number of slots.
    complete_counts = Counter(row.hit_id for row in hit_rows if row.state == "complete")
    expected_counts = complete_counts & Counter(slot.hit_id for slot in slot_rows)
    counted_rows = [assignments_by_id[assignment_id] for assignment_id in counted_ids]
    assert Counter(row.hit_id for row in counted_rows) == expected_counts

    # No slot is free while a complete assignment could occupy it.
    assert not expected_counts - Counter(row.hit_id for row in occupants)


def _assert_step_invariants(assignment_rows, step_rows):
    # No worker is assigned an item twice.
    exposure_counts = Counter(
        (row.worker_id, key) for row in assignment_rows for key in {step[0] for step in row.steps}
    )
    assert set(exposure_counts.values()) <= {1}

    # Each step before the current one has exactly one answer or incident.
    expected_steps = [(row.id, index) for row in assignment_rows for index in range(row.position)]
    assert sorted((row.assignment_id, row.step) for row in step_rows) == sorted(expected_steps)
