"""The interface of a public video collection, and the records that it returns."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from geobaseline.core.progress import ProgressCallback


class Video(NamedTuple):
    """A video in a collection's listing. The fields up to `credit` are columns of an item.

    Cached listings store the fields by position.
    """

    id: str
    lat: float
    lon: float
    user: str
    title: str
    tags: str
    description: str
    licence: str
    credit: str
    precise: bool  # Whether the coordinates have street-level accuracy.
    locator: str  # The file's URL (Commons) or S3 key (YFCC100M).


class Circle(NamedTuple):
    """A search area, with its centre in degrees. Its `repr` is a hash input for sampling."""

    lat: float
    lon: float
    radius_km: float


class VideoUnavailableError(Exception):
    """One video cannot be downloaded. The caller can replace it with another."""


class VideoCollection(Protocol):
    """A public collection. Its methods raise `InputError` if the service is unreachable."""

    def iter_listings(
        self, cache_directory: Path, circles: Sequence[Circle], progress: ProgressCallback
    ) -> Iterator[list[Video]]:
        """Yield progressively longer and more expensive listings, cached in `cache_directory`.

        If `circles` is not empty, a listing may omit the videos outside them.
        """

    def download_video(self, video: Video, target_path: Path) -> None:
        """Download `video` to `target_path`, with resumption, or raise `VideoUnavailableError`."""


def compute_digest(*parts: object) -> str:
    """Return a short hexadecimal hash of `repr(parts)`, which is safe in a file name."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
