"""An online geocoder client that follows the usage policy of OpenStreetMap's servers.

The policy requires at most one request per second, an identifying User-Agent, caching of results,
and a backoff when the server rejects a request.
"""

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from urllib.parse import quote

from geopy import exc, get_geocoder_for_service
from geopy.adapters import RequestsAdapter
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

REQUEST_LIMIT = RateLimitItemPerSecond(1)
DEFAULT_BACKOFF_SECONDS = 600.0  # After a rejection that has no Retry-After header.
TIMEOUT_SECONDS = 5
MAX_RESULTS = 6
QUERY_CACHE_SIZE = 10_000


@dataclass(frozen=True)
class GeocoderResult:
    """A matching address, with its coordinates in degrees."""

    label: str
    lat: float
    lon: float


class GeocoderBusyError(Exception):
    """The rate limit is used up by another query. A retry can succeed after a second."""


class GeocoderUnavailableError(Exception):
    """The server failed or rejected the request, as opposed to finding no result."""


class Geocoder:
    """A thread-safe, rate-limited and cached client of one geocoding server.

    Args:
        service: geopy's name for the server's API, "nominatim" or "photon".
        url: The server's base URL.
        contact: An email address or URL for the User-Agent header, or "".
        clock: Returns the time in seconds by which a backoff is measured.
    """

    def __init__(
        self, service: str, url: str, contact: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        scheme, _, domain = url.rstrip("/").partition("://")
        # A header value must be one line of ASCII.
        contact_suffix = f" ({quote(contact, safe=' @:/,+')})" if contact else ""
        self._client = get_geocoder_for_service(service)(
            scheme=scheme,
            domain=domain,
            timeout=TIMEOUT_SECONDS,
            # By default the adapter would sleep for a Retry-After interval, and then retry.
            adapter_factory=functools.partial(RequestsAdapter, max_retries=0),
            user_agent=f"geobaseline/{version('geobaseline')}{contact_suffix}",
        )
        self._clock = clock
        self._backoff_until = clock()
        self._request_lock = threading.Lock()
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._cached_request = functools.lru_cache(QUERY_CACHE_SIZE)(self._request_within_limit)

    def geocode_query(self, query: str) -> list[GeocoderResult]:
        """Return up to `MAX_RESULTS` matches for `query`.

        Raises:
            GeocoderBusyError: The rate limit is used up. Waiting for it would block one of the
                web server's few threads.
            GeocoderUnavailableError: The request failed, or a backoff is in effect.
        """
        words = query.lower().split()
        return self._cached_request(" ".join(words)) if words else []

    def _request_within_limit(self, query: str) -> list[GeocoderResult]:
        if self._clock() < self._backoff_until:
            raise GeocoderUnavailableError
        if not self._request_lock.acquire(blocking=False):
            raise GeocoderBusyError
        try:
            if not self._limiter.test(REQUEST_LIMIT):
                raise GeocoderBusyError
            return self._request_results(query)
        finally:
            self._request_lock.release()

    def _request_results(self, query: str) -> list[GeocoderResult]:
        try:
            locations = self._client.geocode(query, exactly_one=False, limit=MAX_RESULTS)
        except (exc.GeocoderQuotaExceeded, exc.GeocoderInsufficientPrivileges) as rejection:
            backoff_seconds = getattr(rejection, "retry_after", None) or DEFAULT_BACKOFF_SECONDS
            self._backoff_until = self._clock() + backoff_seconds
            raise GeocoderUnavailableError from rejection
        # geopy does not validate a response's structure, so a malformed one raises built-in errors.
        except (exc.GeopyError, LookupError, TypeError, AttributeError, ValueError) as error:
            raise GeocoderUnavailableError from error
        finally:
            self._limiter.hit(REQUEST_LIMIT)  # The interval starts when the request ends.
        return [
            GeocoderResult(location.address, location.latitude, location.longitude)
            for location in locations or ()
        ]
