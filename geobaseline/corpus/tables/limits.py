"""Size limits above which a table is rejected."""

from pathlib import Path

from geobaseline.core.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_PROBLEMS = 100_000
MAX_LINE_CHARACTERS = 1 << 20
MAX_STREAMED_BYTES = 8 * 10**9  # Uncompressed size of formats that are read in blocks.
MAX_LOADED_BYTES = 500 * 10**6  # Uncompressed size of workbooks, JSON and XML documents.


def check_size(path: Path, byte_count: int, max_bytes: int = MAX_STREAMED_BYTES) -> None:
    """Raise `InputError`, naming `path`, if `byte_count` exceeds `max_bytes`."""
    if byte_count > max_bytes:
        raise InputError(
            t"{path} holds more than {max_bytes // 10**6:,} MB, the limit for its format. "
            t"Take a sample of it (`fetch` does that for YFCC100M)."
        )


def check_row_count(path: Path, row_count: int) -> None:
    """Raise `InputError`, naming `path`, if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise InputError(t"{path} has more than {MAX_ROWS:,} rows, the limit. Take a sample of it.")


def check_column_count(path: Path, column_count: int) -> None:
    """Raise `InputError`, naming `path`, if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(t"{path} has more than {MAX_COLUMNS:,} columns, the limit.")
