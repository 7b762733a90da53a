"""Tests of the atlas."""

import numpy as np
import pytest

from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.atlas import load_atlas


def test_atlas_covers_countries_within_size_limit():
    atlas = load_atlas(ignore_progress)
    assert len(atlas) < 2700
    assert len(set(atlas.country)) > 200
    assert atlas.prior.sum() == pytest.approx(1)
    assert atlas.get_label(atlas.find_nearest(45.76, 4.84)) == "Lyon, France"
    assert atlas.get_label(atlas.find_nearest(39.74, -104.99)) == "Denver, Colorado"


def test_atlas_landmarks_lie_near_towns_of_same_country():
    atlas, gazetteer = load_atlas(ignore_progress), load_gazetteer()
    towns = gazetteer.entries.select(["country", "lat", "lon"]).filter(gazetteer.is_kind("town"))
    by_country = dict(list(towns.to_pandas().groupby("country")))
    for entry_index in np.flatnonzero(atlas.is_landmark):
        if atlas.country[entry_index] != "AQ":
            country_towns = by_country[atlas.country[entry_index]]
            nearest_km = compute_distance_km(
                atlas.lat[entry_index],
                atlas.lon[entry_index],
                country_towns["lat"],
                country_towns["lon"],
            ).min()
            assert nearest_km < 200, atlas.get_label(entry_index)
