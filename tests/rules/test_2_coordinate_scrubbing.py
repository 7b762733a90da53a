"""Invariant 2: coordinates in an item's text reach neither workers nor systems."""

import json

import pytest

from geobaseline.launching import launch
from geobaseline.reporting import report
from tests.support.studies import CrowdHarness, add_clips

COORDINATE_STRINGS = [
    "geo:lat=43.404168",
    "geotaggedgeolat43404168geolon5515899",
    "114.25453e 22.17752s",
]


@pytest.mark.parametrize("coordinate_string", COORDINATE_STRINGS)
def test_workers_and_systems_receive_no_coordinates_in_text(
    study_factory, clip, spy, without_figures, coordinate_string
):
    hit_settings = {"text": ["tags", "title", "description"]}
    study = study_factory(qualification={"required": False}, hits=hit_settings)
    text = {
        "tags": f"beach,{coordinate_string}",
        "title": f"Beach {coordinate_string}",
        "description": f"At {coordinate_string}",
    }
    add_clips(study, clip, 1, **text)
    add_clips(study, clip, 1, "training", **text)
    launch(study, "main")
    worker, spy_calls = CrowdHarness(study).create_worker(), spy()

    worker.start_assignment()
    worker.submit_answer(0, 0)
    step = worker.submit_answer(0, 0)["step"]
    report(study, systems=["spy"])

    (training,) = spy_calls.training
    for received_text in (
        json.dumps([step[field] for field in text]),
        repr([(view.tags, view.title, view.description) for view in spy_calls.queries]),
        training[list(text)].to_csv(index=False),
    ):
        assert "beach" in received_text and "Beach" in received_text
        assert not any(character.isdigit() for character in received_text)
