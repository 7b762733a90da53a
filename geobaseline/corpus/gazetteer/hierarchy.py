"""Assigns entries to countries, regions and districts, and derives the extent of those areas.

The sources have no borders and no common region codes, so an entry takes the region of the
nearest locality, for which the source does state one.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.spatial import KDTree

from geobaseline.corpus.gazetteer.areas import Area
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.corpus.sphere import compute_distance_km, convert_to_degrees, convert_to_vectors

type Columns = dict[str, NDArray]

MIN_VOTE_FRACTION = 0.7


def assign_area_hierarchy(areas: Sequence[Area]) -> Columns:
    """Return the `ADMIN_LEVELS` columns of `areas`, as indices into `areas` or -1."""
    index_by_code = {area.code: index for index, area in enumerate(areas)}
    rows = []
    for index, area in enumerate(areas):
        if area.code == area.country:
            rows.append((index, -1, -1))
        elif area.parent_code in index_by_code:
            rows.append((index_by_code[area.country], index_by_code[area.parent_code], index))
        else:
            rows.append((index_by_code[area.country], index, -1))
    return dict(zip(ADMIN_LEVELS, np.array(rows).T, strict=True))


def assign_entry_hierarchy(
    entries: pa.Table, areas: Sequence[Area], localities: Columns
) -> Columns:
    """Return the `ADMIN_LEVELS` columns of GeoNames `entries`, as indices into `areas` or -1.

    `localities` has the columns `lat`, `lon` and `ADMIN_LEVELS`.
    """
    area_codes = pa.array([area.code for area in areas], pa.large_string())
    country_ids = pc.index_in(entries["countrycode"], area_codes).fill_null(-1).to_numpy()
    # The fourth axis separates countries by more than the diameter of the unit sphere.
    locality_points = np.c_[
        convert_to_vectors(localities["lat"], localities["lon"]), 3 * localities["country_id"]
    ]
    entry_points = np.c_[
        convert_to_vectors(entries["latitude"], entries["longitude"]), 3 * country_ids
    ]
    nearest = KDTree(locality_points, balanced_tree=False).query(entry_points)[1]
    in_country = localities["country_id"][nearest] == country_ids
    nearest_region_ids = np.where(in_country, localities["region_id"][nearest], -1)
    region_ids = _apply_majority_vote(
        nearest_region_ids, country_ids, entries["admin1code"].combine_chunks()
    )
    in_region = in_country & (region_ids == nearest_region_ids)
    district_ids = np.where(in_region, localities["district_id"][nearest], -1)
    return {"country_id": country_ids, "region_id": region_ids, "district_id": district_ids}


def _apply_majority_vote(
    region_ids: NDArray, country_ids: NDArray, admin1_codes: pa.Array
) -> NDArray:
    """Replace `region_ids` by the majority among entries with equal country and admin1 code.

    A group is unchanged unless one region has at least `MIN_VOTE_FRACTION` of its entries.
    """
    encoded = admin1_codes.dictionary_encode()
    pairs = country_ids.astype(np.int64) * len(encoded.dictionary) + encoded.indices.to_numpy()
    group = np.unique(pairs, return_inverse=True)[1]
    _, first_rows, vote_counts = np.unique(
        group * (region_ids.max() + 2) + region_ids, return_index=True, return_counts=True
    )
    group_sizes = np.bincount(group)[group[first_rows]]
    majority_rows = first_rows[vote_counts >= MIN_VOTE_FRACTION * group_sizes]
    majority_ids = np.full(group.max() + 1, -1)
    majority_ids[group[majority_rows]] = region_ids[majority_rows]
    has_code = ~np.isin(encoded.dictionary.to_pylist(), ["", "00"])[encoded.indices.to_numpy()]
    return np.where(has_code & (majority_ids[group] >= 0), majority_ids[group], region_ids)


def update_area_statistics(entries: Columns, area_count: int) -> None:
    """Update the first `area_count` rows of `entries`, the areas, in place from their towns.

    Sets `radius_km`, `largest_town_id` and a missing `population`. Coordinates that are missing,
    or far from the centroid of the towns, are replaced by that centroid.
    """
    towns = np.flatnonzero(entries["is_town"])
    towns = towns[np.argsort(entries["population"][towns], kind="stable")]
    # One element for each pair of a town and an area that contains it.
    area_ids = np.concatenate([entries[level][towns] for level in ADMIN_LEVELS])
    town_ids = np.tile(towns, len(ADMIN_LEVELS))[area_ids >= 0]
    area_ids = area_ids[area_ids >= 0]
    populated_ids = np.unique(area_ids)

    def sum_by_area(values: NDArray) -> NDArray:
        return np.bincount(area_ids, values, area_count)

    population, lat, lon = (entries[column][town_ids] for column in ("population", "lat", "lon"))
    weights = np.sqrt(population + 1.0)
    center_lat, center_lon = convert_to_degrees(
        np.transpose([sum_by_area(weights * axis) for axis in convert_to_vectors(lat, lon).T])
    )
    distances_km = compute_distance_km(center_lat[area_ids], center_lon[area_ids], lat, lon)
    distance_sums = sum_by_area(weights * distances_km)[populated_ids]
    radius_km = np.maximum(1.5 * distance_sums / sum_by_area(weights)[populated_ids], 10)
    offset_km = compute_distance_km(
        entries["lat"][populated_ids],
        entries["lon"][populated_ids],
        center_lat[populated_ids],
        center_lon[populated_ids],
    )
    outliers = populated_ids[~(offset_km < 3 * radius_km + 300)]  # The negation includes NaN.
    entries["lat"][outliers], entries["lon"][outliers] = center_lat[outliers], center_lon[outliers]
    entries["radius_km"][:area_count] = 30
    entries["radius_km"][populated_ids] = radius_km
    missing_population = np.flatnonzero(entries["population"][:area_count] == 0)
    entries["population"][missing_population] = sum_by_area(population)[missing_population]
    last_pairs = len(area_ids) - 1 - np.unique(area_ids[::-1], return_index=True)[1]
    entries["largest_town_id"][populated_ids] = town_ids[last_pairs]
