"""Encoding browser-compatible H.264 and AAC into MP4 files that have no metadata."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

TIME_BASE = Fraction(1, 90_000)
# One thread, because files are encoded in parallel. The maximum bit rate keeps a high-motion clip
# playable on a slow connection.
X264_OPTIONS = {"preset": "veryfast", "crf": "23", "maxrate": "4M", "bufsize": "8M", "threads": "1"}
KEYFRAME_INTERVAL_SECONDS = 2  # Short, for fast seeking.
AAC_OPTIONS = {"aac_coder": "fast", "flags": "+bitexact"}
AAC_BITS_PER_CHANNEL = 80_000


def create_mp4(path: Path) -> OutputContainer:
    """Open a new MP4 at `path` with its index first, so that it can play while downloading."""
    options = {"movflags": "+faststart", "fflags": "+bitexact"}
    return av.open(str(path.absolute()), "w", format="mp4", container_options=options)


def add_audio_track(file: OutputContainer, sample_rate: int, channel_count: int) -> av.AudioStream:
    """Add an AAC track to `file`, with `sample_rate` in hertz and a `channel_count` of 1 or 2."""
    track = file.add_stream(
        "aac", sample_rate, AAC_OPTIONS, layout="mono" if channel_count == 1 else "stereo"
    )
    track.cctx.bit_rate = AAC_BITS_PER_CHANNEL * channel_count
    return track


def add_video_track(
    file: OutputContainer,
    size: tuple[int, int],
    frame_rate: Fraction | av.AVRational,
    **x264_options: str,
) -> av.VideoStream:
    """Add a BT.709 H.264 track to `file`, with frames of `size` (width, height) pixels.

    `frame_rate` is in frames per second, and `x264_options` override `X264_OPTIONS`.
    """
    track = file.add_stream("libx264", frame_rate, X264_OPTIONS | x264_options)
    codec = track.cctx
    codec.width, codec.height = size
    codec.pix_fmt = "yuv420p"
    codec.time_base = track.time_base = TIME_BASE
    codec.gop_size = max(1, round(KEYFRAME_INTERVAL_SECONDS * frame_rate))
    codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    return track


def encode_audio(track: av.AudioStream, blocks: Iterable[np.ndarray]) -> Iterator[av.Packet]:
    """Encode `blocks`, float32 arrays of shape (channels, samples), into packets of `track`."""
    sample_count, layout, rate = 0, track.cctx.layout.name, track.cctx.rate
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), "fltp", layout)
        frame.sample_rate, frame.pts = rate, sample_count
        sample_count += frame.samples
        yield from track.encode(frame)
    yield from track.encode(None)


def encode_video(track: av.VideoStream, frames: Iterable[av.VideoFrame]) -> Iterator[av.Packet]:
    """Encode timestamped `frames` into packets of `track`, without any SEI message, even x264's."""
    sei_filter = av.BitStreamFilterContext("filter_units=remove_types=6", "h264")
    for frame in chain(frames, [None]):
        if frame:
            frame.pict_type = av.video.frame.PictureType.NONE  # Let x264 choose frame types.
        for packet in track.encode(frame):
            for filtered_packet in sei_filter.filter(packet):
                filtered_packet.stream, filtered_packet.time_base = track, TIME_BASE
                yield filtered_packet


def interleave_packets(file: OutputContainer, *tracks: Iterator[av.Packet]) -> None:
    """Mux the packets of `tracks` into `file` in time order, so that players need not seek."""
    for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
        file.mux(packet)
