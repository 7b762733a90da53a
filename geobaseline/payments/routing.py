"""Selects the payment method of each ledger entry that is due. This module only reads."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from geobaseline.hits.accounting.ledger import IN_FLIGHT_STATES, Entry
from geobaseline.hits.accounting.schema import EntryKind, EntryState, PaymentMethod, visits
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.recruiters import get_capabilities, is_platform
from geobaseline.hits.recruiters.protocol import SubmissionStatus
from geobaseline.hits.schema import workers
from geobaseline.hits.workers import format_pseudonym
from geobaseline.payments.reconciliation import PostingSubmission, SubmissionSnapshot

CLOCK_MARGIN_SECONDS = 600
DUE_ENTRIES_QUERY = (
    select(entries, workers.c.name.label("platform_worker_id"), visits.c.arrived_at)
    .outerjoin_from(entries, workers, entries.c.worker_id == workers.c.id)
    .outerjoin(visits, entries.c.worker_id == visits.c.worker_id)
    .where(entries.c.state.in_((EntryState.UNFUNDED, EntryState.OWED, *IN_FLIGHT_STATES)))
    .order_by(entries.c.id)
)


class DeferralReason(Enum):
    """Why a payment that is due cannot be made now."""

    # Determined by routing.
    UNFUNDED = auto()
    PLATFORM_UNAVAILABLE = auto()
    OUTCOME_UNKNOWN = auto()
    CONFIRMATION_PENDING = auto()
    CONFIRMATION_OVERDUE = auto()
    SUBMISSION_REJECTED = auto()
    NOT_SUBMITTED = auto()
    SUBMISSION_ACTIVE = auto()
    NO_SUBMISSION = auto()
    # Determined while sending.
    EQUAL_BONUS_IN_FLIGHT = auto()
    FEE_OVER_BUDGET = auto()
    REQUEST_FAILED = auto()
    NOT_ATTEMPTED = auto()


# The platform cannot pay these, so `pay --by-hand` moves them to a payout sheet.
PAYABLE_BY_HAND = frozenset({DeferralReason.SUBMISSION_REJECTED, DeferralReason.NO_SUBMISSION})

DEFERRAL_MESSAGES = {
    DeferralReason.UNFUNDED: "finished over a day late, when the budget was exhausted; raise it",
    DeferralReason.PLATFORM_UNAVAILABLE: "the platform could not be checked",
    DeferralReason.OUTCOME_UNKNOWN: (
        "outcome unknown; it is sent again only if the platform has no record of it in a day"
    ),
    DeferralReason.CONFIRMATION_PENDING: "sent; {platform} takes some minutes to list it",
    DeferralReason.CONFIRMATION_OVERDUE: (
        "{platform} accepted it long ago, but does not list it; ask their support"
    ),
    DeferralReason.SUBMISSION_REJECTED: (
        "finished, but rejected on the platform; undo that there, or `pay --by-hand` puts it on a "
        "payout sheet"
    ),
    DeferralReason.NOT_SUBMITTED: "finished, but not yet submitted on the platform",
    DeferralReason.SUBMISSION_ACTIVE: "their submission is still in progress",
    DeferralReason.NO_SUBMISSION: (
        "they have no submission that can receive a bonus; `pay --by-hand` puts it on a payout "
        "sheet"
    ),
    DeferralReason.EQUAL_BONUS_IN_FLIGHT: (
        "an equal bonus to the same submission must be confirmed first"
    ),
    DeferralReason.FEE_OVER_BUDGET: "the platform's fee has risen past the budget; raise it",
    DeferralReason.REQUEST_FAILED: "the request failed; the next `pay` determines its outcome",
    DeferralReason.NOT_ATTEMPTED: "not attempted, because the platform is not responding",
}


@dataclass(frozen=True)
class Payment:
    """A ledger entry that is due, and how it is paid.

    Attributes:
        entry_id: The ledger entry's id.
        worker: The worker's pseudonym, or "withdrawn".
        recruiter: The name of the worker's recruiter.
        kind: What the entry pays for.
        cents: The amount that the worker receives.
        fee_cents: The platform's fee.
        method: The payment method, or `PaymentMethod.DEFERRED`.
        deferral_reason: Why the payment is deferred, or None if it is not.
        was_already_paid: Whether the platform had already paid it, so that nothing was sent.
        submissions: The candidate submissions. The first receives the payment, but an earlier
            attempt that is missing from the ledger can be on any of them.
    """

    entry_id: int
    worker: str
    recruiter: str
    kind: EntryKind
    cents: int
    fee_cents: int
    method: PaymentMethod
    deferral_reason: DeferralReason | None = None
    was_already_paid: bool = False
    submissions: tuple[PostingSubmission, ...] = field(default=(), repr=False)

    @property
    def reason(self) -> str:
        """The explanation to display if the payment was not sent, and otherwise ""."""
        if self.deferral_reason:
            platform_name = get_capabilities(self.recruiter).display_name
            return DEFERRAL_MESSAGES[self.deferral_reason].format(platform=platform_name)
        if self.was_already_paid:
            return "the platform had paid it already, so it was not sent"
        return ""

    def defer(self, deferral_reason: DeferralReason) -> Self:
        """Return a copy of the payment that is deferred for `deferral_reason`."""
        return replace(self, method=PaymentMethod.DEFERRED, deferral_reason=deferral_reason)


class _Route(NamedTuple):
    method: PaymentMethod
    submissions: tuple[PostingSubmission, ...] = ()
    deferral_reason: DeferralReason | None = None


def format_worker_label(worker_id: int | None) -> str:
    """Return the pseudonym of `worker_id`, or "withdrawn" if it is None."""
    return "withdrawn" if worker_id is None else format_pseudonym(worker_id)


def list_due_payments(
    connection: Connection, snapshot: SubmissionSnapshot, as_of: float, *, by_hand: bool
) -> list[Payment]:
    """Route every unpaid entry that was earned by the time `as_of`, according to `snapshot`.

    If `by_hand`, the entries that a platform cannot pay are routed to a payout sheet.
    """
    payments = []
    for entry in connection.execute(DUE_ENTRIES_QUERY.where(entries.c.earned_at <= as_of)):
        route = _route_entry(entry, snapshot)
        if isinstance(route, DeferralReason):
            if by_hand and route in PAYABLE_BY_HAND:
                route = _Route(PaymentMethod.PAYOUT_SHEET)
            else:
                route = _Route(PaymentMethod.DEFERRED, deferral_reason=route)
        payments.append(
            Payment(
                entry_id=entry.id,
                worker=format_worker_label(entry.worker_id),
                recruiter=entry.recruiter,
                kind=EntryKind(entry.kind),
                cents=entry.cents,
                fee_cents=0 if route.method is PaymentMethod.PAYOUT_SHEET else entry.fee,
                method=route.method,
                deferral_reason=route.deferral_reason,
                submissions=route.submissions,
            )
        )
    return payments


def _route_entry(entry: Entry, snapshot: SubmissionSnapshot) -> _Route | DeferralReason:
    """Return the route by which `entry` can be paid now, or the reason that it cannot."""
    if entry.state == EntryState.UNFUNDED:
        return DeferralReason.UNFUNDED
    if not is_platform(entry.recruiter) or entry.how == PaymentMethod.PAYOUT_SHEET:
        return _Route(PaymentMethod.PAYOUT_SHEET)
    if entry.round_id not in snapshot.postings or (
        entry.via and entry.via not in snapshot.submissions
    ):
        return DeferralReason.PLATFORM_UNAVAILABLE
    if entry.state in IN_FLIGHT_STATES:
        return _classify_in_flight_entry(entry, snapshot)
    if entry.via:  # Retry on the same submission, where a late first attempt would be listed.
        return _Route(PaymentMethod.BONUS, (snapshot.submissions[entry.via],))
    return _route_first_attempt(entry, snapshot)


def _route_first_attempt(entry: Entry, snapshot: SubmissionSnapshot) -> _Route | DeferralReason:
    """Route an owed platform `entry` by the status of its submission in `snapshot`."""
    linked_submission = snapshot.submissions.get(entry.ticket)
    if linked_submission and entry.kind == EntryKind.REWARD:
        match linked_submission.status:
            case SubmissionStatus.SUBMITTED | SubmissionStatus.TIMED_OUT:
                return _Route(PaymentMethod.APPROVAL, (linked_submission,))
            case SubmissionStatus.REJECTED:
                return DeferralReason.SUBMISSION_REJECTED
    if linked_submission:
        may_be_submitted = linked_submission.status is SubmissionStatus.ACTIVE
    else:  # MTurk lists an assignment only once it is submitted, and a worker can accept it again.
        lease_seconds = 60 * snapshot.postings[entry.round_id].lease_minutes + CLOCK_MARGIN_SECONDS
        deadline = max(entry.earned_at, entry.arrived_at or 0) + lease_seconds
        may_be_submitted = snapshot.fetched_at < deadline
    if may_be_submitted and entry.kind != EntryKind.COMPENSATION:
        return DeferralReason.NOT_SUBMITTED
    candidates = [linked_submission] if linked_submission else []
    if linked_submission is None or entry.kind == EntryKind.COMPENSATION:
        candidates += [
            posted
            for posted in snapshot.get_worker_submissions(entry.recruiter, entry.platform_worker_id)
            if posted is not linked_submission
        ]
    targets = tuple(posted for posted in candidates if posted.status is not SubmissionStatus.ACTIVE)
    if targets:
        return _Route(PaymentMethod.BONUS, targets)
    return DeferralReason.SUBMISSION_ACTIVE if may_be_submitted else DeferralReason.NO_SUBMISSION


def _classify_in_flight_entry(entry: Entry, snapshot: SubmissionSnapshot) -> DeferralReason:
    if entry.state == EntryState.SENDING or not entry.via:
        return DeferralReason.OUTCOME_UNKNOWN
    timeout_seconds = snapshot.submissions[entry.via].platform.bonus_timeout_seconds
    if snapshot.fetched_at - entry.sent_at > max(timeout_seconds, CLOCK_MARGIN_SECONDS):
        return DeferralReason.CONFIRMATION_OVERDUE
    return DeferralReason.CONFIRMATION_PENDING
