"""Joins the installed sources and an optional GeoNames dump into the gazetteer's three tables."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.gazetteer.areas import Area, read_areas
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS, EntryKind
from geobaseline.corpus.gazetteer.geonames import STRING_TYPE, read_geonames
from geobaseline.corpus.gazetteer.hierarchy import (
    Columns,
    assign_area_hierarchy,
    assign_entry_hierarchy,
    update_area_statistics,
)
from geobaseline.corpus.gazetteer.landmarks import read_landmark_entries
from geobaseline.corpus.gazetteer.names import normalize_names, to_string_array
from geobaseline.corpus.gazetteer.short_names import (
    REGION_RULES,
    TOWN_RULES,
    RewriteRules,
    derive_short_names,
)
from geobaseline.corpus.gazetteer.word_lists import read_words

ENTRY_INDEX_COLUMNS = (*ADMIN_LEVELS, "largest_town_id")
# A landmark, or an unpopulated country such as Antarctica, ranks as a town of this population.
MIN_LANDMARK_PROMINENCE = 200_000


def build_tables(
    geonames: Path | None, progress: ProgressCallback, report_step: Callable[[int], None]
) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Build the `entries`, `names` and `words` tables that `Gazetteer` describes.

    Args:
        geonames: A GeoNames dump to add to the installed sources, or None.
        progress: Receives the number of rows read from the dump.
        report_step: Called with 1, 2 and 3 as those build steps complete.
    """
    source_entries = pa.concat_tables(
        [read_landmark_entries(), read_geonames(geonames, progress)], promote_options="permissive"
    )
    areas = read_areas()
    report_step(1)
    entries, names = _build_entries_and_names(areas, source_entries)
    del source_entries
    report_step(2)
    entries, names = _sort_tables(entries, names)
    report_step(3)
    return entries, names, read_words()


def _build_entries_and_names(
    areas: Sequence[Area], source_entries: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """Concatenate `areas`, `source_entries` and the localities that those lack, unsorted."""
    area_hierarchy = assign_area_hierarchy(areas)
    localities = _build_locality_table(areas, area_hierarchy)
    locality_columns = {name: localities[name].to_numpy() for name in ("lat", "lon", *ADMIN_LEVELS)}
    entry_hierarchy = assign_entry_hierarchy(source_entries, areas, locality_columns)
    # A region in a dump adds no entry: its names go to the matching row of `areas`.
    is_region = pc.equal(source_entries["kind"], "region").to_numpy()
    entry_indices = np.where(
        is_region, entry_hierarchy["region_id"], len(areas) + np.cumsum(~is_region) - 1
    )
    renamed_columns = {"latitude": "lat", "longitude": "lon", "countrycode": "country"}
    point_entries = pa.table(
        {
            renamed_columns.get(column, column): source_entries[column]
            for column in ("name", "kind", "population", "radius_km", *renamed_columns)
        }
        | entry_hierarchy
    ).filter(~is_region)
    entries = pa.concat_tables(
        [_build_area_table(areas, area_hierarchy), point_entries], promote_options="permissive"
    )

    area_names = pa.array([area.alternate_names for area in areas], pa.large_list(STRING_TYPE))
    names = pa.concat_tables(
        [
            _build_name_table(entries["name"], np.arange(len(entries)), is_primary=True),
            _build_alternate_name_table(area_names, np.arange(len(areas))),
            _build_name_table(source_entries["name"].filter(is_region), entry_indices[is_region]),
            _build_alternate_name_table(source_entries["alternatenames"], entry_indices),
        ]
    )
    names = pa.concat_tables([names, _build_short_name_table(names, entries, "town", TOWN_RULES)])
    names = pa.concat_tables(
        [names, _build_short_name_table(names, entries, "region", REGION_RULES)]
    )

    localities = localities.filter(~_is_duplicate_locality(localities, names, entries))
    locality_names = _build_name_table(
        localities["name"], len(entries) + np.arange(len(localities)), is_primary=True
    )
    entries = pa.concat_tables([entries, localities], promote_options="permissive")
    return _add_size_columns(entries, len(areas)), pa.concat_tables([names, locality_names])


def _build_area_table(areas: Sequence[Area], hierarchy: Columns) -> pa.Table:
    columns = {
        field_name: [getattr(area, field_name) for area in areas]
        for field_name in ("name", "country", "lat", "lon", "population")
    }
    kind = np.where(hierarchy["region_id"] < 0, "country", "region")
    return pa.table(columns | {"kind": kind} | hierarchy)


def _build_locality_table(areas: Sequence[Area], hierarchy: Columns) -> pa.Table:
    """Tabulate the localities of `areas` (towns, counties and others) with their `hierarchy`."""
    locality_rows = [
        (index, record["name"], area.country, float(record["latitude"]), float(record["longitude"]))
        for index, area in enumerate(areas)
        for record in area.localities
        if float(record["latitude"] or 0) and float(record["longitude"] or 0)
    ]
    area_indices, *columns = map(list, zip(*locality_rows, strict=True))
    row_count = len(area_indices)
    return pa.table(
        dict(zip(("name", "country", "lat", "lon"), columns, strict=True))
        | {"kind": ["other"] * row_count, "population": np.zeros(row_count, np.int64)}
        | {level: hierarchy[level][area_indices] for level in ADMIN_LEVELS}
    )


def _build_name_table(
    names: pa.ChunkedArray, entry_indices: NDArray, *, is_primary: bool = False
) -> pa.Table:
    spellings = to_string_array(names)
    return pa.table(
        {
            "key": normalize_names(spellings),
            "name": spellings,
            "entry_index": entry_indices.astype(np.int32),
            "is_primary": np.full(len(entry_indices), is_primary),
        }
    )


def _build_alternate_name_table(name_lists: pa.ChunkedArray, entry_indices: NDArray) -> pa.Table:
    list_lengths = pc.list_value_length(name_lists).to_numpy()
    return _build_name_table(pc.list_flatten(name_lists), np.repeat(entry_indices, list_lengths))


def _build_short_name_table(
    names: pa.Table, entries: pa.Table, kind: EntryKind, rules: RewriteRules
) -> pa.Table:
    """Apply `rules` to the `names` of those `entries` whose kind is `kind`."""
    is_kind = pc.equal(entries["kind"], kind).to_numpy()[names["entry_index"].to_numpy()]
    # The alternate names of towns are too numerous and too rare to be worth shortening.
    names = names.filter(is_kind & (names["is_primary"].to_numpy() | (kind == "region")))
    short_names, source_rows = derive_short_names(names["name"], rules)
    return _build_name_table(short_names, names["entry_index"].to_numpy()[source_rows])


def _is_duplicate_locality(localities: pa.Table, names: pa.Table, entries: pa.Table) -> NDArray:
    """Mark the `localities` whose key is in `names` for one of the same country's `entries`."""
    keys = normalize_names(to_string_array(localities["name"])).dictionary_encode()
    key_codes = pc.index_in(names["key"], keys.dictionary).fill_null(-1).to_numpy()
    is_match = key_codes >= 0
    country_ids = entries["country_id"].to_numpy()[names["entry_index"].to_numpy()[is_match]]
    used_pairs = country_ids * len(keys) + key_codes[is_match]
    locality_pairs = localities["country_id"].to_numpy() * len(keys) + keys.indices.to_numpy()
    return np.isin(locality_pairs, used_pairs)


def _add_size_columns(entries: pa.Table, area_count: int) -> pa.Table:
    """Add radius, prominence and largest town to `entries`, whose first `area_count` are areas."""
    columns = {
        name: np.array(entries[name]) for name in ("lat", "lon", "population", *ADMIN_LEVELS)
    }
    is_landmark = pc.equal(entries["kind"], "sight").to_numpy()
    population_radius_km = 1 + np.sqrt(columns["population"]) / 150
    columns["radius_km"] = np.where(is_landmark, entries["radius_km"], population_radius_km)
    columns["largest_town_id"] = np.arange(len(entries))
    is_town = pc.equal(entries["kind"], "town").to_numpy()
    update_area_statistics(columns | {"is_town": is_town}, area_count)
    is_notable = is_landmark | pc.equal(entries["kind"], "country").to_numpy()
    columns["prominence"] = np.maximum(columns["population"], is_notable * MIN_LANDMARK_PROMINENCE)
    return pa.table({name: entries[name] for name in ("name", "kind", "country")} | columns)


def _sort_tables(entries: pa.Table, names: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Sort `entries` by prominence and `names` by key.

    Entries without coordinates and duplicate names are dropped.
    """
    entry_order = np.argsort(-entries["prominence"].to_numpy(), kind="stable")
    entry_order = entry_order[np.isfinite(entries["lat"].to_numpy()[entry_order])]
    new_indices = np.full(len(entries) + 1, -1, np.int32)  # The last element maps -1 to itself.
    new_indices[entry_order] = np.arange(len(entry_order))

    entry_indices = new_indices[names["entry_index"].to_numpy()]
    names = names.set_column(2, "entry_index", [entry_indices]).combine_chunks()
    # The sort is stable, so an entry's primary name precedes an alternate with the same key.
    sort_keys = [("key", "ascending"), ("entry_index", "ascending")]
    name_order = pc.sort_indices(names, sort_keys).to_numpy()
    keys, entry_indices = names["key"].take(name_order), entry_indices[name_order]
    is_new_key = pc.not_equal(keys[1:], keys[:-1]).to_numpy()
    is_distinct = np.r_[True, is_new_key | (entry_indices[1:] != entry_indices[:-1])]
    keep_mask = is_distinct & (entry_indices >= 0) & pc.not_equal(keys, "").to_numpy()
    del keys

    columns = {name: entries[name].take(entry_order) for name in entries.column_names}
    columns |= {name: new_indices[columns[name].to_numpy()] for name in ENTRY_INDEX_COLUMNS}
    name_counts = np.bincount(entry_indices[keep_mask], minlength=len(entry_order))
    columns["name_count"] = name_counts.astype(np.int32)
    return pa.table(columns), names.take(name_order[keep_mask])
