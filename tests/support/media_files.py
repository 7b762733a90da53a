"""Writing test videos, audio recordings and photos in the formats that cameras produce."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD

RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 200, 30), (30, 30, 220), (220, 220, 30)


def make_quadrant_image(size=(96, 64)):
    """Return an image of `size` pixels whose four coloured quadrants show its orientation."""
    corners = np.array([[RED, GREEN], [BLUE, YELLOW]], np.uint8)
    return Image.fromarray(corners).resize(size, Image.Resampling.NEAREST)


def get_corner_colours(image):
    """Return the RGB values at the corners of `image`, with shape (2, 2, 3)."""
    return np.asarray(image.resize((4, 4), Image.Resampling.NEAREST), float)[::3, ::3]


def make_tone(seconds, rate, channels=1, loudness=0.5):
    """Return `seconds` of a 440 Hz sine wave, with shape (channels, samples)."""
    waveform = loudness * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)
    return np.tile(waveform.astype(np.float32), (channels, 1))


def write_recording(
    path,
    *,
    seconds=1.0,
    video="libx264",
    size=(96, 64),
    fps=10,
    pixels="yuv420p",
    draw_frame=None,
    audio="aac",
    rate=48000,
    layout="mono",
    loudness=0.5,
    audio_start=0.0,
    tags=None,
    options=None,
    configure_track=None,
):
    """Write a 440 Hz tone and the frames `draw_frame(time)` to `path`, and return `path`.

    The default frame is the quadrant image. A `video` or `audio` codec of None omits that track.
    """
    with av.open(str(path), "w", container_options=options) as file:
        file.metadata.update(tags or {})
        if video:
            codec_options = {"x265-params": "log-level=none"} if video == "libx265" else {}
            video_track = file.add_stream(video, fps, codec_options)
            (video_track.cctx.width, video_track.cctx.height), video_track.cctx.pix_fmt = (
                size,
                pixels,
            )
            if configure_track:
                configure_track(video_track)
        if audio:
            audio_track = file.add_stream(audio, rate, layout=layout)
        packets = []
        if video:
            for frame_index in range(max(1, round(seconds * fps))):
                image = draw_frame(frame_index / fps) if draw_frame else make_quadrant_image(size)
                frame = av.VideoFrame.from_image(image)
                frame.pts, frame.time_base = frame_index, Fraction(1, fps)
                packets += video_track.encode(frame)
            packets += video_track.encode(None)
        if audio:
            waveform = make_tone(seconds - audio_start, rate, audio_track.cctx.channels, loudness)
            frame = av.AudioFrame.from_ndarray(waveform.T.reshape(1, -1).copy(), "flt", layout)
            frame.sample_rate, frame.pts = rate, round(audio_start * rate)
            packets += audio_track.encode(frame) + audio_track.encode(None)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def copy_with_sei(source, target, message):
    """Copy the H.264 video `source` to `target`, adding `message` as SEI, like camera telemetry."""
    uuid = "086f3693-b7b3-4f2c-9653-21492feee5b8"
    with av.open(str(source)) as input_file, av.open(str(target), "w") as output_file:
        track = output_file.add_stream_from_template(input_file.streams.video[0])
        filter_description = f"h264_metadata=sei_user_data={uuid}+{message}"
        sei_filter = av.BitStreamFilterContext(
            filter_description, input_file.streams.video[0], track
        )
        for packet in input_file.demux(video=0):
            for filtered_packet in sei_filter.filter(packet) if packet.size else ():
                filtered_packet.stream = track
                output_file.mux(filtered_packet)
    return target


def make_gps_exif(lat=("S", 33, 51, 36), lon=("W", 70, 30, 0)):
    """Return EXIF data for `lat` and `lon`, each as (hemisphere, degrees, minutes, seconds)."""
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: lat[0],
        GPS.GPSLatitude: lat[1:],
        GPS.GPSLongitudeRef: lon[0],
        GPS.GPSLongitude: lon[1:],
    }
    return exif
