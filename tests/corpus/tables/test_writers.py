import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import read_answers, read_predictions, write_table
from tests.support.tables import get_rows

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".parquet", ".jsonl", ".xlsx", ".geojson"]
ANSWERS = pd.DataFrame(
    {
        "id": ["00006", "-5"],
        "worker": ["=1+1", "@ann"],
        "lat": [-33.5, np.nan],
        "lon": [151.25, np.nan],
        "counted": [True, False],
    }
)

edge_case_texts = st.sampled_from(
    ["NA", "007", "1e5", "=A1", "'=A1", "-", "+1", "_x000D_", "true", "#1"]
)
texts = (edge_case_texts | st.text("ab é東😀,;\t\n\"'=+-@\\\x07")).map(str.strip)
answer_lists = st.lists(
    st.fixed_dictionaries(
        {
            "id": texts.filter(bool),
            "worker": texts.filter(bool),
            "lat": st.floats(-90, 90),
            "lon": st.floats(-180, 180),
            "counted": st.booleans(),
            "comment": texts,
        }
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda answer: answer["id"],
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=20)
@given(answer_lists)
def test_write_table_round_trips(tmp_path_factory, suffix, records):
    path = tmp_path_factory.getbasetemp() / f"answers{suffix}"
    frame = pd.DataFrame(records)
    write_table(frame, path)
    actual = read_answers(path).strict()[frame.columns].reset_index(drop=True)
    # A workbook holds 16 digits of a number.
    pd.testing.assert_frame_equal(actual, frame, check_exact=suffix != ".xlsx")


@pytest.mark.parametrize("suffix", [suffix for suffix in SUFFIXES if suffix != ".jsonl"])
def test_write_table_round_trips_empty_frame(tmp_path, suffix):
    write_table(ANSWERS.iloc[:0], tmp_path / f"a{suffix}")
    assert read_answers(tmp_path / f"a{suffix}").strict().empty


def test_write_table_escapes_formulas_and_preserves_numeric_cells(tmp_path):
    write_table(ANSWERS, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == (
        b"id,worker,lat,lon,counted\n00006,'=1+1,-33.5,151.25,true\n-5,'@ann,,,false\n"
    )
    write_table(ANSWERS, tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [cell.value for cell in cells] == ["00006", "=1+1", -33.5, 151.25, True]
    assert [cell.data_type for cell in cells] == ["s", "s", "n", "n", "b"]


def test_write_table_writes_geojson_longitude_first(tmp_path):
    write_table(ANSWERS, tmp_path / "a.geojson")
    with_coordinates, without_coordinates = json.loads((tmp_path / "a.geojson").read_text())[
        "features"
    ]
    assert with_coordinates["geometry"] == {"type": "Point", "coordinates": [151.25, -33.5]}
    assert with_coordinates["properties"] == {"id": "00006", "worker": "=1+1", "counted": True}
    assert without_coordinates["geometry"] is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("me15pt_locale_us_1.txt", "00006;-33.5;151.25\n"),
        ("me16pt_estimation_video_us_1.txt", "00006\t151.25\t-33.5\n"),
    ],
)
def test_write_table_writes_placing_task_run(tmp_path, name, text):
    write_table(ANSWERS, tmp_path / name)
    assert (tmp_path / name).read_text() == text
    assert get_rows(read_predictions(tmp_path / name), "id", "lat", "lon") == [
        ("00006", -33.5, 151.25)
    ]


@pytest.mark.parametrize(
    ("name", "frame", "cause"),
    [
        ("a.txt", pd.concat([ANSWERS, ANSWERS]), "one position for each id"),
        ("a.geojson", ANSWERS[["id"]], "needs positions"),
        ("a.xlsx", ANSWERS.assign(id="x" * 40_000), "Excel holds"),
        ("a.docx", ANSWERS, "end the name with one of .csv"),
    ],
)
def test_write_table_preserves_existing_file_on_error(tmp_path, name, frame, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=cause):
        write_table(frame, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
