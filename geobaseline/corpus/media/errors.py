"""The exception for a media file that cannot be used."""

from pathlib import Path
from typing import Self

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem


class MediaError(InputError):
    """The file at `path` is missing, damaged, unsupported or over a size limit.

    `cause` says which. It has no final period and does not repeat the path.
    """

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(Problem(path, cause))
        self.path, self.cause = path, cause

    def __reduce__(self) -> tuple[type[Self], tuple[Path, str]]:
        return type(self), (self.path, self.cause)


def describe_error(error: Exception) -> str:
    """Return the text of `error`, without the path that OS and FFmpeg errors append to it."""
    return getattr(error, "strerror", None) or str(error)
