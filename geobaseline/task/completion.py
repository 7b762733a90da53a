"""A worker's arrival from a platform, and the completion that they submit there afterwards."""

from collections.abc import Mapping

from sqlalchemy import bindparam, select

from geobaseline.hits.accounting import postings, submission_keys
from geobaseline.hits.accounting.schema import postings as postings_table
from geobaseline.hits.errors import InvalidStateError, UnknownWorkerError
from geobaseline.hits.recruiters import RECRUITERS, get_platform, get_recruiter
from geobaseline.hits.recruiters.protocol import Completion, Posting, SubmissionStatus
from geobaseline.hits.schema import assignments, rounds, workers
from geobaseline.hits.workers import find_worker
from geobaseline.study import Study

LAST_COMPLETED_ROUND_QUERY = (
    select(assignments.c.round_id)
    .filter_by(worker_id=bindparam("worker"), state="complete")
    .order_by(assignments.c.id.desc())
    .limit(1)
)
FRAMED_POSTINGS_QUERY = postings.POSTINGS_QUERY.where(
    rounds.c.recruiter.in_([name for name in RECRUITERS if RECRUITERS[name].is_framed])
)


def get_posting_by_key(study: Study, key: str) -> Posting:
    """Return the platform posting of `study` whose arrival URL ends with `key`.

    Raises:
        UnknownWorkerError: If there is no such posting.
    """
    posting_query = postings.PLATFORM_POSTINGS_QUERY.where(postings_table.c.key == key)
    with study.database.begin_read() as connection:
        matches = postings.read_postings(connection, posting_query)
    if not matches:
        raise UnknownWorkerError
    return matches[0]


def admit_arrival(study: Study, posting: Posting, query: Mapping[str, str]) -> str | None:
    """Verify the arrival at `posting` with the URL parameters `query`, and admit the worker.

    Returns:
        The worker's token, or None for a preview.

    Raises:
        UnknownWorkerError: If the platform does not confirm the submission.
        InvalidStateError: If the submission has ended and has no assignment.
        PlatformError: If the request to the platform fails.
    """
    submission = get_platform(posting.recruiter, posting.rules.pay).verify_arrival(posting, query)
    if submission is None:
        return None
    platform_worker_id = submission.platform_worker_id
    key = submission_keys.compute_submission_key(posting.key, submission.id, platform_worker_id)
    if submission.status is SubmissionStatus.ACTIVE:
        return submission_keys.record_arrival(
            study.database, posting.round_id, platform_worker_id, submission.id, key
        )
    with study.database.begin_read() as connection:  # A claimed assignment can still be finished.
        entry = submission_keys.find_reward_entry(connection, key)
        token = entry and connection.scalar(select(workers.c.token).filter_by(id=entry.worker_id))
    if not token:
        raise InvalidStateError(f"The submission has ended with status '{submission.status}'.")
    return token


def get_completion(study: Study, token: str) -> Completion | None:
    """Return the completion of the worker with `token`, or None if they have nothing to submit."""
    with study.database.begin_read() as connection:
        worker = find_worker(connection, token)
        if visit := submission_keys.get_current_visit(connection, worker.id):
            entry = submission_keys.find_reward_entry(connection, visit.ticket)
            round_id = visit.round_id if entry and entry.earned_at is not None else None
        else:
            round_id = connection.scalar(LAST_COMPLETED_ROUND_QUERY, {"worker": worker.id})
        posting = postings.get_posting(connection, round_id) if round_id else None
    if posting is None:
        return None
    passed = posting.kind == "qualification" and posting.has_group and bool(worker.qualified)
    submission_id = visit.submission if visit else submission_keys.compute_link_code(token)
    recruiter = get_recruiter(posting.recruiter, posting.rules.pay)
    return recruiter.build_completion(posting, submission_id, passed)


def get_return_advice(study: Study, token: str) -> str | None:
    """Return the advice for the worker with `token` on a submission for which there is no work.

    Returns None if the worker did not arrive from a platform.
    """
    with study.database.begin_read() as connection:
        visit = submission_keys.get_current_visit(connection, find_worker(connection, token).id)
        posting = postings.get_posting(connection, visit.round_id) if visit else None
    return get_platform(posting.recruiter, posting.rules.pay).return_advice if posting else None


def list_framing_sites(study: Study) -> list[str]:
    """Return the URLs of the sites that frame the task of `study` and receive its form."""
    with study.database.begin_read() as connection:
        framed_postings = postings.read_postings(connection, FRAMED_POSTINGS_QUERY)
    platforms = (get_platform(posting.recruiter, posting.rules.pay) for posting in framed_postings)
    return sorted({platform.worker_site_url for platform in platforms})
