"""Geometry on a spherical Earth.

Angles are in degrees, latitude first, and distances are in kilometres. Array arguments broadcast.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_KM = 6378.137  # The Placing Task's radius; geopy's default is 6371.009.

FloatArray = NDArray[np.float64]


def compute_distance_km(
    lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike
) -> FloatArray:
    """Compute the haversine distance from (`lat1`, `lon1`) to (`lat2`, `lon2`). NaN propagates."""
    lat1, lon1, lat2, lon2 = (np.radians(np.asarray(x, float)) for x in (lat1, lon1, lat2, lon2))
    haversine = (
        np.sin((lat2 - lat1) / 2) ** 2
        + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))


def convert_to_vectors(lat: ArrayLike, lon: ArrayLike) -> FloatArray:
    """Convert `lat` and `lon` to unit vectors, along a new last axis.

    Unlike longitudes, these vectors can be averaged across the antimeridian.
    """
    lat, lon = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def convert_to_degrees(vectors: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Convert `vectors`, which need not have unit length, to latitudes and longitudes."""
    x, y, z = np.moveaxis(np.asarray(vectors, float), -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def wrap_longitude(lon: float) -> float:
    """Wrap `lon` into [-180, 180]. A value that is already in range is returned exactly."""
    return lon if -180 <= lon <= 180 else (lon + 180) % 360 - 180
