"""Importing media that no table lists: coordinates from GPS metadata, ids from file names."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sqlalchemy import select

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message, Problem
from geobaseline.corpus.media.errors import MediaError, describe_error
from geobaseline.corpus.media.probe import MediaInfo, is_media, probe
from geobaseline.hits.schema import build_id_namespace_filter, items
from geobaseline.importing.checksums import attach_checksums
from geobaseline.importing.context import ImportContext, PendingItem
from geobaseline.importing.media import import_media_items

# Skipped like hidden directories: Windows system data, and Synology thumbnails (which have GPS).
SYSTEM_DIRECTORIES = ("$RECYCLE.BIN", "System Volume Information", "@eaDir")


def find_media_files(context: ImportContext, directory: Path) -> dict[Path, str]:
    """Map each media file under `directory` to its id, in natural sort order.

    Hidden files and the study's own output are skipped. Raises `InputError` if there is no media.
    """
    study = context.study
    study_directories = [
        study.media_directory,
        *(study.folder / name for name in ("report", "rehearsal")),
    ]
    visited_directories = {path.resolve() for path in study_directories}
    media_paths: list[Path] = []

    def report_unreadable(error: OSError) -> None:
        context.result.problems.append(Problem(Path(error.filename), describe_error(error)))

    for parent, subdirectories, files in os.walk(
        directory, onerror=report_unreadable, followlinks=True
    ):
        resolved_path = Path(parent).resolve()
        if resolved_path in visited_directories:  # Symbolic links can also form a cycle.
            subdirectories.clear()
            continue
        visited_directories.add(resolved_path)
        subdirectories[:] = sorted(
            name for name in subdirectories if name[0] != "." and name not in SYSTEM_DIRECTORIES
        )
        media_paths += [Path(parent, name) for name in files if name[0] != "." and is_media(name)]
    if not media_paths:
        raise InputError(
            t"{directory} contains no media files. To import a table, pass the table's path."
        )
    media_paths.sort(key=_make_natural_sort_key)
    return {path: path.relative_to(directory).with_suffix("").as_posix() for path in media_paths}


def _make_natural_sort_key(path: Path) -> str:
    """Return a key for `path` that sorts clip2 before clip10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix().casefold())


def import_unlisted_media(
    context: ImportContext, names: Mapping[Path, str], role: str | None
) -> None:
    """Import the new files in `names`, which maps each path to its preferred id.

    If `role` is None, new items are main items, and an existing file may have any query role.
    """
    id_scope = build_id_namespace_filter(role == "training")
    with context.study.database.begin_read() as connection:
        used_ids = set(connection.scalars(select(items.c.id).where(id_scope)))
        query = select(items.c.checksum, items.c.role).where(id_scope, items.c.checksum != "")
        roles_by_checksum = {row.checksum: row.role for row in connection.execute(query)}
    pending_items = [
        PendingItem(
            {"id": context.id_prefix + _normalize_file_name(name), "role": role or "main"}, file
        )
        for file, name in names.items()
    ]
    new_items = _select_new_items(context, pending_items, roles_by_checksum, role)
    located_items = list(_attach_coordinates(context, new_items))
    _assign_unique_ids(context, located_items, used_ids)
    import_media_items(context, located_items)


def _assign_unique_ids(
    context: ImportContext, pending_items: Sequence[PendingItem], used_ids: set[str]
) -> None:
    """Append -2, -3 and so on to the ids of `pending_items` that collide with `used_ids`."""
    for item in pending_items:
        name = item.row["id"]
        if name in used_ids:  # Two cameras may both have an IMG_0001.
            alternative_ids = (f"{name}-{suffix}" for suffix in itertools.count(2))
            item.row["id"] = unused_id = next(
                itertools.filterfalse(used_ids.__contains__, alternative_ids)
            )
            note = Message(t"{item.file}: id {name!r} is in use, so its id is {unused_id!r}.")
            context.result.notes.append(note)
        used_ids.add(item.row["id"])


def _normalize_file_name(name: str) -> str:
    """Convert `name` to valid NFC text. File names can hold any bytes, and macOS uses NFD."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace")).strip()


def _select_new_items(
    context: ImportContext,
    pending_items: Sequence[PendingItem],
    roles_by_checksum: Mapping[str, str],
    role: str | None,
) -> list[PendingItem]:
    new_items: dict[str, PendingItem] = {}
    for item in attach_checksums(context, pending_items):
        file, checksum = item.file, item.row["checksum"]
        if checksum in new_items:
            context.result.notes.append(
                Message(t"{file}: skipped as a copy of {new_items[checksum].file}.")
            )
        elif checksum not in roles_by_checksum:
            new_items[checksum] = item
        elif role in (None, roles_by_checksum[checksum]):
            context.result.already_there += 1
        else:
            cause = f"the study already has it as a {roles_by_checksum[checksum]} item"
            context.reject_item(item, f"{cause}. Import never changes an item")
    return list(new_items.values())


def _attach_coordinates(
    context: ImportContext, pending_items: Sequence[PendingItem]
) -> Iterator[PendingItem]:
    probe_results: dict[Path, MediaInfo | MediaError] = {}
    for batch in context.decoder_pool.map_files(probe, [item.file for item in pending_items]):
        probe_results |= batch
        context.progress("Reading positions", len(probe_results), len(pending_items))
    for item in pending_items:
        info = probe_results[item.file]
        if isinstance(info, MediaError):
            context.reject_item(item, info.cause)
        elif not info.position:
            context.reject_item(item, "it has no GPS position. List it in a table with lat and lon")
        else:
            item.row["lat"], item.row["lon"] = info.position
            yield item
