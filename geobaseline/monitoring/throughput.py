"""The main round's throughput, and the forecast of its remaining duration."""

import statistics

from sqlalchemy import Connection, func, select

from geobaseline.hits.claims import DAY_SECONDS
from geobaseline.hits.schema import assignments
from geobaseline.monitoring.availability import WorkerAvailability
from geobaseline.monitoring.status_types import Throughput

HOUR_SECONDS = 3600
ACTIVITY_WINDOW_SECONDS = 15 * 60
MIN_FORECAST_ASSIGNMENTS = 3


def measure_throughput(connection: Connection, now: float) -> Throughput:
    """Measure the 24 hours before `now`, a window that covers the workday of every time zone."""
    is_hit = assignments.c.hit_id.is_not(None)
    recent_query = select(assignments.c.claimed_at, assignments.c.completed_at).where(
        is_hit, assignments.c.completed_at > now - DAY_SECONDS
    )
    recent_rows = connection.execute(recent_query).all()
    first_claim_time = connection.scalar(select(func.min(assignments.c.claimed_at)).where(is_hit))
    window_hours = min(now - (first_claim_time or now), DAY_SECONDS) / HOUR_SECONDS
    active_count_query = select(func.count(assignments.c.worker_id.distinct())).where(
        assignments.c.step_shown_at > now - ACTIVITY_WINDOW_SECONDS
    )
    durations_minutes = [(row.completed_at - row.claimed_at) / 60 for row in recent_rows]
    can_forecast = len(recent_rows) >= MIN_FORECAST_ASSIGNMENTS and window_hours > 0
    return Throughput(
        last_hour=sum(row.completed_at > now - HOUR_SECONDS for row in recent_rows),
        last_day=len(recent_rows),
        per_hour=len(recent_rows) / window_hours if can_forecast else None,
        median_minutes=statistics.median(durations_minutes) if durations_minutes else None,
        active_workers=connection.execute(active_count_query).scalar_one(),
    )


def estimate_remaining_hours(
    remaining_count: int, per_hour: float | None, availability: WorkerAvailability
) -> float | None:
    """Estimate the hours needed for `remaining_count` assignments at the rate `per_hour`.

    The daily cap in `availability` gives a lower bound. Returns None if the rate is unknown or
    no assignment remains.
    """
    if not per_hour or not remaining_count:
        return None
    claimable_count = availability.count_fillable_slots(apply_daily_cap=True)
    deferred_count = availability.free_slot_count - claimable_count
    daily_capacity = max(len(availability.workers), 1) * availability.max_per_day
    return max(remaining_count / per_hour, 24 * deferred_count / daily_capacity)
