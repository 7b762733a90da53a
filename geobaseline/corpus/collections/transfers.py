"""Retries, rate limits and resumable downloads for the collection clients."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path
from time import monotonic, sleep, time
from typing import NamedTuple

from limits import RateLimitItem
from limits.strategies import RateLimiter
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from geobaseline.core.errors import InputError
from geobaseline.corpus.collections.videos import VideoUnavailableError

USER_AGENT_PRODUCT = f"geobaseline/{version('geobaseline')}"
MAX_ATTEMPTS = 5
INITIAL_BACKOFF_SECONDS = 5  # Wikimedia's required minimum. It doubles with each attempt.
MAX_RETRY_AFTER_SECONDS = 600
TRANSFER_RETRY_SECONDS = 1
RATE_LIMIT_MARGIN_SECONDS = 0.01  # A request still counts at the instant that its window ends.
TIMEOUT_SECONDS = 60
MAX_DOWNLOAD_BYTES = 500 * 10**6
CHUNK_BYTES = 2**16


class ServiceBusyError(Exception):
    """The service is unreachable or overloaded. `retry_after` is its Retry-After header."""

    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        try:
            self.retry_after_seconds = Retry().parse_retry_after(retry_after or "0")
        except InvalidHeader:
            self.retry_after_seconds = 0


class TransferError(Exception):
    """One response had a server error status or was truncated."""


class ResponseBody(NamedTuple):
    """The `chunks` of a file from byte offset `start`, and the whole file's `size` if known."""

    start: int
    size: int | None
    chunks: Iterable[bytes]


def retry_request[T](request: Callable[[], T]) -> T:
    """Call `request` up to `MAX_ATTEMPTS` times, and return its result.

    Raises:
        InputError: The service stays busy, or asks for more than `MAX_RETRY_AFTER_SECONDS`.
        VideoUnavailableError: The last attempt raised `TransferError`.
    """
    retrying = Retrying(
        retry=retry_if_exception(_is_retryable),
        stop=stop_after_attempt(MAX_ATTEMPTS),
        wait=_compute_retry_delay,
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(request)
    except ServiceBusyError as error:
        raise InputError(f"{error}. Run the same command later to resume.") from error
    except TransferError as error:
        raise VideoUnavailableError(f"{error} (after {MAX_ATTEMPTS} attempts)") from error


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, ServiceBusyError):
        return error.retry_after_seconds <= MAX_RETRY_AFTER_SECONDS
    return isinstance(error, TransferError)


def _compute_retry_delay(state: RetryCallState) -> float:
    """Return the seconds to wait after the failed attempt in `state`."""
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, ServiceBusyError):
        backoff_seconds = INITIAL_BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)
        return max(error.retry_after_seconds, backoff_seconds)
    return TRANSFER_RETRY_SECONDS


def wait_for_rate_limit(limiter: RateLimiter, rate: RateLimitItem) -> None:
    """Sleep until `limiter` allows another request at `rate`, and count that request."""
    while not limiter.hit(rate):
        reset_time = limiter.get_window_stats(rate).reset_time
        sleep(max(0, reset_time - time()) + RATE_LIMIT_MARGIN_SECONDS)


def download_file(
    open_range: Callable[[int], AbstractContextManager[ResponseBody]], target_path: Path
) -> None:
    """Download to `target_path`, unless it exists, from the response `open_range(offset)`.

    Received bytes accumulate in a `.part` file, from which a retry or a later run resumes.
    """
    partial_path = target_path.with_suffix(".part")

    def resume_download() -> None:
        existing_size = partial_path.stat().st_size if partial_path.exists() else 0
        # Requesting the last byte again keeps the range valid if the file is already complete.
        with open_range(max(0, existing_size - 1)) as body, partial_path.open("ab") as file:
            _check_size(body.size or 0)
            file.truncate(body.start)
            size = body.start
            for chunk in body.chunks:
                size += file.write(chunk)
                _check_size(size)

    target_path.parent.mkdir(parents=True, exist_ok=True)
    if not target_path.exists():
        try:
            retry_request(resume_download)
        except VideoUnavailableError:
            partial_path.unlink(missing_ok=True)
            raise
        partial_path.replace(target_path)


def throttle_chunks(chunks: Iterable[bytes], bytes_per_second: float) -> Iterator[bytes]:
    """Yield `chunks`, sleeping after each to keep the mean rate within `bytes_per_second`."""
    deadline = monotonic()
    for chunk in chunks:
        yield chunk
        deadline += len(chunk) / bytes_per_second
        sleep(max(0, deadline - monotonic()))


def _check_size(size: int) -> None:
    if size > MAX_DOWNLOAD_BYTES:
        raise VideoUnavailableError(
            f"the file is over the limit of {MAX_DOWNLOAD_BYTES / 1e6:g} MB"
        )
