"""Opening photos, and normalizing their bit depth, colour space and orientation."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from geobaseline.corpus.media import limits
from geobaseline.corpus.media.errors import MediaError, describe_error

# Pillow's other formats are excluded. They include EPS, for which it runs an external program.
ALLOWED_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
# The exceptions that Pillow's decoders raise for a damaged file.
DECODER_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)
# The additional exceptions that Pillow raises for malformed EXIF data.
EXIF_ERRORS = (LookupError, TypeError, struct.error)

register_heif_opener()
Image.MAX_IMAGE_PIXELS = limits.MAX_PHOTO_PIXELS


@contextmanager
def open_photo(path: Path) -> Iterator[Image.Image | None]:
    """Yield the photo at `path` with only its header read, or None if it is not a photo.

    Pillow's decoding errors inside the `with` block are converted to `MediaError`.
    """
    limits.check_file(path)
    try:
        photo = Image.open(path, formats=ALLOWED_FORMATS)
    except UnidentifiedImageError:
        photo = None
    except Image.DecompressionBombError as error:
        max_megapixels = limits.MAX_PHOTO_PIXELS / 1e6
        raise MediaError(
            path, f"the image is over the limit of {max_megapixels:g} megapixels"
        ) from error
    except DECODER_ERRORS as error:
        raise MediaError(path, f"cannot be read ({describe_error(error)})") from error
    if photo is None:
        yield None
        return
    with photo:
        limits.check_pixels(path, *photo.size, limits.MAX_PHOTO_PIXELS)
        try:
            yield photo
        except DECODER_ERRORS + EXIF_ERRORS as error:
            raise MediaError(path, f"the photo is damaged ({describe_error(error)})") from error


def read_photo(path: Path) -> Image.Image | None:
    """Decode `path` to an upright sRGB image within `PHOTO_BOX`, or None if it is not a photo.

    The image has no metadata.
    """
    with open_photo(path) as photo:
        if photo is None:
            return None
        scale = min(1, max(limits.PHOTO_BOX) / max(photo.size))
        photo.draft(None, (max(1, int(photo.width * scale)), max(1, int(photo.height * scale))))
        ImageOps.exif_transpose(photo, in_place=True)
        image = _convert_to_opaque_8_bit(photo)
        image.thumbnail(limits.PHOTO_BOX)
        image = _convert_to_srgb(image, photo.info.get("icc_profile"))
        image.info = {}  # Otherwise Pillow saves these comments and profiles to a new file.
        return image


def _convert_to_opaque_8_bit(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white.
        levels = np.nan_to_num(np.asarray(photo))
        white_level = next(
            (max_level for max_level in (1, 255, 65535) if levels.max() <= max_level), levels.max()
        )
        return Image.fromarray(
            (levels.clip(0) * np.float32(255 / white_level)).round().astype(np.uint8)
        )
    if photo.has_transparency_data:
        background = Image.new("RGBA", photo.size, "white")
        return Image.alpha_composite(background, photo.convert("RGBA")).convert("RGB")
    return photo if photo.mode in ("RGB", "L", "CMYK") else photo.convert("RGB")


def _convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(ImageCms.PyCMSError):  # Image viewers also ignore an invalid profile.
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            return converted or image
    return image.convert("RGB")
