import csv
import re
import subprocess
import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from geobaseline.corpus.scrub import scrub_tags, scrub_text

COORDINATE_TEXTS = [
    "geo:lat=48.858370 geo:lon=2.294481",
    "geo:lat=34902638",
    "GEO:LONG=-76",
    "geolat43702714",
    "geolon5",
    "lat4885lon229",
    "lat=48.9&lng=2.3",
    "Latitude: 48.85 Longitude: 2.29",
    "lat 48 lon 2",
    "48.000, 2.294",
    "48,000 2,294",
    "GPS 48 51 30 2 17 40",
    "широта 55.75 долгота 37.61",
    "Breitengrad: 48,14 Längengrad: 11,58",
    "114.25453e 22.17752s",
    "114.254, 22.177",
    "48.858370",
    "48.8583, 2.2944",
    "48.85, 2.29",
    "48.9,2.3",
    "-33.86 151.21",
    "−33.8688, 151.2093",
    "40.2016, -74.1999",
    "48,85837 2,29448",
    "48,85837, 2,29448",
    "48,85; 2,29",
    "48,8583N",
    "+48.8583+002.2944",
    "48.8583_2.2944",
    "48.85°N 2.29°E",
    "48.85° N",
    "N48.858 E2.294",
    "48N 2E",
    "48°N",
    "48°51'30\"N 2°17'40\"E",
    "48° 51′ 30.1″ N, 2° 17′ 40.2″ E",
    "48º51’30”",
    "48&deg;51&#39;30&quot;N",
    "N 48° 51.500 E 002° 17.667",
    "N 48 51.500 E 002 17.667",
    "N48°51.500'",
    "48 51 30 N 2 17 40 E",
    "48:51:30N 2:17:40E",
    "48d51m30sN 2d17m40sE",
    "48 deg 51' 30.00\" N",
    "48 degrees 51 minutes north",
    "39°3931n8°4928w",
    "485130N0021740E",
    "4851N 00217E",
    "n485130e021740",
    "４８．８５８３，２．２９４４",
    "北緯35度41分22秒 東経139度41分30秒",
    "geo:48.85,2.29",
    "https://www.google.com/maps/@48.8583,2.2944,17z",
    "http://maps.google.com/?ll=48.85%2C2.29&z=5",
    "https://www.openstreetmap.org/#map=17/48.85/2.29",
    "https://osm.org/go/0BOd2jSc",
    "goo.gl/maps/AbCdEf",
    "https://maps.app.goo.gl/AbCdEf",
    "https://example.org/view?p=48.85_2.29",
    "8FW4V75V+8Q",
    "V75V+8Q",
    "geohash u09tunq",
    "geo:hash=u09tunq",
    "geohashu09tunq",
    "///index.home.raft",
    "31U 448251 5411932",
    "31UDQ4825111932",
    "TQ 301 805",
    "gridref:tq3080",
    "locator JN18du",
]

ORDINARY_TEXTS = [
    "2012",
    "28.06.2013",
    "02.-04.07.2010",
    "2016-12-31T12:30:04.485279+10:00",
    "SPb_12.2016_78",
    "08122007",
    "f/2.8",
    "18-55mm f/3.5-5.6",
    "efs55250mmf456is",
    "IMG_0959",
    "DSC01234.JPG",
    "P1010234",
    "route66",
    "75007",
    "110001",
    "SW1A 1AA",
    "90210-1234",
    "Bazaar 360°",
    "-12.5°C",
    "2º Día",
    "1º e 2º",
    "n°5",
    "20.000 y 40.000",
    "20.000 40.000",
    "Day 47.365",
    "983.020.801.40",
    "10.30 - 11.45",
    "1970s 60w",
    "N95 E71",
    "1/250s",
    "0.25s",
    "5'11\"",
    "long exposure 30s",
    "flat 10001",
    "geotagged",
    "geology",
    "geo:country=france",
    "London 2012",
    "Barcelona 92",
    "5th Ave & W 42nd St",
    "I-95 N",
    "sx230hs",
    "東京タワー",
    "http://www.example.org/blog/2012/05/",
]


@pytest.mark.parametrize("coordinate_text", COORDINATE_TEXTS)
def test_scrub_removes_coordinates_from_text_and_tags(coordinate_text):
    assert scrub_text(f"Tower at {coordinate_text} by night") == "Tower at by night"
    assert scrub_text(coordinate_text) == ""
    assert scrub_tags(f"paris,{coordinate_text},night") == ("paris", "night")


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_scrub_preserves_ordinary_text(text):
    assert scrub_text(f"Tower  at {text} by night") == f"Tower  at {text} by night"
    assert scrub_tags(f"paris, {text} ,,night") == ("paris", text, "night")


@pytest.mark.parametrize(
    "tags",
    [
        "francegeotaggedgeolat43404168geolon5515899,paris",
        "48.85,paris,2.29",
        "48,85837,2,29448,paris",
        "48°,51',30\"n,paris",
        "2294481,48858370,paris",
        "11425453e,paris,2217752s",
        "n4885837,paris,e229448",
        "8fw4v75v8q,paris",
        "httpmapsgooglecommapsll4885830229450,paris",
    ],
)
def test_scrub_tags_removes_split_and_unpunctuated_coordinates(tags):
    assert scrub_tags(tags) == ("paris",)


def test_scrub_tags_preserves_adjacent_tags():
    tags = "2011,2012,geo:lat=48858370,365,20120528,d7000"
    assert scrub_tags(tags) == ("2011", "2012", "365", "20120528", "d7000")


@given(
    st.floats(-90, 90),
    st.floats(-180, 180),
    st.integers(2, 14),
    st.sampled_from(["{}, {}", "{} {}", "({};{})", "@{},{}", "lat {} lon {}", "{}/{}"]),
)
def test_scrub_removes_any_decimal_coordinates(lat, lon, decimals, template):
    values = f"{lat:.{decimals}f}", f"{lon:.{decimals}f}"
    assume(not all(value.endswith(".000") for value in values))  # Thousands: "20.000 40.000".
    coordinate_text = template.format(*values)
    assert not re.search(r"\d", scrub_text(f"Taken here: {coordinate_text}."))
    assert not re.search(r"\d", "".join(scrub_tags(f"sea,{coordinate_text}")))


@given(
    st.lists(st.sampled_from([*COORDINATE_TEXTS, *ORDINARY_TEXTS, *"0123456789.,-°'NE  "])).map(
        "".join
    )
)
def test_scrub_is_idempotent(text):
    assert scrub_text(scrub_text(text)) == scrub_text(text)
    assert scrub_tags(",".join(scrub_tags(text))) == scrub_tags(text)


@pytest.mark.parametrize("name", ["flickr/train.csv", "photos/train.csv"])
def test_scrub_tags_removes_coordinate_digits_from_real_data(shared, name):
    leaks_before = leaks_after = 0
    with (shared / "data" / name).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            digits = [re.sub(r"\D", "", row[axis])[:5] for axis in ("lat", "lon")]
            if min(map(len, digits)) == 5:
                leak = re.compile(r"(?<!\d)({}|{})".format(*digits))
                leaks_before += bool(leak.search(row["tags"]))
                leaks_after += bool(leak.search(",".join(scrub_tags(row["tags"]))))
    assert leaks_before > 20
    assert leaks_after == 0


def test_scrub_does_not_import_pandas():
    imports = "import sys, geobaseline.corpus.scrub, geobaseline.corpus.coordinates"
    code = f"{imports}; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
