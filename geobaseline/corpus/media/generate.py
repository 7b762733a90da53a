"""Synthetic video clips for the demo, tests and benchmarks. They show no real location."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.corpus.media import encode
from geobaseline.corpus.media.scenery import draw_scenery, load_font

FRAME_RATE = 15
SAMPLE_RATE = 22_050
MAX_PAN_FRACTION = 0.2  # The maximum camera movement, as a fraction of the frame width.


def generate_clip(
    path: Path,
    *,
    sign: str,
    seed: int,
    seconds: float = 3,
    size: tuple[int, int] = (480, 270),
    location_seed: int | None = None,
) -> None:
    """Write an H.264/AAC clip that pans across a synthetic landscape.

    Args:
        path: The MP4 file to write.
        sign: The text on a road sign, or "" for no sign.
        seed: The random seed for the layout of the scene and the timing of the audio.
        seconds: The duration of the clip.
        size: The width and height in pixels. Both must be even.
        location_seed: The random seed for the colours, terrain, hum and birdsong, which clips with
            the same value share. Defaults to `seed`.
    """
    scenery_rng, audio_rng = np.random.default_rng(
        seed if location_seed is None else location_seed
    ).spawn(2)
    clip_rng = np.random.default_rng([seed, 1])
    frame_count = max(1, round(seconds * FRAME_RATE))
    pan_pixels = min(frame_count - 1, round(MAX_PAN_FRACTION * size[0]))
    scenery = draw_scenery((size[0] + pan_pixels, size[1]), sign, scenery_rng, clip_rng)
    offsets = (
        np.linspace(0, pan_pixels, frame_count).round().astype(int)[:: clip_rng.choice([1, -1])]
    )
    waveform = _synthesize_audio(seconds, audio_rng, clip_rng)

    with replace_file_atomically(path) as temporary_path, encode.create_mp4(temporary_path) as file:
        video_track = encode.add_video_track(file, size, Fraction(FRAME_RATE), preset="superfast")
        audio_track = encode.add_audio_track(file, SAMPLE_RATE, 1)
        encode.interleave_packets(
            file,
            encode.encode_video(video_track, _generate_pan_frames(scenery, size, offsets.tolist())),
            encode.encode_audio(audio_track, [waveform[None]]),
        )


def _generate_pan_frames(
    scenery: Image.Image, size: tuple[int, int], offsets: list[int]
) -> Iterator[av.VideoFrame]:
    watermark = _draw_watermark(size[1])
    converter = av.video.reformatter.VideoReformatter()
    for frame_index, offset in enumerate(offsets):
        image = scenery.crop((offset, 0, offset + size[0], size[1]))
        image.paste(watermark, (watermark.height // 2, watermark.height // 2), watermark)
        frame = converter.reformat(
            av.VideoFrame.from_numpy_buffer(np.asarray(image), "rgb24"),
            format="yuv420p",
            dst_colorspace=av.video.reformatter.Colorspace.ITU709,
            dst_color_range=av.video.reformatter.ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base = frame_index, Fraction(1, FRAME_RATE)
        yield frame


def _draw_watermark(frame_height: int) -> Image.Image:
    font = load_font(max(6, frame_height // 27))
    width, height = round(font.getlength("simulated") + font.size), round(1.7 * font.size)
    watermark = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(watermark)
    draw.rounded_rectangle((0, 0, width - 1, height - 1), height // 4, (10, 20, 40, 120))
    draw.text((width / 2, height / 2), "simulated", "white", font, anchor="mm")
    return watermark


def _synthesize_audio(seconds: float, location_rng: Generator, clip_rng: Generator) -> np.ndarray:
    """Mix `seconds` of wind, hum and birdsong: pitch by `location_rng`, timing by `clip_rng`."""
    wind_hz, hum_hz, bird_hz, glide, notes_per_second = location_rng.uniform(
        (150, 70, 1800, -0.3, 4), (900, 260, 4200, 0.3, 11)
    )
    time = np.arange(max(2, round(seconds * SAMPLE_RATE))) / SAMPLE_RATE
    radians = 2 * np.pi * time

    frequencies = np.fft.rfftfreq(len(time), 1 / SAMPLE_RATE)
    spectrum = np.fft.rfft(clip_rng.standard_normal(len(time))) / (1 + (frequencies / wind_hz) ** 2)
    wind = np.fft.irfft(spectrum, len(time))
    wind *= (1 + 0.3 * np.sin(0.4 * radians + clip_rng.uniform(0, 7))) / wind.std()

    hum = np.sin(hum_hz * radians) + 0.4 * np.sin(2 * hum_hz * radians)

    notes = notes_per_second * time + clip_rng.uniform(0, 8)
    note_phase, is_singing = notes % 1, notes % 8 < 5
    phase = 2 * np.pi * np.cumsum(bird_hz * (1 + glide * note_phase)) / SAMPLE_RATE
    bird = np.sin(phase) * np.sin(np.pi * note_phase) ** 4 * is_singing

    fade = np.minimum(1, np.minimum(time, time[-1] - time) / 0.05)
    return (fade * (0.03 * wind + 0.02 * hum + 0.07 * bird)).astype(np.float32)
