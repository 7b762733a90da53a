"""Distance errors and accuracy statistics."""

import json

import numpy as np
import pandas as pd
import pytest
from geopy.distance import great_circle
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.analysis.accuracy import compute_accuracy, compute_prediction_errors_km

COORDINATES = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def make_table(**coordinates_by_id):
    return pd.DataFrame(
        [(id, *coordinates) for id, coordinates in coordinates_by_id.items()],
        columns=["id", "lat", "lon"],
    )


@given(COORDINATES, COORDINATES)
def test_prediction_errors_match_geopy_at_placing_task_radius(truth, prediction):
    expected = great_circle(truth, prediction, radius=6378.137).km
    assert compute_prediction_errors_km(make_table(a=truth), make_table(a=prediction))[
        "a"
    ] == pytest.approx(expected, abs=1e-3)


def test_prediction_errors_match_rows_by_id():
    errors = compute_prediction_errors_km(
        make_table(a=(0, 0), b=(0, 179.5), c=(5, 5)), make_table(b=(0, -179.5), a=(0, 0))
    )
    assert errors.tolist() == pytest.approx([0, 111.319, np.nan], abs=1e-3, nan_ok=True)


def test_compute_accuracy_returns_documented_keys():
    result = compute_accuracy([1.0])
    assert list(result) == ["n", "missing", "median_km", "within_km"]
    assert " ".join(result["within_km"]) == "0.01 0.05 0.1 1 5 10 25 50 100 150 200 750 1000 2500"
    assert (result["within_km"]["0.1"], result["within_km"]["1"]) == (0, 1)


def test_compute_accuracy_counts_missing_prediction_as_failure():
    result = compute_accuracy([1, 30, np.nan])
    assert (result["n"], result["missing"], result["median_km"]) == (3, 1, 30)
    assert result["within_km"]["2500"] == pytest.approx(2 / 3)


@given(st.lists(st.floats(0, 20_000) | st.just(np.nan)))
def test_compute_accuracy_returns_strict_json(errors):
    result = json.loads(json.dumps(compute_accuracy(errors), allow_nan=False))
    assert (result["median_km"] is None) == (2 * result["missing"] >= len(errors))
