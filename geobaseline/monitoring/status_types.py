"""The types of a study's status. Their keys are those of `status --json`, so they must not change.

Times are Unix seconds, unless stated otherwise.
"""

from typing import Literal, NotRequired, TypedDict

from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.items import Role
from geobaseline.hits.rounds import RoundKind, RoundState
from geobaseline.payments.account import AccountStatus

type BlockerKind = Literal[
    "closed", "paused", "new_items", "places", "budget", "workers", "daily_cap", "total_cap"
]
type NextStepKind = Literal[
    "import",
    "qualification",  # Launch the qualification round.
    "choose",  # Select the qualification items from a pilot.
    "main",  # Launch the main round.
    "invite",
    "wait",
    "free",  # Resolve a blocker, or resume the qualification round.
    "close",
    "report",
    "pay",
    "done",
]
type ReportState = Literal["none", "stale", "current"]


class RoundStatus(TypedDict):
    """One round. Only main rounds have the two caps."""

    id: int
    kind: RoundKind
    state: RoundState
    recruiter: str
    cohort: str
    pilot: bool
    opened_at: float
    closed_at: float | None
    open_link: bool
    max_per_worker: NotRequired[int]
    max_per_day: NotRequired[int]


class WorkerCounts(TypedDict):
    """The number of workers in each state. The states overlap."""

    invited: int  # All workers who have not withdrawn.
    consented: int
    qualified: int
    failed: int
    blocked: int
    withdrawn: int


class AssignmentCounts(TypedDict):
    """The number of HITs and assignments in the main round."""

    hits: int
    wanted: int  # One for each slot.
    under_way: int  # Open, with a lease that has not expired.
    complete: int  # Complete and counted.


class AnswerCounts(TypedDict):
    """The number of required and counted answers under one condition."""

    wanted: int
    counted: int


class Throughput(TypedDict):
    """The rate at which HIT assignments were completed in the last 24 hours."""

    last_hour: int
    last_day: int
    per_hour: float | None  # None until enough assignments are complete.
    median_minutes: float | None  # From claim to completion.
    active_workers: int  # Those who were shown a step in the last 15 minutes.


class RoundBlocker(TypedDict):
    """A cause that prevents or delays the completion of the main round."""

    kind: BlockerKind
    why: str
    remedy: str
    blocks: bool  # False if the study can proceed without the researcher's action.


class NextStep(TypedDict):
    """The researcher's recommended next action."""

    step: NextStepKind
    text: str
    command: str  # The arguments of `geobaseline`, with DIR for the study; "" if there is none.


class StudyProgress(TypedDict):
    """The measured part of `Status`, from which the next step is derived."""

    simulated: bool
    items: dict[Role, int]  # Excluding withdrawn items.
    rounds: list[RoundStatus]  # In launch order.
    workers: WorkerCounts
    assignments: AssignmentCounts
    answers: dict[ConditionName, AnswerCounts]
    incidents: int
    pace: Throughput
    money: AccountStatus
    obstacles: list[RoundBlocker]
    hours_left: float | None  # None if there is no forecast.
    expected_finish: str | None  # ISO 8601, in UTC.
    report: ReportState


class Status(StudyProgress):
    """A study's progress, cost and next step, as `status --json` prints them."""

    next: NextStep
