"""Receives chunked uploads from the console, and keeps them in a batch until a job reads them."""

import os
import re
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath

from geobaseline.core.errors import InputError
from geobaseline.core.messages import render_message
from geobaseline.jobs import JOB_DIRECTORY_NAME
from geobaseline.study import Study

CHUNK_BYTES = 1_000_000  # Below nginx's default request size limit of 1 MiB.
MIN_FREE_BYTES = 500 * 10**6  # Disk space reserved for workers' answers.
RETENTION_SECONDS = 2 * 24 * 60 * 60
MAX_PATH_DEPTH = 30
UNMATCHED_DIRECTORY_NAME = ".unmatched"  # Listed files that were not uploaded resolve to here.


def create_batch(study: Study) -> str:
    """Create an empty batch in `study` and return its id, after deleting expired batches."""
    root = study.folder / JOB_DIRECTORY_NAME / "uploads"
    for old_batch in root.glob("*"):
        if old_batch.stat().st_mtime < time.time() - RETENTION_SECONDS:
            shutil.rmtree(old_batch, ignore_errors=True)
    (root / (batch_id := secrets.token_hex(8))).mkdir(parents=True)
    return batch_id


def write_chunk(study: Study, batch_id: str, name: str, offset: int, chunk: bytes) -> None:
    """Write `chunk` at byte `offset` of the file `name` in batch `batch_id` of `study`.

    `name` may include directories. Writing the same chunk again is harmless.

    Raises:
        InputError: If `name` is unsafe, `offset` leaves a gap, or the disk is nearly full.
    """
    batch_directory = _get_batch_directory(study, batch_id)
    parts = PurePosixPath(name).parts
    file = batch_directory.joinpath(*parts)
    is_valid_name = 0 < len(parts) <= MAX_PATH_DEPTH and not re.search(r"[\0\\]", name)
    if not is_valid_name or ".." in parts or not file.is_relative_to(batch_directory):
        raise InputError(f"Invalid name for an uploaded file: {name[:200]!r}.")
    if shutil.disk_usage(batch_directory).free < MIN_FREE_BYTES:
        raise InputError(f"{name}: the server's disk is nearly full. Free some space and retry.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        if not 0 <= offset <= file.stat().st_size:
            raise InputError(f"{name}: missing data before offset {offset}. Upload the file again.")
        with file.open("r+b") as stream:
            stream.seek(offset)
            stream.write(chunk)
    except OSError as error:
        raise InputError(f"{name[:200]} cannot be stored: {error.strerror}.") from None


class UploadBatch:
    """The files of one upload, in `batch_directory`.

    Attributes:
        files: The uploaded files, except hidden ones.
        matches: The uploaded file for each path that a table lists, set by `match_paths`.
    """

    def __init__(self, batch_directory: Path) -> None:
        self.directory = batch_directory
        self.files = sorted(
            file
            for file in batch_directory.rglob("*")
            if file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(batch_directory).parts)
        )
        self.matches: dict[str, Path] = {}

    def match_paths(self, referenced_paths: Iterable[str]) -> None:
        """Match each of `referenced_paths`, taken from the tables, to an uploaded file.

        Browsers omit the directories of individually selected files, so paths are compared by their
        trailing components. An ambiguous path stays unmatched, since it could be another video.
        """
        files_by_name = defaultdict(list)
        for file in self.files:
            files_by_name[file.name.casefold()].append(file)
        paths_by_file = defaultdict(list)
        uploaded = set(self.files)
        for path in set(referenced_paths):
            if (exact := Path(os.path.normpath(path))) in uploaded:
                self.matches[path] = exact
                continue
            reversed_parts = self._get_reversed_parts(exact)
            matching_files = [
                candidate
                for candidate in files_by_name[reversed_parts[0]]
                if _is_either_prefix(self._get_reversed_parts(candidate), reversed_parts)
            ]
            if len(matching_files) == 1:
                paths_by_file[matching_files[0]].append(path)
        matched_files = set(self.matches.values())
        for file, paths in paths_by_file.items():
            if len(paths) == 1 and file not in matched_files:
                self.matches[paths[0]] = file

    def resolve_path(self, referenced_path: str) -> str:
        """Return the file for `referenced_path`, always inside the batch. URLs are unchanged."""
        if re.match(r"(?i)https?://", referenced_path):
            return referenced_path
        unmatched_path = self.directory / UNMATCHED_DIRECTORY_NAME / Path(referenced_path).name
        return str(self.matches.get(referenced_path, unmatched_path))

    def _get_reversed_parts(self, path: Path) -> list[str]:
        """Return the case-folded components of `path`, starting with the file name."""
        relative_path = (
            path.relative_to(self.directory) if path.is_relative_to(self.directory) else path
        )
        return [
            part.casefold()
            for part in reversed(relative_path.parts)
            if part != relative_path.anchor
        ] or [""]

    def get_import_root(self) -> Path:
        """Return the directory that the user selected, so that ids match those from `import`."""
        entries = list(self.directory.iterdir())
        return entries[0] if len(entries) == 1 and entries[0].is_dir() else self.directory

    def format_message(self, message: str) -> str:
        """Render `message` with the names under which the files were uploaded."""
        return render_message(message, self._format_path)

    def _format_path(self, path: PurePath) -> str:
        """Return `path` relative to the batch, or unchanged if it is not below the batch."""
        for root in (self.directory / UNMATCHED_DIRECTORY_NAME, self.directory):
            if root in path.parents:
                return str(path.relative_to(root))
        return str(path)


@contextmanager
def consume_batch(study: Study, batch_id: str) -> Iterator[UploadBatch]:
    """Yield the batch `batch_id` of `study`, and delete it afterwards.

    An `InputError` from the block is raised again with the uploaded files' own names.
    """
    upload = UploadBatch(_get_batch_directory(study, batch_id))
    try:
        if not upload.files:
            raise InputError("No file was uploaded.")
        yield upload
    except InputError as error:
        raise InputError(upload.format_message(error.message)) from None
    finally:
        shutil.rmtree(upload.directory, ignore_errors=True)


def _is_either_prefix(first: list[str], second: list[str]) -> bool:
    """Return whether `first` is a prefix of `second`, or the reverse."""
    return first[: len(second)] == second[: len(first)]


def _get_batch_directory(study: Study, batch_id: str) -> Path:
    """Return the directory of `batch_id` in `study`. Raises `InputError` if it does not exist."""
    batch_directory = study.folder / JOB_DIRECTORY_NAME / "uploads" / batch_id
    if not re.fullmatch("[0-9a-f]{16}", batch_id) or not batch_directory.is_dir():
        raise InputError(f"Upload batch {batch_id[:200]!r} not found. Upload the files again.")
    return batch_directory
