"""Tests of the gazetteer's contents, queries and cache."""

import os
import subprocess
import sys

import numpy as np
import pytest

from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.sphere import compute_distance_km


@pytest.fixture(scope="module")
def gazetteer():
    return load_gazetteer()


@pytest.mark.parametrize(
    ("name", "label", "kind"),
    [
        ("München", "Munich, Bavaria, Germany", "town"),
        ("Москва", "Moscow, Russia", "town"),
        ("Toscana", "Tuscany, Italy", "region"),
        ("Toskana", "Tuscany, Italy", "region"),
        ("Scotland", "Scotland, United Kingdom", "region"),
        ("TX", "Texas, United States", "region"),
        ("Deutschland", "Germany", "country"),
        ("日本", "Japan", "country"),
        ("USA", "United States", "country"),
        ("Namibia", "Namibia", "country"),
        ("Paris", "Paris, Texas, United States", "town"),
        ("St Petersburg", "Saint Petersburg, Russia", "town"),
        ("Yosemite", "Yosemite National Park, California, United States", "sight"),
    ],
)
def test_find_entries_matches_multilingual_names(gazetteer, name, label, kind):
    assert (label, kind) in [(entry.label, entry.kind) for entry in gazetteer.find_entries(name)]


def test_find_entries_returns_largest_homonym_first(gazetteer):
    assert gazetteer.find_entries("london")[0].country == "GB"


@pytest.mark.parametrize("name", ["", "!!", "nosuchplaceatall"])
def test_find_entries_returns_empty_list_for_unmatched_name(gazetteer, name):
    assert gazetteer.find_entries(name) == []


def test_gazetteer_omits_mistranslated_region_names(gazetteer):
    assert "Alaska" not in [entry.name for entry in gazetteer.find_entries("Down")]


def test_find_names_by_prefix_matches_linear_scan(gazetteer):
    matching_keys = gazetteer.find_names_by_prefix("San Fran")["key"].to_pylist()
    assert "sanfrancisco" in matching_keys
    assert matching_keys == [
        key for key in gazetteer.names["key"].to_pylist() if key.startswith("sanfran")
    ]


def test_entries_have_valid_coordinates(gazetteer):
    assert np.all(np.abs(gazetteer.get_column("lat")) <= 90)
    assert np.all(np.abs(gazetteer.get_column("lon")) <= 180)


def test_country_extent_wraps_at_antimeridian(gazetteer):
    fiji = gazetteer.countries["FJ"]
    assert compute_distance_km(fiji.lat, fiji.lon, -17.8, 178.2) < 400
    assert fiji.radius_km < 400


def test_landmarks_lie_near_towns_of_same_country(gazetteer):
    """A wrong sign or digit in landmarks.txt would move a landmark far from its country."""
    lat, lon, country = map(gazetteer.get_column, ("lat", "lon", "country_id"))
    is_town = gazetteer.is_kind("town")
    for landmark in map(gazetteer.get_entry, np.flatnonzero(gazetteer.is_kind("sight"))):
        if landmark.country not in ("", "AQ"):
            towns = is_town & (country == country[landmark.id])
            nearest_km = compute_distance_km(
                landmark.lat, landmark.lon, lat[towns], lon[towns]
            ).min()
            assert nearest_km < 200 + landmark.radius_km, landmark.name


def test_town_queries_select_by_population_and_distance(gazetteer):
    populations = [town.population for town in gazetteer.get_largest_towns(50)]
    assert populations == sorted(populations, reverse=True)
    assert populations[-1] > 1_000_000
    assert gazetteer.find_largest_town_near(48.86, 2.29, 20).name == "Paris"
    assert gazetteer.find_largest_town_near(0, -140, 20) is None


def test_word_table_returns_frequency_and_language(gazetteer):
    common_zipf, rare_zipf = gazetteer.get_word_frequencies(["video", "ouagadougou"])
    assert common_zipf > 5
    assert rare_zipf == 0
    assert gazetteer.get_word_languages(["zwischen", "hotel", "qqqq"]).to_pylist() == ["de", "", ""]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")
def test_concurrent_processes_build_cache_once(tmp_path):
    script = (
        "from geobaseline.corpus.gazetteer import load_gazetteer; steps = [];"
        "gazetteer = load_gazetteer(progress=lambda *step: steps.append(step[1]));"
        "print(gazetteer.find_entries('Oslo')[0].country, 1 in steps)"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", script]
    processes = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(2)
    ]
    outputs = [process.communicate()[0].strip() for process in processes]
    assert sorted(outputs) == ["NO False", "NO True"]
