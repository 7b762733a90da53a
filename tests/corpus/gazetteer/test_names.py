"""Tests of name normalization and bulk key lookup."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.corpus.gazetteer.names import find_keys, normalize_name, to_string_array


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("São Paulo", "saopaulo"),
        ("Tromsø", "TROMSO"),
        ("Łódź", "lodz"),
        ("İstanbul", "istanbul"),
        ("Gießen", "giessen"),
        ("Hawaiʻi", "Hawai'i"),
        ("St. John’s", "st johns"),
        ("Ｔｏｋｙｏ", "tokyo"),
        ("Αθήνα", "ΑΘΗΝΑ"),
    ],
)
def test_normalize_name_folds_case_accents_and_punctuation(name, variant):
    assert normalize_name(name) == normalize_name(variant)


def test_normalize_name_preserves_indic_vowel_signs():
    assert normalize_name("पुणे") != normalize_name("पण")


@given(st.text(), st.text())
def test_normalize_name_commutes_with_concatenation(first, second):
    assert normalize_name(f"{first} {second}") == normalize_name(first) + normalize_name(second)


@given(st.lists(st.sampled_from("abcd")), st.lists(st.sampled_from("abce")))
def test_find_keys_matches_list_search(query_keys, keys):
    first, count = find_keys(query_keys, to_string_array(keys))
    assert first.tolist() == [keys.index(key) if key in keys else -1 for key in query_keys]
    assert count.tolist() == [keys.count(key) for key in query_keys]
