"""Writing sources for import tests, and inspecting the imported items."""

import errno
import os
import time
from pathlib import Path

from PIL import Image
from sqlalchemy import select

from geobaseline.corpus.media.prepare import prepare
from geobaseline.hits.schema import items
from tests.support.media_files import make_gps_exif, write_recording


def write_photo(path, lat, exif=True):
    """Write a photo to `path`. If `exif`, it is tagged at `lat` degrees north, 10 degrees east."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = {"exif": make_gps_exif(("N", lat, 0, 0), ("E", 10, 0, 0))} if exif else {}
    Image.new("RGB", (32, 24), (3 * lat, 0, 0)).save(path, "JPEG", **tags)
    return path


def write_video(path, lat):
    """Write a video to `path`, tagged at `lat` degrees north, 10 degrees east."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_recording(path, seconds=0.5, tags={"location": f"{lat:+08.4f}+010.0000/"})


def write_csv(path, *rows, header="id,lat,lon,file"):
    """Write `header` and `rows` as the lines of `path`, and return `path`."""
    path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return path


def read_item_columns(study, *columns):
    """Return `columns` of each item of `study` in import order, as a flat list for one column."""
    with study.database.begin_read() as connection:
        rows = connection.execute(select(*items.c[columns]).order_by(items.c.key)).all()
    return [row[0] if len(columns) == 1 else tuple(row) for row in rows]


def assert_no_orphan_files(study):
    """Assert that the media directory of `study` contains exactly the items' files."""
    names = {name for row in read_item_columns(study, "sound", "picture") for name in row if name}
    assert {path.name for path in study.media_directory.iterdir()} == names


def raise_injected_failure(source: Path) -> None:
    """Crash this process or raise an exception, if the name of `source` has that keyword."""
    if "crash" in source.name:
        os._exit(139)
    if "malformed" in source.name:
        raise ZeroDivisionError("a frame rate of 0/0")
    if "bug" in source.name:
        raise NameError("an undefined variable")
    if "full-disk" in source.name:
        raise OSError(errno.ENOSPC, "No space left on device")


def prepare_with_failures(source: Path, **options):
    """Call `prepare` after `raise_injected_failure`, once `source` has no `.hold` file."""
    raise_injected_failure(source)
    while source.with_suffix(".hold").exists():
        time.sleep(0.02)
    return prepare(source, **options)
