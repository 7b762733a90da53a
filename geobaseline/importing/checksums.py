"""SHA-256 checksums, which identify a file by its content regardless of its name."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from geobaseline.corpus.media.errors import MediaError, describe_error
from geobaseline.corpus.media.limits import check_file
from geobaseline.importing.context import ImportContext, PendingItem


def compute_checksums(context: ImportContext, files: Sequence[Path]) -> Iterator[str | MediaError]:
    """Yield the checksum of each of `files`, or the error that prevented reading it."""
    pool = ThreadPoolExecutor(context.decoder_pool.process_count)
    try:
        for completed_count, checksum in enumerate(pool.map(_compute_checksum, files), 1):
            context.progress("Checking files", completed_count, len(files))
            yield checksum
    finally:
        pool.shutdown(cancel_futures=True)


def attach_checksums(
    context: ImportContext, pending_items: Sequence[PendingItem]
) -> Iterator[PendingItem]:
    """Yield the readable `pending_items` with `checksum` set in their rows, and reject the rest."""
    files = [item.file for item in pending_items]
    for item, checksum in zip(pending_items, compute_checksums(context, files), strict=True):
        if isinstance(checksum, MediaError):
            context.reject_item(item, checksum.cause)
        else:
            item.row["checksum"] = checksum
            yield item


def _compute_checksum(file: Path) -> str | MediaError:
    try:
        check_file(file)
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except MediaError as error:
        return error
    except OSError as error:
        return MediaError(file, describe_error(error))
