"""Autocompletes gazetteer queries such as "par", "paris texas", "munchen" and "edinbrough"."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS, Gazetteer, GazetteerEntry
from geobaseline.corpus.gazetteer.names import normalize_name
from geobaseline.corpus.sphere import compute_distance_km

MAX_WORDS = 10
MAX_CHARACTERS = 200

# Score terms, in units of log10(population).
PREFIX_SCORE = -1.8  # The query is only a prefix of the name.
ALTERNATE_NAME_SCORE = -0.9  # A non-primary name, which also gets half of the notability term.
REGION_SCORE = -0.7  # A region is more populous than its capital, but is searched for less often.
MAX_REGION_SCORE = 5.8
NAME_COUNT_WEIGHT = 0.6  # Multiplies log10 of the entry's name count.
REVERSED_ORDER_SCORE = -1.0  # The area precedes the name: "france paris".
EDIT_SCORE = -2.8  # Per unit of edit distance.

SPELL_CHECKED_ENTRY_COUNT = 40_000
TOWN_MARGIN_KM = 15  # Added to a town's radius in containment tests: "eiffel tower paris".
DUPLICATE_RADIUS_KM = 30

type Rows = NDArray[np.intp]
type Words = tuple[str, ...]
type Matches = tuple[Rows, NDArray[np.floating]]  # Rows of `Gazetteer.names`, and match scores.


@dataclass(frozen=True)
class SearchResult:
    """An entry that matches a query."""

    entry: GazetteerEntry
    name: str  # The matching name, in its original spelling.


class TownMarker(TypedDict):
    """A town to draw on the built-in map, as sent to the browser."""

    name: str
    lat: float
    lon: float


class GazetteerSearch:
    """A ranked prefix and fuzzy search over the names in `gazetteer`."""

    def __init__(self, gazetteer: Gazetteer) -> None:
        self.gazetteer = gazetteer
        self._entry_indices = gazetteer.names["entry_index"].to_numpy()
        self._is_primary = gazetteer.names["is_primary"].to_numpy(zero_copy_only=False)
        self._is_town = gazetteer.is_kind("town")
        size_scores = np.log10(gazetteer.get_column("prominence") + 300)
        region_scores = np.minimum(size_scores + REGION_SCORE, MAX_REGION_SCORE)
        self._size_scores = np.where(gazetteer.is_kind("region"), region_scores, size_scores)
        name_counts = np.maximum(gazetteer.get_column("name_count"), 1)
        self._notability_scores = NAME_COUNT_WEIGHT * np.log10(name_counts)
        self._fuzzy_rows = np.flatnonzero(
            self._is_primary & (self._entry_indices < SPELL_CHECKED_ENTRY_COUNT)
        )
        self._fuzzy_keys = gazetteer.names["key"].take(self._fuzzy_rows).to_pylist()

    def find_matches(self, query: str, limit: int = 6) -> list[SearchResult]:
        """Return up to `limit` distinct entries that match `query`, by descending score."""
        tokens = re.split(r"[\s,;/、，]+", query[:MAX_CHARACTERS])
        words = tuple(filter(None, map(normalize_name, tokens)))[:MAX_WORDS]
        if not words:
            return []
        rows, match_scores = map(
            np.concatenate, zip(*self._match_segmentations(words), strict=True)
        )
        entry_indices = self._entry_indices[rows]
        notability = self._notability_scores[entry_indices]
        scores = (
            match_scores
            + self._size_scores[entry_indices]
            + np.where(self._is_primary[rows], notability, notability / 2 + ALTERNATE_NAME_SCORE)
        )
        top_count = min(40 * limit, len(rows))  # One entry may match under dozens of names.
        top = np.argpartition(-scores, top_count - 1)[:top_count]
        return self._deduplicate(rows[top[np.lexsort((rows[top], -scores[top]))]], limit)

    def find_towns_in_box(
        self, south: float, west: float, north: float, east: float, *, limit: int
    ) -> list[TownMarker]:
        """Return the `limit` most populous towns in a bounding box.

        `south`, `west`, `north` and `east` are in degrees. The box may cross the antimeridian.
        """
        lat, lon = self.gazetteer.get_column("lat"), self.gazetteer.get_column("lon")
        rows = np.flatnonzero(self._is_town & (lat >= south) & (lat <= north))
        rows = rows[(lon[rows] - west) % 360 <= east - west][:limit]
        return self.gazetteer.entries.select(["name", "lat", "lon"]).take(rows).to_pylist()

    def _match_segmentations(self, words: Words) -> list[Matches]:
        """Match every split of `words` into a name and the areas that contain it."""
        splits = [(words[:index], words[index:]) for index in range(1, len(words))]
        matches = [self._match_name(words, allow_prefix=True)]
        for head, tail in splits:
            matches.append(self._filter_by_areas(self._match_name(head), tail))
            rows, scores = self._filter_by_areas(self._match_name(tail), head)
            matches.append((rows, scores + REVERSED_ORDER_SCORE))
        if not any(len(rows) for rows, _ in matches):  # Fuzzy matching dominates the run time.
            matches += [
                self._filter_by_areas(self._match_fuzzy(head), tail) for head, tail in splits[:3]
            ]
        return [*matches, self._match_fuzzy(words)]

    def _match_name(self, words: Words, *, allow_prefix: bool = False) -> Matches:
        key = "".join(words)
        keys = self.gazetteer.find_names_by_prefix(key)["key"]  # An Arrow slice, with `offset`.
        exact_count = bisect_right(keys, key, key=lambda scalar: scalar.as_py())
        rows = np.arange(len(keys) if allow_prefix else exact_count)
        return keys.offset + rows, PREFIX_SCORE * (rows >= exact_count)

    def _match_fuzzy(self, words: Words) -> Matches:
        key = "".join(words)
        max_edits = min((len(key) - 1) // 3, 3)
        matches = max_edits and process.extract(
            key, self._fuzzy_keys, scorer=OSA.distance, score_cutoff=max_edits, limit=30
        )
        _, edit_counts, indices = zip(*matches, strict=True) if matches else ((), (), ())
        return self._fuzzy_rows[list(indices)], EDIT_SCORE * np.array(edit_counts, float)

    def _filter_by_areas(self, matches: Matches, area_words: Words) -> Matches:
        """Keep the `matches` inside every area of some segmentation of `area_words`."""
        rows, scores = matches
        if not len(rows):
            return matches
        entry_indices, word_count = self._entry_indices[rows], len(area_words)
        # masks[n] marks the entries inside all areas of some segmentation of the first n words.
        masks = [np.full(len(rows), True)] + [np.full(len(rows), False) for _ in area_words]
        for start in range(word_count):
            for stop in range(start + 1, word_count + 1) if masks[start].any() else ():
                areas = self._match_name(area_words[start:stop], allow_prefix=stop == word_count)
                masks[stop] |= masks[start] & self._is_inside(entry_indices, areas)
        return rows[masks[-1]], scores[masks[-1]]

    def _is_inside(self, entry_indices: Rows, areas: Matches) -> NDArray[np.bool_]:
        """Mark the `entry_indices` inside one of `areas`, or near a larger town among them."""
        area_rows, area_scores = areas
        get_column, area_indices = self.gazetteer.get_column, self._entry_indices[area_rows]
        ancestors = np.stack([get_column(level)[entry_indices] for level in ADMIN_LEVELS])
        is_inside = (np.isin(ancestors, area_indices) & (ancestors != entry_indices)).any(axis=0)
        lat, lon = get_column("lat"), get_column("lon")
        for town in area_indices[(area_scores == 0) & self._is_town[area_indices]][:3]:
            distances_km = compute_distance_km(
                lat[town], lon[town], lat[entry_indices], lon[entry_indices]
            )
            is_near = distances_km < get_column("radius_km")[town] + TOWN_MARGIN_KM
            is_inside |= is_near & (entry_indices > town)
        return is_inside

    def _deduplicate(self, rows: Rows, limit: int) -> list[SearchResult]:
        """Convert name `rows` to at most `limit` distinct entries.

        A town replaces a region with the same label, because its center is more precise.
        """
        results: list[SearchResult] = []
        _, first_indices = np.unique(self._entry_indices[rows], return_index=True)
        for row in rows[np.sort(first_indices)].tolist():
            entry = self.gazetteer.get_entry(self._entry_indices[row])
            result = SearchResult(entry, self.gazetteer.names["name"][row].as_py())
            duplicate_index = next(
                (index for index, other in enumerate(results) if _is_duplicate(other.entry, entry)),
                None,
            )
            if duplicate_index is None:
                if len(results) == limit:
                    break
                results.append(result)
            elif results[duplicate_index].entry.kind == "region" and entry.kind == "town":
                results[duplicate_index] = result
        return results


def _is_duplicate(first: GazetteerEntry, second: GazetteerEntry) -> bool:
    return first.label == second.label and bool(
        compute_distance_km(first.lat, first.lon, second.lat, second.lon)
        < max(DUPLICATE_RADIUS_KM, first.radius_km, second.radius_km)
    )
