"""The results of `plan_payment` and `pay`, and their text for the command line and the console."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from geobaseline.core.formatting import format_count
from geobaseline.hits.accounting.currency import format_amount
from geobaseline.hits.accounting.schema import PaymentMethod
from geobaseline.payments.reconciliation import PostingSubmission
from geobaseline.payments.routing import Payment

MAX_NAMES_PER_LINE = 5
PLANNED_LABELS = {
    PaymentMethod.APPROVAL: "Approve",
    PaymentMethod.BONUS: "Send as bonuses",
    PaymentMethod.PAYOUT_SHEET: "Put on a payout sheet",
    PaymentMethod.DEFERRED: "Waiting",
}
COMPLETED_LABELS = PLANNED_LABELS | {
    PaymentMethod.APPROVAL: "Approved",
    PaymentMethod.BONUS: "Sent as bonuses",
}


@dataclass(frozen=True)
class PaymentPlan:
    """What `pay` would do.

    Attributes:
        as_of: The time of the plan, in seconds since the epoch. Pass it to `pay` to exclude work
            that is finished later.
        currency: The study's currency code.
        payments: The payments that can be made.
        waiting: The payments that are due but deferred.
        notes: Messages about failed requests and submissions without work.
    """

    as_of: float
    currency: str
    payments: list[Payment]
    waiting: list[Payment]
    notes: list[str]

    @property
    def cents(self) -> int:
        """The total of `payments`, with fees."""
        return sum(payment.cents + payment.fee_cents for payment in self.payments)

    @property
    def lines(self) -> list[str]:
        """The plan as lines of text."""
        lines = _describe_payments([*self.payments, *self.waiting], PLANNED_LABELS, self.currency)
        return [*(lines or ["Nobody is owed anything."]), *self.notes]


@dataclass
class PaymentResult:
    """What `pay` did.

    Attributes:
        currency: The study's currency code.
        paid: The payments that were approved, sent as bonuses or put on a payout sheet.
        waiting: The payments that are due but deferred.
        failures: An error message for each failed request. It is safe to call `pay` again.
        notes: Messages about external payments, submissions without work and unsynced rounds.
        sheets: The paths of the payout sheets that were written.
    """

    currency: str
    paid: list[Payment] = field(default_factory=list)
    waiting: list[Payment] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sheets: list[Path] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        """The result as lines of text, without `failures`."""
        lines = _describe_payments([*self.paid, *self.waiting], COMPLETED_LABELS, self.currency)
        sheets = [f"Pay the people on {sheet}. No later sheet repeats it." for sheet in self.sheets]
        return [*(lines or ["Nothing was paid."]), *sheets, *self.notes]


def describe_submissions_without_work(submissions: Sequence[PostingSubmission]) -> str:
    """Return the warning that `submissions` have no finished work and were not approved."""
    submission_ids = _format_truncated_list([posted.submission.id for posted in submissions])
    return (
        f"Submitted without finished work, so not approved: {submission_ids}. The platform "
        "approves a submission automatically after some weeks, unless it is returned or you "
        "reject it there."
    )


def _describe_payments(
    payments: Sequence[Payment], labels: Mapping[PaymentMethod, str], currency: str
) -> list[str]:
    """Return one line for each combination of method and reason in `payments`."""
    groups: dict[tuple[PaymentMethod, str], list[Payment]] = defaultdict(list)
    for payment in payments:
        groups[payment.method, payment.reason].append(payment)
    lines = []
    for (method, reason), group in groups.items():
        total = format_amount(sum(payment.cents for payment in group), currency)
        line = f"{labels[method]}: {format_count(len(group), 'payment')}, {total}"
        if fee_cents := sum(payment.fee_cents for payment in group):
            line += f" plus {format_amount(fee_cents, currency)} in fees"
        line += f", for {_format_truncated_list([payment.worker for payment in group])}"
        lines.append(f"{line} ({reason})." if reason else f"{line}.")
    return lines


def _format_truncated_list(names: Sequence[str]) -> str:
    unique_names = list(dict.fromkeys(names))
    text = ", ".join(unique_names[:MAX_NAMES_PER_LINE])
    omitted_count = len(unique_names) - MAX_NAMES_PER_LINE
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
