"""The cities that serve as classes for the audio systems."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, convert_to_degrees, convert_to_vectors

MIN_ITEMS_PER_CITY = 2
MAX_SEED_COUNT = 1000  # The maximum number of item coordinates tried as a city's centre.


class City(NamedTuple):
    """A city's name and centre. The name may be empty until `resolve_city_name` sets it."""

    name: str
    lat: float
    lon: float


CITIES_OF_2012 = (
    City("Bangkok", 13.7540, 100.5014),
    City("Barcelona", 41.3888, 2.1590),
    City("Beijing", 39.9075, 116.3972),
    City("Berlin", 52.5244, 13.4105),
    City("Chicago", 41.8781, -87.6298),
    City("Houston", 29.7633, -95.3633),
    City("London", 51.5085, -0.1257),
    City("Los Angeles", 34.0522, -118.2437),
    City("Moscow", 55.7522, 37.6156),
    City("New York", 40.7143, -74.0060),
    City("Paris", 48.8534, 2.3488),
    City("Prague", 50.0880, 14.4208),
    City("Rio de Janeiro", -22.9064, -43.1822),
    City("Rome", 41.8919, 12.5113),
    City("San Francisco", 37.7749, -122.4194),
    City("Seoul", 37.5660, 126.9784),
    City("Sydney", -33.8679, 151.2073),
    City("Tokyo", 35.6895, 139.6917),
)


def find_densest_cities(
    lat: np.ndarray, lon: np.ndarray, max_city_count: int, radius_km: float
) -> list[City]:
    """Greedily select the discs of `radius_km` that cover the most items at `lat`, `lon`.

    An item counts only for the first disc that covers it. Returns up to `max_city_count` unnamed
    cities.
    """
    unassigned = convert_to_vectors(lat, lon)
    chord_radius = _compute_chord_length(radius_km)
    cities: list[City] = []
    while len(cities) < max_city_count and len(unassigned):
        tree = KDTree(unassigned)
        seeds = unassigned[:: 1 + len(unassigned) // MAX_SEED_COUNT]
        seed = seeds[tree.query_ball_point(seeds, chord_radius, return_length=True).argmax()]
        neighbour_indices = tree.query_ball_point(seed, chord_radius)
        if len(neighbour_indices) < MIN_ITEMS_PER_CITY:
            break
        city = City("", *map(float, convert_to_degrees(unassigned[neighbour_indices].mean(axis=0))))
        cities.append(city)
        member_indices = tree.query_ball_point(convert_to_vectors(city.lat, city.lon), chord_radius)
        unassigned = np.delete(unassigned, member_indices, axis=0)
    return cities


def assign_cities(
    lat: np.ndarray, lon: np.ndarray, cities: list[City], radius_km: float
) -> tuple[list[City], np.ndarray]:
    """Assign each item at `lat`, `lon` to the nearest of `cities` within `radius_km`.

    Returns:
        The cities with at least `MIN_ITEMS_PER_CITY` items, and each item's index into them (-1 for
            none).
    """
    if not cities:
        return [], np.full(len(lat), -1)
    centres = KDTree([convert_to_vectors(city.lat, city.lon) for city in cities])
    _, nearest_indices = centres.query(
        convert_to_vectors(lat, lon), distance_upper_bound=_compute_chord_length(radius_km)
    )
    counts = np.bincount(nearest_indices, minlength=len(cities))[: len(cities)]
    if counts.min() < MIN_ITEMS_PER_CITY:
        populated_cities = [
            city for city, count in zip(cities, counts, strict=True) if count >= MIN_ITEMS_PER_CITY
        ]
        return assign_cities(lat, lon, populated_cities, radius_km)
    return cities, np.where(nearest_indices < len(cities), nearest_indices, -1)


def resolve_city_name(city: City, radius_km: float) -> City:
    """Name an unnamed `city` after the largest town within `radius_km`, or its coordinates."""
    name, lat, lon = city
    if name:
        return city
    town = load_gazetteer().find_largest_town_near(lat, lon, radius_km)
    return City(town.name if town else f"({lat:.2f}, {lon:.2f})", lat, lon)


def _compute_chord_length(km: float) -> float:
    """Convert a great-circle distance of `km` to a chord length on the unit sphere."""
    return 2 * np.sin(min(km / EARTH_RADIUS_KM, np.pi) / 2)
