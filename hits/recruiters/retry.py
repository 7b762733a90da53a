"""Retries platform requests, but only when a retry cannot apply a change twice."""

from collections.abc import Callable

from geobaseline.hits.recruiters.protocol import PlatformError, RateLimitError, RequestRejectedError

RETRY_DELAYS_SECONDS = (0.25, 1, 2, 4, 8, 16)
MAX_READ_RETRIES = 2


def retry_request[Response](request: Callable[[], Response], *, idempotent: bool) -> Response:
    """Call `request`, with backoff on `RateLimitError`.

    If `idempotent`, also retry up to `MAX_READ_RETRIES` times on an unknown outcome. Raises the
    last `PlatformError` on failure.
    """
    import tenacity

    def should_retry(state: tenacity.RetryCallState) -> bool:
        match state.outcome and state.outcome.exception():
            case RateLimitError():
                return True
            case RequestRejectedError():
                return False
            case PlatformError():
                return idempotent and state.attempt_number <= MAX_READ_RETRIES
        return False

    retrying = tenacity.Retrying(
        retry=should_retry,
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, RETRY_DELAYS_SECONDS)),
        stop=tenacity.stop_after_attempt(len(RETRY_DELAYS_SECONDS) + 1),
        reraise=True,
    )
    return retrying(request)
