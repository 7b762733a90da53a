"""Re-encoding a user's media file into the files that are served to workers.

Only decoded pixels and samples reach the new files, so no metadata can reveal the location.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.corpus.media import encode, limits
from geobaseline.corpus.media.container import Container, open_container
from geobaseline.corpus.media.errors import MediaError
from geobaseline.corpus.media.photos import read_photo
from geobaseline.corpus.media.tracks import decode_samples, get_channel_count, normalize_frames

SILENCE_THRESHOLD = 10 ** (-80 / 20)  # -80 dBFS. Lower peaks are a muted track's dither.
MIN_FRAME_SECONDS = 1 / 36  # Keeps every frame at a variable 30 fps, and half of them at 60.


@dataclass(frozen=True, slots=True)
class PreparedMedia:
    """The output files of `prepare`. The field names are also columns of the `items` table.

    Attributes:
        sound: The name of the audio-only file, or "" if there is none.
        picture: The name of the video or photo file, or "" if there is none.
        seconds: The duration, which is 0 for a photo.
    """

    sound: str
    picture: str
    seconds: float

    @property
    def file_names(self) -> list[str]:
        """The names of the files that were written."""
        return [name for name in (self.sound, self.picture) if name]


def prepare(
    source: Path, output_directory: Path, *, max_seconds: float | None = None
) -> PreparedMedia:
    """Re-encode a media file under random names and without metadata, using one CPU core.

    A video becomes an .mp4 and, unless it is silent, an audio-only .m4a. A photo becomes a .jpg,
    and an audio recording becomes an .m4a.

    Args:
        source: The video, photo or audio file to read.
        output_directory: The directory for the new files. A failed call leaves none there.
        max_seconds: Trim longer media to this duration, if given.

    Returns:
        The names of the new files and their duration.

    Raises:
        InputError: `source` is missing, damaged, over a size limit, or a silent audio recording.
    """
    if photo := read_photo(source):
        visual_name = _generate_file_name(".jpg")
        with _write_durably(output_directory / visual_name) as temporary_path:
            photo.save(temporary_path, quality=90)
        return PreparedMedia("", visual_name, 0.0)

    with open_container(source) as container:
        return _prepare_container(container, output_directory, max_seconds)


def _prepare_container(
    container: Container, output_directory: Path, max_seconds: float | None
) -> PreparedMedia:
    source, has_video = container.path, container.video_track is not None
    with open_container(source, start=container.start) as packets:
        seconds = packets.measure_duration(max_seconds)
    limit_seconds = min(max_seconds or limits.MAX_SECONDS, limits.MAX_SECONDS)
    audio_name = _generate_file_name(".m4a")
    visual_name = _generate_file_name(".mp4") if has_video else ""
    with ExitStack() as cleanup:  # Deletes the audio file if the video fails.
        try:
            with _write_durably(output_directory / audio_name) as temporary_path:
                _write_audio(container, temporary_path, limit_seconds)
        except _NoAudioError:
            if not has_video:
                raise MediaError(source, "the recording is silent") from None
            audio_name = ""
        else:
            cleanup.callback((output_directory / audio_name).unlink)
        if has_video:
            audio_path = output_directory / audio_name if audio_name else None
            with _write_durably(output_directory / visual_name) as temporary_path:
                _write_video(container, audio_path, temporary_path, limit_seconds)
        cleanup.pop_all()
    return PreparedMedia(audio_name, visual_name, seconds)


class _NoAudioError(Exception):
    """The file has no audio track, or the track is silent."""


@contextmanager
def _write_durably(path: Path) -> Iterator[Path]:
    """Yield a temporary path, then fsync it and rename it to `path`.

    After a power failure, the database must not refer to a file that never reached the disk.
    """
    with replace_file_atomically(path) as temporary_path:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())


def _generate_file_name(suffix: str) -> str:
    return secrets.token_hex(16) + suffix


def _write_audio(original: Container, target_path: Path, seconds: float) -> None:
    with open_container(original.path, start=original.start) as container:
        if not container.audio_track:
            raise _NoAudioError
        sample_rate = 44_100 if container.audio_track.cctx.rate == 44_100 else 48_000
        channel_count = get_channel_count(container.audio_track)
        blocks = decode_samples(container, container.audio_track, sample_rate, seconds)
        silent_lengths = []
        for block in blocks:
            if np.abs(block).max() > SILENCE_THRESHOLD:
                break
            silent_lengths.append(block.shape[1])
        else:
            raise _NoAudioError
        lead_in = (np.zeros((channel_count, length), np.float32) for length in silent_lengths)
        with encode.create_mp4(target_path) as file:
            track = encode.add_audio_track(file, sample_rate, channel_count)
            encode.interleave_packets(
                file, encode.encode_audio(track, chain(lead_in, [block], blocks))
            )


def _write_video(
    container: Container, audio_path: Path | None, target_path: Path, seconds: float
) -> None:
    with encode.create_mp4(target_path) as file:
        assert container.video_track
        container.video_track.cctx.thread_count = 1
        frames = normalize_frames(
            _limit_frame_rate(container, container.video_track, seconds), container.video_track
        )
        first_frame = next(frames)
        frame_rate = min(container.video_track.guessed_rate or Fraction(30), Fraction(30))
        track = encode.add_video_track(file, (first_frame.width, first_frame.height), frame_rate)
        tracks = [encode.encode_video(track, chain([first_frame], frames))]
        if audio_path:
            tracks.append(_copy_audio_packets(audio_path, file))
        encode.interleave_packets(file, *tracks)


def _limit_frame_rate(
    container: Container, track: av.VideoStream, seconds: float
) -> Iterator[av.VideoFrame]:
    """Yield the first `seconds` of `track` at up to about 30 fps, in the encoder's time base."""
    previous_time: float | None = None
    for time, frame in container.decode_frames(track):
        if previous_time is None:
            time = 0  # Show the first frame from time zero, even if the audio starts earlier.
        elif time >= seconds:
            return
        elif time < previous_time + MIN_FRAME_SECONDS:
            continue
        previous_time = time
        frame.pts, frame.time_base = round(time / encode.TIME_BASE), encode.TIME_BASE
        yield frame


def _copy_audio_packets(audio_path: Path, file: OutputContainer) -> Iterator[av.Packet]:
    """Yield the packets of `audio_path` for a new track of `file`, to avoid a second encoding."""
    with av.open(str(audio_path.absolute())) as audio_file:
        track = file.add_stream_from_template(audio_file.streams.audio[0])
        for packet in audio_file.demux():
            if packet.dts is not None:
                packet.stream = track
                yield packet
