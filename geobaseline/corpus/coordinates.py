"""Parses coordinates in common notations: `48.85`, `48,85`, `48.85 N`, `−2°21′08″`, map URLs."""

import re
from typing import Literal
from urllib.parse import unquote_plus

from geobaseline.corpus.coordinate_patterns import HOMOGLYPHS
from geobaseline.corpus.sphere import wrap_longitude

Axis = Literal["latitude", "longitude"]

MAX_DEGREES: dict[Axis, int] = {"latitude": 90, "longitude": 180}
HEMISPHERES: dict[Axis, str] = {"latitude": "NS", "longitude": "EW"}
MAX_TEXT_LENGTH = 4096  # Street view URLs can be 1,000 characters long.

# Directional marks and zero-width characters, which occur in text copied from web pages.
_INVISIBLE_CHARACTERS = dict.fromkeys(
    [0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFEFF]
)

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_HEMISPHERE = r"(?i:north|south|east|west|[NSEW])"
# geopy's pattern is unsuitable: it requires both coordinates and ignores an invalid prefix.
_ANGLE = re.compile(
    rf"""(?P<before>{_HEMISPHERE})?\s*(?P<sign>[+-]?)\s*
    (?P<degrees>{_NUMBER}(?:[eE][+-]\d+)?)
    (?:(?:\s*(?:[°*:d]|deg(?:rees)?)\s*|\s+)
      (?:(?P<minutes>{_NUMBER})
        (?:(?:\s*(?:[':]|(?P<lettered>m))\s*|\s+)
          (?:(?P<seconds>{_NUMBER})\s*(?(lettered)s?|(?:"|'')?))?
        )?
      )?
    )?\s*(?P<after>{_HEMISPHERE})?""",
    re.VERBOSE,
)

_DECIMAL = r"[+-]?\d{1,3}(?:\.\d+)?"
_LAT, _LON = rf"(?P<lat>{_DECIMAL})", rf"(?P<lon>{_DECIMAL})(?![\d.])"
# In order of precedence: a URL's marker is preferred to the centre of its map.
_MAP_URL_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf".*!3d{_LAT}!4d{_LON}",  # Google displays the last location in the URL.
        rf".*?[?&]mlat={_LAT}&mlon={_LON}",  # OpenStreetMap
        rf".*?[?&]sp=point\.{_LAT}_{_LON}",  # Bing
        rf".*?[?&](?:q|query|coordinate|viewpoint|cbll)=(?:loc:)?\s*{_LAT},\s*{_LON}",
        rf".*?/maps/(?:place|search)/\s*{_LAT},\s*{_LON}",  # Google
        rf".*?/@{_LAT},{_LON}",  # Google
        rf".*?[#&]map=[\d.]+/{_LAT}/{_LON}",  # OpenStreetMap
        rf".*?[?&]cp={_LAT}~{_LON}",  # Bing
        rf".*?yandex\..*?[?&]ll={_LON},{_LAT}",
        rf".*?[?&](?:s?ll|center)={_LAT},\s*{_LON}",  # Apple, Google
        rf".*?[?&]lat={_LAT}&lo?ng?={_LON}",
        rf"geo:(?!0,0\?){_LAT},{_LON}",
    )
]
_LABELLED_PAIR = re.compile(
    r"lat(?:itude)?\b[\s:=]*(.+?)[\s,;]+(?:lng|lon(?:g|gitude)?)\b[\s:=]*(.+)", re.I
)
_PAIR_SEPARATOR = re.compile(r"\s*[;/|,]\s*|\s+|(?<=[NSEW])(?=[\d+-])|(?<=[\d°'\"])(?=[EW]\s*\d)")


def normalize_characters(text: str) -> str:
    """Replace the homoglyphs in `text` with keyboard characters, and remove invisible ones."""
    return text if text.isascii() else text.translate(HOMOGLYPHS).translate(_INVISIBLE_CHARACTERS)


def parse_coordinate(text: str, axis: Axis) -> float:
    """Parse `text` as degrees north or east along `axis`, without checking the range.

    Raises:
        ValueError: If `text` is malformed. The message is a predicate, to be appended to the value.
    """
    match = len(text) < 100 and _ANGLE.fullmatch(
        normalize_characters(text).strip().replace(",", ".")
    )
    if not match or (match["before"] and match["after"]):
        raise ValueError("is not a number of degrees")
    hemisphere = (match["before"] or match["after"] or "")[:1].upper()
    if hemisphere not in HEMISPHERES[axis]:
        raise ValueError(f"is marked {hemisphere}, so latitude and longitude may be swapped")
    if hemisphere and match["sign"] == "-":
        raise ValueError(f"has both a minus sign and {hemisphere}: keep one of them")
    *leading_parts, _ = parts = [
        part for part in match.group("degrees", "minutes", "seconds") if part
    ]
    if not all(part.isdigit() for part in leading_parts):
        raise ValueError("is not a number of degrees")
    if any(float(part) > 60 for part in parts[1:]):
        raise ValueError("has more than 60 minutes or seconds")
    from geopy import Point  # Slow to import, and most tables do not need it.

    # geopy would lose the sign of -0°30′, so it is applied here.
    magnitude = Point.parse_degrees(match["degrees"], match["minutes"] or 0, match["seconds"] or 0)
    return -magnitude if match["sign"] == "-" or hemisphere in ("S", "W") else magnitude


def parse_coordinate_pair(text: str) -> tuple[float, float] | None:
    """Parse pasted `text` or a map URL as `(lat, lon)`. Return None if invalid or ambiguous."""
    if len(text) > MAX_TEXT_LENGTH:
        return None
    text = normalize_characters(text).strip()
    if re.match(r"geo:|https?://|[\w.-]+\.[a-z]{2,}/", text, re.IGNORECASE):
        return _parse_map_url(unquote_plus(text))
    text = text.strip("()[]{} ")
    if labelled := _LABELLED_PAIR.fullmatch(text[:200]):
        return _parse_halves(*labelled.groups())
    if len(text) > 100 or re.fullmatch(r"[+-]?\d+,\d+", text):  # 48,85 may be one number.
        return None
    halves = [
        (text[: separator.start()], text[separator.end() :])
        for separator in _PAIR_SEPARATOR.finditer(text)
    ]
    candidates = {_parse_halves(*pair) for pair in halves if _has_matching_notation(*pair)} - {None}
    return candidates.pop() if len(candidates) == 1 else None


def _parse_map_url(url: str) -> tuple[float, float] | None:
    """Return the coordinates in the unquoted `url`, or None if no pattern matches."""
    for pattern in _MAP_URL_PATTERNS:
        if match := pattern.match(url):
            # Panning a map across the antimeridian gives longitudes outside [-180, 180].
            return _parse_halves(match["lat"], f"{wrap_longitude(float(match['lon'])):.15f}")
    return None


def _has_matching_notation(*halves: str) -> bool:
    """Return whether all `halves` have a hemisphere, or none does and their part counts agree."""
    halves = tuple(re.sub(r"deg(rees)?|[eE][+-]\d+$", "", half) for half in halves)
    has_hemisphere = [bool(re.search(_HEMISPHERE, half)) for half in halves]
    component_counts = {len(re.findall(r"\d+(?:[.,]\d+)?", half)) for half in halves}
    return all(has_hemisphere) or (not any(has_hemisphere) and len(component_counts) == 1)


def _parse_halves(first: str, second: str) -> tuple[float, float] | None:
    """Parse `first` and `second` as `(lat, lon)`. Hemisphere letters can reverse their order."""
    if re.search("[EW]", first) and re.search("[NS]", second):
        first, second = second, first
    try:
        lat, lon = parse_coordinate(first, "latitude"), parse_coordinate(second, "longitude")
    except ValueError:
        return None
    return (
        (lat, lon)
        if abs(lat) <= MAX_DEGREES["latitude"] and abs(lon) <= MAX_DEGREES["longitude"]
        else None
    )
