"""Re-encoding media and removing its metadata."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc
from PIL import Image

from geobaseline.corpus.media.decode import keyframes, middle_frame, read_sound
from geobaseline.corpus.media.prepare import prepare
from geobaseline.corpus.media.probe import probe
from tests.support.media_files import (
    copy_with_sei,
    get_corner_colours,
    make_gps_exif,
    make_quadrant_image,
    write_recording,
)

ALLOWED_TAGS = {"major_brand", "minor_version", "compatible_brands", "language", "handler_name"}


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "media"


def assert_sanitized_mp4(path, codecs):
    """Assert that `path` has exactly `codecs`, its index first, and no tags, chapters or SEI."""
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(str(path)) as file:
        assert [track.cctx.name for track in file.streams] == codecs
        assert not file.chapters()
        for part in (file, *file.streams):
            assert set(part.metadata) <= ALLOWED_TAGS
        for frame in file.decode(video=0) if file.streams.video else ():
            assert frame.format.name == "yuv420p" and not len(frame.side_data)
            assert frame.width <= 1280 and frame.height <= 720


def read_frame_times(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mov", {"video": "libx265", "pixels": "yuv420p10le", "layout": "5.1"}),
        ("a.webm", {"video": "libvpx-vp9", "audio": "libopus"}),
        ("a.avi", {"video": "mjpeg", "pixels": "yuvj422p", "audio": "pcm_u8", "rate": 11024}),
        ("a.avi", {"audio": "libmp3lame"}),
        ("a.mts", {"audio": "ac3", "layout": "stereo"}),
        ("a.mpg", {"video": "mpeg2video", "audio": "mp2", "fps": 25}),
        ("a.mkv", {"video": "ffv1", "pixels": "bgr0", "size": (97, 65), "audio": "flac"}),
        ("a.wmv", {"video": "wmv2", "audio": "pcm_s16le"}),
        ("a.flv", {"video": "flv", "rate": 44100}),
    ],
)
def test_prepare_converts_any_video_to_sanitized_audio_and_video(
    tmp_path, output_directory, name, settings
):
    tags = {"title": "Paris", "comment": "Paris", "location": "+48.8500+002.3500/"}
    prepared = prepare(write_recording(tmp_path / name, tags=tags, **settings), output_directory)

    assert {path.name for path in output_directory.iterdir()} == {prepared.sound, prepared.picture}
    assert_sanitized_mp4(output_directory / prepared.sound, ["aac"])
    assert_sanitized_mp4(output_directory / prepared.picture, ["h264", "aac"])
    assert prepared.seconds == pytest.approx(1, abs=0.25)
    assert len(read_frame_times(output_directory / prepared.picture)) == settings.get("fps", 10)
    for name in (prepared.sound, prepared.picture):
        assert b"Paris" not in (output_directory / name).read_bytes()
        assert np.abs(np.fft.rfft(read_sound(output_directory / name, 8000), 8000)).argmax() == 440
    actual_colours = get_corner_colours(middle_frame(output_directory / prepared.picture))
    assert actual_colours == pytest.approx(get_corner_colours(make_quadrant_image()), abs=12)


@pytest.mark.parametrize(
    "name",
    [
        *["itunes.mov", "iphone-x.mov", "phone.mp4", "iphone-5.mov"],
        pytest.param("gopro-max.mp4", marks=pytest.mark.slow),
    ],
)
def test_prepare_strips_metadata_of_real_cameras(shared, output_directory, name):
    source = shared / "data/phone-videos" / name
    prepared = prepare(source, output_directory)
    assert_sanitized_mp4(output_directory / prepared.picture, ["h264", "aac"])
    assert probe(output_directory / prepared.picture).position is None
    before, after = middle_frame(source), middle_frame(output_directory / prepared.picture)
    assert np.abs(np.asarray(before, float) - np.asarray(after)).mean() < 10


def test_prepare_strips_sei_messages(tmp_path, output_directory):
    source = copy_with_sei(write_recording(tmp_path / "a.mp4"), tmp_path / "b.mp4", "GPS48.85N")
    assert b"GPS48.85N" in source.read_bytes()
    video = output_directory / prepare(source, output_directory).picture
    assert b"GPS48.85N" not in video.read_bytes()
    assert_sanitized_mp4(video, ["h264"])


def test_prepare_generates_independent_random_names(tmp_path, output_directory):
    source = write_recording(tmp_path / "paris.mp4")
    names = [
        n for p in (prepare(source, output_directory) for _ in "12") for n in (p.sound, p.picture)
    ]
    assert all(re.fullmatch(r"[0-9a-f]{32}\.(m4a|mp4)", name) for name in names)
    assert len({name[:8] for name in names}) == 4


def test_prepare_rotates_and_downscales_video(tmp_path, output_directory):
    source = write_recording(
        tmp_path / "a.mov",
        seconds=0.1,
        size=(1920, 1080),
        configure_track=lambda track: track.set_display_rotation(-90),
    )
    video = output_directory / prepare(source, output_directory).picture
    assert_sanitized_mp4(video, ["h264", "aac"])
    frame = middle_frame(video)
    assert frame.size == (404, 720)
    expected = get_corner_colours(make_quadrant_image().rotate(-90, expand=True))
    assert get_corner_colours(frame) == pytest.approx(expected, abs=12)


@pytest.mark.slow
def test_prepare_converts_hdr_to_sdr(tmp_path, output_directory):
    def set_hdr_metadata(track):
        codec = track.cctx
        codec.color_trc, codec.color_primaries = ColorTrc.ARIB_STD_B67, ColorPrimaries.BT2020
        codec.colorspace = Colorspace.BT2020

    pale_red = Image.new("RGB", (96, 64), (150, 110, 110))
    source = write_recording(
        tmp_path / "a.mov",
        pixels="yuv420p10le",
        draw_frame=lambda _: pale_red,
        configure_track=set_hdr_metadata,
    )
    red, green, _ = middle_frame(
        output_directory / prepare(source, output_directory).picture
    ).getpixel((9, 9))
    assert red - green > 55


def test_prepare_keeps_initial_size_after_resolution_change(tmp_path, output_directory):
    parts = [
        write_recording(tmp_path / "a.ts", audio=None),
        write_recording(
            tmp_path / "b.ts", audio=None, size=(48, 32), options={"output_ts_offset": "1.2"}
        ),
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    video = output_directory / prepare(tmp_path / "both.ts", output_directory).picture
    assert len(read_frame_times(video)) == 20
    assert [frame.size for frame in keyframes(video, 1)] == [(96, 64)] * 2


def test_prepare_deinterlaces_at_original_frame_rate(tmp_path, output_directory):
    def draw_interlaced_frame(time):
        rows = np.zeros((64, 96), np.uint8)
        edge = round(time * 80)
        rows[1::2, : edge + 4], rows[0::2, : edge + 8] = 255, 255
        return Image.fromarray(rows)

    source = write_recording(
        tmp_path / "a.mts",
        draw_frame=draw_interlaced_frame,
        configure_track=lambda track: track.cctx.options.update(flags="+ildct+ilme"),
    )
    video = output_directory / prepare(source, output_directory).picture
    assert read_frame_times(video) == pytest.approx(np.arange(10) / 10, abs=0.03)
    for path in (source, video):
        rows = np.asarray(middle_frame(path), float)[8:-8]
        assert np.abs(rows[0::2] - rows[1::2]).max() < 60


def test_prepare_limits_frame_rate_to_30(tmp_path, output_directory):
    prepared = prepare(write_recording(tmp_path / "a.mp4", fps=120), output_directory)
    expected = [float(Fraction(frame_index, 30)) for frame_index in range(30)]
    assert read_frame_times(output_directory / prepared.picture) == pytest.approx(
        expected, abs=1e-3
    )


def test_prepare_keeps_delayed_audio_synchronized(tmp_path, output_directory):
    prepared = prepare(
        write_recording(tmp_path / "a.mkv", seconds=3, audio_start=1.5), output_directory
    )
    waveform = read_sound(output_directory / prepared.picture, 8000)
    assert np.argmax(np.abs(waveform) > 0.1) / 8000 == pytest.approx(1.5, abs=0.03)


def test_prepare_trims_to_max_seconds(tmp_path, output_directory):
    prepared = prepare(
        write_recording(tmp_path / "a.mp4", seconds=5), output_directory, max_seconds=2
    )
    assert prepared.seconds == 2
    for name in (prepared.sound, prepared.picture):
        assert probe(output_directory / name).seconds == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("settings", [{"audio": None}, {"loudness": 0}])
def test_prepare_omits_audio_file_for_silent_video(tmp_path, output_directory, settings):
    prepared = prepare(write_recording(tmp_path / "a.mp4", **settings), output_directory)
    assert prepared.sound == ""
    assert list(output_directory.iterdir()) == [output_directory / prepared.picture]
    assert_sanitized_mp4(output_directory / prepared.picture, ["h264"])


def test_prepare_writes_only_audio_for_low_amplitude_recording(tmp_path, output_directory):
    source = write_recording(tmp_path / "a.wav", video=None, audio="pcm_s16le", loudness=0.001)
    prepared = prepare(source, output_directory)
    assert prepared.picture == ""
    assert_sanitized_mp4(output_directory / prepared.sound, ["aac"])


def assert_sanitized_jpeg(path):
    with Image.open(path) as photo:
        assert [marker for marker, _ in photo.applist] == ["APP0"]  # JFIF's own header.
    assert path.read_bytes().endswith(b"\xff\xd9")


def test_prepare_strips_photo_metadata(tmp_path, output_directory):
    source = tmp_path / "a.jpg"
    make_quadrant_image((4000, 3000)).save(
        source, exif=make_gps_exif(), comment="Paris", xmp=b"<x>Paris</x>"
    )
    source.write_bytes(source.read_bytes() + b"a motion photo's video, shot in Paris")
    prepared = prepare(source, output_directory)
    assert (prepared.sound, prepared.seconds) == ("", 0)
    assert_sanitized_jpeg(output_directory / prepared.picture)
    assert middle_frame(output_directory / prepared.picture).size == (1920, 1440)


def test_prepare_strips_comments_of_real_photo(shared, output_directory):
    source = shared / "data/formats/photo-with-coordinates-in-comments.jpg"
    assert_sanitized_jpeg(output_directory / prepare(source, output_directory).picture)
