"""Errors that reject a worker's request. A rejected request changes no stored data."""

from typing import Literal

# These values are also keys in `texts.toml` and in the worker's JSON responses.
NoWorkReason = Literal[
    "blocked",
    "not_started",  # The round for this worker has not been launched.
    "paused",
    "closed",
    "failed_qualification",
    "pilot_done",
    "total_cap",
    "daily_cap",
    "all_taken",  # Other workers have leased the remaining slots; a lease may still expire.
    "all_seen",  # HITs remain, but this worker has been exposed to their items.
    "all_done",
    "no_budget",
    "through_platform",  # Each assignment needs its own submission on the platform.
    "other_recruiter",  # The round's recruiter differs from the worker's.
]


class UnknownWorkerError(Exception):
    """The token matches no worker and no open link."""


class InvalidStateError(Exception):
    """The request conflicts with the worker's state, which another tab may have advanced."""


class NoWorkError(Exception):
    """No assignment is available to the worker, for the given `reason`."""

    def __init__(self, reason: NoWorkReason) -> None:
        super().__init__(reason)
        self.reason = reason
