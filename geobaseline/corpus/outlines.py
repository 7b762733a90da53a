"""Country borders from Natural Earth, for drawing maps offline."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from geobaseline.corpus.sphere import FloatArray


@cache
def load_country_rings() -> tuple[FloatArray, ...]:
    """Load every country's polygon rings as rows of `lon, lat`. None crosses the antimeridian."""
    countries = json.loads((files("geobaseline.static") / "map" / "countries.json").read_bytes())
    return tuple(
        np.array(ring, float)
        for country in countries["features"]
        for polygon in country["geometry"]["coordinates"]
        for ring in polygon
    )
