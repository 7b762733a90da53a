"""Integrity checks of the prepared media files that workers get."""

import functools
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Row, select

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.corpus.items import Role
from geobaseline.hits.schema import items
from geobaseline.study import Study


def list_items_with_media(study: Study, *roles: Role) -> Sequence[Row]:
    """Return the `id`, `sound` and `picture` of the items in `roles` that have a media file."""
    item_query = select(*items.c["id", "sound", "picture"]).where(
        items.c.role.in_(roles), ~items.c.withdrawn, (items.c.sound != "") | (items.c.picture != "")
    )
    with study.database.begin_read() as connection:
        return connection.execute(item_query.order_by(items.c.key)).all()


def find_media_errors(
    study: Study, rows: Sequence[Row], progress: ProgressCallback = ignore_progress
) -> list[str]:
    """Read the files of `rows` in full, and return a message for each missing or corrupt file.

    `rows` comes from `list_items_with_media`. `progress` is called after each item.
    """
    error_messages = []
    for completed_count, (item_id, *file_names) in enumerate(rows, 1):
        for file_name in filter(None, file_names):
            path = study.media_directory / file_name
            stat = path.stat() if path.is_file() else None
            error_message = (
                _find_decode_error(path, stat.st_size, stat.st_mtime)
                if stat
                else f"{path} is missing"
            )
            if error_message:
                error_messages.append(f"{item_id}: {error_message}.")
        progress("Reading the media", completed_count, len(rows))
    return error_messages


@functools.lru_cache(maxsize=1024)
def _find_decode_error(path: Path, *cache_key: float) -> str:
    """Return the error from reading `path`, or "". `cache_key` identifies the file's version."""
    from geobaseline.corpus.media.container import open_container  # Imported lazily: slow.
    from geobaseline.corpus.media.photos import open_photo

    try:
        with open_photo(path) as photo:
            if photo:
                photo.load()
                return ""
        with open_container(path) as container:
            container.measure_duration()
    except InputError as error:
        return str(error)
    return ""
