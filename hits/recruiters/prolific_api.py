"""A client for Prolific's HTTP API: authentication, error mapping and pagination."""

import itertools
import os
import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from geobaseline.hits.recruiters.protocol import PlatformError, RateLimitError, RequestRejectedError
from geobaseline.hits.recruiters.retry import retry_request

if TYPE_CHECKING:
    import requests

TOKEN_VARIABLE = "PROLIFIC_API_TOKEN"
TIMEOUT_SECONDS = 5, 30  # The connect and read timeouts.
PAGE_SIZE = 200
MAX_DETAIL_LENGTH = 300


class NotFoundError(RequestRejectedError):
    """A request that was rejected with HTTP status 404."""


class ProlificApi:
    """The API at `base_url`, authenticated by the environment variable `PROLIFIC_API_TOKEN`."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url

    @cached_property
    def _session(self) -> requests.Session:
        import requests

        return requests.Session()

    def fetch_json(self, path: str, **query: object) -> Any:
        """Send a GET request to `path` with `query`, with retries, and return the JSON response."""
        return retry_request(partial(self.request_once, "GET", path, params=query), idempotent=True)

    def send_json(self, method: str, path: str, **body: object) -> Any:
        """Send `body` to `path` by `method`, and retry only if the request is rate limited."""
        request = partial(self.request_once, method, path, json=body or None)
        return retry_request(request, idempotent=False)

    def paginate(self, path: str, **query: object) -> Iterator[Any]:
        """Yield the results of `path` with `query`, for endpoints that take a page number."""
        for page_number in itertools.count(1):
            response = self.fetch_json(path, page=page_number, page_size=PAGE_SIZE, **query)
            yield from response["results"]
            if not _has_next_page(response):  # A page past the end would be a 404.
                return

    def paginate_by_offset(self, path: str, **query: object) -> list[Any]:
        """Return the results of `path` with `query`, for group endpoints, which take an offset."""
        results: list[Any] = []
        while True:
            response = self.fetch_json(path, offset=len(results), limit=PAGE_SIZE, **query)
            results += response["results"]
            total_count = (response.get("meta") or {}).get("count", 0)
            if not response["results"] or not (
                _has_next_page(response) or len(results) < total_count
            ):
                return results

    def request_once(self, method: str, path: str, **options: Any) -> Any:
        """Send one `method` request to `path`, passing `options` to `requests`.

        Returns:
            The JSON response, or None for status 202 and 204.

        Raises:
            RequestRejectedError: If the token is missing, or Prolific rejected the request.
            PlatformError: If the outcome is unknown.
        """
        import requests

        token = _read_api_token()

        # An `auth` callable takes precedence over ~/.netrc, whereas a plain header does not.
        def add_authorization(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Token {token}"
            return request

        options.setdefault("timeout", TIMEOUT_SECONDS)
        url = f"{self._base_url}/{path}"
        try:
            response = self._session.request(
                method, url, auth=add_authorization, allow_redirects=False, **options
            )
            if response.status_code in (200, 201):
                return response.json()
        except requests.RequestException as error:
            cause = type(error).__name__
            raise PlatformError(
                f"Prolific did not respond at {self._base_url} ({cause})."
            ) from None
        status = response.status_code
        if status in (202, 204):
            return None
        if status == 401:
            raise RequestRejectedError(f"Prolific does not accept the token in {TOKEN_VARIABLE}.")
        detail = _extract_error_detail(response).replace(token, "…")[:MAX_DETAIL_LENGTH]
        error_message = f"Prolific responded with status {status}: {detail}"
        if status >= 500 or status == 408:
            raise PlatformError(error_message)
        error_class = {404: NotFoundError, 429: RateLimitError}.get(status, RequestRejectedError)
        raise error_class(error_message)


def _read_api_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip().strip("\"'").removeprefix("Token ")
    if not re.fullmatch(r"[!-~]+", token):
        raise RequestRejectedError(
            f"Put your Prolific API token in the environment variable {TOKEN_VARIABLE}."
        )
    return token


def _has_next_page(response: Any) -> bool:
    return bool(((response.get("_links") or {}).get("next") or {}).get("href"))


def _extract_error_detail(response: requests.Response) -> str:
    try:
        error = response.json()["error"]
        return str(error.get("detail") or error["title"])
    except ValueError, LookupError, TypeError, AttributeError:
        return response.reason or "no reason given"
