"""The staging directory, where prepared files stay until their item is inserted.

Its contents survive an interrupted import, so the next run does not encode them again.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.corpus.media.prepare import PreparedMedia, prepare


@dataclass(frozen=True)
class StagingArea:
    """A subdirectory of `media_directory` for media that is trimmed to `max_seconds`."""

    media_directory: Path
    max_seconds: float | None

    @property
    def directory(self) -> Path:
        return self.media_directory / ".incoming"

    def create_prepare_job(self) -> Callable[[Path], PreparedMedia]:
        """Return a picklable function that prepares one file into the staging directory."""
        self.directory.mkdir(parents=True, exist_ok=True)
        return partial(prepare, output_directory=self.directory, max_seconds=self.max_seconds)

    def write_manifest(self, checksum: str, prepared: PreparedMedia) -> None:
        """Record that the source file with `checksum` was encoded as `prepared`."""
        with replace_file_atomically(self._get_manifest_path(checksum)) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(prepared)))

    def read_manifest(self, checksum: str) -> PreparedMedia | None:
        """Return an earlier run's output for `checksum`, or None unless all its files exist."""
        try:
            prepared = PreparedMedia(**json.loads(self._get_manifest_path(checksum).read_text()))
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None
        directories = self.directory, self.media_directory
        is_complete = all(
            any((directory / name).exists() for directory in directories)
            for name in prepared.file_names
        )
        return prepared if is_complete else None

    def move_to_media_directory(self, prepared: PreparedMedia) -> None:
        """Move the files of `prepared` that are still staged into the media directory."""
        for name in prepared.file_names:
            if (self.directory / name).exists():
                (self.directory / name).replace(self.media_directory / name)

    def remove_directory(self) -> None:
        """Delete the staging directory and everything in it."""
        shutil.rmtree(self.directory, ignore_errors=True)

    def _get_manifest_path(self, checksum: str) -> Path:
        return self.directory / f"{checksum}-{self.max_seconds or 0:g}.json"
