"""The gazetteer's tables and the queries on them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geobaseline.corpus.gazetteer.names import find_keys, normalize_name
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, compute_distance_km

# "sight" denotes a landmark. The worker's browser and `texts.toml` use these strings as keys.
type EntryKind = Literal["country", "region", "town", "sight", "other"]

ADMIN_LEVELS = ("country_id", "region_id", "district_id")


@dataclass(frozen=True, slots=True)
class GazetteerEntry:
    """A named country, region, town or landmark."""

    id: int  # Row index in `Gazetteer.entries`.
    name: str
    kind: EntryKind
    country: str  # ISO 3166 code.
    region: str
    lat: float
    lon: float
    population: int
    radius_km: float  # Approximate extent from its center.
    label: str  # "Paris, Texas, United States"


@dataclass(frozen=True)
class Gazetteer:
    """Three memory-mapped Arrow tables. An *area* is a country, region or district."""

    entries: pa.RecordBatch
    """Sorted by descending `prominence`: the population, with a minimum for landmarks and
    countries. The other columns are `name`, `kind`, `country`, `lat`, `lon`, `population`,
    `radius_km`, `name_count` (a proxy for notability), and four row indices or -1: `country_id`,
    `region_id` and `district_id` (the areas that equal or contain it) and `largest_town_id`."""

    names: pa.RecordBatch
    """Sorted by `key` (the normalized name), then `entry_index`. `name` is the original spelling,
    and `is_primary` marks the entry's display name."""

    words: pa.RecordBatch
    """Common words of many languages: `key`, `zipf` (log10 of occurrences per billion words), and
    the `language` in which it is much more frequent than in any other, or ""."""

    def get_entry(self, entry_index: int) -> GazetteerEntry:
        """Return the row of `entries` at `entry_index`, with its region name and label."""
        (fields,) = self.entries.slice(entry_index, 1).to_pylist()
        region, country = (
            self.entries["name"][area_index].as_py() if area_index not in (-1, entry_index) else ""
            for area_index in (fields["region_id"], fields["country_id"])
        )
        label_parts = [country] if fields["name"] == country else [fields["name"], region, country]
        return GazetteerEntry(
            id=int(entry_index),
            name=fields["name"],
            kind=fields["kind"],
            country=fields["country"],
            region=region,
            lat=fields["lat"],
            lon=fields["lon"],
            population=fields["population"],
            radius_km=fields["radius_km"],
            label=", ".join(dict.fromkeys(filter(None, label_parts))),
        )

    def find_entries(self, name: str) -> list[GazetteerEntry]:
        """Return the entries that match `name` after normalization, by descending prominence."""
        key = normalize_name(name)
        start = bisect_left(self.names["key"], key, key=_to_string)
        stop = bisect_right(self.names["key"], key, start, key=_to_string)
        return list(map(self.get_entry, self.names["entry_index"][start:stop].to_pylist()))

    def find_names_by_prefix(self, prefix: str) -> pa.RecordBatch:
        """Return the slice of `names` whose keys start with the normalized `prefix`."""
        key = normalize_name(prefix)
        start = bisect_left(self.names["key"], key, key=_to_string)
        stop = bisect_left(self.names["key"], key + "\U0010ffff", start, key=_to_string)
        return self.names[start:stop]

    def find_name_ranges(self, keys: Iterable[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the first row in `names` (or -1) and the row count for each of `keys`."""
        return find_keys(keys, self.names["key"])

    def get_word_frequencies(self, keys: Iterable[str]) -> NDArray[np.float32]:
        """Return the highest Zipf frequency in any language for each of `keys`, or 0."""
        row_indices, match_counts = find_keys(keys, self.words["key"])
        return self.words["zipf"].to_numpy()[row_indices] * (match_counts > 0)

    def get_word_languages(self, keys: Iterable[str]) -> pa.Array:
        """Return the language that each of `keys` is specific to, or ""."""
        row_indices, match_counts = find_keys(keys, self.words["key"])
        masked_indices = pa.array(row_indices, mask=match_counts == 0)
        return self.words["language"].take(masked_indices).fill_null("")

    def get_largest_towns(self, count: int) -> list[GazetteerEntry]:
        """Return the `count` most populous towns, in descending order."""
        return list(map(self.get_entry, np.flatnonzero(self.is_kind("town"))[:count].tolist()))

    def find_largest_town_near(
        self, lat: float, lon: float, within_km: float
    ) -> GazetteerEntry | None:
        """Return the most populous town at most `within_km` from (`lat`, `lon`), or None."""
        lats, lons = self.get_column("lat"), self.get_column("lon")
        in_latitude_band = np.abs(lats - lat) <= np.degrees(within_km / EARTH_RADIUS_KM)
        rows = np.flatnonzero(in_latitude_band & self.is_kind("town"))
        rows = rows[compute_distance_km(lat, lon, lats[rows], lons[rows]) <= within_km]
        return self.get_entry(int(rows[0])) if len(rows) else None

    def get_column(self, name: str) -> NDArray:
        """Return a zero-copy view of the numeric column `name` of `entries`."""
        return self.entries[name].to_numpy()

    def is_kind(self, kind: EntryKind) -> NDArray[np.bool_]:
        """Return a mask of the `entries` whose kind is `kind`."""
        return pc.equal(self.entries["kind"], kind).to_numpy(zero_copy_only=False)

    @cached_property
    def countries(self) -> dict[str, GazetteerEntry]:
        """The country entries, by ISO 3166 code."""
        entries = map(self.get_entry, np.flatnonzero(self.is_kind("country")).tolist())
        return {entry.country: entry for entry in entries}


def _to_string(scalar: pa.Scalar) -> str:
    return scalar.as_py()
