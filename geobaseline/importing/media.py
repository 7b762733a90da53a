"""Preparing media in parallel, and inserting the items in their input order.

The qualification test uses that order. Files that finish early stay in the staging directory.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from sqlalchemy import select

from geobaseline.corpus.media.errors import MediaError
from geobaseline.corpus.media.prepare import PreparedMedia
from geobaseline.hits.schema import items
from geobaseline.importing.context import ImportContext, PendingItem


def import_media_items(context: ImportContext, pending_items: Sequence[PendingItem]) -> None:
    """Prepare and insert `pending_items`, whose rows must include the file's `checksum`."""
    columns = items.c["id", "role", "checksum", "sound", "picture", "seconds"]
    with context.study.database.begin_read() as connection:
        stored_items = connection.execute(select(*columns).where(items.c.checksum != "")).all()
    # A training item reuses the prepared file of an identical query, which is how it is excluded.
    results_by_checksum: dict[str, PreparedMedia | MediaError] = {
        row.checksum: PreparedMedia(row.sound, row.picture, row.seconds) for row in stored_items
    }
    item_ids_by_file = {(row.role == "training", row.checksum): row.id for row in stored_items}
    queue = deque(_reject_duplicate_files(context, pending_items, item_ids_by_file))

    files_by_checksum = {item.row["checksum"]: item.file for item in queue}
    for checksum in files_by_checksum.keys() - results_by_checksum.keys():
        if prepared := context.staging.read_manifest(checksum):
            results_by_checksum[checksum] = prepared
    _insert_prepared_items(context, queue, results_by_checksum)
    if not queue:
        return
    checksums = {
        file: checksum
        for checksum, file in files_by_checksum.items()
        if checksum not in results_by_checksum
    }
    completed_count = len(files_by_checksum) - len(checksums)
    context.progress("Preparing media", completed_count, len(files_by_checksum))
    files = _sort_large_files_first(checksums, context.decoder_pool.process_count)
    for batch in context.decoder_pool.map_files(context.staging.create_prepare_job(), files):
        for file, result in batch.items():
            results_by_checksum[checksums[file]] = result
            if isinstance(result, PreparedMedia):
                context.staging.write_manifest(checksums[file], result)
        _insert_prepared_items(context, queue, results_by_checksum)
        completed_count += len(batch)
        context.progress("Preparing media", completed_count, len(files_by_checksum))


def _reject_duplicate_files(
    context: ImportContext,
    pending_items: Sequence[PendingItem],
    item_ids_by_file: dict[tuple[bool, str], str],
) -> Iterator[PendingItem]:
    """Yield the `pending_items` with unique files, so that no worker sees one video twice."""
    for item in pending_items:
        row = item.row
        first_id = item_ids_by_file.setdefault(
            (row["role"] == "training", row["checksum"]), row["id"]
        )
        if first_id == row["id"]:
            yield item
        else:
            context.reject_item(item, f"item {first_id!r} has the same file")


def _sort_large_files_first(files: Collection[Path], process_count: int) -> list[Path]:
    """Move the largest `files` to the front. Started last, they would leave other cores idle."""
    sizes = {file: file.stat().st_size if file.exists() else 0 for file in files}
    large_file_bytes = sum(sizes.values()) / (8 * process_count)
    return sorted(files, key=lambda file: -max(sizes[file], large_file_bytes))


def _insert_prepared_items(
    context: ImportContext,
    queue: deque[PendingItem],
    results_by_checksum: Mapping[str, PreparedMedia | MediaError],
) -> None:
    """Insert or reject the items at the front of `queue` that are in `results_by_checksum`."""
    rows = []
    while queue and (result := results_by_checksum.get(queue[0].row["checksum"])):
        item = queue.popleft()
        role = item.row["role"]
        if isinstance(result, MediaError):
            context.reject_item(item, result.cause)
        elif role in ("tutorial", "qualification") and not result.picture:
            context.reject_item(item, f"a {role} item must be a video or photo")
        else:
            context.staging.move_to_media_directory(result)
            rows.append(item.row | asdict(result))
    if rows:
        context.insert_items(pd.DataFrame(rows))
