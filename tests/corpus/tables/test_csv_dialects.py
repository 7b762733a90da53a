"""Tests that CSV dialects and encodings give the same rows as the canonical file."""

import gzip

import pytest

from geobaseline.corpus.tables import delimited, read_answers, read_items, read_predictions
from tests.support.tables import get_rows, write_text_file

CANONICAL_CSV = """\
id,lat,lon,title,tags
00006,48.85,-2.5,Café,"sea,sun"
NA,18.75,100.75,Nan,
"""
EXPECTED_ROWS = [("00006", 48.85, -2.5, "Café", "sea,sun"), ("NA", 18.75, 100.75, "Nan", "")]
COLUMNS = ("id", "lat", "lon", "title", "tags")
SEMICOLON_CSV = "id;lat;lon;title;tags\n00006;48,85;-2,5;Café;sea,sun\nNA;18,75;100,75;Nan;\n"

DIALECTS = {
    "clean": CANONICAL_CSV,
    "semicolons and decimal commas": SEMICOLON_CSV,
    "tabs": SEMICOLON_CSV.replace(";", "\t"),
    "title over semicolons": "Table 1;;\n" + SEMICOLON_CSV,
    "id guarded from Excel": CANONICAL_CSV.replace("00006", '="00006"'),
    "bars": SEMICOLON_CSV.replace(";", "|"),
    "sep line": "sep=;\n" + SEMICOLON_CSV,
    "Windows line ends": CANONICAL_CSV.replace("\n", "\r\n"),
    "old Mac line ends": CANONICAL_CSV.replace("\n", "\r"),
    "no last line end": CANONICAL_CSV.rstrip(),
    "other headings": CANONICAL_CSV.replace(
        "id,lat,lon,title", "Video ID,Latitude (deg),LNG,TITLE"
    ),
    "x and y": CANONICAL_CSV.replace("lat,lon", "Y,X"),
    "other order": 'tags,lon,n,title,id,lat\n"sea,sun",-2.5,1,Café,00006,48.85\n'
    ",100.75,2,Nan,NA,18.75\n",
    "stray spaces": ' id , lat, lon, title, tags\n00006 , 48.85, -2.5,\u00a0Café , "sea,sun"\n'
    "NA,18.75 ,100.75,Nan, \n",
    "space before a quoted cell": CANONICAL_CSV.replace(",Café", ', "Café"'),
    "empty rows": "\n" + CANONICAL_CSV.replace("\n", "\n,,,,\n\n  \n"),
    "title": 'Video id, latitude and longitude\n"Made in May,\n2013",,\n\n' + CANONICAL_CSV,
    "total below": CANONICAL_CSV + "Total,67.6,98.25,,\n",
    "comment below": CANONICAL_CSV + "# The end\n",
    "empty columns": CANONICAL_CSV.replace("\n", ",,\n"),
    "commas after the data only": CANONICAL_CSV.replace('"\n', '",,\n'),
    "last cell left off": CANONICAL_CSV.replace("Nan,", "Nan"),
    "two files joined": CANONICAL_CSV.replace("NA,", "id,lat,lon,title,tags\nNA,"),
    "minutes and seconds": CANONICAL_CSV.replace("48.85,-2.5", '48°51\'0"N,"2° 30\' 0"" W"'),
    "hemispheres": CANONICAL_CSV.replace("48.85,-2.5", "48.85 N,2.5 W"),
    "typeset minus": CANONICAL_CSV.replace("-", "−"),
    "one column for both": 'id,Coordinates,title,tags\n00006,"48.85, -2.5",Café,"sea,sun"\n'
    "NA,18.75 100.75,Nan,\n",
    "Exif's hemisphere columns": "id,GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef,title,"
    'tags\n00006,48.85,North,2.5,West,Café,"sea,sun"\nNA,18.75,N,100.75,E,Nan,\n',
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_items_parses_dialect(tmp_path, dialect):
    table = read_items(write_text_file(tmp_path, DIALECTS[dialect]))
    assert get_rows(table, *COLUMNS) == EXPECTED_ROWS
    assert table.without_position == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("title", ["é", "São Paulo", "Ærø", "€5 – “Škoda”", "48°", "plain"])
def test_read_items_detects_encoding_of_small_file(tmp_path, encoding, title):
    path = write_text_file(tmp_path, f"id,lat,lon,title\r\na,1,2,{title}\r\n", encoding=encoding)
    table = read_items(path)
    assert get_rows(table, "id", "title") == [("a", title)]
    assert bool(table.notes) == (encoding == "cp1252" and title != "plain")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_read_items_detects_encoding_after_long_ascii_prefix(tmp_path, encoding):
    text = "id,title\n" + "".join(f"{index},{'x' * 100}\n" for index in range(4000)) + "z,Zürich\n"
    table = read_items(write_text_file(tmp_path, text, encoding=encoding), positions=False)
    assert get_rows(table, "title")[-1] == ("Zürich",)


def test_read_items_decompresses_gzip(tmp_path):
    path = tmp_path / "items.CSV.gz"
    path.write_bytes(gzip.compress(CANONICAL_CSV.encode()))
    assert get_rows(read_items(path), *COLUMNS) == EXPECTED_ROWS


@pytest.mark.parametrize("block_size", [1, 7, 40, 1 << 20])
def test_row_numbers_are_independent_of_block_size(tmp_path, monkeypatch, block_size):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block_size)
    titles = ['"one\n\n""two"",\n3"', "plain", '"a, b"', "5'11\""] * 30
    body = "".join(f"{index},48.85,2.35,{title}\n\n" for index, title in enumerate(titles))
    frame = read_items(write_text_file(tmp_path, "Title\nid,lat,lon,title\n" + body)).strict()
    assert list(frame.index) == list(range(3, 243, 2))
    assert list(frame["title"]) == ['one\n\n"two",\n3', "plain", "a, b", "5'11\""] * 30


def test_read_items_resolves_paths_relative_to_table(tmp_path):
    text = "file,lat,lon\n.\\clips\\a.b.mp4,1,2\n/data/c.mov,1,2\nD:\\d.mp4,1,2\n"
    assert get_rows(read_items(write_text_file(tmp_path, text)), "id", "file") == [
        ("a.b", f"{tmp_path.as_posix()}/clips/a.b.mp4"),
        ("c", "/data/c.mov"),
        ("d", "D:/d.mp4"),
    ]


def test_read_items_ignores_coordinates_of_queries(tmp_path):
    frame = read_items(
        write_text_file(tmp_path, "id,lat,tags\na,junk,sea\nb,,\n"), positions=False
    ).strict()
    assert list(frame["id"]) == ["a", "b"]
    assert " ".join(frame) == "id file user title tags description home licence credit"
    assert set(frame["file"]) == {""}


def test_readers_return_empty_frame_for_header_only(tmp_path):
    path = write_text_file(tmp_path, "id,worker,file,lat,lon\n")
    for read in (read_items, read_answers, read_predictions):
        frame = read(path).strict()
        assert frame.empty
        assert (frame["id"].dtype, frame["lat"].dtype) == ("str", float)


def test_read_answers_applies_defaults(tmp_path):
    table = read_answers(write_text_file(tmp_path, "id,WorkerId,lat,lon\na,007,1,2\n"))
    assert get_rows(table, "worker", "condition", "counted") == [("007", "av", True)]
    assert " ".join(table.frame) == "id worker lat lon condition seconds counted"
    assert table.frame["seconds"].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        'id,worker,lat,lon,condition,seconds,counted,played\na,w,1.5,2,AVT,"1,234",FALSE,0.8\n',
        "id;worker;lat;lon;condition;seconds;counted;played\na;w;1,5;2;avt;1.234;FALSCH;80%\n",
        "id;worker;lat;lon;condition;seconds;counted;played\na;w;1,5;2;avt;1 234,0;0;0,8\n",
    ],
)
def test_read_answers_infers_decimal_mark_from_latitudes(tmp_path, text):
    table = read_answers(write_text_file(tmp_path, text))
    assert get_rows(table, "condition", "seconds", "counted", "played") == [
        ("avt", 1234, False, 0.8)
    ]


def test_read_predictions_treats_empty_coordinates_as_missing(tmp_path):
    path = write_text_file(tmp_path, "id,pred_lat,pred_lon,true_lat\na,1,2,5\nb,,,5\nc,NaN,NA,5\n")
    table = read_predictions(path)
    assert get_rows(table, "id", "lat", "system", "condition") == [("a", 1, "", "")]
    assert table.without_position == 2
    all_rows = read_predictions(path, keep_missing=True).strict()
    assert list(all_rows["lat"].isna()) == [False, True, True]
