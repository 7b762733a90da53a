"""The flags on workers' answer patterns."""

import numpy as np
import pandas as pd
import pytest

from geobaseline.analysis.quality import compute_worker_flags

ITEMS = pd.DataFrame({"id": list("abcdefgh"), "lat": np.arange(8.0), "lon": 10.0})


def make_answers(worker, **columns):
    default_columns = {
        "lon": 11.0,
        "seconds": 40.0,
        "played": 0.9,
        "condition": "av",
        "same_as_before": False,
    }
    return ITEMS.assign(worker=worker, **default_columns | columns)


def get_flags_by_worker(*frames):
    return compute_worker_flags(ITEMS, pd.concat(frames)).set_index("worker")["flags"].to_dict()


@pytest.mark.parametrize(
    ("expected_flags", "columns"),
    [
        ("haste", {"seconds": 2.0}),
        ("unplayed", {"played": 0.0}),
        ("repeated", {"lat": 40.7}),
        ("exact", {"lon": 10.00001}),
        ("haste,repeated", {"seconds": 1.0, "lat": 0.0}),
        ("", {"seconds": [1.0] + [40.0] * 7, "lon": [10.0] + [11.0] * 7}),
        ("", {"seconds": np.nan, "played": np.nan}),
    ],
)
def test_worker_flags_match_answer_pattern(expected_flags, columns):
    assert get_flags_by_worker(make_answers("odd", **columns), make_answers("honest")) == {
        "honest": "",
        "odd": expected_flags,
    }


def test_worker_flags_ignore_legitimate_shortcuts():
    default_answers = make_answers("w", condition="audio", lat=40.7)
    unchanged_answers = make_answers(
        "w", condition="avt", seconds=2.0, played=0.0, same_as_before=True
    )
    assert get_flags_by_worker(default_answers, unchanged_answers, make_answers("w")) == {"w": ""}


def test_worker_flags_accept_minimal_and_empty_tables():
    minimal_answers = make_answers("w")[["id", "worker", "lat", "lon"]]
    assert (get_flags_by_worker(minimal_answers), get_flags_by_worker(minimal_answers[:0])) == (
        {"w": ""},
        {},
    )
