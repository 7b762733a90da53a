"""Reads Flickr metadata: XML responses of the Flickr API, and YFCC100M files."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import limits, yfcc
from geobaseline.corpus.tables.builder import NumberedRow, TableBuilder, convert_to_text
from geobaseline.corpus.tables.columns import TableSchema
from geobaseline.corpus.tables.streams import open_file

PHOTO_PAGE_URL = "https://www.flickr.com/photos/"
LICENCES = {
    "0": "All rights reserved",
    "1": "CC BY-NC-SA 2.0",
    "2": "CC BY-NC 2.0",
    "3": "CC BY-NC-ND 2.0",
    "4": "CC BY 2.0",
    "5": "CC BY-SA 2.0",
    "6": "CC BY-ND 2.0",
    "7": "No known copyright restrictions",
    "8": "United States Government work",
    "9": "CC0 1.0",
    "10": "Public Domain Mark 1.0",
}

_COLUMN_NAMES = (
    "id",
    "lat",
    "lon",
    "user",
    "title",
    "tags",
    "description",
    "home",
    "licence",
    "credit",
)
_COLUMN_INDEXES = {name: index for index, name in enumerate(_COLUMN_NAMES)}


def get_licence_name(code: str) -> str:
    """Return the name of the licence with Flickr's id `code`, or "" if `code` is empty."""
    return LICENCES.get(code, code and f"Flickr licence {code}")


def read_xml(path: Path, schema: TableSchema) -> TableBuilder:
    """Read a row for each photo or video in the `getInfo` or `search` responses at `path`.

    The columns are fixed, so `schema` is unused.
    """
    limits.check_size(path, path.stat().st_size, limits.MAX_LOADED_BYTES)
    builder = TableBuilder(path)
    try:
        builder.add_rows(
            enumerate(map(_parse_photo_element, _iterate_photo_elements(path)), 1), _COLUMN_INDEXES
        )
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(t"{path} cannot be read as XML: {error}.") from None
    if builder.concatenate_batches().frame.empty:
        raise InputError(t"{path} is not a Flickr API response: it has no <photo id=…> element.")
    return builder


def _iterate_photo_elements(path: Path) -> Iterator[ElementTree.Element]:
    """Stream the `<photo>` and `<video>` elements of the XML file at `path`."""
    with open_file(path) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == "err":
                raise InputError(t"{path} is an error from Flickr: {element.get('msg')}.")
            if element.tag in ("photo", "video") and "id" in element.attrib:
                limits.check_size(path, stream.tell(), limits.MAX_LOADED_BYTES)
                yield element
                element.clear()


def _parse_photo_element(photo: ElementTree.Element) -> list[str]:
    """Convert `photo` to a row. `getInfo` uses child elements where `search` uses attributes."""
    attributes = dict(photo.attrib)
    for child in ("location", "owner"):
        if (element := photo.find(child)) is not None:
            attributes = element.attrib | attributes
    lat, lon = attributes.get("latitude", ""), attributes.get("longitude", "")
    if lat == lon == "0":  # `search` returns zeros for missing coordinates.
        lat = lon = ""
    user = attributes.get("nsid") or attributes.get("owner", "")
    tag_elements = photo.findall("tags/tag")
    tags = [tag.text or "" for tag in tag_elements] or attributes.get("tags", "").split()
    return [
        attributes["id"],
        lat,
        lon,
        user,
        photo.findtext("title") or attributes.get("title", ""),
        ",".join(tags),
        photo.findtext("description", ""),
        attributes.get("location", ""),
        get_licence_name(attributes.get("license", "")),
        photo.findtext("urls/url") or (user and f"{PHOTO_PAGE_URL}{user}/{attributes['id']}"),
    ]


def read_yfcc(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the YFCC100M metadata at `path`. The columns are fixed, so `schema` is unused."""
    builder = TableBuilder(path)

    def generate_rows() -> Iterator[NumberedRow]:
        for record in yfcc.read_records(path, on_problem=builder.problems.append):
            coordinates = convert_to_text(record.lat), convert_to_text(record.lon)
            text = record.user, record.title, record.tags, record.description
            yield record.row, (record.id, *coordinates, *text, "", record.licence, record.page_url)

    builder.add_rows(generate_rows(), _COLUMN_INDEXES)
    return builder.concatenate_batches()
