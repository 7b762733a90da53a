"""Frame sampling for models that are too expensive to run on every keyframe."""

from PIL import Image

from geobaseline.corpus.media.decode import keyframes
from geobaseline.corpus.media.probe import probe

MIN_FRAME_INTERVAL_SECONDS = 2.0  # Closer frames are mostly redundant.


def sample_frames(file: str, max_frames: int) -> list[Image.Image]:
    """Return up to `max_frames` evenly spaced frames of `file`. A photo has one frame."""
    seconds = probe(file).seconds
    frame_count = min(max_frames, max(1, round(seconds / MIN_FRAME_INTERVAL_SECONDS)))
    return keyframes(file, every_s=(seconds or MIN_FRAME_INTERVAL_SECONDS) / frame_count)[
        :max_frames
    ]
