"""The Wikimedia Commons collection: freely licensed videos that have camera coordinates."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.collections.commons_pages import PROPERTY_PARAMETERS, Page, parse_video_page
from geobaseline.corpus.collections.videos import Circle, Video, compute_digest
from geobaseline.corpus.collections.wikimedia import SearchOffsetError, WikimediaClient
from geobaseline.corpus.sphere import compute_distance_km

DEFAULT_ENDPOINT = "https://commons.wikimedia.org/w/api.php"
SEARCH_QUERY = "filetype:video haswbstatement:P1259"  # P1259: camera coordinates.
MAX_SEARCH_RESULTS = 10_000  # The API's limit for one search.
MIN_SQUARE_DEGREES = 0.3
SEARCH_PARAMETERS = {
    "generator": "search",
    "gsrnamespace": 6,  # The File namespace.
    "gsrlimit": 50,
    "gsrinfo": "totalhits",
}

type Continuation = dict[str, Any]  # The API's parameters for requesting the next results.
# The cached form of one batch of results. In JSON, each video is a list of its fields.
SearchBatch = TypedDict(
    "SearchBatch", {"videos": list[Sequence[Any]], "continue": Continuation | None, "total": int}
)


class CommonsCollection:
    """A `VideoCollection` backed by the MediaWiki API at `endpoint`.

    `contact` is the researcher's e-mail address or URL. Without it, the rate limit is much lower.
    """

    def __init__(self, endpoint: str | None = None, contact: str = "") -> None:
        self._endpoint = endpoint or DEFAULT_ENDPOINT
        self._client = WikimediaClient(self._endpoint, contact)

    def iter_listings(
        self, cache_directory: Path, circles: Sequence[Circle], progress: ProgressCallback
    ) -> Iterator[list[Video]]:
        """Yield the results of searching `circles`, or the whole world if there are none.

        If a worldwide search exceeds the result limit, a second listing follows from a search of
        each area. Results are cached in `cache_directory`.
        """
        listing = _CachedListing(self._client, self._endpoint, cache_directory, progress)
        for circle in circles:
            listing.search_circle(circle)
        needs_area_search = not circles and not listing.search_circle(None)
        yield list(listing.videos.values())
        if needs_area_search:
            for west in range(-180, 180, 90):
                for south in (-90, 0):
                    listing.search_square(south, west, 90)
            yield list(listing.videos.values())

    def download_video(self, video: Video, target_path: Path) -> None:
        """Download `video` to `target_path`, resuming any partial download."""
        self._client.download_file(video.locator, target_path)


class _CachedListing:
    """The videos listed so far. Each batch of results is cached on disk and requested only once."""

    def __init__(
        self,
        client: WikimediaClient,
        endpoint: str,
        cache_directory: Path,
        progress: ProgressCallback,
    ) -> None:
        self._client, self._endpoint, self._progress = client, endpoint, progress
        self._cache_directory = cache_directory / f"commons-{compute_digest(endpoint)}"
        self.videos: dict[str, Video] = {}
        for path in sorted(self._cache_directory.glob("[!.]*.json")):
            self._add_batch(json.loads(path.read_bytes()))

    def search_circle(self, circle: Circle | None, *, only_if_complete: bool = False) -> bool:
        """List the videos in `circle` (None for the world), and return whether all were listed.

        With `only_if_complete`, stop after one batch if the total exceeds the result limit.
        """
        search_query = SEARCH_QUERY
        if circle:
            search_query += (
                f" nearcoord:{math.ceil(circle.radius_km)}km,{circle.lat:.5f},{circle.lon:.5f}"
            )
        continuation: Continuation | None = {}
        while continuation is not None:
            try:
                batch = self._load_batch(search_query, continuation)
            except SearchOffsetError:
                return False
            if only_if_complete and batch["total"] > MAX_SEARCH_RESULTS:
                return False
            continuation = batch["continue"]
        return batch["total"] <= MAX_SEARCH_RESULTS

    def search_square(self, south: float, west: float, degrees: float) -> None:
        """List the square of side `degrees` with corner (`south`, `west`), splitting as needed."""
        half = degrees / 2
        lat, lon = south + half, west + half
        radius = np.max(compute_distance_km(lat, lon, [south, south + degrees], west))
        can_split = half >= MIN_SQUARE_DEGREES
        is_complete = self.search_circle(Circle(lat, lon, radius), only_if_complete=can_split)
        if can_split and not is_complete:
            for corner in ((south, west), (south, lon), (lat, west), (lat, lon)):
                self.search_square(*corner, half)

    def _load_batch(self, search_query: str, continuation: Continuation) -> SearchBatch:
        path = self._cache_directory / f"{compute_digest(search_query, continuation)}.json"
        if path.exists():
            return json.loads(path.read_bytes())
        batch = self._request_batch(search_query, continuation)
        with replace_file_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(batch))
        self._add_batch(batch)
        return batch

    def _request_batch(self, search_query: str, continuation: Continuation) -> SearchBatch:
        """Request the 50 results of `search_query` that follow `continuation`.

        Their coordinates and categories can span several responses, which are merged.
        """
        parameters = SEARCH_PARAMETERS | PROPERTY_PARAMETERS | {"gsrsearch": search_query}
        pages: dict[int, Page] = {}
        while True:
            response = self._client.query_api(parameters | continuation)
            results = response.get("query", {})
            for partial_page in results.get("pages", []):
                page = pages.setdefault(partial_page.get("pageid"), {})
                for key, value in partial_page.items():
                    page[key] = page.get(key, []) + value if isinstance(value, list) else value
            if "batchcomplete" in response or "continue" not in response:
                videos = (parse_video_page(page, self._endpoint) for page in pages.values())
                return {
                    "videos": list(filter(None, videos)),
                    "continue": response.get("continue"),
                    "total": results.get("searchinfo", {}).get("totalhits", 0),
                }
            continuation = response["continue"]

    def _add_batch(self, batch: SearchBatch) -> None:
        self.videos |= {video.id: video for video in map(Video._make, batch["videos"])}
        self._progress("Listing videos", len(self.videos), None)
