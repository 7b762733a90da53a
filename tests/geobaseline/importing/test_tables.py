"""Importing tables and data frames."""

import re
import unicodedata

import pandas as pd
import pytest

from geobaseline.core.errors import InputError
from geobaseline.importing import add_items, import_items, rows
from tests.support.imports import (
    assert_no_orphan_files,
    read_item_columns,
    write_csv,
    write_photo,
    write_video,
)

TEXT_HEADER = "id,lat,lon,tags"


def test_import_stores_table_idempotently(database_backend, study, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_SIZE", 2)
    lines = ['00006,48.85,2.35,"sea,sun"', "NA,18.75,100.75,Nan", "x';--,40.7,-74,ab"]
    source = write_csv(tmp_path / "a.csv", *lines, header=TEXT_HEADER)
    first, second = import_items(study, source), import_items(study, source)
    assert (first.added, first.already_there, first.problems) == (3, 0, [])
    assert (second.added, second.already_there, second.problems) == (0, 3, [])
    assert read_item_columns(study, "id", "role", "lat", "tags") == [
        ("00006", "main", 48.85, "sea,sun"),
        ("NA", "main", 18.75, "Nan"),
        ("x';--", "main", 40.7, "ab"),
    ]


def test_import_reports_invalid_rows_and_adds_valid_rows(study, tmp_path):
    write_video(tmp_path / "a.mp4", 1)
    (tmp_path / "copy.mp4").write_bytes((tmp_path / "a.mp4").read_bytes())
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    expected_messages = {
        "b,48,2,absent.mp4": "absent.mp4: no such file",
        "c,48,2,page.mp4": "page.mp4: is damaged",
        "d,48,2,copy.mp4": "copy.mp4: item 'a' has the same file",
        "e,48,2,https://example.org/a.mp4": "is a URL",
        "a,48,2,": "duplicate of row 2",
        "f,north,2,": "lat 'north'",
    }
    source = write_csv(tmp_path / "a.csv", "a,48,2,a.mp4", *expected_messages, "z,48,2,")
    result = import_items(study, source)
    assert sorted(read_item_columns(study, "id")) == ["a", "z"]
    assert len(result.problems) == len(expected_messages)
    for (row_number, expected_message), problem in zip(
        enumerate(expected_messages.values(), 3), sorted(result.problems), strict=True
    ):
        assert problem.startswith(f"{source}, row {row_number}: ")
        assert expected_message in problem.replace('"', "'")
    assert_no_orphan_files(study)


def test_import_continues_after_rejected_source(study, tmp_path):
    no_positions = write_csv(tmp_path / "a.csv", "1,x", header="id,tags")
    no_rows = write_csv(tmp_path / "b.csv")
    good = write_csv(tmp_path / "c.csv", "1,48,2,")
    result = import_items(study, no_positions, no_rows, tmp_path / "absent", good)
    assert (result.added, len(result.problems)) == (1, 3)


def test_import_prefers_role_argument_to_role_column(study_factory, tmp_path):
    write_photo(tmp_path / "a.jpg", 1)
    lines = ["a,48,2,a.jpg,Tutorial", "b,48,2,,", "c,48,2,,qualification", "d,48,2,,test"]
    source = write_csv(tmp_path / "a.csv", *lines, header="id,lat,lon,file,role")
    result = import_items(study := study_factory(), source)
    assert dict(read_item_columns(study, "id", "role")) == {"a": "tutorial", "b": "main"}
    assert "needs a file" in result.problems[0] and "role must be one of" in result.problems[1]
    import_items(study := study_factory(), source, role="training")
    assert read_item_columns(study, "role") == ["training"] * 4
    with pytest.raises(InputError, match=r"role must be one of .*, got 'test'"):
        import_items(study, source, role="test")


def test_import_reports_conflicting_rows_without_updating(study, tmp_path):
    header = "id,lat,lon,file,tags"
    write_photo(tmp_path / "c.jpg", 1)
    write_photo(tmp_path / "d.jpg", 2)
    lines = ["a,48.123456,2,,x", "b,48,2,,x", "c,48,2,c.jpg,", "d,48,2,d.jpg,", "e,48,2,,"]
    import_items(study, write_csv(tmp_path / "a.csv", *lines, header=header))
    before = read_item_columns(study, "id", "lat", "tags", "picture")

    write_photo(tmp_path / "c.jpg", 3)
    (tmp_path / "d.jpg").unlink()
    lines[0], lines[1], lines[4] = "a,48.12346,2,,", "b,48,2,,y", "e,49,2,,"
    result = import_items(study, write_csv(tmp_path / "a.csv", *lines, header=header))
    assert result.already_there == 2  # Rounded coordinates and a deleted original are unchanged.
    differences = [problem.split("differs in its ")[1].split(".")[0] for problem in result.problems]
    assert differences == ["tags", "file", "position"]
    assert read_item_columns(study, "id", "lat", "tags", "picture") == before


def test_import_rejects_table_with_colliding_ids(study, tmp_path):
    first = write_csv(tmp_path / "a.csv", "1,48,2,", "2,49,2,")
    second = write_csv(tmp_path / "b.csv", "1,40,-74,", "2,41,-74,", "3,42,-74,")
    import_items(study, first, role="training")
    (problem,) = import_items(study, second, role="training").problems
    assert "--id-prefix" in problem and read_item_columns(study, "id") == ["1", "2"]
    for added in (3, 0):
        assert import_items(study, second, role="training", id_prefix="b-").added == added
    assert import_items(study, second).added == 3  # Training ids are a separate namespace.


def test_import_shares_prepared_file_between_query_and_training(study, tmp_path):
    """The shared file name is how the query's copy is detected and excluded from training."""
    write_photo(tmp_path / "a.jpg", 1)
    import_items(study, write_csv(tmp_path / "a.csv", "query,48,2,a.jpg"))
    import_items(study, write_csv(tmp_path / "b.csv", "other,48,2,a.jpg"), role="training")
    first, second = read_item_columns(study, "picture")
    assert first == second != ""


def test_import_resolves_paths_from_other_platforms(study, tmp_path):
    directory = tmp_path / "trip"
    names = ["Clips/A.JPG", unicodedata.normalize("NFD", "café.jpg"), "Clips/c.jpg", "d.jpg"]
    for lat, name in enumerate([*names, "e.jpg"]):
        write_photo(directory / name, lat)
    table_paths = [r".\clips\a.jpg", "Café.jpg", r"C:\Users\me\Clips\c.jpg", "/Users/me/trip/d.jpg"]
    lines = (f"{n},48,2,{file}" for n, file in enumerate([*table_paths, r"D:\elsewhere\e.jpg"]))
    (problem,) = import_items(study, write_csv(directory / "a.csv", *lines)).problems
    assert read_item_columns(study, "id") == ["0", "1", "2", "3"]
    assert "row 6" in problem and "no such file" in problem


def test_import_rejects_ambiguous_case_insensitive_path(study, tmp_path):
    write_photo(tmp_path / "ab.jpg", 1)
    write_photo(tmp_path / "AB.jpg", 2)
    if len(list(tmp_path.glob("*.jpg"))) == 1:
        pytest.skip("this file system ignores letter case")
    import_items(study, write_csv(tmp_path / "a.csv", "1,48,2,Ab.jpg", "2,48,2,AB.jpg"))
    assert read_item_columns(study, "id") == ["2"]


def test_import_resolves_paths_with_find_file(study, tmp_path):
    uploaded = write_photo(tmp_path / "uploads/a.jpg", 1)
    source = write_csv(tmp_path / "a.csv", "a,48,2,clips/a.jpg", "b,48,2,")
    import_items(study, source, find_file=lambda _: str(uploaded))
    assert {id: bool(file) for id, file in read_item_columns(study, "id", "picture")} == {
        "a": 1,
        "b": 0,
    }


def test_add_items_accepts_notebook_data_frames(database_backend, study):
    old = pd.DataFrame({"id": [1], "lat": [48.0], "lon": [2], "tags": [["sea", "sun"]]})
    new = pd.DataFrame({"id": [2, 3], "lat": [40, None], "lon": [-74, 0], "title": ["a\0b", None]})
    add_items(study, old)
    result = add_items(study, pd.concat([old, new]))  # Its index has 0 twice.
    assert read_item_columns(study, "id", "tags", "title") == [
        ("1", "sea,sun", ""),
        ("2", "", "ab"),
    ]
    assert result.problems == ["The data frame, row 2: it has a longitude but no latitude."]
    with pytest.raises(InputError, match="no row has an item"):
        add_items(study, old.head(0))
    with pytest.raises(InputError, match="has no lat"):
        add_items(study, old.rename(columns={"lat": "height"}))


@pytest.mark.parametrize(
    ("name", "added", "position"),
    [
        ("flickr-getinfo-video.xml", 1, r'latitude="{lat}"\s+longitude="{lon}"'),
        ("placing-2011-truth.txt", 5347, r"{id}\D*;{lat};{lon}"),
        ("placing-2013-latlng", 60, r"{id} {lat} {lon}"),
        ("placing-2013-metadata.csv", 60, r"{id} {lat} {lon}"),
        ("yfcc100m-23-columns.tsv", 91, r"{id}\t(.*?\t){{9}}{lon}\t{lat}\t"),
        ("yfcc100m-25-columns.tsv", 60, r"{id}\t(.*?\t){{10}}{lon}\t{lat}\t"),
    ],
)
def test_import_reads_real_dataset_files(shared, study, name, added, position):
    directory = shared / "data/formats"
    result = import_items(study, directory / name, role="training")
    assert (result.added, result.problems) == (added, [])
    text = (directory / name.replace("metadata.csv", "latlng")).read_text(encoding="utf-8")
    number_pattern = r"(-?[\d.]+([eE]-\d+)?)"
    for id, lat, lon in read_item_columns(study, "id", "lat", "lon")[:50]:
        match = re.search(
            position.format(
                id=id, lat=f"(?P<lat>{number_pattern})", lon=f"(?P<lon>{number_pattern})"
            ),
            text,
        )
        assert (float(match["lat"]), float(match["lon"])) == (lat, lon)
