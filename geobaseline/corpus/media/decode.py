"""Decoding audio and images for the machine systems, from original or prepared files.

Images are upright RGB, at the size that workers see. A damaged file raises `InputError`.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from geobaseline.corpus.media import limits
from geobaseline.corpus.media.container import Container, open_container
from geobaseline.corpus.media.photos import open_photo, read_photo
from geobaseline.corpus.media.tracks import decode_samples, normalize_frames


def read_sound(path: str | Path, rate: int) -> np.ndarray:
    """Decode the audio of a media file.

    Args:
        path: A video, photo or audio file.
        rate: The output sample rate, in hertz.

    Returns:
        Mono float32 samples. The array is empty if the file has no audio track.

    Raises:
        InputError: The file is missing, damaged or over a size limit.
    """
    path = Path(path)
    blocks = [np.zeros(0, np.float32)]
    with open_photo(path) as photo:
        if photo:
            return blocks[0]
    _measure_duration(path)
    with open_container(path) as container:
        if container.audio_track:
            audio_blocks = decode_samples(
                container, container.audio_track, rate, limits.MAX_SECONDS
            )
            blocks += (block.mean(axis=0) for block in audio_blocks)
    return np.concatenate(blocks)


def keyframes(path: str | Path, every_s: float = 4.0) -> list[Image.Image]:
    """Decode the middle frame of each interval of a video.

    Args:
        path: A video, photo or audio file.
        every_s: The length of an interval, in seconds.

    Returns:
        Upright RGB images: one for a photo or a video shorter than `every_s`, and none for an
        audio file.

    Raises:
        InputError: The file is missing, damaged or over a size limit.
    """
    return list(iter_keyframes(path, every_s))


def iter_keyframes(path: str | Path, every_s: float = 4.0) -> Iterator[Image.Image]:
    """Yield the frames of `keyframes(path, every_s)` lazily.

    The frames of a one-hour video would need gigabytes of memory as a list.
    """
    path = Path(path)
    if photo := read_photo(path):
        yield photo
        return
    seconds = _measure_duration(path)
    times = np.arange(min(every_s, seconds) / 2, seconds, every_s).tolist() or [0]
    with open_container(path) as container:
        if container.video_track:
            frames = _decode_frames_at(container, container.video_track, times)
            for frame in normalize_frames(frames, container.video_track, stills=True):
                yield frame.to_image()


def middle_frame(path: str | Path) -> Image.Image | None:
    """Decode the frame at the midpoint of a video.

    Args:
        path: A video, photo or audio file.

    Returns:
        An upright RGB image (for a photo, the photo itself), or None for an audio file.

    Raises:
        InputError: The file is missing, damaged or over a size limit.
    """
    return next(iter(keyframes(path, every_s=2 * limits.MAX_SECONDS)), None)


def _measure_duration(path: Path) -> float:
    with open_container(path) as container:
        return container.measure_duration()


def _decode_frames_at(
    container: Container, track: av.VideoStream, times: Iterable[float]
) -> Iterator[av.VideoFrame]:
    """Yield the first frame of `track` at or after each of `times`, seeking where possible.

    If the track ends first, its last frame is yielded and the iteration stops.
    """
    frames = container.decode_frames(track)
    current_time, frame = next(frames)
    for time in times:
        if (
            seek_timestamp := _find_seek_timestamp(container, track, current_time, time)
        ) is not None:
            container.file.seek(seek_timestamp, stream=track)
            frames = container.decode_frames(track)
        while current_time < time - 0.001:
            next_frame = next(frames, None)
            if next_frame is None:
                yield frame
                return
            current_time, frame = next_frame
        yield frame


def _find_seek_timestamp(
    container: Container, track: av.VideoStream, current_time: float, time: float
) -> int | None:
    """Return a timestamp to seek to, if `track` has a keyframe in (`current_time`, `time`]."""
    if container.format != "mov" or not track.time_base:  # Only MOV and MP4 have a full index.
        return None
    timestamp = round((time + container.start) / track.time_base)
    entry_index = track.index_entries.search_timestamp(timestamp)
    if (
        entry_index < 0
        or track.index_entries[entry_index].timestamp * track.time_base - container.start
        <= current_time
    ):
        return None
    return timestamp
