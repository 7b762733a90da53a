"""Worker moderation for the commands and the console.

Each function records its action in the audit log, and returns a confirmation message.
"""

from sqlalchemy import select

from geobaseline import jobs, output_files
from geobaseline.core.errors import InputError
from geobaseline.hits import moderation
from geobaseline.hits.schema import assignments
from geobaseline.hits.workers import format_pseudonym
from geobaseline.monitoring.flags import get_flags_path
from geobaseline.study import Study

DECISION_MESSAGES = {
    "qualify": "is qualified",
    "disqualify": "is not qualified",
    "block": "is blocked",
    "unblock": "is no longer blocked",
    "exclude": "has had work excluded",
    "restore": "has had work restored",
}


def apply_decision(
    study: Study, worker_id: int, decision: str, reason: str, assignment_id: int | None = None
) -> str:
    """Apply a moderation decision to a worker.

    Args:
        study: The worker's study.
        worker_id: The worker.
        decision: A key of `DECISION_MESSAGES`.
        reason: The reason, for the audit log.
        assignment_id: For "exclude" and "restore", the one assignment to change. None means all
            of the worker's HITs.
    """
    database, reason = study.database, reason.strip()
    if decision not in DECISION_MESSAGES:
        raise InputError(f"Choose a decision: {', '.join(DECISION_MESSAGES)}; got {decision!r}.")
    if assignment_id is not None and decision not in ("exclude", "restore"):
        raise InputError(
            f"Assignment {assignment_id} requires the decision 'exclude' or 'restore', "
            f"got {decision!r}."
        )
    match decision:
        case "exclude":
            moderation.exclude_work(database, worker_id, reason, assignment_id)
        case "restore":
            moderation.restore_work(database, worker_id, reason, assignment_id)
        case "qualify" | "disqualify":
            moderation.set_qualified(database, worker_id, decision == "qualify", reason)
        case "block" | "unblock":
            moderation.set_blocked(database, worker_id, decision == "block", reason)
    return f"{format_pseudonym(worker_id)} {DECISION_MESSAGES[decision]}."


def withdraw_worker(study: Study, worker_id: int) -> str:
    """Permanently erase the identity and answers of `worker_id`, and the files that contain them.

    The export is always deleted. The report and the flags cache are deleted if the worker has any
    assignment. Jobs that could write those files again are discarded.
    """
    # Imported lazily: slow.
    from geobaseline.analysis.report.output_directory import remove_report

    with study.database.begin_read() as connection:
        has_worked = connection.scalar(select(assignments.c.id).filter_by(worker_id=worker_id))
    moderation.withdraw_worker(study.database, worker_id)
    job_kinds: tuple[jobs.JobKind, ...] = ("report", "export", "flags")
    for kind in job_kinds if has_worked else ("export",):
        jobs.discard_job(study, kind)
    for path in output_files.list_exported_files(study):
        path.unlink()
    if has_worked:
        remove_report(output_files.get_report_directory(study))
        output_files.get_archive_path(study).unlink(missing_ok=True)
        get_flags_path(study).unlink(missing_ok=True)
    return f"{format_pseudonym(worker_id)}'s identity and answers are erased."
