"""Tests that a data frame gives the same result as the file that it was read from."""

import shutil

import pandas as pd
import pytest

import geobaseline
from geobaseline.core.errors import InputError

TRAINING_CSV = (
    "ID,User,Latitude,LNG,Tags\n1,,41.89,12.49,colosseo\n2,,35.68,139.77,ginza\n3,c,0,9,\n"
)
QUERIES_CSV = "id,user,lat,lon,tags\n7,,41.9,12.5,colosseo\n8,,35.7,139.8,ginza\n9,d,1,1,\n"


@pytest.fixture
def csv_paths(tmp_path):
    (tmp_path / "queries.csv").write_text(QUERIES_CSV)
    (tmp_path / "training.csv").write_text(TRAINING_CSV)
    return tmp_path / "queries.csv", tmp_path / "training.csv"


def test_locate_and_score_accept_data_frames(csv_paths):
    queries, training = map(pd.read_csv, csv_paths)

    predictions = geobaseline.locate(queries, "spatial-variance", training)

    pd.testing.assert_frame_equal(
        predictions, geobaseline.locate(csv_paths[0], "spatial-variance", csv_paths[1])
    )
    assert geobaseline.score(queries, predictions)["within_km"]["5"] == 2 / 3


def test_add_items_accepts_float_index_and_tag_lists(study):
    frame = pd.DataFrame({"id": [6318333540.0], "lat": 1, "lon": 2, "tags": [["a", "b"]]})

    geobaseline.add_items(study, frame.set_index("id"))

    stored = geobaseline.tables(study)["items"]
    assert stored[["id", "tags"]].values.tolist() == [["6318333540", "a,b"]]


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [({"ID": 1}, "row 1: duplicate of row 0"), ({"Latitude": 200}, "row 0")],
)
def test_locate_reports_invalid_data_frame_rows(csv_paths, change, expected_message):
    training = pd.read_csv(csv_paths[1]).assign(**change)
    with pytest.raises(InputError, match=f"The data frame.*{expected_message}"):
        geobaseline.locate(csv_paths[0], "prior", training)


def test_locate_excludes_query_file_copies_from_training(spy, clip, tmp_path):
    recorded_calls = spy()
    copy = shutil.copy(clip["picture"], tmp_path / "renamed.mp4")
    files = [str(copy), str(clip["sound"])]
    training = pd.DataFrame({"id": ["copy", "other"], "lat": 1, "lon": 2, "file": files})

    geobaseline.locate(pd.DataFrame({"id": ["q"], "file": str(clip["picture"])}), "spy", training)

    assert recorded_calls.training[0]["id"].tolist() == ["other"]
