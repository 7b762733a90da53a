"""Files that `prepare` must reject, with their name and the cause, and without writing output."""

import random
import re

import pytest
from PIL import Image
from PIL.ExifTags import Base

from geobaseline.core.errors import InputError
from geobaseline.corpus.media import limits
from geobaseline.corpus.media.prepare import prepare
from tests.support.loopback import serve_wsgi_app
from tests.support.media_files import make_quadrant_image, write_recording


def assert_rejected(source, expected_message, output_directory=None):
    output_directory = output_directory or source.parent / "media"
    with pytest.raises(InputError, match=f"{re.escape(source.name)}: .*{expected_message}"):
        prepare(source, output_directory)
    assert not list(output_directory.glob("*"))


def test_prepare_rejects_real_truncated_video(shared, tmp_path):
    assert_rejected(shared / "data/phone-videos/truncated.mp4", "is truncated", tmp_path)


@pytest.mark.parametrize("fraction", [0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"options": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"video": "mpeg4", "audio": "pcm_s16le"}),
    ],
)
def test_prepare_rejects_truncated_video(tmp_path, name, settings, fraction):
    source = write_recording(tmp_path / name, seconds=30, fps=2, rate=8000, **settings)
    content = source.read_bytes()
    source.write_bytes(content[: round(fraction * len(content))])
    assert_rejected(source, "is truncated")


def test_prepare_rejects_video_without_decodable_frames(tmp_path):
    source = write_recording(tmp_path / "a.avi", video="mjpeg", pixels="yuvj420p", audio="pcm_u8")
    content = re.sub(
        rb"(?s)\xff\xd8\xff.*?\xff\xd9", lambda m: bytes(len(m[0])), source.read_bytes()
    )
    source.write_bytes(content)
    assert_rejected(source, "no frame of its video")


def test_prepare_rejects_truncated_photo(tmp_path):
    source = tmp_path / "a.jpg"
    Image.effect_noise((200, 200), 50).save(source)
    source.write_bytes(source.read_bytes()[:5000])
    assert_rejected(source, "damaged")


def test_prepare_rejects_malformed_exif(tmp_path):
    exif = Image.Exif()
    exif[Base.Orientation], exif[Base.WhitePoint] = 6, (0.3, 0.3)
    # Change the type of the WhitePoint tag (0x013E) from RATIONAL (5) to ASCII (2).
    malformed_exif = exif.tobytes().replace(b"\x01\x3e\x00\x05", b"\x01\x3e\x00\x02")
    make_quadrant_image().save(tmp_path / "a.jpg", exif=malformed_exif)
    assert_rejected(tmp_path / "a.jpg", "damaged")


def test_prepare_rejects_files_without_media(tmp_path):
    assert_rejected(tmp_path / "absent.mp4", "no such file")
    (tmp_path / "empty.mp4").touch()
    assert_rejected(tmp_path / "empty.mp4", "empty")
    (tmp_path / "page.jpg").write_text("<html>404 Not Found</html>")
    assert_rejected(tmp_path / "page.jpg", "not a video, photo or recording")
    assert_rejected(write_recording(tmp_path / "silent.m4a", video=None, loudness=0), "silent")


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
def test_prepare_does_not_follow_playlists(tmp_path, name):
    requests = []

    def record_request(environ, start_response):
        requests.append(environ["PATH_INFO"])
        start_response("404 Not Found", [])
        return []

    write_recording(tmp_path / "other.ts")
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    with serve_wsgi_app(record_request) as server_url:
        for text in (
            "ffconcat version 1.0\nfile other.ts\n",
            hls.format("other.ts"),
            hls.format(f"{server_url}/other.ts"),
        ):
            (tmp_path / name).write_text(text)
            assert_rejected(tmp_path / name, "not a video")
    assert not requests


def test_prepare_enforces_limits(tmp_path, monkeypatch):
    video = write_recording(tmp_path / "a.mp4", seconds=3)
    live_video = write_recording(tmp_path / "live.mkv", seconds=3, options={"live": "1"})
    make_quadrant_image().save(tmp_path / "a.png")

    monkeypatch.setattr(limits, "MAX_SECONDS", 2)
    assert_rejected(video, "longer than the limit")
    assert_rejected(live_video, "longer than the limit")
    assert prepare(video, tmp_path / "cut", max_seconds=1).seconds == 1
    monkeypatch.setattr(limits, "MAX_VIDEO_PIXELS", 1000)
    assert_rejected(video, "96 × 64 is over the limit")
    monkeypatch.setattr(limits, "MAX_PHOTO_PIXELS", 1000)
    assert_rejected(tmp_path / "a.png", "96 × 64 is over the limit")
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    assert_rejected(video, "GB is over the limit")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "jpg", "png", "tif", "heic"])
@pytest.mark.filterwarnings("ignore:::PIL")
def test_prepare_succeeds_or_raises_input_error_on_corrupted_files(tmp_path, suffix):
    source, output_directory = tmp_path / f"a.{suffix}", tmp_path / "media"
    if suffix in ("jpg", "png", "tif", "heic"):
        make_quadrant_image().save(source)
    else:
        write_recording(source, seconds=0.5, audio="libmp3lame")
    original_content, rng, expected_names = source.read_bytes(), random.Random(1), set()
    for _ in range(12):
        content = bytearray(original_content)
        for _ in range(rng.choice([1, 10, 100])):
            content[rng.randrange(len(content))] = rng.randrange(256)
        source.write_bytes(content)
        try:
            prepared = prepare(source, output_directory)
            expected_names |= {prepared.sound, prepared.picture} - {""}
        except InputError as error:
            assert source.name in str(error)
    assert {path.name for path in output_directory.glob("*")} == expected_names
