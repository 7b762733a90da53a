"""Size limits for input media and for the files that are prepared from them."""

from pathlib import Path

from geobaseline.corpus.media.errors import MediaError

MAX_BYTES = 16 * 10**9
MAX_SECONDS = 3600
MAX_PHOTO_PIXELS = 210 * 10**6  # Some phone cameras have 200 megapixels.
MAX_VIDEO_PIXELS = 70 * 10**6  # 8K is 33 megapixels.

# The maximum width and height of the images that workers and machine systems receive.
VIDEO_BOX = (1280, 720)
PHOTO_BOX = (1920, 1920)


def check_file(path: Path) -> None:
    """Raise `MediaError` if `path` is missing, empty or larger than `MAX_BYTES`."""
    if not path.is_file():
        raise MediaError(path, "no such file")
    size = path.stat().st_size
    if size == 0:
        raise MediaError(path, "the file is empty")
    if size > MAX_BYTES:
        raise MediaError(path, f"{size / 1e9:.1f} GB is over the limit of {MAX_BYTES / 1e9:g} GB")


def check_duration(path: Path, seconds: float) -> None:
    """Raise `MediaError` for `path` if `seconds` exceeds `MAX_SECONDS`."""
    if seconds > MAX_SECONDS:
        raise MediaError(path, f"is longer than the limit of {MAX_SECONDS / 60:g} minutes")


def check_pixels(path: Path, width: int, height: int, max_pixels: int) -> None:
    """Raise `MediaError` for `path` if `width` times `height` exceeds `max_pixels`."""
    if width * height > max_pixels:
        raise MediaError(
            path,
            f"the image size {width} × {height} is over the limit of "
            f"{max_pixels / 1e6:g} megapixels",
        )
