"""Decoding audio and frames from many formats."""

from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import Base

from geobaseline.core.errors import InputError
from geobaseline.corpus.media.decode import keyframes, middle_frame, read_sound
from tests.support.media_files import get_corner_colours, make_quadrant_image, write_recording


def assert_images_match(actual, expected):
    assert (actual.mode, actual.size) == ("RGB", expected.size)
    assert get_corner_colours(actual) == pytest.approx(get_corner_colours(expected), abs=12)


@pytest.mark.parametrize(
    ("name", "audio", "rate", "layout"),
    [
        ("a.wav", "pcm_u8", 8000, "mono"),
        ("a.wav", "pcm_s24le", 96000, "stereo"),
        ("a.flac", "flac", 37800, "stereo"),
        ("a.mp3", "libmp3lame", 22050, "mono"),
        ("a.ogg", "libopus", 48000, "stereo"),
        ("a.m4a", "aac", 44100, "mono"),
    ],
)
def test_audio_decoding_preserves_pitch_duration_and_amplitude(tmp_path, name, audio, rate, layout):
    path = write_recording(tmp_path / name, video=None, audio=audio, rate=rate, layout=layout)
    waveform = read_sound(path, 16000)
    assert waveform.dtype == np.float32
    assert len(waveform) == pytest.approx(16000, abs=500)
    assert np.abs(np.fft.rfft(waveform, 16000)).argmax() == 440
    assert waveform.std() == pytest.approx(0.5 / 2**0.5, rel=0.1)
    assert keyframes(path) == [] and middle_frame(path) is None


def test_audio_decoding_downmixes_surround_channels(tmp_path):
    path = write_recording(
        tmp_path / "a.wav", video=None, audio="pcm_s16le", layout="7.1", loudness=0.1
    )
    assert np.abs(np.fft.rfft(read_sound(path, 8000))).argmax() == 440


def test_audio_decoding_returns_empty_array_without_audio_track(tmp_path):
    make_quadrant_image().save(tmp_path / "a.jpg")
    assert read_sound(tmp_path / "a.jpg", 16000).shape == (0,)
    assert read_sound(write_recording(tmp_path / "a.mp4", audio=None), 16000).shape == (0,)


@pytest.mark.parametrize(
    ("name", "video"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")],
)
def test_keyframes_returns_middle_frame_per_interval(tmp_path, name, video):
    path = write_recording(
        tmp_path / name,
        video=video,
        audio=None,
        seconds=12,
        draw_frame=lambda time: Image.new("RGB", (96, 64), (round(20 * time),) * 3),
        configure_track=lambda track: setattr(track.cctx, "gop_size", 25),
    )
    times = [np.mean(frame) / 20 for frame in keyframes(path)]
    assert times == pytest.approx([2, 6, 10], abs=0.25)
    assert np.mean(middle_frame(path)) / 20 == pytest.approx(6, abs=0.25)


def test_keyframes_accepts_single_frame_video(tmp_path):
    (frame,) = keyframes(write_recording(tmp_path / "a.mp4", seconds=0.03))
    assert_images_match(frame, make_quadrant_image())


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_middle_frame_applies_display_matrix(tmp_path, degrees, mirrored):
    path = write_recording(
        tmp_path / "a.mov",
        audio=None,
        configure_track=lambda track: track.set_display_rotation(degrees, hflip=mirrored),
    )
    expected = make_quadrant_image().rotate(degrees, expand=True)
    assert_images_match(middle_frame(path), ImageOps.mirror(expected) if mirrored else expected)


def test_middle_frame_converts_anamorphic_pixels_to_square(tmp_path):
    def set_aspect_ratio(track):
        track.cctx.sample_aspect_ratio = Fraction(4, 3)

    assert middle_frame(
        write_recording(tmp_path / "a.mp4", configure_track=set_aspect_ratio)
    ).size == (128, 64)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
def test_keyframes_applies_exif_orientation(tmp_path, suffix):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    make_quadrant_image().save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    (photo,) = keyframes(tmp_path / f"a.{suffix}")
    assert_images_match(photo, make_quadrant_image().rotate(-90, expand=True))


@pytest.mark.parametrize(
    ("name", "mode"), [("a.jpg", "CMYK"), ("a.jpg", "L"), ("a.gif", "P"), ("a.png", "LA")]
)
def test_middle_frame_converts_any_mode_to_rgb(tmp_path, name, mode):
    photo = make_quadrant_image().convert(mode, palette=Image.Palette.ADAPTIVE)
    photo.save(tmp_path / name)
    assert_images_match(middle_frame(tmp_path / name), photo.convert("RGB"))


def test_middle_frame_scales_16_bit_levels(tmp_path):
    grey = make_quadrant_image().convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_images_match(middle_frame(tmp_path / "a.png"), grey.convert("RGB"))


def test_middle_frame_composites_transparency_on_white(tmp_path):
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "a.png")
    assert middle_frame(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_middle_frame_applies_only_valid_icc_profiles(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    make_quadrant_image().save(tmp_path / "swapped.png", icc_profile=swapped)
    make_quadrant_image().save(tmp_path / "broken.png", icc_profile=b"nonsense")
    expected = Image.merge("RGB", make_quadrant_image().split()[::-1])
    assert_images_match(middle_frame(tmp_path / "swapped.png"), expected)
    assert_images_match(middle_frame(tmp_path / "broken.png"), make_quadrant_image())


@pytest.mark.parametrize("read", [keyframes, middle_frame, lambda path: read_sound(path, 8000)])
def test_decoding_reports_truncated_file(tmp_path, read):
    content = write_recording(
        tmp_path / "a.mp4", seconds=4, options={"movflags": "faststart"}
    ).read_bytes()
    (tmp_path / "half.mp4").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"half\.mp4: is truncated"):
        read(tmp_path / "half.mp4")
