"""A client for a chat-completions endpoint, with retries and a limit on the request count."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import sleep
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from geobaseline.machine.protocol import CannotTrain

API_KEY_VARIABLE = "GEOBASELINE_VLM_KEY"
MAX_ATTEMPTS = 4
INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 120
TIMEOUTS_SECONDS = (10, 180)  # The connect timeout and the read timeout.
MAX_RESPONSE_BYTES = 1_000_000
MAX_CONSECUTIVE_FAILURES = 8  # Completions, not attempts.
RETRYABLE_STATUS_CODES = {408, 409, 429, 500, 502, 503, 504, 529}
MISCONFIGURATION_STATUS_CODES = {301, 302, 307, 308, 401, 402, 403, 404, 405}


class ChatRequestError(Exception):
    """One completion failed. Others may succeed, and so may this one in a later run."""


class _AttemptError(ChatRequestError):
    """A request was sent, and returned no completion."""

    def __init__(self, message: str, *, is_retryable: bool, retry_after: str = "") -> None:
        super().__init__(message)
        self.is_retryable = is_retryable
        self.retry_after = retry_after


class _Response(NamedTuple):
    """The parts of an HTTP response that the client uses."""

    status_code: int | None
    retry_after: str
    content: bytes


class ChatClient:
    """A thread-safe client that sends at most `max_requests` requests to `endpoint`."""

    def __init__(self, endpoint: str, max_requests: int) -> None:
        self.url = _build_completions_url(endpoint)
        self.max_requests = max_requests
        self._api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise CannotTrain(f"{API_KEY_VARIABLE} must contain only printable ASCII characters.")
        self._request_count = 0
        self._consecutive_failure_count = 0
        self._lock = threading.Lock()

    def record_requests(self, request_count: int) -> None:
        """Count `request_count` requests of an earlier run towards `max_requests`."""
        self._request_count += request_count

    def request_completion(self, body: Mapping[str, object]) -> str:
        """Post `body`, retrying transient failures, and return the completion text.

        The text may be a refusal, or empty.

        Raises:
            ChatRequestError: If all attempts fail, or no more requests may be sent.
            CannotTrain: If the response shows that the URL, the model or the API key is wrong.
        """
        retrying = Retrying(
            retry=retry_if_exception(
                lambda error: isinstance(error, _AttemptError) and error.is_retryable
            ),
            wait=_compute_backoff_seconds,
            stop=_is_last_attempt,
            sleep=sleep,
            reraise=True,
        )
        try:
            completion_text = retrying(self._attempt_completion, body)
        except _AttemptError:
            self._consecutive_failure_count += 1
            raise
        self._consecutive_failure_count = 0
        return completion_text

    def _attempt_completion(self, body: Mapping[str, object]) -> str:
        """Post `body` once, and return the completion text."""
        self._reserve_request()
        try:
            status_code, retry_after, content = self._post_json(body)
        except requests.RequestException as error:
            message = f"{self.url} did not respond ({type(error).__name__})"
            raise _AttemptError(message, is_retryable=True) from None
        if status_code == 200 and (completion_text := _parse_completion(content)) is not None:
            return completion_text

        message = f"{self.url} returned status {status_code}: {self._format_excerpt(content)}"
        if status_code in MISCONFIGURATION_STATUS_CODES:
            self._consecutive_failure_count = MAX_CONSECUTIVE_FAILURES  # Stops the other threads.
            raise CannotTrain(f"{message}. Check `endpoint`, `model` and {API_KEY_VARIABLE}.")
        is_retryable = status_code in RETRYABLE_STATUS_CODES
        raise _AttemptError(message, is_retryable=is_retryable, retry_after=retry_after)

    def _reserve_request(self) -> None:
        """Count one request, or raise `ChatRequestError` if no more may be sent."""
        with self._lock:
            if self._consecutive_failure_count >= MAX_CONSECUTIVE_FAILURES:
                raise ChatRequestError(
                    f"stopped after {MAX_CONSECUTIVE_FAILURES} consecutive failures"
                )
            if self._request_count >= self.max_requests:
                raise ChatRequestError(f"the limit max_requests={self.max_requests} was reached")
            self._request_count += 1

    def _post_json(self, body: Mapping[str, Any]) -> _Response:
        """Post `body`, and read the response until it exceeds `MAX_RESPONSE_BYTES`."""
        # A redirect would send the frames to a host that the researcher did not configure.
        with requests.post(
            self.url,
            json=body,
            auth=self._add_authorization,
            timeout=TIMEOUTS_SECONDS,
            allow_redirects=False,
            stream=True,
        ) as response:
            content = bytearray()
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    break
            retry_after = response.headers.get("Retry-After", "")
            return _Response(response.status_code, retry_after, bytes(content))

    def _add_authorization(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the API key to `request`. Without an `auth` hook, ~/.netrc would override it."""
        if self._api_key:
            request.headers["Authorization"] = f"Bearer {self._api_key}"
        return request

    def _format_excerpt(self, content: bytes) -> str:
        """Return the start of `content` for an error message, with the API key redacted."""
        text = " ".join(content.decode(errors="replace").split())
        return repr((text.replace(self._api_key, "…") if self._api_key else text)[:200])


def _build_completions_url(endpoint: str) -> str:
    """Return the chat-completions URL for `endpoint`, which is a base URL or already the full one.

    Error messages omit `endpoint`, because it may contain a secret.
    """
    advice = "`endpoint` must be a URL such as http://localhost:8000/v1"
    try:
        parts = urlsplit(endpoint.strip())
    except ValueError:
        raise CannotTrain(f"{advice}.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise CannotTrain(f"{advice}.")
    if parts.username or "key=" in parts.query.lower():
        raise CannotTrain(f"{advice}, without credentials: put the API key in {API_KEY_VARIABLE}.")
    base = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=f"{base}/chat/completions").geturl()


def _parse_completion(content: bytes) -> str | None:
    """Return the message text in `content`, or None if it is not a chat completion."""
    try:
        message = json.loads(content)["choices"][0]["message"]
        text_or_parts = message.get("content") or message.get("refusal") or ""
        if isinstance(text_or_parts, str):
            return text_or_parts
        return " ".join(part.get("text", "") for part in text_or_parts)
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return None


def _compute_backoff_seconds(state: RetryCallState) -> float:
    """Return the delay after the attempt in `state`: `Retry-After`, or else exponential."""
    error = state.outcome and state.outcome.exception()
    if isinstance(error, _AttemptError):
        with suppress(InvalidHeader):
            return Retry().parse_retry_after(error.retry_after)
    return INITIAL_BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)


def _is_last_attempt(state: RetryCallState) -> bool:
    """Return whether `state` has used all attempts, or would have to wait too long to retry."""
    return state.attempt_number >= MAX_ATTEMPTS or state.upcoming_sleep > MAX_BACKOFF_SECONDS
