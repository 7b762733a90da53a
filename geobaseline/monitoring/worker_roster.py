"""Queries about workers and their work, for the console. The results contain ground truth."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypedDict, cast

from sqlalchemy import ColumnElement, Connection, Row, func, select

from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits import audit
from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.rounds import parse_rules
from geobaseline.hits.schema import (
    answers,
    assignments,
    audit_log,
    incidents,
    items,
    rounds,
    workers,
)
from geobaseline.monitoring.pagination import Page, paginate_query
from geobaseline.study import Study

# The keys of `GROUP_FILTERS` and `SORT_ORDERS` are the console's labels and query parameters.
GROUP_FILTERS = {
    "taking part": workers.c.consented_at.is_not(None),
    "qualified": workers.c.qualified.is_(True),
    "failed": workers.c.qualified.is_(False),
    "undecided": workers.c.qualified.is_(None) & workers.c.consented_at.is_not(None),
    "blocked": workers.c.blocked,
    "not started": workers.c.consented_at.is_(None),
}

_is_complete_hit = (assignments.c.state == "complete") & assignments.c.hit_id.is_not(None)
_worker_totals = (
    select(
        assignments.c.worker_id,
        func.count().filter(_is_complete_hit).label("hits"),
        func.count(assignments.c.exclusion).label("excluded"),
        func.avg(assignments.c.completed_at - assignments.c.claimed_at)
        .filter(_is_complete_hit)
        .label("seconds_a_hit"),
        func.max(assignments.c.step_shown_at).label("active_at"),
    )
    .group_by(assignments.c.worker_id)
    .subquery()
)
WORKERS_QUERY = (
    select(workers, *_worker_totals.c["hits", "excluded", "seconds_a_hit", "active_at"])
    .outerjoin(_worker_totals, _worker_totals.c.worker_id == workers.c.id)
    .where(~workers.c.withdrawn)
)
_INCIDENTS_QUERY = (
    select(
        assignments.c.worker_id,
        *incidents.c["kind", "condition", "received_at"],
        *items.c["key", "id", "withdrawn"],
    )
    .select_from(incidents.join(assignments).join(items, items.c.key == incidents.c.item_key))
    .order_by(incidents.c.received_at.desc(), incidents.c.assignment_id, incidents.c.step)
)
SORT_ORDERS = {
    "latest active": _worker_totals.c.active_at.desc().nulls_last(),
    "number": workers.c.id.asc(),
    "most HITs": _worker_totals.c.hits.desc().nulls_last(),
    "fastest": _worker_totals.c.seconds_a_hit.asc().nulls_last(),
}


@dataclass(frozen=True)
class QualificationScore:
    """The result of a worker's attempt at the qualification or a pilot, excluding practice."""

    cohort: str
    pilot: bool
    finished: bool
    correct_count: int
    answer_count: int


class WorkerAnswer(TypedDict):
    """A worker's answer, with the item's `key`, `id` and ground truth, and the error `km`."""

    lat: float
    lon: float
    true_lat: float
    true_lon: float
    key: int
    id: str
    assignment_id: int
    condition: ConditionName
    practice: bool
    seconds: float
    played: float | None
    cues: str  # Comma-separated.
    km: float


@dataclass(frozen=True)
class WorkerDetails:
    """A worker with their assignments, answers, incidents and audit log entries."""

    worker: Row
    assignments: Sequence[Row]
    answers: dict[int, list[WorkerAnswer]]  # By assignment id.
    incidents: Sequence[Row]
    log: Sequence[Row]


def list_workers(
    study: Study,
    group: str = "taking part",
    *,
    search: str = "",
    worker_ids: Collection[int] | None = None,
    order: str = "number",
    page: int = 1,
) -> Page[Row]:
    """Return one page of the workers who have not withdrawn, with their work totals.

    Args:
        study: The study to query.
        group: A key of `GROUP_FILTERS`.
        search: A substring of the worker's name, or a pseudonym.
        worker_ids: If given, the only workers to include.
        order: A key of `SORT_ORDERS`.
        page: The one-based page number.
    """
    query = WORKERS_QUERY.where(GROUP_FILTERS[group]).order_by(SORT_ORDERS[order], workers.c.id)
    if worker_ids is not None:
        query = query.where(workers.c.id.in_(worker_ids))
    if search := search.strip():
        matches_name = workers.c.name.icontains(search, autoescape=True)
        query = query.where(matches_name | (workers.c.id == parse_worker_id(search)))
    with study.database.begin_read() as connection:
        return paginate_query(connection, query, page)


def parse_worker_id(pseudonym: str) -> int:
    """Parse a `pseudonym` such as "W007", "w7" or "7". Invalid input gives 0, an unused id."""
    digits = pseudonym.strip().upper().removeprefix("W")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def get_qualification_scores(
    study: Study, worker_ids: Collection[int]
) -> dict[int, QualificationScore]:
    """Return the scores of those `worker_ids` who have a qualification attempt, by worker id."""
    assignment_filter = assignments.c.worker_id.in_(worker_ids) & assignments.c.hit_id.is_(None)
    attempts_query = select(
        *assignments.c["id", "worker_id", "state"], *rounds.c["cohort", "pilot", "rules"]
    )
    with study.database.begin_read() as connection:
        answers_by_assignment = _group_answers_by_assignment(
            connection, assignment_filter & ~answers.c.practice
        )
        scores_by_worker = {}
        for attempt in connection.execute(
            attempts_query.join_from(assignments, rounds).where(assignment_filter)
        ):
            pass_km = parse_rules(attempt.rules).qualification.pass_km
            is_correct = [answer["km"] <= pass_km for answer in answers_by_assignment[attempt.id]]
            finished = attempt.state == "complete"
            scores_by_worker[attempt.worker_id] = QualificationScore(
                attempt.cohort, attempt.pilot, finished, sum(is_correct), len(is_correct)
            )
    return scores_by_worker


def get_worker_details(study: Study, worker_id: int) -> WorkerDetails | None:
    """Return the details of `worker_id`, or None if the worker does not exist or has withdrawn."""
    assignment_filter = assignments.c.worker_id == worker_id
    assignments_query = select(
        assignments, assignments.c.id.in_(COUNTED_ASSIGNMENTS).label("counted")
    )
    with study.database.begin_read() as connection:
        worker = connection.execute(WORKERS_QUERY.where(workers.c.id == worker_id)).first()
        if worker is None:
            return None
        return WorkerDetails(
            worker,
            connection.execute(
                assignments_query.where(assignment_filter).order_by(assignments.c.id.desc())
            ).all(),
            _group_answers_by_assignment(connection, assignment_filter),
            connection.execute(_INCIDENTS_QUERY.where(assignment_filter)).all(),
            audit.list_entries(connection, worker_id),
        )


def list_incidents(study: Study, page: int = 1) -> Page[Row]:
    """Return page number `page` of the incidents in `study`, newest first."""
    with study.database.begin_read() as connection:
        return paginate_query(connection, _INCIDENTS_QUERY, page)


def list_comments(study: Study, page: int = 1) -> Page[Row]:
    """Return page number `page` of the assignments with a comment or with disallowed help."""
    comments_query = select(
        *assignments.c["worker_id", "hit_id", "completed_at", "comment", "help_used"]
    )
    comments_query = comments_query.where(
        (assignments.c.comment != "") | assignments.c.help_used.not_in(["", "allowed_only"])
    )
    with study.database.begin_read() as connection:
        return paginate_query(
            connection, comments_query.order_by(assignments.c.completed_at.desc()), page
        )


def list_audit_entries(study: Study, page: int = 1) -> Page[Row]:
    """Return page number `page` of the audit log of `study`, newest first."""
    with study.database.begin_read() as connection:
        return paginate_query(connection, select(audit_log).order_by(audit_log.c.id.desc()), page)


def _group_answers_by_assignment(
    connection: Connection, row_filter: ColumnElement[bool]
) -> dict[int, list[WorkerAnswer]]:
    """Return the answers that match `row_filter`, in step order, by assignment id."""
    rows = connection.execute(
        select(
            *answers.c["lat", "lon"],
            items.c.lat.label("true_lat"),
            items.c.lon.label("true_lon"),
            *items.c["key", "id"],
            *answers.c["assignment_id", "condition", "practice", "seconds", "played", "cues"],
        )
        .select_from(assignments.join(answers).join(items, items.c.key == answers.c.item_key))
        .where(row_filter)
        .order_by(answers.c.assignment_id, answers.c.step)
    ).all()
    coordinate_columns = ([row[index] for row in rows] for index in range(4))
    errors_km = compute_distance_km(*coordinate_columns).tolist()
    answers_by_assignment = defaultdict(list)
    for row, error_km in zip(rows, errors_km, strict=True):
        answer = cast(WorkerAnswer, {**row._mapping, "km": error_km})
        answers_by_assignment[row.assignment_id].append(answer)
    return answers_by_assignment
