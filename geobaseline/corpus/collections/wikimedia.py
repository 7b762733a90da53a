"""A client for Wikimedia's API and file servers that follows their policy for automated access."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from geobaseline.core.errors import InputError
from geobaseline.corpus.collections import transfers
from geobaseline.corpus.collections.transfers import ResponseBody, ServiceBusyError, TransferError
from geobaseline.corpus.collections.videos import VideoUnavailableError

RATE_WITH_CONTACT = RateLimitItemPerMinute(200)
RATE_WITHOUT_CONTACT = RateLimitItemPerMinute(10)
MAX_BYTES_PER_SECOND = 25e6 / 8
TRANSIENT_ERROR_CODES = {"maxlag", "ratelimited", "cirrussearch-too-busy-error"}


class SearchOffsetError(Exception):
    """The requested offset is beyond the maximum number of results of one search."""


class WikimediaClient:
    """A serial, rate-limited client for the API at `endpoint`.

    `contact` is an e-mail address or URL for the User-Agent header, or "".
    """

    def __init__(self, endpoint: str, contact: str) -> None:
        if urlsplit(endpoint).scheme not in ("http", "https"):
            raise InputError(f"endpoint must begin with https:// or http://, got {endpoint!r}.")
        self._endpoint = endpoint
        self._session = requests.Session()
        quoted_contact = quote(contact, safe="@:/+ ,;<>") or "no contact given"
        self._session.headers["User-Agent"] = (
            f"{transfers.USER_AGENT_PRODUCT} ({quoted_contact}) "
            f"{requests.utils.default_user_agent()}"
        )
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._rate = RATE_WITH_CONTACT if contact else RATE_WITHOUT_CONTACT

    def query_api(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return the JSON response to `action=query` with `parameters`, retrying transient errors.

        Raises `SearchOffsetError` beyond the last result, and `InputError` on any other failure.
        """
        common_parameters = {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5}
        try:
            return transfers.retry_request(
                partial(self._send_query, common_parameters | parameters)
            )
        except VideoUnavailableError as error:
            raise InputError(f"{self._endpoint} could not be searched: {error}.") from error

    def download_file(self, url: str, target_path: Path) -> None:
        """Download `url` to `target_path` at up to `MAX_BYTES_PER_SECOND`, with resumption."""
        transfers.download_file(partial(self._open_range, url), target_path)

    def _send_query(self, parameters: dict[str, Any]) -> dict[str, Any]:
        transfers.wait_for_rate_limit(self._limiter, self._rate)
        with self._send_request(self._endpoint, params=parameters) as response:
            try:
                payload = dict(response.json())
            except ValueError, TypeError:
                raise VideoUnavailableError("the response is not from a MediaWiki API") from None
        match payload.get("error"):  # API errors have HTTP status 200.
            case None:
                return payload
            case {"code": "cirrussearch-offset-too-large"}:
                raise SearchOffsetError
            case {"code": code} if code in TRANSIENT_ERROR_CODES:
                raise ServiceBusyError(
                    f"{self._endpoint} is busy ({code})", response.headers.get("Retry-After")
                )
            case {"info": cause} | cause:
                raise VideoUnavailableError(cause)

    @contextmanager
    def _open_range(self, url: str, offset: int) -> Iterator[ResponseBody]:
        headers = {"Accept-Encoding": "identity"} | (
            {"Range": f"bytes={offset}-"} if offset else {}
        )
        with self._send_request(url, headers=headers) as response:
            start = offset if response.status_code == requests.codes.partial else 0
            length = response.headers.get("Content-Length", "")
            chunks = transfers.throttle_chunks(
                response.iter_content(transfers.CHUNK_BYTES), MAX_BYTES_PER_SECOND
            )
            yield ResponseBody(start, start + int(length) if length.isdecimal() else None, chunks)

    @contextmanager
    def _send_request(self, url: str, **options: Any) -> Iterator[requests.Response]:
        """Yield the streamed response to a GET of `url`, classifying errors for `retry_request`."""
        host = urlsplit(url).netloc
        try:
            response = self._session.get(
                url, stream=True, timeout=transfers.TIMEOUT_SECONDS, **options
            )
        except (requests.ConnectionError, requests.Timeout) as error:
            raise ServiceBusyError(f"{host} cannot be reached") from error
        except requests.RequestException as error:
            raise VideoUnavailableError(str(error)) from error
        with response:
            status_message = f"{host} returned HTTP {response.status_code} {response.reason}"
            if response.status_code in (429, 503):
                raise ServiceBusyError(status_message, response.headers.get("Retry-After"))
            if 500 <= response.status_code < 600:
                raise TransferError(status_message)
            if not response.ok:
                raise VideoUnavailableError(status_message)
            try:
                yield response
            except requests.RequestException as error:
                raise TransferError("the response was truncated") from error
