"""Opening video and audio containers with FFmpeg, and decoding their tracks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from geobaseline.corpus.media import limits
from geobaseline.corpus.media.errors import MediaError

# Only self-contained formats. Playlists and scripts are excluded, because they make FFmpeg open
# other files and URLs.
ALLOWED_FORMATS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,mxf,dv,ogg,wav,w64,mp3,aac,flac,aiff,caf,amr"
)
# Formats whose header has a reliable duration. For the others, FFmpeg estimates it.
FORMATS_WITH_DURATION = {"mov", "matroska", "avi", "asf", "flv", "mxf", "flac"}
# Players tolerate a few undecodable packets, such as a tag in the middle of an MP3.
MAX_BAD_PACKETS = 3


class Container:
    """An open video or audio file. All times are in seconds from `start`."""

    def __init__(self, path: Path, file: InputContainer, start: float | None = None) -> None:
        self.path = path
        self.file = file
        self.format = file.format.name.split(",")[0]
        self.start = (file.start_time or 0) / av.time_base if start is None else start
        self.audio_track: av.AudioStream | None = self._select_track("audio")
        self.video_track: av.VideoStream | None = self._select_track("video")
        if self.video_track:
            size = self.video_track.cctx.width, self.video_track.cctx.height
            limits.check_pixels(path, *size, limits.MAX_VIDEO_PIXELS)
            self.video_track.cctx.options = {"max_pixels": str(limits.MAX_VIDEO_PIXELS)}
        elif not self.audio_track:
            raise MediaError(path, "has no audio or video track")

    def _select_track(self, track_type: str) -> Any:
        """Return the default decodable track of `track_type`, or None. Cover art is ignored."""
        tracks = [
            track
            for track in self.file.streams
            if track.type == track_type and Disposition.attached_pic not in track.disposition
        ]
        readable = [track for track in tracks if track.cctx]
        if tracks and not readable:
            raise MediaError(self.path, f"its {track_type} codec is not supported")
        return max(
            readable, key=lambda track: Disposition.default in track.disposition, default=None
        )

    def get_header_duration(self) -> float | None:
        """Return the duration in the header, in seconds, or None (as in browser recordings)."""
        if not self.file.duration:
            return None
        seconds = self.file.duration / av.time_base
        # Matroska measures the duration from time zero, not from the first frame.
        return seconds - max(self.start, 0) if self.format == "matroska" else seconds

    def measure_duration(self, max_seconds: float | None = None) -> float:
        """Return the actual duration in seconds, capped at `max_seconds`.

        This demuxes the packets without decoding them and consumes the container. Raises
        `MediaError` if the file is truncated or exceeds `limits.MAX_SECONDS`.
        """
        limit_seconds = max_seconds or float("inf")
        header_seconds = (
            self.get_header_duration() if self.format in FORMATS_WITH_DURATION else None
        )
        limits.check_duration(self.path, min(header_seconds or 0, limit_seconds))
        end, is_truncated = 0.0, False
        for packet in self.file.demux():
            timestamp = packet.dts if packet.pts is None else packet.pts
            if timestamp is None or not packet.size:
                continue
            time_base = packet.time_base
            ticks = timestamp + (packet.duration or 0)
            end = max(end, ticks * time_base.numerator / time_base.denominator - self.start)
            is_truncated = packet.is_corrupt
            if end >= limit_seconds and packet.stream and packet.stream.type in ("audio", "video"):
                return limit_seconds
            limits.check_duration(self.path, min(end, limit_seconds))
        if header_seconds and (is_truncated or end < header_seconds - 1):
            raise MediaError(
                self.path,
                f"is truncated after {end:.1f} of {header_seconds:.1f} seconds; "
                "the copy or download may be incomplete",
            )
        return min(end, limit_seconds)

    def decode_frames(self, track: Stream) -> Iterator[tuple[float, Any]]:
        """Yield `(time, frame)` for each frame of `track`, from the current read position.

        Raises `MediaError` if too many packets are corrupt or no frame can be decoded.
        """
        bad_packet_count, next_time = 0, 0.0
        has_decoded = False
        for packet in self.file.demux(track):
            try:
                frames: list[Any] = packet.decode()
            except av.FFmpegError:
                frames, bad_packet_count = [], bad_packet_count + 1
            if bad_packet_count > MAX_BAD_PACKETS and has_decoded:
                raise MediaError(
                    self.path, f"its {track.type} is damaged at {next_time:.1f} seconds"
                )
            for frame in frames:
                if not has_decoded:  # A stream may begin between key frames.
                    has_decoded, bad_packet_count = True, 0
                # AVI has no presentation timestamps, and FFmpeg's estimates are out of order.
                timestamp = frame.dts if self.format == "avi" else frame.pts
                if timestamp is None:
                    time = next_time
                else:
                    time = float(timestamp * track.time_base) - self.start
                next_time = time + _get_frame_duration(frame, track)
                yield time, frame
        if not has_decoded and (bad_packet_count or track.type == "video"):
            raise MediaError(self.path, f"no frame of its {track.type} can be decoded")


def _get_frame_duration(frame: Any, track: Any) -> float:
    if track.type == "audio":
        return frame.samples / frame.sample_rate
    return 1 / float(track.guessed_rate or 25)


@contextmanager
def open_container(path: Path, *, start: float | None = None) -> Iterator[Container]:
    """Open the video or audio file at `path`, converting FFmpeg's errors to `MediaError`.

    FFmpeg decodes a few video frames to find the start time. A caller that needs no video frames
    can skip that work by passing a known `start`, in seconds.
    """
    limits.check_file(path)
    whitelists = {"format_whitelist": ALLOWED_FORMATS, "protocol_whitelist": "file"}
    options = {} if start is None else {"skip_frame": "all"}
    try:
        # FFmpeg would parse a relative path such as "tcp:1.mp4" as a URL.
        file = av.open(str(path.absolute()), options=options, container_options=whitelists)
    except (av.FFmpegError, OSError) as error:
        raise MediaError(
            path, "is damaged, or is not a video, photo or recording in a supported format"
        ) from error
    with file:
        try:
            yield Container(path, file, start)
        except av.FFmpegError as error:
            if isinstance(error, OSError) and error.filename != file.name:
                raise  # The error concerns another file, such as an output on a full disk.
            raise MediaError(path, f"is damaged ({error.strerror})") from error
