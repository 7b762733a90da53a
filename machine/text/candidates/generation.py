"""Generates candidates, the locations that a mention may denote, and their individual features.

A candidate is a gazetteer entry or a *mode*: a density peak of the term's training occurrences.
`ranking.agreement` adds the features that relate the candidates of one query to each other.

The main columns of a table of candidates are:

- `query_index`, `mention_index`, and the mention's `start`, `end`, `key` and `surface_form`;
- `x`, `y` and `z`, its unit vector, `radius_km`, and the gazetteer's `ADMIN_LEVELS`;
- `entry_index`, which is -1 for a mode, and `record`, which is -1 for an entry;
- `is_area`, and `is_largest_town` for the copy of an area that is located at its largest town;
- `anchor_index`: the entry at its location, or the town nearest to a mode.

Feature names are keys in `ranking/weights.json`, which must be refitted when a feature changes.
"""

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.machine.ragged_arrays import IntArray, select_top_per_group
from geobaseline.machine.text.candidates.gazetteer_lookup import (
    compute_context_scores,
    is_in_mentioned_area,
    look_up_entries,
    select_mentioned_areas,
)
from geobaseline.machine.text.indexing.spatial_context import SpatialContext
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.indexing.term_statistics import MODE_KM, TermStatistics
from geobaseline.machine.text.preprocessing.ngrams import is_unspaced

type Features = dict[str, np.ndarray]

MAX_ENTRIES_PER_MENTION = 6
VECTOR_COLUMNS = ["x", "y", "z"]
ENTRY_FLAGS = (
    "is_primary_name",
    "is_code",
    "is_transliterated",
    "has_extra_spaces",
    "is_largest_town",
)
MENTION_FEATURES = [
    *("in_tag", "in_description", "is_whole_text", "is_last", "is_split", "is_affix"),
    *("has_valid_remainder", "in_frequent_term", "is_corrected", "is_nested", "is_capitalized"),
    *("is_uppercase", "after_preposition", "zipf", "min_zipf"),
]


class CandidateGenerator:
    """Generates candidates from the entries of `gazetteer` and the occurrences in `index`."""

    def __init__(
        self, gazetteer: Gazetteer, index: TermIndex, spatial_context: SpatialContext
    ) -> None:
        self._gazetteer, self._index, self._spatial_context = gazetteer, index, spatial_context
        self._kind_masks = {
            "is_country": gazetteer.is_kind("country"),
            "is_region": gazetteer.is_kind("region"),
            "is_town": gazetteer.is_kind("town"),
            "is_landmark": gazetteer.is_kind("sight"),
        }

    def generate_candidates(
        self, mentions: pd.DataFrame, excluded_uploaders: IntArray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the candidates of `mentions` and their features, as tables with matching rows.

        `excluded_uploaders` has, for each query, an uploader whose training records are ignored.
        """
        exclusions = excluded_uploaders[mentions["query_index"].to_numpy()]
        statistics = TermStatistics(self._index, mentions["term_column"].to_numpy(), exclusions)
        entries = look_up_entries(self._gazetteer, mentions)
        mentioned_areas = select_mentioned_areas(entries, mentions)
        candidates = pd.concat(
            [
                self._select_entries(entries, mentioned_areas),
                self._build_mode_candidates(statistics),
            ],
            ignore_index=True,
        )
        mention_indices = candidates["mention_index"].to_numpy()
        for column in ("query_index", "start", "end", "key", "surface_form"):
            candidates[column] = mentions[column].array[mention_indices]
        features = (
            _compute_mention_features(mentions, mention_indices)
            | _compute_term_features(candidates, statistics)
            | self._compute_entry_features(candidates, mentions)
            | _compute_context_features(candidates, mentioned_areas)
            | self._spatial_context.compute_density_features(
                candidates[VECTOR_COLUMNS].to_numpy(), exclusions[mention_indices]
            )
        )
        candidates["concentration"] = features["uploader_fraction_1km"]
        candidates["uploader_count"] = np.expm1(features["log_uploader_count"])
        candidates["local_uploader_count"] = np.expm1(features["log_local_uploader_count"])
        return candidates, pd.DataFrame(features, dtype=np.float32)

    def _select_entries(self, entries: pd.DataFrame, mentioned_areas: pd.DataFrame) -> pd.DataFrame:
        """Keep the top `entries` per mention, and add a copy of each area at its largest town."""
        scores = entries["log_prior"].to_numpy() + compute_context_scores(entries, mentioned_areas)
        mention_indices = entries["mention_index"].to_numpy()
        odds = np.exp(scores)
        entries = entries.assign(
            homonym_probability=odds / np.bincount(mention_indices, odds)[mention_indices],
            is_largest_town=False,
        )
        entries = entries.iloc[
            select_top_per_group(mention_indices, scores, MAX_ENTRIES_PER_MENTION)
        ]
        entries = pd.concat([entries, entries[entries["is_area"]].assign(is_largest_town=True)])
        entry_indices = entries["entry_index"].to_numpy()
        largest_towns = self._gazetteer.get_column("largest_town_id")[entry_indices]
        anchor_indices = np.where(entries["is_largest_town"], largest_towns, entry_indices)
        entries[VECTOR_COLUMNS] = self._spatial_context.get_vectors(anchor_indices)
        radius_km = np.maximum(self._gazetteer.get_column("radius_km")[entry_indices], MODE_KM)
        return entries.assign(
            anchor_index=anchor_indices, record=-1, mode_rank=0, radius_km=radius_km
        )

    def _build_mode_candidates(self, statistics: TermStatistics) -> pd.DataFrame:
        modes = statistics.find_modes()
        record_codes, records = pd.factorize(modes["record"].to_numpy())
        vectors = self._index.records.vectors[records]
        towns = self._spatial_context.find_nearest_towns(vectors)[record_codes]
        modes[VECTOR_COLUMNS] = vectors[record_codes]
        modes = modes.assign(anchor_index=towns, **self._spatial_context.get_admin_areas(towns))
        samples = pd.DataFrame({"sample_id": statistics.sample_ids})
        modes = samples.reset_index(names="mention_index").merge(modes).drop(columns="sample_id")
        flags = dict.fromkeys([*ENTRY_FLAGS, "is_area"], False)
        return modes.assign(entry_index=-1, homonym_probability=0.0, radius_km=MODE_KM, **flags)

    def _compute_entry_features(self, candidates: pd.DataFrame, mentions: pd.DataFrame) -> Features:
        """Describe the entry of each of `candidates`, or the nearest town for a mode."""
        is_entry = (candidates["entry_index"] >= 0).to_numpy()
        entry_indices = np.where(is_entry, candidates["entry_index"], candidates["anchor_index"])
        get_column, mention_indices = self._gazetteer.get_column, candidates["mention_index"]
        prominence = get_column("prominence")[entry_indices]
        min_zipf = mentions["min_zipf"].to_numpy()[mention_indices]
        top_homonyms = self._gazetteer.names["entry_index"].to_numpy()[mentions["name_offset"]]
        max_prominence = np.where(
            mentions["homonym_count"] > 0, get_column("prominence")[top_homonyms], 0
        )
        return {
            "is_entry": is_entry,
            **{name: is_entry & mask[entry_indices] for name, mask in self._kind_masks.items()},
            **{name: candidates[name].to_numpy() for name in (*ENTRY_FLAGS, "homonym_probability")},
            "log_prominence": np.log1p(prominence),
            "log_name_count": np.log1p(get_column("name_count")[entry_indices]),
            "log_radius_km": np.log(get_column("radius_km")[entry_indices]),
            # Positive if the word is more frequent than the entry's prominence explains.
            "excess_zipf": np.maximum(min_zipf - np.log10(prominence + 1), 0),
            "log_max_homonym_prominence": np.log1p(max_prominence)[mention_indices],
        }


def _compute_mention_features(mentions: pd.DataFrame, mention_indices: IntArray) -> Features:
    """Describe the form of the `mentions` at `mention_indices`."""
    # One Chinese character carries about as much information as three letters.
    lengths = mentions["key"].str.len() * np.where(is_unspaced(mentions["key"]), 3, 1)
    features = mentions[MENTION_FEATURES].assign(
        in_free_text=mentions["in_title"] | mentions["in_description"],
        log_length=np.log(lengths),
        is_short=lengths <= 3,
        from_language=mentions["foreign_word_count"] > 0,
        log_foreign_word_count=np.log(mentions["foreign_word_count"].clip(lower=1)),
        is_common_word=mentions["zipf"] > 0,
        has_digit=mentions["key"].str.contains("[0-9]"),
        is_multiword=mentions["word_count"] > 1,
        log_occurrence_count=np.log(mentions["occurrence_count"]),
        log_homonym_count=np.log1p(mentions["homonym_count"]),
    )
    return {name: column.to_numpy()[mention_indices] for name, column in features.items()}


def _compute_term_features(candidates: pd.DataFrame, statistics: TermStatistics) -> Features:
    """Describe how the uploaders in `statistics` are distributed around each of `candidates`."""
    sample_ids = statistics.sample_ids[candidates["mention_index"]]
    # Many queries share a candidate, so each pair of a sample and a location is computed once.
    location_ids = np.where(
        candidates["entry_index"] < 0,
        -1 - candidates["record"],
        2 * candidates["entry_index"] + candidates["is_largest_town"],
    )
    _, rows, inverse = np.unique(
        sample_ids * 2**32 + location_ids, return_index=True, return_inverse=True
    )
    counts_by_scale = statistics.count_uploaders_within(
        sample_ids[rows],
        candidates[VECTOR_COLUMNS].to_numpy()[rows],
        1.5 * candidates["radius_km"].to_numpy()[rows],
    )
    total_counts = statistics.uploader_counts[sample_ids]
    local_counts = counts_by_scale["radius"][inverse]
    return {
        "log_uploader_count": np.log1p(total_counts),
        "mode_rank": candidates["mode_rank"].to_numpy(),
        "log_local_uploader_count": np.log1p(local_counts),
        "log_distant_uploader_count": np.log1p(np.maximum(total_counts - local_counts, 0)),
        **{
            f"uploader_fraction_{scale}": counts[inverse] / (total_counts + 1)
            for scale, counts in counts_by_scale.items()
        },
    }


def _compute_context_features(candidates: pd.DataFrame, mentioned_areas: pd.DataFrame) -> Features:
    """Describe which `mentioned_areas` contain each of `candidates`, relative to its homonyms."""
    scores = pd.Series(compute_context_scores(candidates, mentioned_areas))
    entry_scores = scores.where(candidates["entry_index"] >= 0, 0)
    max_scores = entry_scores.groupby(candidates["mention_index"]).transform("max")
    features = {
        f"{level.removesuffix('_id')}_mentioned": is_in_mentioned_area(
            candidates, level, mentioned_areas
        )
        for level in ADMIN_LEVELS
    }
    return features | {"context_score_deficit": np.maximum(max_scores - scores, 0).to_numpy() / 5}
