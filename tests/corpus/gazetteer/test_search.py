"""Tests of the autocomplete search."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.gazetteer.search import GazetteerSearch


@pytest.fixture(scope="module")
def search():
    return GazetteerSearch(load_gazetteer())


@pytest.mark.parametrize(
    ("query", "label", "kind"),
    [
        ("paris", "Paris, Île-de-France, France", "town"),
        ("paris texas", "Paris, Texas, United States", "town"),
        ("munchen", "Munich, Bavaria, Germany", "town"),
        ("東京", "Tokyo, Japan", "town"),
        ("tuscany", "Tuscany, Italy", "region"),
        ("lisb", "Lisbon, Portugal", "town"),
        ("  PARIS,tex", "Paris, Texas, United States", "town"),
        ("springfield illinois usa", "Springfield, Illinois, United States", "town"),
        ("canada london", "London, Ontario, Canada", "town"),
        ("new york", "New York City, New York, United States", "town"),
        ("eiffel tower paris", "Eiffel Tower, Île-de-France, France", "sight"),
        ("edinbrough", "Edinburgh, Scotland, United Kingdom", "town"),
        ("chicgo il", "Chicago, Illinois, United States", "town"),
        ("bali", "Bali, Nusa Tenggara, Indonesia", "region"),
        ("portugal", "Portugal", "country"),
    ],
)
def test_find_matches_ranks_expected_entry_first(search, query, label, kind):
    top_entry = search.find_matches(query)[0].entry
    assert (top_entry.label, top_entry.kind) == (label, kind)


def test_find_matches_deduplicates_town_and_region(search):
    assert [result.entry.country for result in search.find_matches("paris")].count("FR") == 1


@pytest.mark.parametrize("query", ["", " ,.", "qzxqzx", "x" * 10_000, "san " * 1000])
def test_find_matches_returns_empty_list_for_unmatched_query(search, query):
    assert search.find_matches(query) == []


@given(st.text(max_size=30) | st.text("aeilnors ,", max_size=12))
def test_find_matches_returns_distinct_entries_up_to_limit(search, query):
    ids = [result.entry.id for result in search.find_matches(query, limit=4)]
    assert len(set(ids)) == len(ids) <= 4


def test_find_towns_in_box_wraps_at_antimeridian(search):
    for west in (175, -185):
        names = [
            town["name"] for town in search.find_towns_in_box(-22, west, -13, west + 15, limit=30)
        ]
        assert {"Suva", "Apia"} <= set(names)
