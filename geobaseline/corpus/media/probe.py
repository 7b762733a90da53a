"""Reading a media file's tracks, duration and GPS coordinates from its header."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD

from geobaseline.corpus.media.container import open_container
from geobaseline.corpus.media.photos import open_photo

VIDEO_SUFFIXES = ".mp4 .m4v .mov .qt .3gp .3g2 .mkv .webm .avi .wmv .asf .flv .mpg .mpeg .mts .m2ts"
VIDEO_SUFFIXES += " .ts .mxf .dv .ogv"
PHOTO_SUFFIXES = ".jpg .jpeg .jfif .png .webp .avif .heic .heif .tif .tiff .gif .bmp"
AUDIO_SUFFIXES = ".m4a .aac .mp3 .wav .flac .ogg .oga .opus .wma .aif .aiff .caf .amr .mka"
MEDIA_SUFFIXES = frozenset(f"{VIDEO_SUFFIXES} {PHOTO_SUFFIXES} {AUDIO_SUFFIXES}".split())

# FFmpeg calls both ©xyz and loci "location", with the language appended if there is one.
LOCATION_KEY = re.compile(r"location(-\w+)?|com\.apple\.quicktime\.location\.iso6709", re.I)
ISO_6709 = re.compile(r"\s*([+-]\d+(?:\.\d*)?)([+-]\d+(?:\.\d*)?)")

type Coordinates = tuple[float, float]  # Latitude and longitude, in degrees.


@dataclass(frozen=True, slots=True)
class MediaInfo:
    """The properties of a media file.

    Attributes:
        has_audio: Whether it has an audio track.
        has_visual: Whether it is a photo or has a video track.
        seconds: The duration, which is 0 for a photo.
        position: The latitude and longitude in degrees, or None if it has no valid GPS data.
    """

    has_audio: bool
    has_visual: bool
    seconds: float
    position: Coordinates | None


def is_media(path: str | Path) -> bool:
    """Return whether `path` has the file name of a video, photo or audio recording."""
    path = Path(path)
    # macOS writes a "._" attribute file for each file that it copies to a card or network share.
    return path.suffix.lower() in MEDIA_SUFFIXES and not path.name.startswith("._")


def probe(path: str | Path) -> MediaInfo:
    """Read the properties of a media file without decoding it.

    Silence and damage after the header are detected only by `prepare`.

    Args:
        path: A video, photo or audio file.

    Returns:
        The file's tracks, duration and coordinates.

    Raises:
        InputError: The file is missing, over a size limit or not in a supported format.
    """
    path = Path(path)
    with open_photo(path) as photo:
        if photo:
            return MediaInfo(False, True, 0.0, _read_exif_coordinates(photo))
    with open_container(path) as container:
        tags = [container.file.metadata, *(track.metadata for track in container.file.streams)]
        return MediaInfo(
            has_audio=container.audio_track is not None,
            has_visual=container.video_track is not None,
            seconds=container.get_header_duration() or container.measure_duration(),
            position=next(filter(None, map(_read_tag_coordinates, tags)), None),
        )


def _read_tag_coordinates(tags: Mapping[str, str]) -> Coordinates | None:
    matches = (ISO_6709.match(text) for key, text in tags.items() if LOCATION_KEY.fullmatch(key))
    positions = (
        _validate_coordinates(_parse_iso_6709_degrees(m[1], 2), _parse_iso_6709_degrees(m[2], 3))
        for m in matches
        if m
    )
    return next(filter(None, positions), None)


def _parse_iso_6709_degrees(text: str, degree_digits: int) -> float:
    """Parse `text` as ±DD.D, ±DDMM.M or ±DDMMSS.S. `degree_digits` is 3 for a longitude."""
    subdivisions = max(0, len(text[1:].partition(".")[0]) - degree_digits) // 2
    value = abs(float(text))
    for index in range(subdivisions):
        whole, part = divmod(value, 100)
        value = whole + part / 60 if index < 2 else float("nan")
    return -value if text[0] == "-" else value


def _read_exif_coordinates(photo: Image.Image) -> Coordinates | None:
    gps = photo.getexif().get_ifd(IFD.GPSInfo)
    if gps.get(GPS.GPSStatus) == "V":  # "Void": the receiver had lost its fix.
        return None
    try:
        return _validate_coordinates(
            _parse_exif_degrees(gps[GPS.GPSLatitude], gps[GPS.GPSLatitudeRef], {"N": 1, "S": -1}),
            _parse_exif_degrees(gps[GPS.GPSLongitude], gps[GPS.GPSLongitudeRef], {"E": 1, "W": -1}),
        )
    except KeyError, TypeError, ValueError:  # Without a hemisphere, the sign is unknown.
        return None


def _parse_exif_degrees(
    parts: tuple[float, ...], hemisphere: str, signs: Mapping[str, int]
) -> float:
    degrees = sum(abs(float(part)) / 60**index for index, part in enumerate(parts))
    return signs[str(hemisphere)[:1].upper()] * degrees


def _validate_coordinates(lat: float, lon: float) -> Coordinates | None:
    """Return (`lat`, `lon`), or None for the 0, 0 or out-of-range values that mean no GPS fix."""
    return (lat, lon) if (lat or lon) and abs(lat) <= 90 and abs(lon) <= 180 else None
