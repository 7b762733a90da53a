"""Fetches the platforms' records, and updates the ledger to match what they have paid."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, func, select, update

from geobaseline.hits.accounting import budget, ledger
from geobaseline.hits.accounting.currency import compute_fee, format_amount
from geobaseline.hits.accounting.schema import EntryKind, EntryState, PaymentMethod, postings
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.accounting.submission_keys import compute_submission_key, find_reward_entry
from geobaseline.hits.database import Database
from geobaseline.hits.recruiters import PLATFORM_NAMES, get_platform
from geobaseline.hits.recruiters.protocol import (
    Platform,
    PlatformError,
    Posting,
    Submission,
    SubmissionStatus,
)

NO_WORK_NOTE = "approved on the platform, without finished work"


@dataclass(frozen=True)
class PostingSubmission:
    """A submission, with its submission key and the posting that it belongs to."""

    key: str
    posting: Posting
    submission: Submission

    @property
    def platform(self) -> Platform:
        """The platform that holds the submission."""
        return get_platform(self.posting.recruiter, self.posting.rules.pay)

    @property
    def status(self) -> SubmissionStatus:
        """The submission's status when it was fetched."""
        return self.submission.status


class SubmissionSnapshot:
    """The submissions that the platforms list for `platform_postings`, fetched at time `now`.

    Attributes:
        fetched_at: The time of the snapshot, in seconds since the epoch.
        postings: The postings whose submissions were fetched, by round id.
        submissions: Their submissions, by submission key.
        failures: An error message for each failed request.
    """

    def __init__(self, platform_postings: Iterable[Posting], now: float) -> None:
        self.fetched_at = now
        self.postings: dict[int, Posting] = {}
        self.submissions: dict[str, PostingSubmission] = {}
        self.failures: list[str] = []
        self._by_worker: dict[tuple[str, str], list[PostingSubmission]] = defaultdict(list)
        for posting in platform_postings:
            try:
                self._fetch_submissions(posting)
            except PlatformError as error:
                self.failures.append(f"The {posting.kind} round could not be checked. {error}")

    def get_round_submissions(self, round_id: int) -> list[PostingSubmission]:
        """Return the submissions to the round `round_id`."""
        return [
            posted for posted in self.submissions.values() if posted.posting.round_id == round_id
        ]

    def get_worker_submissions(
        self, recruiter: str, platform_worker_id: str | None
    ) -> list[PostingSubmission]:
        """Return the submissions of `platform_worker_id` on the platform `recruiter`."""
        return self._by_worker.get((recruiter, platform_worker_id or ""), [])

    def _fetch_submissions(self, posting: Posting) -> None:
        platform = get_platform(posting.recruiter, posting.rules.pay)
        for submission in platform.list_submissions(posting) if posting.metadata else []:
            key = compute_submission_key(posting.key, submission.id, submission.platform_worker_id)
            self.submissions[key] = posted = PostingSubmission(key, posting, submission)
            self._by_worker[posting.recruiter, submission.platform_worker_id].append(posted)
        self.postings[posting.round_id] = posting


def record_approvals(database: Database, snapshot: SubmissionSnapshot) -> None:
    """Mark the rewards of the approved submissions in `snapshot` as paid.

    An approval can come from `pay` with its response lost, from the researcher, or from the
    platform's automatic approval. An approval in flight that was not applied is owed again.
    """
    with database.begin_read() as connection:
        reward_entries = _load_reward_entries(connection)
    for key, posted in snapshot.submissions.items():
        entry = reward_entries.get(key)
        is_paid = entry is not None and entry.state == EntryState.PAID
        if posted.status is SubmissionStatus.APPROVED and not is_paid:
            with database.begin_write() as connection:
                _record_approval(connection, snapshot.fetched_at, posted)
        elif entry and (entry.state, entry.how) == (EntryState.SENDING, PaymentMethod.APPROVAL):
            ledger.commit_entry_update(database, entry.id, state=EntryState.OWED)


def reconcile_bonuses(database: Database, snapshot: SubmissionSnapshot) -> None:
    """Resolve the bonuses in flight to the submissions in `snapshot`.

    A bonus that the platform lists is paid. One whose outcome is still unknown after the platform's
    `bonus_timeout_seconds` is owed again. A failed request is added to `snapshot.failures`.
    """
    in_flight_query = (
        select(entries)
        .where(entries.c.state.in_(ledger.IN_FLIGHT_STATES))
        .filter_by(how=PaymentMethod.BONUS)
    )
    with database.begin_read() as connection:
        in_flight_entries = connection.execute(in_flight_query).all()
    for entry in in_flight_entries:
        if not (posted := snapshot.submissions.get(entry.via)):
            continue
        is_overdue = database.clock() - entry.sent_at >= posted.platform.bonus_timeout_seconds
        try:
            is_confirmed = has_unrecorded_bonus(database, posted, entry.cents)
        except PlatformError as error:
            snapshot.failures.append(f"A bonus could not be checked. {error}")
            return
        if is_confirmed:
            ledger.commit_entry_update(database, entry.id, state=EntryState.PAID)
        elif is_overdue and entry.state == EntryState.SENDING:
            ledger.commit_entry_update(database, entry.id, state=EntryState.OWED)


def has_unrecorded_bonus(database: Database, posted: PostingSubmission, cents: int) -> bool:
    """Return whether the platform lists more bonuses of `cents` on `posted` than the ledger."""
    recorded_query = (
        select(func.count())
        .select_from(entries)
        .filter_by(via=posted.key, cents=cents, how=PaymentMethod.BONUS, state=EntryState.PAID)
    )
    with database.begin_read() as connection:
        recorded_count = connection.execute(recorded_query).scalar_one()
    return posted.platform.list_bonuses(posted.submission).count(cents) > recorded_count


def record_external_payments(
    database: Database, snapshot: SubmissionSnapshot, posting: Posting
) -> list[str]:
    """Charge the payments made on the platform's website for `posting` to the budget.

    Returns a note if their total has changed, and otherwise an empty list.
    """
    if not (round_submissions := snapshot.get_round_submissions(posting.round_id)):
        return []
    cents = _compute_external_cents(database, posting, round_submissions)
    amounts = {"cents": cents, "fee": compute_fee(cents, posting.fee_rate_ppm)}
    idempotency_key = f"outside {posting.round_id}"
    with database.begin_write() as connection:
        budget.lock_account(connection)
        entry = connection.execute(select(entries).filter_by(key=idempotency_key)).first()
        if cents == (entry.cents if entry else 0):
            return []
        if entry:
            ledger.update_entry(connection, entry, **amounts)
        else:
            _insert_paid_entry(
                connection, posting, kind=EntryKind.EXTERNAL, key=idempotency_key, **amounts
            )
    total = format_amount(cents, posting.rules.pay.currency)
    platform_name = round_submissions[0].platform.capabilities.display_name
    return [
        f"{total} has been paid on {platform_name}'s website in the {posting.kind} round, and "
        "counts as spent."
    ]


def release_unused_capacity(
    database: Database, snapshot: SubmissionSnapshot, posting: Posting
) -> None:
    """Reduce the capacity of a closed `posting` to the submissions that can still be paid.

    This frees the rest of its reservation. It does nothing until the platform is synced.
    """
    has_unfilled_capacity = posting.capacity > posting.filled_count
    if not (posting.state == "closed" and posting.is_synced and has_unfilled_capacity):
        return
    with database.begin_write() as connection:
        budget.lock_account(connection)
        counted_keys = {
            key
            for key, entry in _load_reward_entries(connection).items()
            if entry.state not in ledger.UNCOUNTED_STATES
        }
        payable_keys = {
            posted.key
            for posted in snapshot.get_round_submissions(posting.round_id)
            if posted.submission.uses_capacity
        }
        required_capacity = postings.c.filled + len(payable_keys - counted_keys)
        connection.execute(
            update(postings)
            .filter_by(round_id=posting.round_id)
            .where(postings.c.places > required_capacity)
            .values(places=required_capacity)
        )


def find_submissions_without_work(
    database: Database, snapshot: SubmissionSnapshot
) -> list[PostingSubmission]:
    """Return the submitted submissions in `snapshot` that have no finished or reserved work."""
    with database.begin_read() as connection:
        payable_keys = {
            key
            for key, entry in _load_reward_entries(connection).items()
            if entry.state != EntryState.RELEASED and not entry.via
        }
    return [
        posted
        for key, posted in snapshot.submissions.items()
        if key not in payable_keys and posted.status is SubmissionStatus.SUBMITTED
    ]


def _load_reward_entries(connection: Connection) -> dict[str, ledger.Entry]:
    """Return the reward entries of all platforms by submission key."""
    reward_query = (
        select(*entries.c["id", "ticket", "state", "how", "via"])
        .filter_by(kind=EntryKind.REWARD)
        .where(entries.c.recruiter.in_(PLATFORM_NAMES))
    )
    return {entry.ticket: entry for entry in connection.execute(reward_query)}


def _compute_external_cents(
    database: Database, posting: Posting, round_submissions: list[PostingSubmission]
) -> int:
    """Return the amount paid on `round_submissions` of `posting` that no other entry records.

    It consists of bonuses that `pay` did not send, and approvals of rewards that `pay` had already
    paid by another method.
    """
    platform = get_platform(posting.recruiter, posting.rules.pay)
    platform_bonus_cents = platform.fetch_bonus_total(posting)
    sent_query = (
        select(entries)
        .filter_by(recruiter=posting.recruiter)
        .where(entries.c.via.is_not(None), entries.c.state != EntryState.OWED)
    )
    with database.begin_read() as connection:
        sent_entries = connection.execute(sent_query).all()
    statuses = {posted.key: posted.status for posted in round_submissions}
    recorded_bonus_cents = sum(
        entry.cents
        for entry in sent_entries
        if entry.how == PaymentMethod.BONUS and entry.via in statuses
    )
    duplicate_reward_cents = sum(
        entry.cents
        for entry in sent_entries
        if entry.kind == EntryKind.REWARD
        and statuses.get(entry.ticket) is SubmissionStatus.APPROVED
    )
    return max(platform_bonus_cents - recorded_bonus_cents, 0) + duplicate_reward_cents


def _record_approval(connection: Connection, now: float, posted: PostingSubmission) -> None:
    """Mark the reward of `posted` as paid at `now`, inserting an entry if it has none."""
    budget.lock_account(connection)
    entry = find_reward_entry(connection, posted.key)
    approval_columns = {"how": PaymentMethod.APPROVAL, "sent_at": now}
    if entry is None:
        posting = posted.posting
        _insert_paid_entry(
            connection,
            posting,
            kind=EntryKind.REWARD,
            ticket=posted.key,
            cents=posting.reward_cents,
            fee=compute_fee(posting.reward_cents, posting.fee_rate_ppm),
            note=NO_WORK_NOTE,
            **approval_columns,
        )
    elif entry.state != EntryState.PAID and (
        entry.state not in ledger.IN_FLIGHT_STATES or entry.how == PaymentMethod.APPROVAL
    ):
        ledger.update_entry(connection, entry, state=EntryState.PAID, **approval_columns)


def _insert_paid_entry(connection: Connection, posting: Posting, **columns: object) -> None:
    ledger.insert_entry(
        connection,
        round_id=posting.round_id,
        recruiter=posting.recruiter,
        state=EntryState.PAID,
        **columns,
    )
