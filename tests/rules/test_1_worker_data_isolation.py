"""Invariant 1: a worker gets only the current step's inputs. The tests decode all served data."""

import io
import json
import re

import av
import pytest
from PIL import Image
from sqlalchemy import select

from geobaseline.hits.schema import items
from geobaseline.importing import import_items
from geobaseline.launching import launch
from tests.support.media_files import (
    copy_with_sei,
    make_gps_exif,
    make_quadrant_image,
    write_recording,
)
from tests.support.studies import CrowdHarness, add_clips

NO_QUALIFICATION = {"required": False, "tutorial": False}
# The metadata keys that every MP4 file has, regardless of its source.
STANDARD_METADATA_KEYS = {
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "language",
}
STANDARD_METADATA_KEYS |= {"handler_name", "vendor_id"}
H264_SEI = 6


def assert_media_is_sanitized(content, *, is_visual_allowed):
    """Assert that `content` has no metadata, and no image unless `is_visual_allowed`."""
    if content.startswith(b"\xff\xd8"):
        assert is_visual_allowed
        photo = Image.open(io.BytesIO(content))
        photo.load()
        assert [name for name, _ in photo.applist] == ["APP0"]  # No EXIF, XMP or comment.
        return
    with av.open(io.BytesIO(content)) as container:
        stream_types = sorted(stream.type for stream in container.streams)
        assert stream_types in (
            [["audio", "video"], ["video"], ["audio"]] if is_visual_allowed else [["audio"]]
        )
        assert {
            key for part in [container, *container.streams] for key in part.metadata
        } <= STANDARD_METADATA_KEYS
        frame_count = 0
        for packet in container.demux():
            frame_count += len(packet.decode())
            if packet.stream.type == "video":
                assert H264_SEI not in iterate_nal_types(bytes(packet))
        assert frame_count


def iterate_nal_types(packet):
    """Yield the type of each length-prefixed H.264 NAL unit in `packet`."""
    while packet:
        yield packet[4] & 0x1F
        packet = packet[4 + int.from_bytes(packet[:4]) :]


def check_all_steps(study, secrets):
    """Assert that no response in `study` contains `secrets`; return the conditions served."""
    launch(study, "main")
    with study.database.begin_read() as connection:
        stored_items = connection.execute(select(items)).all()
    secrets = [*secrets, *(item.id for item in stored_items if len(item.id) > 5)]
    secrets += [
        f"{abs(degrees):.6f}"[:-3] for item in stored_items for degrees in (item.lat, item.lon)
    ]
    worker, served_conditions, allowed_names = CrowdHarness(study).create_worker(), [], set()
    while worker.start_assignment():
        step = worker.state["step"]
        base_path = f"/w/{worker.token}/"
        response = worker.http.get(base_path + step["media"])
        assert response.status_code == 200
        assert_media_is_sanitized(response.data, is_visual_allowed=step["condition"] != "audio")
        served_bytes = (
            json.dumps(worker.state).encode() + str(response.headers).encode() + response.data
        )
        assert not [secret for secret in secrets if secret.encode() in served_bytes]
        assert not {"Content-Disposition", "Last-Modified"} & set(response.headers.keys())
        if step["condition"] != "avt":
            assert not (step["tags"] or step["title"] or step["description"])

        (name,) = re.findall(r"[0-9a-f]{32}\.\w+", json.dumps(worker.state))
        allowed_names.add(name)
        for forbidden_name in {
            file.name for file in study.media_directory.iterdir()
        } - allowed_names:
            assert worker.http.get(f"{base_path}media/{forbidden_name}").status_code == 404
        served_conditions.append(step["condition"])
        assert "feedback" not in worker.submit_answer(1.5, 2.5)
    return served_conditions


def test_responses_leak_no_metadata_of_generated_files(study_factory, tmp_path):
    tags = {"location": "+48.8583+002.2945/", "title": "Eiffel-Tower"}
    write_recording(tmp_path / "tagged.mp4", tags=tags)
    copy_with_sei(
        write_recording(tmp_path / "plain.mp4"), tmp_path / "drone.mp4", "telemetry-33.86"
    )
    make_quadrant_image().save(
        tmp_path / "photo.jpg", exif=make_gps_exif(), comment="Santiago-de-Chile"
    )
    (tmp_path / "items.csv").write_text(
        "id,lat,lon,file,user,title,tags,credit\n"
        'paris-trip,48.8583,2.2945,tagged.mp4,uploader-one,A-title,"tower,geo:lat=48.8583",A-credit\n'
        "drone-flight,-33.8612,151.2111,drone.mp4,,,harbour,\n"
        "chile-photo,-33.8633,-70.5123,photo.jpg,,,hills,\n"
    )
    study = study_factory(qualification=NO_QUALIFICATION)
    assert import_items(study, tmp_path / "items.csv").added == 3

    secrets = ["Eiffel", "telemetry", "Santiago", "uploader-one", "A-title", "A-credit", "tagged"]
    served_conditions = check_all_steps(study, secrets)

    assert served_conditions == ["audio", "av", "avt", "av", "avt", "av", "avt"]


@pytest.mark.slow
def test_responses_leak_no_metadata_of_real_files(study_factory, shared, tmp_path):
    photo = shared / "data/formats/photo-with-coordinates-in-comments.jpg"
    (tmp_path / "photo.csv").write_text(f"id,lat,lon,file\n1079732334,34.902638,132.0891,{photo}\n")
    study = study_factory(qualification=NO_QUALIFICATION, hits={"items": 6})
    assert import_items(study, shared / "data/phone-videos", tmp_path / "photo.csv").added == 6

    served_conditions = check_all_steps(
        study, ["34902638", "1320891", "geo:lat", "Apple", "GoPro", "iPhone"]
    )

    assert served_conditions.count("av") == served_conditions.count("avt") == 6
    assert "audio" in served_conditions


def test_media_route_rejects_token_of_other_worker(main_round_factory):
    crowd = main_round_factory(10, workers=1)
    first, second = crowd.create_worker(), crowd.create_worker()
    assert first.start_assignment() and second.start_assignment()

    media = first.state["step"]["media"]

    assert first.http.get(f"/w/{first.token}/{media}").status_code == 200
    assert second.http.get(f"/w/{second.token}/{media}").status_code == 404


def test_feedback_reveals_ground_truth_only_for_answered_practice_item(study_factory, clip):
    study = study_factory(qualification={"items": 2, "pass_count": 1})
    add_clips(study, clip, 1, "tutorial")
    add_clips(study, clip, 2, "qualification")
    launch(study, "qualification")
    crowd = CrowdHarness(study)
    worker = crowd.create_worker()
    worker.start_assignment()
    lat, lon = crowd.get_ground_truth(worker.state)
    assert f"{lat:.6f}"[:-3] not in json.dumps(worker.state)

    feedback = worker.submit_answer(0, 0)["feedback"]

    assert (feedback["lat"], feedback["lon"]) == (lat, lon)
    assert "feedback" not in worker.submit_answer(0, 0)
    assert "feedback" not in worker.submit_answer(0, 0)
