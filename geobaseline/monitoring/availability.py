"""The main round's free slots, and the workers who are eligible to fill them."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Row, func, select

from geobaseline.hits.claims import DAY_SECONDS, SLOT_HAS_ITEMS
from geobaseline.hits.rounds import parse_rules
from geobaseline.hits.schema import assignments, items, rounds, sightings, slots, workers


@dataclass(frozen=True)
class WorkerAvailability:
    """A snapshot of the main round's free slots and eligible workers.

    Attributes:
        free_slot_counts: The number of free slots by HIT id, for the HITs that have any.
        workers: For each eligible worker, the `id`, and the number of HITs claimed in total
            (`total_count`) and in the last 24 hours (`daily_count`).
        exposures: The (worker id, HIT id) pairs in which the worker has seen the HIT's items.
        max_per_worker: The round's cap on `total_count`.
        max_per_day: The round's cap on `daily_count`.
    """

    free_slot_counts: dict[int, int]
    workers: list[Row]
    exposures: list[tuple[int, int]]
    max_per_worker: int
    max_per_day: int

    @property
    def free_slot_count(self) -> int:
        """The number of free slots in all HITs."""
        return sum(self.free_slot_counts.values())

    def count_fillable_slots(self, *, apply_daily_cap: bool = False) -> int:
        """Return an upper bound on the number of free slots that the workers can claim.

        With `apply_daily_cap`, count only the slots that they can claim now.
        """
        exposure_counts = Counter(worker_id for worker_id, _ in self.exposures)
        fillable_count = 0
        for worker in self.workers:
            limit = min(
                len(self.free_slot_counts) - exposure_counts[worker.id],
                self.max_per_worker - worker.total_count,
            )
            if apply_daily_cap:
                limit = min(limit, self.max_per_day - worker.daily_count)
            fillable_count += max(limit, 0)
        return fillable_count

    def count_missing_workers(self, *, apply_total_cap: bool) -> dict[int, int]:
        """Return the number of additional workers needed, by id of each HIT that needs any.

        With `apply_total_cap`, workers who have reached `max_per_worker` are unavailable.
        """
        worker_ids = {
            worker.id
            for worker in self.workers
            if not apply_total_cap or worker.total_count < self.max_per_worker
        }
        exposure_counts = Counter(
            hit_id for worker_id, hit_id in self.exposures if worker_id in worker_ids
        )
        missing_counts = {
            hit_id: free_count - (len(worker_ids) - exposure_counts[hit_id])
            for hit_id, free_count in self.free_slot_counts.items()
        }
        return {hit_id: count for hit_id, count in missing_counts.items() if count > 0}


def get_worker_availability(
    connection: Connection, main_round: Row, now: float
) -> WorkerAvailability:
    """Return the availability in `main_round`. Slots whose lease is overdue at `now` are free."""
    rules = parse_rules(main_round.rules)
    is_eligible: ColumnElement[bool] = workers.c.qualified.is_(True)
    if not rules.qualification.required:
        is_eligible = workers.c.qualified.is_not(False) & workers.c.consented_at.is_not(None)
    eligible_query = (
        select(workers.c.id)
        .where(is_eligible)
        .filter_by(recruiter=main_round.recruiter, blocked=False, withdrawn=False)
    )
    is_recent = assignments.c.claimed_at > now - DAY_SECONDS
    claim_counts_query = (
        eligible_query.add_columns(
            func.count(assignments.c.hit_id).label("total_count"),
            func.count(assignments.c.hit_id).filter(is_recent).label("daily_count"),
        )
        .outerjoin(assignments)
        .group_by(workers.c.id)
    )
    # Reading `assignments` is much faster than reading `sightings`, but misses an item that a pilot
    # showed in another role. So `sightings` is read for the pilots' workers only.
    assigned_pairs = select(assignments.c.worker_id, assignments.c.hit_id)
    pilot_workers = select(assignments.c.worker_id).join(rounds).where(rounds.c.pilot)
    pilot_pairs = (
        select(sightings.c.worker_id, items.c.hit_id)
        .join_from(sightings, items)
        .where(sightings.c.worker_id.in_(pilot_workers))
    )
    pairs = assigned_pairs.union(pilot_pairs).subquery()
    exposures_query = select(pairs).where(pairs.c.worker_id.in_(eligible_query))
    free_slot_counts = _count_free_slots(connection, now)
    return WorkerAvailability(
        free_slot_counts=free_slot_counts,
        workers=list(connection.execute(claim_counts_query)),
        exposures=[
            (worker_id, hit_id)
            for worker_id, hit_id in connection.execute(exposures_query)
            if hit_id in free_slot_counts
        ],
        max_per_worker=rules.hits.max_per_worker,
        max_per_day=rules.hits.max_per_day,
    )


def _count_free_slots(connection: Connection, now: float) -> dict[int, int]:
    overdue_query = select(assignments.c.id).where(
        assignments.c.state == "open", assignments.c.expires_at <= now
    )
    is_free = slots.c.assignment_id.is_(None) | slots.c.assignment_id.in_(overdue_query)
    count_query = select(slots.c.hit_id, func.count()).where(is_free).group_by(slots.c.hit_id)
    return dict(connection.execute(count_query.having(SLOT_HAS_ITEMS)).all())
