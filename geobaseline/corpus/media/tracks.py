"""Normalizing decoded tracks to upright video frames and float32 audio samples."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc

from geobaseline.corpus.media import limits
from geobaseline.corpus.media.container import Container

type Filter = tuple[str, str]  # An FFmpeg filter's name and arguments.

TRANSPOSE = ("transpose", "cclock_flip")
HDR_TRANSFER_FUNCTIONS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# A longer gap in an audio track is filled with silence, to keep it synchronized with the video.
MAX_GAP_SECONDS = 0.04


def get_channel_count(track: av.AudioStream) -> int:
    """Return the number of output channels for `track`: 1 if it is mono, otherwise 2."""
    return 1 if track.cctx.channels == 1 else 2


def decode_samples(
    container: Container, track: av.AudioStream, sample_rate: int, seconds: float
) -> Iterator[np.ndarray]:
    """Yield the first `seconds` of `track`, resampled to `sample_rate` hertz.

    Each block is a float32 array of shape (`get_channel_count(track)`, samples).
    """
    layout = "mono" if get_channel_count(track) == 1 else "stereo"
    remaining_samples = round(seconds * sample_rate)
    # A resampler accepts one input format, and a broadcast can change its format mid-stream.
    for _, frames in groupby(
        _fill_gaps(container.decode_frames(track)),
        lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate),
    ):
        resampler = av.AudioResampler("fltp", layout, sample_rate, frame_size=sample_rate // 2)
        for frame in chain(frames, [None]):
            for resampled in resampler.resample(frame):
                block = np.nan_to_num(
                    resampled.to_ndarray()[:, :remaining_samples], posinf=0, neginf=0
                )
                yield block
                remaining_samples -= block.shape[1]
                if remaining_samples <= 0:
                    return


def _fill_gaps(frames: Iterable[tuple[float, av.AudioFrame]]) -> Iterator[av.AudioFrame]:
    next_time = 0.0
    for time, frame in frames:
        while time - next_time > MAX_GAP_SECONDS:
            length = min(time - next_time, 1)
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, round(length * 8000)), np.float32), "fltp", "mono"
            )
            silence.sample_rate = 8000
            next_time += length
            yield silence
        next_time += frame.samples / frame.sample_rate
        frame.pts = None
        yield frame


def normalize_frames(
    frames: Iterable[av.VideoFrame], track: av.VideoStream, *, stills: bool = False
) -> Iterator[av.VideoFrame]:
    """Deinterlace, scale to `VIDEO_BOX` and orient the `frames` of `track`, as a player would.

    The output is RGB if `stills` is true, and YUV otherwise. Side data is removed, because it would
    carry a camera's SEI messages through the encoder.
    """
    remaining_frames = iter(frames)
    first_frame = next(remaining_frames)
    orientation_filters = _get_orientation_filters(first_frame)
    width, height = _compute_output_size(
        first_frame, track, is_transposed=TRANSPOSE in orientation_filters
    )
    scale = f"{width}:{height}:flags=bicubic"
    if not stills:
        scale += ":out_range=tv:out_color_matrix=bt709"
    if first_frame.color_trc in HDR_TRANSFER_FUNCTIONS:
        scale += ":out_transfer=bt709:out_primaries=bt709:intent=perceptual"
    pixel_format = "rgb24" if stills else "yuv420p"
    filter_chain = [
        ("scale", scale),
        ("format", pixel_format),
        *orientation_filters,
        ("sidedata", "delete"),
    ]
    if first_frame.interlaced_frame:  # A still has no adjacent frames to deinterlace with.
        filter_chain.insert(
            0, ("field", "") if stills else ("bwdif", "mode=send_frame:deint=interlaced")
        )
    # A filter graph accepts one frame size, and a recorded video call changes size mid-stream.
    for _, segment in groupby(
        chain([first_frame], remaining_frames), lambda f: (f.width, f.height, f.format.name)
    ):
        yield from _apply_filters(segment, filter_chain)


def _apply_filters(
    frames: Iterator[av.VideoFrame], filter_chain: list[Filter]
) -> Iterator[av.VideoFrame]:
    first_frame = next(frames)
    graph = Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        f"video_size={first_frame.width}x{first_frame.height}:pix_fmt={first_frame.format.name}"
        f":time_base={first_frame.time_base or 1}:colorspace={first_frame.colorspace}"
        f":range={first_frame.color_range}",
    )
    filters = [graph.add(name, arguments or None) for name, arguments in filter_chain]
    graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
    for frame in chain([first_frame], frames, [None]):
        graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()


def _get_orientation_filters(frame: av.VideoFrame) -> list[Filter]:
    """Return the filters that apply the display matrix of `frame`: 90° rotations and flips."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    is_transposed = abs(b) > abs(a)
    needed = {
        TRANSPOSE: is_transposed,
        ("hflip", ""): (c if is_transposed else a) < 0,
        ("vflip", ""): (b if is_transposed else d) < 0,
    }
    return [step for step, is_needed in needed.items() if is_needed]


def _compute_output_size(
    frame: av.VideoFrame, track: av.VideoStream, *, is_transposed: bool
) -> tuple[int, int]:
    """Return the size of `frame` before rotation, with square pixels and even sides for H.264."""
    width, height = frame.width * float(track.sample_aspect_ratio or 1), frame.height
    box = limits.VIDEO_BOX[::-1] if is_transposed else limits.VIDEO_BOX
    scale = min(1, box[0] / width, box[1] / height)
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)
