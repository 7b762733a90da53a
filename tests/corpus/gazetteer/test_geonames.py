"""Tests of reading a GeoNames dump."""

import zipfile

import platformdirs
import pytest

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.gazetteer.geonames import read_dump
from tests.support.text_systems import fit_system, measure_error_km


def make_dump_row(
    geoname_id,
    name,
    lat,
    lon,
    code="P.PPL",
    country="DE",
    admin1="02",
    alternate_names="",
    population="",
):
    """Return one line of a dump. `code` is the feature class and code, joined by a period."""
    fields = [geoname_id, name, name, alternate_names, lat, lon, *code.split(".")]
    fields += [country, "", admin1, "", "", "", population, "", 0, "", "2026-01-01"]
    return "\t".join(map(str, fields)) + "\n"


DUMP = "".join(
    [
        make_dump_row(90000001, '"Quoted" Hill', 47.5, 11.1, "T.HLL"),
        make_dump_row(90000002, "None", -22.5, 17.0, country="NA", admin1="21"),
        make_dump_row(
            90000003, "Partnachklamm", 47.469, 11.119, "T.GRGE", alternate_names="Partnach Gorge"
        ),
        make_dump_row(2951839, "Freistaat Bayern", 49.0, 11.5, "A.ADM1", alternate_names="Baijeri"),
        make_dump_row(2921044, "Federal Republic of Germany", 51.5, 10.5, "A.PCLI", admin1="00"),
        make_dump_row(
            2867714, "Munich", 48.137, 11.575, alternate_names="Minga", population=1600000
        ),
        make_dump_row(90000004, "Open Sea Ridge", 0.0, -30.0, "U.RDGU", country="", admin1=""),
    ]
)


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")


def write_zip(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return path


def test_read_dump_preserves_quotes_and_null_like_names(tmp_path):
    rows = read_dump(
        write_zip(tmp_path / "DE.zip", readme="About", DE=DUMP), ignore_progress
    ).to_pylist()
    assert [(row["name"], row["countrycode"], row["kind"]) for row in rows[:2]] == [
        ('"Quoted" Hill', "DE", "other"),
        ("None", "NA", "town"),
    ]


def test_read_dump_accepts_crlf_and_bom(tmp_path):
    (tmp_path / "plain.txt").write_bytes(DUMP.encode())
    (tmp_path / "windows.txt").write_bytes(DUMP.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_dump(tmp_path / "windows.txt", ignore_progress) == read_dump(
        tmp_path / "plain.txt", ignore_progress
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("items.csv", "id,lat,lon\n1,2,3\n", "not a GeoNames dump"),
        ("empty.txt", "", "not a GeoNames dump"),
        ("broken.zip", DUMP, "not a GeoNames dump"),
        ("short.txt", DUMP + "7\tHalf a row\n", "Row #8"),
        ("far.txt", DUMP + make_dump_row(7, "Nowhere", 95, 0), "row 8: the latitude"),
        ("blank.txt", make_dump_row(7, "Nowhere", 5, ""), "row 1: the longitude"),
    ],
)
def test_load_gazetteer_reports_file_and_cause_for_invalid_dump(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_gazetteer(tmp_path / name)
    assert not list(tmp_path.rglob("*.arrow"))


def test_load_gazetteer_rejects_missing_dump_and_multi_table_archive(tmp_path):
    with pytest.raises(InputError, match="no GeoNames dump"):
        load_gazetteer(tmp_path / "absent.zip")
    with pytest.raises(InputError, match="exactly one GeoNames table, got 2"):
        load_gazetteer(write_zip(tmp_path / "two.zip", DE=DUMP, FR=DUMP))


@pytest.mark.slow
def test_dump_adds_entries_for_gazetteer_and_text_systems(tmp_path):
    dump_path = write_zip(tmp_path / "DE.zip", DE=DUMP)
    gazetteer = load_gazetteer(dump_path)

    assert [entry.label for entry in gazetteer.find_entries("Partnach Gorge")] == [
        "Partnachklamm, Bavaria, Germany"
    ]
    assert [entry.label for entry in gazetteer.find_entries("Baijeri")] == ["Bavaria, Germany"]
    assert [
        entry.population for entry in gazetteer.find_entries("Munich") if entry.country == "DE"
    ] == [1600000]
    assert [entry.label for entry in gazetteer.find_entries("Open Sea Ridge")] == ["Open Sea Ridge"]
    assert gazetteer.find_entries("Oslo")
    for name in ("gazetteer", "text"):
        system = fit_system(name, geonames=str(dump_path))
        assert measure_error_km((47.469, 11.119), system, "partnachklamm,germany") < 1
        assert measure_error_km((0, -30), system, "opensearidge") < 1
