"""Looks up the gazetteer entries of mentions, and disambiguates them by the areas in a query."""

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.machine.ragged_arrays import expand_ranges

MAX_HOMONYMS = 200


def look_up_entries(gazetteer: Gazetteer, mentions: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each of `mentions` and each entry in `gazetteer` with that name.

    `log_prior` is the unnormalized log probability that the mention denotes the entry.
    """
    homonym_counts = np.minimum(mentions["homonym_count"].to_numpy(), MAX_HOMONYMS)
    mention_indices, name_rows = expand_ranges(mentions["name_offset"].to_numpy(), homonym_counts)
    names = gazetteer.names.take(name_rows).to_pandas()
    entry_indices, is_primary = names["entry_index"].to_numpy(), names["is_primary"].to_numpy()
    word_counts = mentions["word_count"].to_numpy()[mention_indices]
    area_ids = {level: gazetteer.get_column(level)[entry_indices] for level in ADMIN_LEVELS}
    log_name_count = np.log1p(gazetteer.get_column("name_count")[entry_indices])
    log_prominence = np.log(gazetteer.get_column("prominence")[entry_indices] + 100)
    return pd.DataFrame(
        {
            "mention_index": mention_indices,
            "query_index": mentions["query_index"].to_numpy()[mention_indices],
            "entry_index": entry_indices,
            "is_primary_name": is_primary,
            # GeoNames includes airport codes, and automatic transliterations in lower case.
            "is_code": names["name"].str.fullmatch("[A-Z]+"),
            "is_transliterated": names["name"].str.match("[a-z]"),
            # The mention has more words than the name: "Summer Ford" for Summerford.
            "has_extra_spaces": word_counts > 1 + names["name"].str.count(r"[ '’-]"),
            "is_area": np.any([ids == entry_indices for ids in area_ids.values()], axis=0),
            "log_prior": log_prominence + log_name_count + 3 * is_primary,
            **area_ids,
        }
    )


def select_mentioned_areas(entries: pd.DataFrame, mentions: pd.DataFrame) -> pd.DataFrame:
    """Return the `entries` that are areas with a plausible row in `mentions`, once per query."""
    # "IN" or the tag "in" may denote Indiana, but "in" inside a sentence does not.
    is_function_word = (
        (mentions["key"].str.len() <= 2)
        & ~(mentions["is_first"] & mentions["is_last"])
        & ~mentions["is_uppercase"]
    )
    is_implausible = (mentions["is_nested"] | is_function_word).to_numpy(bool)
    areas = entries[entries["is_area"] & ~is_implausible[entries["mention_index"]]]
    return areas.drop_duplicates(["query_index", "entry_index"])


def is_in_mentioned_area(
    candidates: pd.DataFrame, level: str, mentioned_areas: pd.DataFrame
) -> np.ndarray:
    """Mark the `candidates` whose enclosing area at `level` is among `mentioned_areas`.

    The area must come from a different mention in the same query.
    """
    area_pairs = pd.Index(_encode_query_pairs(mentioned_areas, "entry_index"))
    area_rows = area_pairs.get_indexer(_encode_query_pairs(candidates, level))
    area_mentions = np.r_[mentioned_areas["mention_index"], -1][area_rows]
    return (
        (area_rows >= 0)
        & (area_mentions != candidates["mention_index"].to_numpy())
        & (candidates[level] != candidates["entry_index"]).to_numpy()
    )


def compute_context_scores(candidates: pd.DataFrame, mentioned_areas: pd.DataFrame) -> np.ndarray:
    """Return the log-odds bonus of `candidates` for lying inside `mentioned_areas`.

    In a query that mentions "Texas", this ranks Paris, Texas above Paris, France.
    """
    in_country, in_region, in_district = (
        is_in_mentioned_area(candidates, level, mentioned_areas) for level in ADMIN_LEVELS
    )
    return 5.0 * in_country + 10.0 * (in_region | in_district)


def _encode_query_pairs(table: pd.DataFrame, column: str) -> np.ndarray:
    return table["query_index"].to_numpy() * 2**32 + table[column].to_numpy()
