"""Tests of the benchmark datasets' file formats, and of typed formats such as Parquet."""

import bz2
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import is_table, read_items, read_predictions, yfcc
from tests.support.tables import get_rows, write_text_file

COORDINATE_COLUMNS = ("id", "lat", "lon")
VIDEO_URL = "http://www.flickr.com/videos/82103247@N00/6000978367/play/orig/c4be345b19"


@pytest.fixture
def formats_directory(shared):
    return shared / "data" / "formats"


def read_split_lines(path, separator):
    return [line.split(separator) for line in path.read_text(encoding="utf-8").splitlines()]


def make_yfcc_line(id, lon="2.35", lat="48.85", marker="1"):
    text = ["Caf%C3%A9+au+lait", "", "new+york,a%2Cb", ""]
    links = ["http://page", VIDEO_URL, "Attribution License", "http://licence"]
    cells = [id, "1@N00", "ann", "", "", "", *text, lon, lat, "16", *links, *"12345", marker]
    return "\t".join(cells) + "\n"


@pytest.mark.parametrize(("columns", "id", "lon", "untagged"), [(23, 0, 10, 9), (25, 1, 12, 0)])
def test_read_items_parses_real_yfcc(formats_directory, columns, id, lon, untagged):
    path = formats_directory / f"yfcc100m-{columns}-columns.tsv"
    table = read_items(path)
    assert get_rows(table, *COORDINATE_COLUMNS) == [
        (cells[id], float(cells[lon + 1]), float(cells[lon]))
        for cells in read_split_lines(path, "\t")
        if cells[lon] != "-1.0"
    ]
    assert table.without_position == untagged


def test_media_hash_matches_yfcc_column(formats_directory):
    path = formats_directory / "yfcc100m-25-columns.tsv"
    assert [record.hash for record in yfcc.read_records(path)] == [
        c[2] for c in read_split_lines(path, "\t")
    ]


def test_readers_parse_real_placing_ground_truth(formats_directory):
    path = formats_directory / "placing-2011-truth.txt"
    expected = [(id, float(lat), float(lon)) for id, lat, lon in read_split_lines(path, ";")]
    assert get_rows(read_items(path), *COORDINATE_COLUMNS) == expected
    assert get_rows(read_predictions(path), *COORDINATE_COLUMNS) == expected


def test_read_items_joins_2013_metadata_with_latlng_file(formats_directory, tmp_path):
    latlng, metadata = (
        formats_directory / "placing-2013-latlng",
        formats_directory / "placing-2013-metadata.csv",
    )
    expected = {(id, float(lat), float(lon)) for id, lat, lon in read_split_lines(latlng, " ")[1:]}
    assert set(get_rows(read_items(latlng), *COORDINATE_COLUMNS)) == expected
    assert set(get_rows(read_items(metadata), *COORDINATE_COLUMNS)) == expected
    isolated_copy = Path(shutil.copy(metadata, tmp_path))
    assert (
        set(get_rows(read_items(isolated_copy, positions_from=latlng), *COORDINATE_COLUMNS))
        == expected
    )
    with pytest.raises(InputError, match="latlng"):
        read_items(isolated_copy)


def test_read_items_parses_real_flickr_xml(formats_directory):
    table = read_items(formats_directory / "flickr-getinfo-video.xml")
    assert get_rows(table, *COORDINATE_COLUMNS, "user", "home") == [
        ("4960396261", 28.656738, 77.230796, "10000000@N00", "Wellington, New Zealand")
    ]
    assert get_rows(table, "tags") == [("delhi,india,chandni,chowk,bazaar,market",)]


def test_read_items_counts_2013_rows_without_coordinates(tmp_path):
    write_text_file(tmp_path, "photoID latitude longitude\n1 48.85  2.35\n", "training_latlng")
    text = "".join(f'{id},16,5@N00,http://x/y.jpg,"sea sun",1,2,3,4\n' for id in (1, 2))
    table = read_items(write_text_file(tmp_path, text, "metadata_1.csv"))
    assert get_rows(table, *COORDINATE_COLUMNS, "tags", "licence") == [
        ("1", 48.85, 2.35, "sea,sun", "CC BY 2.0")
    ]
    assert table.without_position == 1


def test_readers_parse_2016_files_longitude_first(tmp_path):
    run = write_text_file(tmp_path, "17\t2.35\t48.85\n", "me16pt_estimation_video_us_1.txt")
    training = write_text_file(
        tmp_path, "17\tab\t2.35\t48.85\tFR\n", "mediaeval2016_placing_train_video"
    )
    for table in (read_predictions(run), read_items(training)):
        assert get_rows(table, *COORDINATE_COLUMNS) == [("17", 48.85, 2.35)]
    with pytest.raises(InputError, match="no header"):
        read_predictions(run.rename(tmp_path / "run.txt"))


def test_yfcc_reader_decodes_records_and_reports_problems(tmp_path):
    lines = [
        make_yfcc_line("1"),
        make_yfcc_line("2", marker="0"),
        make_yfcc_line("3", "", ""),
        "4\tcut off\n",
    ]
    path = tmp_path / "yfcc100m_dataset.bz2"
    path.write_bytes(bz2.compress("".join(lines).encode()))
    problems = []
    first, second = yfcc.read_records(path, videos_only=True, on_problem=problems.append)
    assert (first.title, first.tags) == ("Café au lait", "new york,a b")
    assert (first.lat, first.lon, first.accuracy) == (48.85, 2.35, 16)
    assert first.hash == "945bb7659e4ed9ace72401ed703f1a"
    assert (second.id, second.lat) == ("3", None)
    assert "row 4: it has 2 columns" in problems[0]
    table = read_items(path)
    assert (len(table.frame), table.without_position, table.problems) == (2, 1, problems)
    with pytest.raises(InputError, match="not YFCC100M"):
        list(yfcc.read_records(write_text_file(tmp_path, "id,lat,lon\n")))


def test_yfcc_reader_parses_sqlite_database(tmp_path):
    lines = [make_yfcc_line("1"), make_yfcc_line("2", "", ""), make_yfcc_line("3", marker="0")]
    path = tmp_path / "yfcc100m_dataset.sql"
    columns = ", ".join(f"c{n} NUMERIC" for n in range(22))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE yfcc100m_dataset ({columns}, marker INTEGER)")
        insert = f"INSERT INTO yfcc100m_dataset VALUES ({','.join('?' * 23)})"
        database.executemany(insert, [line.rstrip().split("\t") for line in lines])
    text_path = write_text_file(tmp_path, "".join(lines))
    for videos_only, count in [(True, 2), (False, 3)]:
        records = list(yfcc.read_records(path, videos_only=videos_only))
        assert records == list(yfcc.read_records(text_path, videos_only=videos_only))
        assert len(records) == count


def test_yfcc_reader_streams_in_constant_memory(tmp_path):
    path = write_text_file(tmp_path, make_yfcc_line("1", marker="0") * 40_000 + make_yfcc_line("2"))
    tracemalloc.start()
    try:
        assert [record.id for record in yfcc.read_records(path, videos_only=True)] == ["2"]
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_read_items_parses_flickr_search_results_and_errors(tmp_path):
    photo = '<photo id="{}" owner="5@N00" tags="sea sun" latitude="{}" longitude="{}"/>'
    text = f"<rsp><photos>{photo.format(1, 48.85, 2.35)}{photo.format(2, 0, 0)}</photos></rsp>"
    table = read_items(write_text_file(tmp_path, text, "search.xml"))
    assert get_rows(table, *COORDINATE_COLUMNS, "user", "tags") == [
        ("1", 48.85, 2.35, "5@N00", "sea,sun")
    ]
    assert table.without_position == 1
    with pytest.raises(InputError, match="Photo not found"):
        read_items(
            write_text_file(tmp_path, '<rsp><err msg="Photo not found"/></rsp>', "error.xml")
        )


def test_read_items_parses_workbook_with_title_and_numeric_ids(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Videos")
    for row in [
        [],
        [None, "Our videos"],
        [None, "ID", "Latitude", "Longitude", "Title"],
        [None, 10201275523, 48.85, "2°21′E", 2012],
        [],
        [None, 12345678901234567890, 48.85, 2.35],
        [None, "c", "#REF!", "#REF!"],
    ]:
        sheet.append(row)
    workbook.save(tmp_path / "videos.xlsx")
    table = read_items(tmp_path / "videos.xlsx")
    assert table.frame.loc[4, [*COORDINATE_COLUMNS, "title"]].tolist() == [
        "10201275523",
        48.85,
        2.35,
        "2012",
    ]
    assert "row 6: the id '1.234568E+19' has lost digits" in table.problems[0]
    assert "row 7: lat '#REF!'" in table.problems[1]
    assert "'Videos' was read" in table.notes[0]


def test_read_items_converts_parquet_column_types(tmp_path):
    frame = pd.DataFrame(
        {
            "id": [10201275523.0, 2.0],
            "lat": [48.85, None],
            "lon": [2.35, None],
            "user": pd.Categorical(["ann", None]),
            "tags": [["sea", "sun"], []],
        }
    )
    frame.set_index("id").to_parquet(tmp_path / "items.parquet")
    table = read_items(tmp_path / "items.parquet")
    assert get_rows(table, *COORDINATE_COLUMNS, "user", "tags") == [
        ("10201275523", 48.85, 2.35, "ann", "sea,sun")
    ]
    assert table.without_position == 1


@pytest.mark.parametrize("name", ["items.jsonl", "items.json"])
def test_read_items_parses_json_lines(tmp_path, name):
    valid_record = {"id": 12345678901234567890, "lat": 48.85, "lng": "2.35", "tags": ["sea", "sun"]}
    text = json.dumps(valid_record) + '\n\n{"id": "b", "lat": null}\n{"id": \n[1]\n' + "[" * 10_000
    table = read_items(write_text_file(tmp_path, text, name))
    assert table.frame.loc[1, ["id", "lon", "tags"]].tolist() == [
        str(valid_record["id"]),
        2.35,
        "sea,sun",
    ]
    assert [problem.split(", row ")[1][0] for problem in table.problems] == ["4", "5", "6"]
    assert table.without_position == 1


@pytest.mark.parametrize("name", ["items.jsonl", "items.json"])
def test_read_items_parses_json_array_and_rejects_empty_file(tmp_path, name):
    text = json.dumps([{"id": "a", "lat": 48.85, "lon": 2.35}], indent=2)
    assert get_rows(read_items(write_text_file(tmp_path, text, name)), *COORDINATE_COLUMNS) == [
        ("a", 48.85, 2.35)
    ]
    with pytest.raises(InputError, match=name):
        read_items(write_text_file(tmp_path, "", name))


def test_is_table_recognizes_file_names():
    tables = ["a.CSV", "a.tsv.gz", "a.xlsx", "placing-2013-latlng", "yfcc100m_dataset.bz2"]
    other_names = ["a.mp4", "a.jpg", "videos", "latlng.mov"]
    assert [name for name in tables + other_names if is_table(Path(name))] == tables
