import pytest
from geopy import Point
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.corpus.coordinates import parse_coordinate, parse_coordinate_pair

latitudes, longitudes = st.floats(-90, 90), st.floats(-180, 180)


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("48.85", 48.85),
        ("+48,85", 48.85),
        ("−48.85", -48.85),
        ("– 48.85°", -48.85),
        ("48.85 N", 48.85),
        ("48.85s", -48.85),
        ("S 48.85", -48.85),
        ("48.85° south", -48.85),
        ("48°51'", 48.85),
        ("48º 51′ 36″ S", -48.86),
        ("48°51'36''", 48.86),
        ("48 51 36 N", 48.86),
        ("48 51 36S", -48.86),
        ("48:51:36", 48.86),
        ("48d51m36sN", 48.86),
        ("48d51m36s", 48.86),
        ("48 deg 51' 36.00\" N", 48.86),
        ("N 48° 51,6'", 48.86),
        ("-0°30'", -0.5),
        ("5e-05", 0.00005),
        ("\u200e４８．８５", 48.85),
    ],
)
def test_parse_coordinate_accepts_notation(text, degrees):
    assert parse_coordinate(text, "latitude") == pytest.approx(degrees)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Paris", "not a number"),
        ("inf", "not a number"),
        ("48.85 2.35", "not a number"),
        ("48.85.1", "not a number"),
        ("N 48 S", "not a number"),
        ("2.35 E", "swapped"),
        ("-48.85 S", "both a minus sign and S"),
        ("48°75'", "more than 60"),
    ],
)
def test_parse_coordinate_rejects_invalid_latitude(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_coordinate(text, "latitude")


@pytest.mark.parametrize(
    "text",
    [
        "48.86, -2.3",
        "(48.86,-2.3)",
        "48.86 −2.3",
        "48,86; -2,3",
        "48,86, -2,3",
        "48,86 -2,3",
        "48.86N 2.3W",
        "48.86N2.3W",
        "48.86 N, 2.3 W",
        "N 48.86 W 2.3",
        "2.3° W, 48.86° N",
        "48°51'36\"N 2°18'0\"W",
        "48°51′36″N 2°18′W",
        "N 48° 51.600 W 002° 18.000",
        "48 51 36 N 2 18 0 W",
        "lat: 48.86, lng: -2.3",
        "geo:48.86,-2.3;u=35",
        "geo:0,0?q=48.86,-2.3(Here)",
        "https://www.google.com/maps/@48.86,-2.3,15z",
        "https://www.google.com/maps/place/X/@48.1,-2.9,9z/data=!3m1!4b1!8m2!3d48.86!4d-2.3",
        "https://www.google.com/maps/search/?api=1&query=48.86%2C-2.3",
        "maps.google.com/?q=48.86,+-2.3",
        "https://www.openstreetmap.org/#map=12/48.86/-2.3",
        "https://www.openstreetmap.org/#map=12/48.86/357.7",
        "https://www.openstreetmap.org/?mlat=48.86&mlon=-2.3#map=5/40/0",
        "https://maps.apple.com/?ll=48.86,-2.3&q=Pin",
        "https://maps.apple.com/place?coordinate=48.86%2C-2.3",
        "https://www.bing.com/maps?cp=48.86%7E-2.3&lvl=11",
        "https://yandex.com/maps/?ll=-2.3%2C48.86&z=10",
    ],
)
def test_parse_coordinate_pair_accepts_text_and_map_urls(text):
    assert parse_coordinate_pair(text) == pytest.approx((48.86, -2.3))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Paris",
        "48.86",
        "48,86",
        "48° 51'",
        "95, 2",
        "48.86, 200",
        "10 Downing Street",
        "https://maps.app.goo.gl/AbCdEf",
        "1 " * 5000,
    ],
)
def test_parse_coordinate_pair_returns_none_for_invalid_text(text):
    assert parse_coordinate_pair(text) is None


@given(latitudes, longitudes)
def test_parse_coordinate_pair_preserves_precision(lat, lon):
    assert parse_coordinate_pair(f"{lat!r}, {lon!r}") == (lat, lon)


@given(latitudes, longitudes)
def test_parse_coordinate_pair_accepts_geopy_format(lat, lon):
    lat, lon = round(lat, 5), round(lon, 5)
    for text in (Point(lat, lon).format(), Point(lat, lon).format_unicode()):
        assert parse_coordinate_pair(text) == pytest.approx((lat, lon), abs=1e-6)


@given(st.text("0123456789 .,-°'\"NSEWe+:"))
def test_parse_coordinate_pair_returns_valid_range_or_none(text):
    coordinates = parse_coordinate_pair(text)
    assert coordinates is None or (abs(coordinates[0]) <= 90 and abs(coordinates[1]) <= 180)
