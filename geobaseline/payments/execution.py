"""Pays each owed ledger entry exactly once. A run can be interrupted at any point and repeated.

An entry is committed as `sending` before the request that moves money, so that after a crash the
next run checks the platform's records instead of sending it again.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import select

from geobaseline.core.formatting import format_count
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.accounting import accruals, budget, ledger, postings
from geobaseline.hits.accounting.schema import EntryState, PaymentMethod
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.database import Database
from geobaseline.hits.locks import LockName, acquire_lock
from geobaseline.hits.recruiters.posting_text import BONUS_REASONS
from geobaseline.hits.recruiters.protocol import (
    PlatformError,
    RateLimitError,
    RequestRejectedError,
    SubmissionStatus,
)
from geobaseline.payments import reconciliation
from geobaseline.payments.payout_sheets import write_sheets
from geobaseline.payments.reconciliation import SubmissionSnapshot
from geobaseline.payments.results import (
    PaymentPlan,
    PaymentResult,
    describe_submissions_without_work,
)
from geobaseline.payments.routing import DeferralReason, Payment, list_due_payments
from geobaseline.study import Study

MAX_CONSECUTIVE_FAILURES = 5  # After this many, the platform is assumed to be unavailable.


def plan_payment(study: Study, *, by_hand: bool = False, wait: bool = False) -> PaymentPlan:
    """Return what `pay` would do now, without paying.

    The ledger is first updated with the payments that the platforms have already made.

    Args:
        study: The study whose workers are paid.
        by_hand: Whether to route payments that a platform cannot make to a payout sheet.
        wait: Whether to wait for a running `pay` to finish.

    Returns:
        The payments that can be made, and those that are deferred.

    Raises:
        InputError: If `pay` is running and `wait` is false.
    """
    with acquire_lock(study.database, LockName.PAYING, wait=wait):
        snapshot = _reconcile_ledger(study.database)
        payments, currency = _load_due_payments(study, snapshot, snapshot.fetched_at, by_hand)
    notes = [*snapshot.failures]
    if without_work := reconciliation.find_submissions_without_work(study.database, snapshot):
        notes.append(describe_submissions_without_work(without_work))
    return PaymentPlan(
        as_of=snapshot.fetched_at,
        currency=currency,
        payments=[payment for payment in payments if payment.method is not PaymentMethod.DEFERRED],
        waiting=_filter_by_method(payments, PaymentMethod.DEFERRED),
        notes=notes,
    )


def pay(
    study: Study,
    *,
    as_of: float | None = None,
    by_hand: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> PaymentResult:
    """Pay what is owed, and sync the platforms' postings and groups of qualified workers.

    A concurrent call waits for this one to finish.

    Args:
        study: The study whose workers are paid.
        as_of: Pay only what was earned by this time, such as a plan's `as_of`. The default is now.
        by_hand: Whether to put payments that a platform cannot make on a payout sheet.
        progress: Called with a label, the completed count and the total count.

    Returns:
        The payments made and deferred, and the errors of failed platform requests.

    Raises:
        InputError: If the next payout sheet's file exists but is not in the ledger.
    """
    progress("Reconciling the ledger", 0, None)
    with acquire_lock(study.database, LockName.PAYING):
        snapshot = _reconcile_ledger(study.database)
        progress("Reconciling the ledger", 1, 1)
        as_of = snapshot.fetched_at if as_of is None else as_of
        payments, currency = _load_due_payments(study, snapshot, as_of, by_hand)
        result = PaymentResult(
            currency,
            paid=_filter_by_method(payments, PaymentMethod.PAYOUT_SHEET),
            waiting=_filter_by_method(payments, PaymentMethod.DEFERRED),
            failures=snapshot.failures,  # Shared, so that it receives the snapshot's later errors.
        )
        result.sheets = write_sheets(study, result.paid)
        _send_payments(study.database, payments, result, progress)
        if _filter_by_method(payments, PaymentMethod.BONUS):
            reconciliation.reconcile_bonuses(study.database, snapshot)
        _request_returns(study.database, snapshot, result)
        _sync_platforms(study.database, snapshot, result)
    return result


def _reconcile_ledger(database: Database) -> SubmissionSnapshot:
    """Fetch the platforms' submissions, update the ledger from them, and return them."""
    with database.begin_read() as connection:
        platform_postings = postings.read_postings(connection, postings.PLATFORM_POSTINGS_QUERY)
    snapshot = SubmissionSnapshot(platform_postings, database.clock())
    reconciliation.record_approvals(database, snapshot)
    reconciliation.reconcile_bonuses(database, snapshot)
    with database.begin_write() as connection:
        accruals.fund_late_entries(connection, database.clock())
    for posting in snapshot.postings.values():
        reconciliation.release_unused_capacity(database, snapshot, posting)
    return snapshot


def _load_due_payments(
    study: Study, snapshot: SubmissionSnapshot, as_of: float, by_hand: bool
) -> tuple[list[Payment], str]:
    """Return the payments due at `as_of`, and the currency of `study`."""
    with study.database.begin_read() as connection:
        currency = budget.get_balance(connection).currency or study.settings.pay.currency
        return list_due_payments(connection, snapshot, as_of, by_hand=by_hand), currency


def _filter_by_method(payments: Sequence[Payment], method: PaymentMethod) -> list[Payment]:
    return [payment for payment in payments if payment.method is method]


def _send_payments(
    database: Database,
    payments: Sequence[Payment],
    result: PaymentResult,
    progress: ProgressCallback,
) -> None:
    """Send those of `payments` that a platform makes, and add each to `result`.

    They are sent sequentially, because concurrent payments contend for Prolific's wallet.
    """
    platform_payments = [payment for payment in payments if payment.submissions]
    failure_count = 0
    for completed_count, payment in enumerate(platform_payments, 1):
        if failure_count >= MAX_CONSECUTIVE_FAILURES:
            outcome = payment.defer(DeferralReason.NOT_ATTEMPTED)
        else:
            try:
                outcome, failure_count = _send_payment(database, payment), 0
            except PlatformError as error:
                # A payment that the platform always rejects must not block those after it.
                if not _is_payment_rejection(error):
                    failure_count += 1
                result.failures.append(f"{payment.worker}'s {payment.kind}: {error}")
                outcome = payment.defer(DeferralReason.REQUEST_FAILED)
        is_deferred = outcome.method is PaymentMethod.DEFERRED
        (result.waiting if is_deferred else result.paid).append(outcome)
        progress("Paying", completed_count, len(platform_payments))


def _is_payment_rejection(error: PlatformError) -> bool:
    """Return whether `error` rejects the payment itself, and not merely the request rate."""
    return isinstance(error, RequestRejectedError) and not isinstance(error, RateLimitError)


def _send_payment(database: Database, payment: Payment) -> Payment:
    """Send `payment`, and return it as it was made or deferred. Raises `PlatformError`.

    The caller holds the lock `LockName.PAYING`, and has reconciled the ledger under it.
    """
    if payment.method is PaymentMethod.APPROVAL:
        try:
            return _approve_submission(database, payment)
        except RequestRejectedError as error:
            # Prolific may refuse to approve a timed-out submission, which then gets a bonus.
            is_timed_out = payment.submissions[0].status is SubmissionStatus.TIMED_OUT
            if not (is_timed_out and _is_payment_rejection(error)):
                raise
    return _send_bonus(database, replace(payment, method=PaymentMethod.BONUS))


def _approve_submission(database: Database, payment: Payment) -> Payment:
    target = payment.submissions[0]
    ledger.commit_entry_update(
        database,
        payment.entry_id,
        state=EntryState.SENDING,
        how=PaymentMethod.APPROVAL,
        sent_at=database.clock(),
    )
    try:
        target.platform.approve_submission(target.submission)
    except RequestRejectedError:
        ledger.commit_entry_update(database, payment.entry_id, state=EntryState.OWED)
        raise
    ledger.commit_entry_update(database, payment.entry_id, state=EntryState.PAID)
    return payment


def _send_bonus(database: Database, payment: Payment) -> Payment:
    if _has_equal_bonus_in_flight(database, payment):
        return payment.defer(DeferralReason.EQUAL_BONUS_IN_FLIGHT)
    bonus_columns = {"how": PaymentMethod.BONUS, "sent_at": database.clock()}
    # The researcher may have paid it on the website, or the database may be a restored backup.
    for candidate in payment.submissions:
        if reconciliation.has_unrecorded_bonus(database, candidate, payment.cents):
            changes = bonus_columns | {"state": EntryState.PAID, "via": candidate.key}
            ledger.commit_entry_update(database, payment.entry_id, **changes)
            return replace(payment, was_already_paid=True)
    target = payment.submissions[0]
    idempotency_key = f"{target.posting.key}-entry-{payment.entry_id}"
    bonus = target.platform.prepare_bonus(
        target.posting,
        target.submission,
        payment.cents,
        idempotency_key,
        BONUS_REASONS[payment.kind],
    )
    with database.begin_write() as connection:
        entry = ledger.lock_entry(connection, payment.entry_id)
        fee_increase = bonus.fee_cents - entry.fee
        if fee_increase > 0 and not budget.get_balance(connection).can_cover(fee_increase):
            return payment.defer(DeferralReason.FEE_OVER_BUDGET)
        changes = bonus_columns | {"state": EntryState.SENDING, "via": target.key}
        ledger.update_entry(connection, entry, fee=bonus.fee_cents, **changes)
    try:
        bonus.send()
    except RequestRejectedError:
        ledger.commit_entry_update(database, payment.entry_id, state=EntryState.OWED)
        raise
    ledger.commit_entry_update(database, payment.entry_id, state=EntryState.SENT)
    return replace(payment, fee_cents=bonus.fee_cents)


def _has_equal_bonus_in_flight(database: Database, payment: Payment) -> bool:
    """Return whether an unconfirmed bonus to a submission of `payment` has the same amount.

    A platform lists only the amounts of bonuses, so the two could not be distinguished.
    """
    equal_bonus_query = select(entries.c.id).where(
        entries.c.cents == payment.cents,
        entries.c.via.in_([candidate.key for candidate in payment.submissions]),
        entries.c.state.in_(ledger.IN_FLIGHT_STATES),
    )
    with database.begin_read() as connection:
        return connection.scalar(equal_bonus_query.limit(1)) is not None


def _request_returns(
    database: Database, snapshot: SubmissionSnapshot, result: PaymentResult
) -> None:
    """Report the submissions without work in `result`, and ask once for each to be returned."""
    if without_work := reconciliation.find_submissions_without_work(database, snapshot):
        result.notes.append(describe_submissions_without_work(without_work))
    with _record_failure(result):
        request_count = sum(
            posted.platform.request_return(posted.submission)
            for posted in without_work
            if not posted.submission.return_requested
        )
        if request_count:
            result.notes.append(
                f"Asked for {format_count(request_count, 'submission')} to be returned."
            )


def _sync_platforms(
    database: Database, snapshot: SubmissionSnapshot, result: PaymentResult
) -> None:
    """Record external payments, and sync the postings in `snapshot` and the qualified workers."""
    for posting in snapshot.postings.values():
        with _record_failure(result):
            result.notes += reconciliation.record_external_payments(database, snapshot, posting)
        with _record_failure(result), acquire_lock(database, LockName.POSTING):
            result.notes += postings.sync_posting(database, posting.round_id)
    with _record_failure(result), acquire_lock(database, LockName.POSTING):
        postings.push_qualified_workers(database)


@contextmanager
def _record_failure(result: PaymentResult) -> Iterator[None]:
    """Catch a `PlatformError`, and add its message to `result.failures`."""
    try:
        yield
    except PlatformError as error:
        result.failures.append(str(error))
