"""Tests of landmarks.txt and of its two consumers, the gazetteer and the atlas."""

import numpy as np
import pytest

from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.gazetteer.landmarks import read_landmark_table
from geobaseline.machine.atlas import load_atlas


@pytest.fixture(scope="module")
def landmarks():
    return read_landmark_table().to_pylist()


def test_landmark_has_names_with_radius_or_caption(landmarks):
    for landmark in landmarks:
        assert landmark["names"] or landmark["caption"], landmark
        assert bool(landmark["names"]) == (landmark["radius_km"] is not None), landmark


def test_landmark_name_appears_in_one_row(landmarks):
    names = [
        name
        for landmark in landmarks
        for name in {*landmark["names"].split("|"), landmark["caption"]} - {""}
    ]
    assert len(names) == len(set(names))


def test_cached_gazetteer_matches_named_landmarks(landmarks):
    """This fails on a stale cache if landmarks.txt changed but `LAYOUT_VERSION` did not."""
    gazetteer = load_gazetteer()
    entries = map(gazetteer.get_entry, np.flatnonzero(gazetteer.is_kind("sight")))
    assert {entry.name: (entry.lat, entry.lon) for entry in entries} == {
        landmark["names"].split("|")[0]: (landmark["lat"], landmark["lon"])
        for landmark in landmarks
        if landmark["names"]
    }


def test_atlas_matches_captioned_landmarks(landmarks):
    atlas = load_atlas(ignore_progress)
    assert {
        atlas.name[index]: (atlas.lat[index], atlas.lon[index])
        for index in np.flatnonzero(atlas.is_landmark)
    } == {
        landmark["caption"]: (landmark["lat"], landmark["lon"])
        for landmark in landmarks
        if landmark["caption"]
    }
