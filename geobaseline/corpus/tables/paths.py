"""Resolves the file paths in a table, which may have been written on another operating system."""

import functools
import os
import re
import unicodedata
from pathlib import Path

import pandas as pd

_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/")
_URL_SCHEME = re.compile(r"[A-Za-z]{2,}://")


def resolve_paths(files: pd.Series, directory: Path) -> pd.Series:
    """Resolve `files` against `directory`, with forward slashes. URLs and "" are unchanged."""
    if not (has_file := files != "").any():
        return files
    raw_paths = files[has_file].str.replace("\\", "/", regex=False)
    raw_paths = raw_paths.str.replace(r"^(\./)+", "", regex=True)
    return files.mask(has_file, raw_paths.map(_PathResolver(directory).resolve_path))


class _PathResolver:
    """Resolves paths against one table's directory, caching directory listings."""

    def __init__(self, directory: Path) -> None:
        self.table_directory = directory.as_posix().rstrip("/")
        self.list_names = functools.cache(_index_directory)

    def resolve_path(self, file: str) -> str:
        """Return the actual path of `file`, or its expected path if it does not exist."""
        if _URL_SCHEME.match(file):
            return file
        if not _ABSOLUTE_PATH.match(file):
            return (
                self._find_descendant(self.table_directory, file.split("/"))
                or f"{self.table_directory}/{file}"
            )
        if os.path.exists(file):  # noqa: PTH110 - pathlib raises without permission.
            return file
        # The table may have been moved with its files. At least one directory name must match too.
        parent_directory, _, directory_name = self.table_directory.rpartition("/")
        parts = file.split("/")
        for start in range(1, len(parts) - 1):
            tail = parts[start:]
            is_same_name = _normalize_name(tail[0]) == _normalize_name(directory_name)
            sibling_match = is_same_name and self._find_descendant(parent_directory, tail)
            if matching_path := sibling_match or self._find_descendant(self.table_directory, tail):
                return matching_path
        return file

    def _find_descendant(self, directory: str, parts: list[str]) -> str | None:
        """Follow `parts` below `directory`, or return None if one is missing or ambiguous.

        Windows and macOS ignore letter case, and macOS decomposes accents, so both may differ.
        """
        for part in parts:
            if part not in ("", ".", ".."):
                matching_names = self.list_names(directory).get(_normalize_name(part), [])
                if part not in matching_names and len(matching_names) != 1:
                    return None
                part = part if part in matching_names else matching_names[0]
            directory = f"{directory}/{part}"
        return directory


def _index_directory(directory: str) -> dict[str, list[str]]:
    """Group the names in `directory` by their normalized form. It is empty if unreadable."""
    names: dict[str, list[str]] = {}
    try:
        for entry in Path(f"{directory}/").iterdir():
            names.setdefault(_normalize_name(entry.name), []).append(entry.name)
    except OSError, ValueError:
        return {}
    return names


def _normalize_name(name: str) -> str:
    """Return `name` in Unicode form NFC, case-folded."""
    return unicodedata.normalize("NFC", name).casefold()
