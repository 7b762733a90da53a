"""A study's status. This module must not import pandas, so that `status` starts quickly."""

from datetime import UTC, datetime
from typing import cast

from sqlalchemy import Connection, Row, func, select

from geobaseline.corpus.conditions import CONDITIONS, ConditionName, get_item_conditions
from geobaseline.corpus.items import ROLES, Role
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.claims import SLOT_HAS_ITEMS
from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.rounds import (
    RoundKind,
    get_effective_rules,
    get_latest_round,
    list_all_rounds,
    parse_rules,
)
from geobaseline.hits.schema import (
    answers,
    assignments,
    audit_log,
    incidents,
    items,
    slots,
    workers,
)
from geobaseline.monitoring.availability import get_worker_availability
from geobaseline.monitoring.blockers import list_blockers
from geobaseline.monitoring.next_step import get_next_step
from geobaseline.monitoring.status_types import (
    AnswerCounts,
    AssignmentCounts,
    ReportState,
    RoundBlocker,
    RoundStatus,
    Status,
    StudyProgress,
    WorkerCounts,
)
from geobaseline.monitoring.throughput import (
    HOUR_SECONDS,
    estimate_remaining_hours,
    measure_throughput,
)
from geobaseline.output_files import load_latest_report
from geobaseline.payments.account import get_account_status
from geobaseline.study import Study

__all__ = ["Status", "get_running_rounds", "status"]

# These actions can change the results without changing the number of items or answers.
REPORT_INVALIDATING_ACTIONS = (
    AuditAction.EXCLUDE_WORK,
    AuditAction.RESTORE_WORK,
    AuditAction.FIX_COORDINATES,
)


def status(study: Study) -> Status:
    """Return the progress, cost and recommended next step of a study.

    Args:
        study: The study to describe.

    Returns:
        The dictionary that `geobaseline status --json` prints.
    """
    settings = study.settings
    progress = _measure_progress(study)
    return {**progress, "next": get_next_step(progress, settings)}


def get_running_rounds(study: Study) -> dict[RoundKind, RoundStatus]:
    """Return the open or paused rounds of `study`, by kind."""
    with study.database.begin_read() as connection:
        return {
            round_row.kind: _describe_round(round_row)
            for round_row in list_all_rounds(connection)
            if round_row.state != "closed"
        }


def _measure_progress(study: Study) -> StudyProgress:
    now = study.database.clock()
    account_status = get_account_status(study)
    with study.database.begin_read() as connection:
        rules = get_effective_rules(connection, study.settings.rules)
        item_counts = _count_items(connection)
        assignment_counts = _count_assignments(connection, now)
        answer_counts = _count_answers(connection, rules.hits.workers)
        throughput = measure_throughput(connection, now)

        blockers: list[RoundBlocker] = []
        remaining_hours = None
        if main_round := get_latest_round(connection, "main"):
            availability = get_worker_availability(connection, main_round, now)
            blockers = list_blockers(connection, main_round, availability, account_status)
            if main_round.state == "open" and not any(blocker["blocks"] for blocker in blockers):
                remaining_count = assignment_counts["wanted"] - assignment_counts["complete"]
                remaining_hours = estimate_remaining_hours(
                    remaining_count, throughput["per_hour"], availability
                )

        answer_count = sum(counts["counted"] for counts in answer_counts.values())
        return StudyProgress(
            simulated=study.simulated,
            items=item_counts,
            rounds=[_describe_round(round_row) for round_row in list_all_rounds(connection)],
            workers=_count_workers(connection),
            assignments=assignment_counts,
            answers=answer_counts,
            incidents=connection.execute(select(func.count()).select_from(incidents)).scalar_one(),
            pace=throughput,
            money=account_status,
            obstacles=blockers,
            hours_left=remaining_hours,
            expected_finish=_format_finish_time(now, remaining_hours),
            report=_get_report_state(study, connection, item_counts["main"], answer_count),
        )


def _describe_round(round_row: Row) -> RoundStatus:
    round_status = RoundStatus(
        id=round_row.id,
        kind=round_row.kind,
        state=round_row.state,
        recruiter=round_row.recruiter,
        cohort=round_row.cohort,
        pilot=round_row.pilot,
        opened_at=round_row.opened_at,
        closed_at=round_row.closed_at,
        open_link=round_row.open_token is not None,
    )
    if round_row.kind == "main":
        hit_settings = parse_rules(round_row.rules).hits
        round_status["max_per_worker"] = hit_settings.max_per_worker
        round_status["max_per_day"] = hit_settings.max_per_day
    return round_status


def _format_finish_time(now: float, remaining_hours: float | None) -> str | None:
    if remaining_hours is None:
        return None
    finish_time = datetime.fromtimestamp(now + remaining_hours * HOUR_SECONDS, UTC)
    return finish_time.isoformat(timespec="minutes")


def _get_report_state(
    study: Study, connection: Connection, item_count: int, answer_count: int
) -> ReportState:
    """Compare the latest report with `item_count`, `answer_count` and the audit log."""
    if not (report := load_latest_report(study)):
        return "none"
    last_edit_query = select(func.max(audit_log.c.at)).where(
        audit_log.c.action.in_(REPORT_INVALIDATING_ACTIONS)
    )
    is_current = (
        report.summary["answers"] == answer_count
        and report.summary["items"] == item_count
        and report.written_at >= (connection.scalar(last_edit_query) or 0)
    )
    return "current" if is_current else "stale"


def _count_items(connection: Connection) -> dict[Role, int]:
    count_query = (
        select(items.c.role, func.count()).filter_by(withdrawn=False).group_by(items.c.role)
    )
    return dict.fromkeys(ROLES, 0) | dict(connection.execute(count_query).all())


def _count_workers(connection: Connection) -> WorkerCounts:
    count_query = select(
        func.count().filter(~workers.c.withdrawn).label("invited"),
        func.count().filter(workers.c.consented_at.is_not(None)).label("consented"),
        func.count().filter(workers.c.qualified.is_(True)).label("qualified"),
        func.count().filter(workers.c.qualified.is_(False)).label("failed"),
        func.count().filter(workers.c.blocked).label("blocked"),
        func.count().filter(workers.c.withdrawn).label("withdrawn"),
    ).select_from(workers)
    return cast(WorkerCounts, connection.execute(count_query).one()._asdict())


def _count_assignments(connection: Connection, now: float) -> AssignmentCounts:
    is_in_progress = (assignments.c.state == "open") & (assignments.c.expires_at > now)
    slot_query = select(
        func.count(slots.c.hit_id.distinct()), func.count(), func.count().filter(is_in_progress)
    ).outerjoin_from(slots, assignments)
    hit_count, slot_count, in_progress_count = connection.execute(
        slot_query.where(SLOT_HAS_ITEMS)
    ).one()
    counted_query = select(func.count()).where(
        assignments.c.id.in_(COUNTED_ASSIGNMENTS),
        assignments.c.hit_id.in_(select(items.c.hit_id).filter_by(role="main", withdrawn=False)),
    )
    return AssignmentCounts(
        hits=hit_count,
        wanted=slot_count,
        under_way=in_progress_count,
        complete=connection.execute(counted_query).scalar_one(),
    )


def _count_answers(
    connection: Connection, workers_per_hit: int
) -> dict[ConditionName, AnswerCounts]:
    answer_counts = {name: AnswerCounts(wanted=0, counted=0) for name in CONDITIONS}
    has_media = (items.c.sound != "").label("sound"), (items.c.picture != "").label("picture")
    item_media = select(*has_media).filter_by(role="main", withdrawn=False).subquery()
    item_query = select(item_media, func.count()).group_by(*item_media.c)
    for has_audio, has_visual, item_count in connection.execute(item_query):
        for name in get_item_conditions(has_audio, has_visual):
            answer_counts[name]["wanted"] += item_count * workers_per_hit
    counted_query = select(answers.c.condition, func.count()).where(
        answers.c.assignment_id.in_(COUNTED_ASSIGNMENTS),
        answers.c.item_key.not_in(select(items.c.key).filter_by(role="main", withdrawn=True)),
    )
    for name, answer_count in connection.execute(counted_query.group_by(answers.c.condition)):
        answer_counts[name]["counted"] = answer_count
    return answer_counts
