"""Streams YFCC100M metadata, in its 23- and 25-column layouts, in constant memory."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_plus

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.corpus.tables.limits import MAX_LINE_CHARACTERS
from geobaseline.corpus.tables.streams import open_file, translate_read_errors

COLUMN_COUNTS = (23, 25)


class YfccRecord(NamedTuple):
    """One photo or video. Text is decoded, and tags are comma-separated."""

    row: int
    id: str
    user: str
    nickname: str
    title: str
    description: str
    tags: str
    lat: float | None
    lon: float | None
    accuracy: int  # From 1 (the world) to 16 (a street); 0 if not stated.
    page_url: str
    download_url: str
    licence: str
    licence_url: str
    marker: int  # 0 for a photo, 1 for a video.

    @property
    def hash(self) -> str:
        """The media file's name in the Multimedia Commons."""
        return compute_media_hash(self.download_url)


def compute_media_hash(download_url: str) -> str:
    """Compute the Multimedia Commons name of `download_url`: its MD5, with unpadded hex bytes."""
    digest = hashlib.md5(download_url.encode(), usedforsecurity=False).digest()
    return "".join(f"{byte:x}" for byte in digest)


def is_record(line: bytes) -> bool:
    """Return whether `line` has the layout of a YFCC100M record."""
    fields = line.rstrip(b"\r\n").split(b"\t")
    return (
        len(fields) in COLUMN_COUNTS
        and fields[-1] in (b"0", b"1")
        and fields[-9].startswith(b"http")
    )


def read_records(
    path: Path, *, videos_only: bool = False, on_problem: Callable[[Problem], None] | None = None
) -> Iterator[YfccRecord]:
    """Yield the records of a YFCC100M file, including those without coordinates.

    Args:
        path: A plain, compressed or SQLite file.
        videos_only: Whether to skip photos.
        on_problem: Called for each malformed row, which is then skipped.

    Raises:
        InputError: If the file is unreadable, or a row is malformed and `on_problem` is None.
    """
    with translate_read_errors(path):
        with open_file(path) as stream:
            read_rows = (
                _read_database_rows if stream.read(15) == b"SQLite format 3" else _read_text_rows
            )
        for row, fields in read_rows(path, videos_only):
            try:
                record = _parse_record(row, fields)
            except ValueError as error:
                problem = Problem(Path(path), str(error), row)
                if on_problem is None:
                    raise InputError(problem) from None
                on_problem(problem)
                continue
            if record.marker or not videos_only:
                yield record


def _read_text_rows(path: Path, videos_only: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the line numbers and fields of `path`, skipping photos if `videos_only`."""
    with open_file(path) as stream:
        lines = io.BufferedReader(stream, MAX_LINE_CHARACTERS)
        is_format_confirmed = False
        for row, line in enumerate(iter(partial(lines.readline, MAX_LINE_CHARACTERS), b""), 1):
            line = line.rstrip(b"\r\n")
            # Over 99% of the rows are photos, so they are skipped without being parsed.
            if not line or (is_format_confirmed and videos_only and line.endswith(b"\t0")):
                continue
            if not is_format_confirmed and not is_record(line):
                raise InputError(
                    t"{path} is not YFCC100M metadata, which has 23 or 25 tab-separated columns "
                    t"and no header."
                )
            is_format_confirmed = True
            yield row, line.decode("utf-8-sig").split("\t")


def _read_database_rows(path: Path, videos_only: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of the SQLite file at `path`, numbered after filtering by `videos_only`."""
    query = "SELECT * FROM yfcc100m_dataset" + (" WHERE marker IN (1, '1')" if videos_only else "")
    try:
        with closing(
            sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)
        ) as database:
            for row, cells in enumerate(database.execute(query), 1):
                yield row, ["" if cell is None else str(cell) for cell in cells]
    except sqlite3.Error as error:
        raise InputError(t"{path} cannot be read as YFCC100M's database: {error}.") from None


def _parse_record(row: int, fields: list[str]) -> YfccRecord:
    """Parse the `fields` of row number `row`. Raises `ValueError` if they are malformed."""
    if len(fields) not in COLUMN_COUNTS:
        raise ValueError(f"it has {len(fields)} columns, where YFCC100M has 23 or 25")
    item_id = fields[0] if len(fields) == 23 else fields[1]
    user, nickname, _, _, _, title, description, tags, _, lon, lat, accuracy = fields[-22:-10]
    page_url, download_url, licence, licence_url = fields[-10:-6]
    if fields[-1] not in ("0", "1"):
        raise ValueError("its last column is neither 0 (a photo) nor 1 (a video)")
    return YfccRecord(
        row,
        item_id,
        user,
        unquote_plus(nickname),
        unquote_plus(title),
        unquote_plus(description),
        unquote_plus(tags.replace("%2C", "+")),  # A comma within a tag must not split it.
        *_parse_coordinates(lat, lon),
        int(accuracy) if accuracy.isdigit() else 0,
        page_url,
        download_url,
        licence,
        licence_url,
        int(fields[-1]),
    )


def _parse_coordinates(lat_text: str, lon_text: str) -> tuple[float | None, float | None]:
    """Parse `lat_text` and `lon_text` as degrees, or as `(None, None)` if they are missing."""
    if not lat_text and not lon_text:
        return None, None
    try:
        lat, lon = float(lat_text), float(lon_text)
    except ValueError:
        lat = lon = float("nan")
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError(f"longitude {lon_text!r} and latitude {lat_text!r} are not a position")
    # Some copies write -1.0 twice for a row that was never geotagged.
    return (None, None) if lat == lon == -1 else (lat, lon)
