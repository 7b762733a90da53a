"""The interfaces of a recruiter and a platform, and the records that they exchange.

Amounts are in cents. Every method may be retried after a failure, except `PreparedBonus.send`.
"""

import hashlib
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypedDict

from geobaseline.core.errors import InputError

if TYPE_CHECKING:
    from geobaseline.hits.settings import Rules
    from geobaseline.hits.settings.sections import PaySettings

type PlatformMetadata = dict[str, Any]
"""A recruiter's private JSON data about a posting, such as the platform's ids. It is stored."""


class PlatformError(InputError):
    """A failed request, which the platform may or may not have applied."""


class RequestRejectedError(PlatformError):
    """A failed request, which the platform has certainly not applied."""


class RateLimitError(RequestRejectedError):
    """A request that was rejected because it exceeded the platform's rate limit."""


@dataclass(frozen=True, kw_only=True)
class RecruiterCapabilities:
    """The static description of a recruiter, on which other code branches.

    Attributes:
        name: The value of `--recruiter`. It is stored with rounds, workers and ledger entries.
        label: The option text in the console's launch form.
        display_name: The name in messages.
        report_phrase: The end of the report's sentence "Workers were recruited ...".
        is_platform: Whether it implements `Platform`: it has a capacity, verifies submissions and
            pays workers. Otherwise workers follow links, and are paid from payout sheets.
        is_framed: Whether `Platform.worker_site_url` shows the task in a frame and receives the
            completion form.
        launch_warning: A warning to show before every launch, or "".
    """

    name: str
    label: str
    display_name: str
    report_phrase: str
    is_platform: bool
    is_framed: bool = False
    launch_warning: str = ""


@dataclass(frozen=True, kw_only=True)
class Posting:
    """A round as its recruiter should offer it."""

    round_id: int
    recruiter: str
    kind: str
    state: str
    pilot: bool
    rules: Rules
    key: str  # Public: it is part of `arrival_url`.
    secret: str  # The hash input of the completion codes.
    study_key: str  # Shared by all rounds of a study.
    title: str
    arrival_url: str  # Where the platform sends workers.
    reward_cents: int
    fee_rate_ppm: int
    capacity: int  # The number of assignments opened on the platform.
    filled_count: int  # The number of those whose reward is in the ledger.
    target_capacity: int  # The capacity that the round should eventually have.
    lease_minutes: int
    is_synced: bool  # False if the state or capacity has changed since `publish_posting`.
    metadata: PlatformMetadata

    @property
    def has_group(self) -> bool:
        """Whether the round adds to, or is restricted to, the group of qualified workers."""
        return not self.pilot and (self.kind != "main" or self.rules.qualification.required)

    @property
    def group_name(self) -> str:
        """The name by which the group of qualified workers is looked up on the platform."""
        return f"geobaseline qualified {self.study_key}"

    def compute_code(self, label: str) -> str:
        """Return the completion code for `label`. Codes are registered with the platform."""
        return hashlib.sha256(f"{self.secret} {label}".encode()).hexdigest()[:8].upper()


@dataclass(frozen=True)
class RecruiterTerms:
    """The currency, fee and limits of the researcher's account with a recruiter."""

    currency: str
    fee_rate_ppm: int  # In parts per million, including any tax.
    min_reward_cents: int = 0
    funds_cents: int | None = None  # The available balance, or None if there is no account.


class SubmissionStatus(StrEnum):
    """The status of a submission, normalized across platforms."""

    ACTIVE = "active"
    SUBMITTED = "submitted"
    APPROVED = "approved"
    TIMED_OUT = "timed out"
    RETURNED = "returned"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Submission:
    """A platform's record of an assignment."""

    id: str
    platform_worker_id: str
    status: SubmissionStatus
    return_requested: bool = False

    @property
    def uses_capacity(self) -> bool:
        """Whether the platform counts the submission against the posting's capacity."""
        return self.status in (
            SubmissionStatus.ACTIVE,
            SubmissionStatus.SUBMITTED,
            SubmissionStatus.APPROVED,
        )


@dataclass(frozen=True)
class PreparedBonus:
    """A bonus whose fee is known, and which is paid when `send` is called."""

    fee_cents: int
    send: Callable[[], object]


class Completion(TypedDict):
    """The JSON that tells a worker's browser how to submit finished work."""

    code: str
    url: str | None  # Where to submit it.
    fields: dict[str, str] | None  # The form to post to `url`, or None to follow it as a link.
    more: bool  # Whether the worker can claim another assignment directly.


class Recruiter(Protocol):
    """A source of workers. Any method that sends a request can raise `PlatformError`."""

    capabilities: ClassVar[RecruiterCapabilities]

    def __init__(self, pay: PaySettings) -> None:
        """Configure the recruiter from `pay`, without sending a request."""

    def fetch_terms(self, expected_minutes: int) -> RecruiterTerms:
        """Return the terms for a task of `expected_minutes`, which verifies the credentials."""

    def prepare_posting(self, posting: Posting) -> PlatformMetadata:
        """Find or create the resources of `posting` without publishing it, and return their ids."""

    def publish_posting(self, posting: Posting) -> PlatformMetadata:
        """Apply the state and capacity of `posting`, and return its updated metadata."""

    def build_completion(self, posting: Posting, submission_id: str, passed: bool) -> Completion:
        """Return the instructions for a worker who has finished an assignment of `posting`.

        Without a platform, `submission_id` is the worker's link code. `passed` is true if the
        worker has passed the qualification and should join the group.
        """


class Platform(Recruiter, Protocol):
    """A recruiter that holds the funds and pays workers."""

    service_url: str  # If it is a loopback URL, `server.public_url` may be one too.
    worker_site_url: str  # The site on which workers submit.
    bonus_timeout_seconds: float  # A bonus that is not listed after this time was not received.
    return_advice: str  # Shown to a worker who has a submission but cannot be assigned work.

    def verify_arrival(self, posting: Posting, query: Mapping[str, str]) -> Submission | None:
        """Return the submission that `query` of the arrival URL names, or None for a preview.

        Raises `UnknownWorkerError` unless the platform confirms that it belongs to `posting`.
        """

    def set_qualified_workers(self, posting: Posting, platform_worker_ids: Set[str]) -> None:
        """Make `platform_worker_ids` the exact membership of the group of `posting`."""

    def list_submissions(self, posting: Posting) -> list[Submission]:
        """Return all submissions that the platform lists for `posting`."""

    def approve_submission(self, submission: Submission) -> None:
        """Approve `submission`, which pays its reward."""

    def request_return(self, submission: Submission) -> bool:
        """Ask the worker to return `submission`. Return False if the platform cannot ask."""

    def prepare_bonus(
        self,
        posting: Posting,
        submission: Submission,
        cents: int,
        idempotency_key: str,
        reason: str,
    ) -> PreparedBonus:
        """Set up a bonus of `cents` on `submission` of `posting`, without paying it.

        A platform that supports them uses `idempotency_key`, and shows `reason` to the worker.
        """

    def list_bonuses(self, submission: Submission) -> list[int]:
        """Return the amount of each bonus paid on `submission`, including external ones."""

    def fetch_bonus_total(self, posting: Posting) -> int:
        """Return the total of the bonuses paid on the submissions of `posting`, without fees."""
