"""Adds the items' clips, and thumbnails of the matched training items, to a report."""

import hashlib
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

import pandas as pd

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.media.decode import middle_frame
from geobaseline.corpus.media.probe import AUDIO_SUFFIXES, PHOTO_SUFFIXES, VIDEO_SUFFIXES

THUMBNAIL_PIXELS = (320, 320)
ELEMENT_BY_SUFFIX = {
    suffix: element
    for element, suffixes in {
        "video": VIDEO_SUFFIXES,
        "img": PHOTO_SUFFIXES,
        "audio": AUDIO_SUFFIXES,
    }.items()
    for suffix in suffixes.split()
}

PUBLIC_DOMAIN_PATTERN = re.compile(
    r"cc[ -]?(0|zero)\b|public domain|pd\b|no known copyright|united states government work"
    r"|(https?:)?//creativecommons\.org/publicdomain/",
    re.IGNORECASE,
)
ATTRIBUTION_PATTERN = re.compile(
    r"cc[ -]by\b|(creative commons )?attribution\b|(https?:)?//creativecommons\.org/licenses/by",
    re.IGNORECASE,
)


def can_republish(licence: str, credit: str) -> bool:
    """Return whether `licence` is public domain, or Creative Commons with a non-empty `credit`."""
    licence = licence.strip()
    return bool(
        PUBLIC_DOMAIN_PATTERN.match(licence)
        or (ATTRIBUTION_PATTERN.match(licence) and credit.strip())
    )


class Clip(TypedDict):
    """A media file as the gallery's script reads it."""

    address: str  # Its URL, relative to the page.
    element: str  # The HTML element that shows it.


class MediaDirectory:
    """The `media/` directory of a report that is being written.

    Args:
        report_directory: The directory of the new report.
        previous_directory: The directory of the previous report, whose thumbnails are reused.
        public: Whether to omit media that may not be republished.
        progress: Called with the number of files processed.
    """

    def __init__(
        self,
        report_directory: Path,
        previous_directory: Path,
        public: bool,
        progress: ProgressCallback,
    ) -> None:
        self.report_directory = report_directory
        self.previous_directory = previous_directory
        self.public = public
        self.progress = progress
        (report_directory / "media").mkdir()

    def link_clips(self, items: pd.DataFrame, column: str) -> dict[str, Clip]:
        """Link the usable files in `column` of `items` into the report, and return them by id."""
        files = self._select_files(items, column)
        clips: dict[str, Clip] = {}
        for completed_count, (item_id, file) in enumerate(files.items(), start=1):
            url = _build_media_url(file, file.suffix.lower())
            _link_or_copy_file(file, self.report_directory / url)
            clips[item_id] = {"address": url, "element": ELEMENT_BY_SUFFIX[file.suffix.lower()]}
            self.progress("Gathering the media", completed_count, len(files))
        return clips

    def create_thumbnails(self, training: pd.DataFrame) -> dict[str, str]:
        """Create thumbnails of the `training` items that have an image, and return URLs by id."""
        files, urls = self._select_files(training, "picture"), {}
        unique_files = list(dict.fromkeys(files.values()))
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            thumbnail_urls = pool.map(self._create_thumbnail, unique_files)
            for file, url in zip(unique_files, thumbnail_urls, strict=True):
                urls[file] = url
                self.progress("Shrinking the matched pictures", len(urls), len(unique_files))
        finally:
            pool.shutdown(cancel_futures=True)
        return {item_id: urls[file] for item_id, file in files.items() if urls[file]}

    def _select_files(self, items: pd.DataFrame, column: str) -> dict[str, Path]:
        """Return the files in `column` of `items` that exist and may be shown, by id."""
        rows = items.loc[items[column] != "", ["id", column, "licence", "credit"]].to_numpy()
        files = {
            item_id: Path(file)
            for item_id, file, licence, credit in rows
            if not self.public or can_republish(licence, credit)
        }
        return {
            item_id: file
            for item_id, file in files.items()
            if file.suffix.lower() in ELEMENT_BY_SUFFIX and file.is_file()
        }

    def _create_thumbnail(self, file: Path) -> str:
        """Create or reuse the thumbnail of `file`, and return its URL, or "" if it has no image."""
        url = _build_media_url(file, "-small.jpg")
        if (self.previous_directory / url).is_file():
            _link_or_copy_file(self.previous_directory / url, self.report_directory / url)
            return url
        try:
            image = middle_frame(file)
        except InputError:  # The gallery shows the prediction's evidence without an image.
            return ""
        if image is None:
            return ""
        image.thumbnail(THUMBNAIL_PIXELS)
        image.save(self.report_directory / url, quality=80)
        return url


def _build_media_url(file: Path, suffix: str) -> str:
    """Return a URL ending in `suffix` that hides the path of `file`, and changes if `file` does."""
    file_status = file.stat()
    identity = os.fsencode(f"{file.absolute()} {file_status.st_size} {file_status.st_mtime_ns}")
    return f"media/{hashlib.sha256(identity).hexdigest()[:20]}{suffix}"


def _link_or_copy_file(source: Path, target: Path) -> None:
    if target.exists():
        return
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # The target is on another file system, or on one without hard links.
        shutil.copyfile(source, target)
