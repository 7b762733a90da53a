"""Reads landmarks.txt, the single list of landmarks for both the gazetteer and the atlas."""

from importlib.resources import files

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def read_landmark_table() -> pa.Table:
    """Return all rows of landmarks.txt, whose header comment describes the columns."""
    content = files("geobaseline.corpus.gazetteer").joinpath("landmarks.txt").read_bytes()
    lines = [line for line in content.splitlines(keepends=True) if not line.startswith(b"#")]
    return csv.read_csv(
        pa.BufferReader(b"".join(lines)), parse_options=csv.ParseOptions(delimiter=";")
    )


def read_landmark_entries() -> pa.Table:
    """Return the landmarks that have `names`, with the columns of `read_geonames` and a radius."""
    landmarks = read_landmark_table()
    landmarks = landmarks.filter(pc.not_equal(landmarks["names"], ""))
    names, row_count = pc.split_pattern(landmarks["names"], "|"), len(landmarks)
    return pa.table(
        {
            "name": pc.list_element(names, 0),
            "alternatenames": names,
            "latitude": landmarks["lat"],
            "longitude": landmarks["lon"],
            "countrycode": landmarks["country"],
            "admin1code": [""] * row_count,
            "population": [0] * row_count,
            "kind": ["sight"] * row_count,
            "radius_km": landmarks["radius_km"],
        }
    )
