"""Adding openly licensed, geotagged videos from a public collection to a study."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_list
from geobaseline.core.progress import (
    NotifyCallback,
    ProgressCallback,
    ignore_notification,
    ignore_progress,
)
from geobaseline.corpus.collections.commons import CommonsCollection
from geobaseline.corpus.collections.regions import (
    RegionLevel,
    assign_circles,
    assign_regions,
    find_city,
    get_coordinates,
)
from geobaseline.corpus.collections.videos import Circle, VideoCollection
from geobaseline.corpus.collections.yfcc import YfccCollection
from geobaseline.corpus.items import Role
from geobaseline.importing.collection_importer import CollectionImporter
from geobaseline.machine.audio.cities import find_densest_cities
from geobaseline.study import Study

CollectionName = Literal["commons", "yfcc"]


@dataclass(frozen=True)
class FetchResult:
    """The result of `fetch`.

    Attributes:
        added: The number of videos that this call added.
        total: The number of the collection's videos in the role, including earlier calls.
        passed_over: One message for each video that could not be downloaded or imported.
        shortfall: Why `total` is less than the requested count, or "" if it is not.
    """

    added: int
    total: int
    passed_over: list[str]
    shortfall: str


def fetch(
    study: Study,
    source: CollectionName,
    *,
    count: int,
    role: Role = "main",
    metadata: Path | str | None = None,
    seed: int = 0,
    per_uploader: int = 3,
    balance: RegionLevel | None = None,
    cities: int | None = None,
    around: Sequence[str] = (),
    radius_km: float = 50,
    contact: str | None = None,
    endpoint: str | None = None,
    progress: ProgressCallback = ignore_progress,
    notify: NotifyCallback = ignore_notification,
) -> FetchResult:
    """Add videos from a public collection until a role has `count` of them.

    A video that cannot be used is replaced by another, and a repeated call resumes an interrupted
    one. At most one of `balance`, `cities` and `around` may be given.

    Args:
        study: The study to add items to.
        source: "commons" for Wikimedia Commons, or "yfcc" for YFCC100M.
        count: The total number of this collection's videos that the role should have.
        role: The role of the new items.
        metadata: The YFCC100M metadata file. Required for "yfcc", and invalid for "commons".
        seed: The random seed for the sample.
        per_uploader: The maximum number of videos from one uploader.
        balance: Sample equally from each "continent" or "country".
        cities: Sample equally from this many cities, those with the most videos.
        around: Sample equally from these cities, given as names or coordinates.
        radius_km: The radius of a city.
        contact: An e-mail address or URL for Wikimedia. Defaults to the study's contact.
        endpoint: The URL of a mirror to use instead of the public service.
        progress: Called with the task name, the completed count and the total.
        notify: Called with each warning, such as a skipped video.

    Returns:
        The numbers of videos, the skipped videos, and the reason for any shortfall.

    Raises:
        InputError: The arguments conflict, the service is unavailable, too many consecutive
            videos fail, or another fetch is running.
    """
    stratification = {"--balance": balance, "--cities": cities, "--around": around}
    if len(used_options := [name for name, value in stratification.items() if value]) > 1:
        raise InputError(
            f"Use only one of --balance, --cities and --around, got {format_list(used_options)}."
        )
    contact = contact or study.settings.study.contact
    collection = _create_collection(source, metadata, endpoint, contact, notify)
    circles = [Circle(*find_city(city), radius_km) for city in around]
    download_directory = study.folder / "downloads"
    with _acquire_fetch_lock(download_directory):
        importer = CollectionImporter(
            study, role, count, seed, per_uploader, collection, download_directory, progress, notify
        )
        for available_videos in collection.iter_listings(download_directory, circles, progress):
            groups: Mapping[str, Hashable] = {}
            candidates = available_videos
            if cities and not circles:
                densest_cities = find_densest_cities(
                    *get_coordinates(available_videos), cities, radius_km
                )
                circles = [Circle(city.lat, city.lon, radius_km) for city in densest_cities]
            if cities or around:
                groups = assign_circles(available_videos, circles)
                candidates = [video for video in available_videos if video.id in groups]
            elif balance:
                groups = assign_regions(available_videos, balance)
            if not (shortfall := importer.import_sample(candidates, groups)):
                break
    return FetchResult(
        added=importer.added_count,
        total=len(importer.selected_videos),
        passed_over=list(importer.failure_messages.values()),
        shortfall=shortfall,
    )


def _create_collection(
    source: CollectionName,
    metadata: Path | str | None,
    endpoint: str | None,
    contact: str,
    notify: NotifyCallback,
) -> VideoCollection:
    if source == "yfcc" and metadata:
        return YfccCollection(metadata, endpoint)
    if source == "commons" and not metadata:
        if not contact:
            notify(
                "Wikimedia allows only 10 searches a minute without a contact address. "
                "To allow 200, pass your e-mail address as --contact."
            )
        return CommonsCollection(endpoint, contact)
    raise InputError(
        "source must be 'commons' without --metadata, or 'yfcc' with --metadata FILE; "
        f"got {source!r} {'with' if metadata else 'without'} --metadata."
    )


@contextmanager
def _acquire_fetch_lock(download_directory: Path) -> Iterator[None]:
    """Lock `download_directory`, or raise `InputError` if another fetch holds the lock.

    Concurrent fetches would exceed the service's rate limit, and could give an uploader two roles.
    """
    download_directory.mkdir(exist_ok=True)
    try:
        lock = FileLock(download_directory / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another fetch is already running in {download_directory.parent}."
        ) from None
    with lock:
        yield
