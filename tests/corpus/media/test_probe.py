"""Reading tracks, durations and coordinates from media headers."""

import csv

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL.TiffImagePlugin import IFDRational

from geobaseline.corpus.media.prepare import prepare
from geobaseline.corpus.media.probe import MediaInfo, is_media, probe
from tests.support.media_files import make_gps_exif, make_quadrant_image, make_tone, write_recording

QUICKTIME_KEY = "com.apple.quicktime.location.ISO6709"


def test_is_media_checks_suffix():
    assert all(map(is_media, ["a.MOV", "b.c.Jpeg", "d.heic", "e.ogg"]))
    assert not any(map(is_media, ["a.csv", "mp4", "._a.MOV", "a.m3u8"]))


def test_probe_reads_coordinates_of_real_cameras(shared):
    data_directory = shared / "data/phone-videos"
    for row in csv.DictReader((data_directory / "expected.csv").read_text().splitlines()):
        expected = float(row["lat"]), float(row["lon"])
        assert probe(data_directory / row["file"]).position == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "key"),
    [("a.mov", "location"), ("a.mp4", "location"), ("a.mkv", "location"), ("b.mov", QUICKTIME_KEY)],
)
def test_probe_reads_container_location_tags(tmp_path, name, key):
    options = {"movflags": "use_metadata_tags"} if key == QUICKTIME_KEY else None
    info = probe(
        write_recording(tmp_path / name, tags={key: "-33.8600+151.2100+012.0/"}, options=options)
    )
    assert info.position == pytest.approx((-33.86, 151.21), abs=1e-4)
    assert info.has_audio and info.has_visual and info.seconds == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("+4830.0-00215.0/", (48.5, -2.25)),
        ("-483036+0021536CRSWGS_84/", (-48.51, 2.26)),
        ("+8.5-2.25/", (8.5, -2.25)),
        ("+00.0000+000.0000/", None),
        ("+95.0+010.0/", None),
        ("Paris", None),
    ],
)
def test_probe_parses_iso_6709_variants(tmp_path, text, position):
    path = write_recording(tmp_path / "a.mov", seconds=0.1, video=None, tags={"location": text})
    assert probe(path).position == (position and pytest.approx(position))


@given(lat=st.floats(0.001, 90), lon=st.floats(-180, 180))
def test_probe_round_trips_any_coordinates(tmp_path_factory, lat, lon):
    path = tmp_path_factory.getbasetemp() / "position.mov"
    write_recording(path, seconds=0.01, video=None, tags={"location": f"{lat:+08.4f}{lon:+09.4f}/"})
    assert probe(path).position == pytest.approx((lat, lon), abs=1e-4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic"])
def test_probe_reads_exif_coordinates(tmp_path, suffix):
    make_quadrant_image().save(tmp_path / f"a.{suffix}", exif=make_gps_exif().tobytes())
    expected = MediaInfo(False, True, 0, pytest.approx((-33.86, -70.5)))
    assert probe(tmp_path / f"a.{suffix}") == expected


@pytest.mark.parametrize(
    "exif",
    [
        make_gps_exif(("N", 0, 0, 0), ("E", 0, 0, 0)),
        make_gps_exif(lat=("", 33, 0, 0)),
        make_gps_exif(lat=("N", *[IFDRational(0, 0)] * 3)),
    ],
)
def test_probe_ignores_invalid_gps_data(tmp_path, exif):
    make_quadrant_image().save(tmp_path / "a.jpg", exif=exif)
    assert probe(tmp_path / "a.jpg").position is None


def test_probe_ignores_cover_art(tmp_path):
    with av.open(str(tmp_path / "a.mp3"), "w") as file:
        audio_track = file.add_stream("libmp3lame", 44100, layout="mono")
        cover = file.add_stream("png", width=96, height=64, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        file.mux(cover.encode(av.VideoFrame.from_image(make_quadrant_image())) + cover.encode(None))
        frame = av.AudioFrame.from_ndarray(make_tone(1, 44100), "fltp", "mono")
        frame.sample_rate = 44100
        file.mux(audio_track.encode(frame) + audio_track.encode(None))
    with av.open(str(tmp_path / "a.mp3")) as file:
        assert file.streams.video
    info = probe(tmp_path / "a.mp3")
    assert info.has_audio and not info.has_visual


def test_probe_measures_duration_missing_from_header(tmp_path):
    path = write_recording(tmp_path / "a.mkv", seconds=2, options={"live": "1"})
    assert probe(path).seconds == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_probe_accepts_non_utf_8_tags(tmp_path, name):
    path = write_recording(
        tmp_path / name, tags={"title": "Caf?!", "location": "+48.8500+002.3500/"}
    )
    path.write_bytes(path.read_bytes().replace(b"Caf?!", b"Caf\xe9!"))
    assert probe(path).position == (48.85, 2.35)
    assert prepare(path, tmp_path / "media").picture
