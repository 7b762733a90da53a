"""Opens plain or compressed files, detects their encoding, and translates read errors."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import limits

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# With more candidates, chardet misdetects a third of Windows-1252 town lists as Windows-1250.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# No Western European word has four accented letters in a row, or UTF-8's "Ã©".
_NON_WESTERN_BYTES = rb"[\x80-\x9f\xa1-\xff]{4}|\xc3[\xa1-\xba]"
SAMPLE_BYTES = 1 << 16
SAVE_AS_UTF8 = "Save it as “CSV UTF-8” or as an Excel workbook."


def open_file(path: Path, mode: str = "rb", **options: str) -> Any:
    """Open `path` with `mode` and `options`, using the compression that its suffix indicates."""
    return OPENERS.get(Path(path).suffix.lower(), open)(path, mode, **options)


def open_text(path: Path) -> TextIO:
    """Open `path` as text in its detected encoding, with universal newlines."""
    with open_file(path) as stream:
        # An ASCII prefix does not identify the encoding, so skip to the first non-ASCII block.
        sample = stream.read(SAMPLE_BYTES)
        while (
            sample.isascii() and b"\0" not in sample and (next_sample := stream.read(SAMPLE_BYTES))
        ):
            limits.check_size(path, stream.tell())
            sample = next_sample
        sample += stream.read(SAMPLE_BYTES)
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    if encoding is None and b"\0" in sample:
        raise InputError(t"{path} is not a table: it holds binary data, not text.")
    if encoding == "Windows-1252" and re.search(_NON_WESTERN_BYTES, sample):
        raise InputError(t"{path} mixes encodings, or uses a regional one. {SAVE_AS_UTF8}")
    return open_file(path, "rt", encoding=encoding or "utf-8")


def read_lines(path: Path, text: TextIO) -> Iterator[str]:
    """Yield the remaining lines of `text`. Raises `InputError`, naming `path`, on a long line."""
    while line := text.readline(limits.MAX_LINE_CHARACTERS + 1):
        if len(line) > limits.MAX_LINE_CHARACTERS:
            raise InputError(
                t"{path} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters, the limit."
            )
        yield line


def get_format_suffix(path: Path) -> str:
    """Return the suffix of `path` that identifies its format: `.csv` for `Train.CSV.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in OPENERS else suffix


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert I/O, decoding and decompression errors in the block to `InputError`s for `path`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(t"{path}: there is no such file.") from None
    except UnicodeDecodeError as error:
        context = error.object[max(error.start - 30, 0) : error.end + 10].decode("utf-8", "replace")
        raise InputError(
            t"{path} mixes encodings, or uses an unknown one, near {context!r}. {SAVE_AS_UTF8}"
        ) from None
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(t"{path} cannot be read: {cause}.") from None
