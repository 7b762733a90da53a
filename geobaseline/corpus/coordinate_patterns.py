"""Regular expressions for the coordinate notations that occur in uploaders' text.

Every repetition that can backtrack is bounded, so a search is linear in the length of the text.
"""

import re

# A `str.translate` table from typographic and full-width characters to one keyboard character each.
HOMOGLYPHS = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    ord(character): plain
    for plain, characters in {
        "-": "−‐‑‒–—―﹣",
        "°": "º˚∘",
        "'": "′’‘´ʹʼ",
        '"': "″”“„ʺ¨",
        ".": "٫",
        " ": "\u00a0\u2009\u202f\u3000",
    }.items()
    for character in characters
}


def _compile_alternatives(*patterns: str) -> re.Pattern[str]:
    """Compile a case-insensitive expression that matches any of `patterns`."""
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_START = r"(?<![a-z\d])"
_END = r"(?![a-z\d])"
_NUMBER_START = r"(?<!\d)(?<!\d\.)"
_GAP = r"[\s,]{0,3}"  # Commas too, since coordinates can be split over several tags.
_PAIR_SEPARATOR = r"(?:[\s,;/|_~x]|%2C|and){0,5}"
_NUMBER = r"(?:\d{1,3},\d{1,20}|\d{1,20}(?:\.\d{1,20})?)"
_INTEGER_DEGREES = r"(?:1[0-7]\d|180|0?\d?\d)"
_DEGREE = r"\s?(?:°|&deg;|&#176;|度|deg(?:rees?)?\.?|d(?=\s?\d{1,2}['m]))"
_MINUTE = r"\s?(?:'|&#0?39;|分|min(?:utes?)?\.?|m(?=\s?\d))"
_SECOND = r"""\s?(?:"|''|&quot;|秒|sec(?:onds?)?\.?|s(?=\s?[nsew]\b))"""
_COMPASS = r"(?:north|south|east|west|[nsew])"
_HEMISPHERE_PREFIX = (
    rf"(?:{_START}(?:[nsew]|(?-i:[NSEW])\s)|[北南東东西][緯纬経经]\s?)?(?:{_START}[+-])?"
)
_HEMISPHERE_SUFFIX = (
    rf"(?:\s?°)?(?:{_COMPASS}(?![a-z])|\s(?:north|south|east|west|(?-i:[NSEW])){_END})?"
)
_MINUTES_AND_SECONDS = rf"{_GAP}{_NUMBER}{_MINUTE}(?:{_GAP}{_NUMBER}{_SECOND})?"
# Up to three numbers, with or without the signs for degrees, minutes and seconds.
_ANGLE = (
    rf"(?>{_NUMBER})(?:{_DEGREE})?"
    rf"(?:[\s:.*-]{{0,2}}(?>{_NUMBER})(?:{_SECOND}|{_MINUTE})?){{0,2}}"
)

_LABEL = r"(?:lat(?:itud[eo]?)?|lng|lon(?:g(?:itud[eo]?)?)?)"
_LABELLED = (
    # geo:lat=48.8583, and geolat488583 as Flickr stores it
    rf"(?:geo|gps)[:_.]?{_LABEL}[\s:=]{{0,3}}[+-]?{_NUMBER}{_HEMISPHERE_SUFFIX}",
    rf"(?<![a-z]){_LABEL}[\s:=.\"']{{0,4}}[nsew]?[+-]?"
    rf"(?:\d{{1,3}}(?:[.,]\d{{2,20}}|{_DEGREE}(?:{_MINUTES_AND_SECONDS})?)|\d{{5,20}}){_HEMISPHERE_SUFFIX}",
    rf"(?<![a-z])lat(?:itude)?[\s:=]{{0,3}}[+-]?{_ANGLE}{_HEMISPHERE_SUFFIX}[\s,;&]{{0,3}}"
    rf"{_LABEL}[\s:=]{{0,3}}[+-]?{_ANGLE}{_HEMISPHERE_SUFFIX}",
    rf"(?<![a-z])(?:lat|lon|lng|latitude|longitude)\s?[:=]\s?[+-]?{_NUMBER}{_HEMISPHERE_SUFFIX}",
    r"gps[\s:=]{1,3}(?:[+-]?\d{1,3}[\s,]{1,2}){3,5}[+-]?\d{1,3}(?!\d)",
    rf"geo:[+-]?{_NUMBER}(?:,[+-]?{_NUMBER})?",
    rf"{_START}(?:gps|geo|coord(?:inate)?s?|latlo?ng?|geo(?:rss)?:point)[:=]?\d{{6,40}}",
)

_SEXAGESIMAL = (
    # 48°51'30"N 2°17'40"E, 48 51 30 N 2 17 40 E, 485130N0021740E; but not "1970s 60w"
    rf"{_START}(?!(?:19|20)?\d0s){_ANGLE}\s?(?:north|south|[ns]){_PAIR_SEPARATOR}{_ANGLE}\s?"
    rf"(?:east|west|[ew]){_END}",
    # N 48 51.500 E 002 17.667; but not the phones "N95 E71"
    rf"{_START}[ns]\s?(?!\d\d?[\s,]{{1,2}}[ew]){_ANGLE}{_PAIR_SEPARATOR}[ew]\s?{_ANGLE}",
    rf"{_HEMISPHERE_PREFIX}{_NUMBER_START}{_INTEGER_DEGREES}{_DEGREE}{_MINUTES_AND_SECONDS}{_HEMISPHERE_SUFFIX}",
    rf"{_HEMISPHERE_PREFIX}{_NUMBER_START}(?:{_INTEGER_DEGREES}°\d\d[\d.'\"]{{0,12}}|\d{{5,20}}°){_HEMISPHERE_SUFFIX}",
    rf"{_NUMBER_START}{_INTEGER_DEGREES}(?:[.,]\d{{1,20}})?{_DEGREE}(?:\s\d[\d.]{{0,8}}){{0,2}}"
    rf"(?:{_COMPASS}|\s(?:north|south|east|west|(?-i:[NSEW]))){_END}",
    rf"(?:{_START}[nsew]|{_START}(?-i:[NSEW])\s|[北南東东西][緯纬経经]\s?)"
    rf"{_INTEGER_DEGREES}(?:[.,]\d{{1,20}})?{_DEGREE}",
)

# Follows the first separator of a pair, and rules out two round thousands: "20.000 40.000".
_NOT_THOUSANDS = r"(?!000\b\D{1,4}\d{1,3}[.,]000\b)"

_DECIMAL = (
    # A pair: 48.85, 2.29 or 48,858 2,294 or +48.85+002.29; but not "20.000 40.000" or "f/1.8, 2.8"
    rf"{_HEMISPHERE_PREFIX}{_NUMBER_START}(?<![$€£])"
    rf"(?:{_INTEGER_DEGREES}\.{_NOT_THOUSANDS}\d{{2,20}}+|\d\d?,{_NOT_THOUSANDS}\d{{3,20}}+){_HEMISPHERE_SUFFIX}"
    rf"(?:{_PAIR_SEPARATOR}-?|\+){_HEMISPHERE_PREFIX}(?<!\d){_INTEGER_DEGREES}[.,]\d{{2,20}}+(?!\.\d){_HEMISPHERE_SUFFIX}",
    rf"{_START}(?<![./])-?\d\d(?:\.\d{{1,20}},\s?|,\d\d[,;]?\s)-?{_INTEGER_DEGREES}[.,]\d{{1,20}}{_END}(?!\.\d)",
    # One number too precise to be anything else; but not 12.2016, 1.05.2011 or 12:30:04.485279
    rf"{_HEMISPHERE_PREFIX}{_NUMBER_START}(?<!\d:){_INTEGER_DEGREES}\.(?!(?:19|20)\d\d(?!\d))\d{{4,}}+(?!\.\d){_HEMISPHERE_SUFFIX}",
    rf"{_HEMISPHERE_PREFIX}{_NUMBER_START}{_INTEGER_DEGREES}[.,]\d{{2,20}}(?=\s?°(?!\s?[cf]\b)|n\b|\s?(?-i:[NSEW])\b){_HEMISPHERE_SUFFIX}",
    rf"{_START}(?-i:[NSEW])\s?{_INTEGER_DEGREES}[.,]\d{{3,20}}(?!\.\d)",
)

_PLUS_CODE_DIGIT = "[2-9cfghjmpqrvwx]"
_GRID_CODES = (
    # Plus code
    rf"(?!\d+\+\d+\b)(?:{_PLUS_CODE_DIGIT}{{2}}){{2,4}}\+{_PLUS_CODE_DIGIT}{{2,5}}{_END}",
    rf"\d\d?\s?[c-x]{_GAP}e?\s?\d{{6,7}}\s?m?e?{_GAP}n?\s?\d{{7}}(?:\s?m?n)?{_END}",  # UTM
    rf"\d\d?[c-x]\s?[a-z]{{2}}\s?(?:\d{{4}}\s?\d{{4}}|\d{{5}}\s?\d{{5}}){_END}",  # MGRS
    # The British national grid
    rf"(?-i:[HNST][A-HJ-Z])\s?(?:\d{{3}}\s\d{{3}}|\d{{4}}\s\d{{4}}|\d{{5}}\s?\d{{5}}){_END}",
    r"(?<![:/])///\w{1,30}\.\w{1,30}\.\w{1,30}",  # what3words
)
_LABELLED_GRID_CODES = (
    r"geo:?hash(?:[:=]\s?[a-z\d]{4,12}|[\s,]?(?=[a-z]{0,11}\d)[a-z\d]{4,12})",
    r"(?:maidenhead|locator|qth)[\s:=]{0,2}[a-r]{2}\d\d(?:[a-x]{2})?",
    r"(?:w3w|what3words)[:=]\s?\w{1,30}\.\w{1,30}\.\w{1,30}",
    r"(?:osgb(?:36)?|grid\s?ref(?:erence)?)[\s:=]{0,2}[a-z]{2}\s?\d[\d ]{2,10}\d",
)

# Each group is tried only where one of its patterns could begin, which is several times faster.
COORDINATES = _compile_alternatives(
    rf"(?=ge|gp|gr|l[aon]|co|ma|qt|w[3h]|os)(?:{'|'.join(_LABELLED + _LABELLED_GRID_CODES)})",
    r"(?:(?<!\d)|(?=\D))(?=(?:[nsew北南東东西][\s緯纬経经]{0,2})?[+-]?\d)"
    rf"(?:{'|'.join(_SEXAGESIMAL + _DECIMAL)})",
    r"(?=[шдb緯纬経经]|lä)(?:широта|долгота|(?:breiten?|längen?)grad|[緯纬経经]度)"
    r"[\s:=]{0,3}[+-]?\d{1,3}[.,]\d{1,20}",
    rf"{_START}(?=[a-z]{{0,2}}\s?\d|[a-z\d]{{4,8}}\+|///)(?:{'|'.join(_GRID_CODES)})",
)

URL = _compile_alternatives(
    r"(?:https?://|(?<![\w.-])(?:[a-z\d-]{1,30}\.){1,4}[a-z]{2,5}/)(?:[^\s<>\",]|,(?=[+-]?\d))++"
)
# Shortened map URLs contain no digits, but still resolve to the exact location.
MAP_URL = _compile_alternatives(
    r"[/.]maps?[./?]|^maps\.|openstreetmap\.|osm\.org|wikimapia|geohack|geohash|plus\.codes",
    r"w3w\.co|what3words|mapy\.c|waze\.com|loc\.alize\.us",
    r"lat(?:itude)?=|\d\.\d{1,20}(?:[,;/_~+-]|%2C|%20){1,3}\d{1,3}\.\d|\d\.\d{4}",
)

# Flickr removes punctuation from tags. These patterns apply only to a complete tag.
COORDINATE_TAG = _compile_alternatives(
    rf"[+-]?{_INTEGER_DEGREES}\.(?!(?:19|20)\d\d$)\d{{2,20}}",
    r"\d{6,20}[nsew]|[nsew]\d{6,20}",
    r"(?:http|www).{0,60}map.{0,200}\d{5}.*",
    rf"(?=.*\d[a-z])(?=.*[a-z]\d)[2-9c]{_PLUS_CODE_DIGIT}{{9,10}}",
)
DATE = _compile_alternatives(
    r"(?:19|20)?\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])",
    r"(?:[0-3]\d){2}(?:19|20)\d\d",
    r"(?:(?:1[5-9]|20)\d\d){2}",
)

# Fast prefilters. Any text that contains coordinates matches at least one of them.
SYMBOL_PREFILTER = re.compile(
    r"[\d=:/+°度](?:(?<=\D)|[.,]\d|\d{4}|\s?(?:deg|&|north|south|d\s?\d|[ns](?![a-z]))"
    r"|[\s*]\d|(?<=[ns]\d)\d{3})",
    re.IGNORECASE,
)
LABEL_PREFILTER = re.compile(
    r"lat(?:itude)?[ \d]|geol|geohash|gps|osgb|grid|locator|maidenhead|qth"
)
