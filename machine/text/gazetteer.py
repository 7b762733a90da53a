"""The `gazetteer` system: toponym resolution without training data (2012 report, 4.1.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.gazetteer import Gazetteer, GazetteerEntry, load_gazetteer
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.ragged_arrays import select_top_per_group
from geobaseline.machine.text.candidates.gazetteer_lookup import (
    compute_context_scores,
    look_up_entries,
    select_mentioned_areas,
)
from geobaseline.machine.text.indexing.training_records import (
    DEFAULT_PRIOR,
    make_fallback_prediction,
)
from geobaseline.machine.text.preprocessing.ngrams import (
    NgramExtractor,
    is_nested_span,
    iter_query_batches,
)
from geobaseline.machine.workspace import Workspace

type Toponyms = dict[str, GazetteerEntry]  # By normalized name, in descending relevance.

NEIGHBOR_RADIUS_KM = 50.0
MAX_TOPONYMS = 200  # Per query.


@dataclass
class GazetteerSystem:
    """The `gazetteer` system."""

    geonames: Path | None = None
    """A GeoNames dump, such as allCountries.zip, to add to the gazetteer."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Load the gazetteer, reporting progress to `workspace`. `training` is not used."""
        self._gazetteer = load_gazetteer(self.geonames, workspace.progress)
        return {"training_items": 0, "places": len(self._gazetteer.entries)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Locate each of `queries` by a toponym, else by its `home`, else by the prior."""
        homes = self._find_toponyms([ItemView(title=query.home) for query in queries])
        predictions: list[Prediction | None] = []
        for toponyms, home_toponyms in zip(self._find_toponyms(queries), homes, strict=True):
            home = home_toponyms[_select_toponym(home_toponyms, None)] if home_toponyms else None
            if toponyms:
                key = _select_toponym(toponyms, home)
                prediction = _make_prediction(toponyms[key], f"'{key}' is")
            elif home:
                prediction = _make_prediction(home, "No place is named, so the uploader's home:")
            else:
                prediction = make_fallback_prediction(DEFAULT_PRIOR, "No place is named")
            predictions.append(prediction)
        return predictions

    def _find_toponyms(self, queries: Sequence[ItemView]) -> list[Toponyms]:
        """Resolve each name in each of `queries` to its most relevant entry."""
        toponyms: list[Toponyms] = [{} for _ in queries]
        for batch in iter_query_batches(queries):
            rows = _resolve_toponyms(self._gazetteer, queries[batch]).to_numpy()
            for query_index, key, entry_index in rows:
                toponyms[batch.start + query_index][key] = self._gazetteer.get_entry(entry_index)
        return toponyms


def _resolve_toponyms(gazetteer: Gazetteer, queries: Sequence[ItemView]) -> pd.DataFrame:
    """Return the `query_index`, `key` and `gazetteer` `entry_index` of the names in `queries`."""
    mentions = NgramExtractor(queries).extract_ngrams()
    mentions["name_offset"], mentions["homonym_count"] = gazetteer.find_name_ranges(mentions["key"])
    mentions = mentions[mentions["homonym_count"] > 0]
    mentions = mentions[~is_nested_span(mentions, np.ones(len(mentions), bool))]
    mentions = mentions.drop_duplicates(["query_index", "key"]).reset_index(drop=True)
    mentions["is_nested"] = False

    entries = look_up_entries(gazetteer, mentions)
    entries["key"] = mentions["key"].array[entries["mention_index"]]
    mentioned_areas = select_mentioned_areas(entries, mentions)
    entries["context_score"] = compute_context_scores(entries, mentioned_areas)
    entries = entries[~_is_common_word(gazetteer, entries)]

    relevance = entries["log_prior"] + entries["context_score"] - entries["is_area"]
    top_rows = select_top_per_group(entries["mention_index"].to_numpy(), relevance.to_numpy())
    entries = entries.assign(relevance=relevance).iloc[top_rows]

    # Drop each area that contains another entry of the same query.
    id_columns = ["query_index", "entry_index"]
    ancestors = entries.melt(id_columns, list(ADMIN_LEVELS)).query("value != entry_index")
    is_ancestor = pd.MultiIndex.from_frame(entries[id_columns]).isin(
        pd.MultiIndex.from_frame(ancestors[["query_index", "value"]])
    )
    entries = entries[~is_ancestor].drop_duplicates(id_columns)
    top_rows = select_top_per_group(
        entries["query_index"].to_numpy(), entries["relevance"].to_numpy(), MAX_TOPONYMS
    )
    return entries.iloc[top_rows][["query_index", "key", "entry_index"]]


def _is_common_word(gazetteer: Gazetteer, entries: pd.DataFrame) -> np.ndarray:
    """Mark the `entries` whose name, such as "sunset", is too frequent for their prominence."""
    zipf = gazetteer.get_word_frequencies(entries["key"])
    # Keys with a digit or at most three letters are more often codes than names.
    zipf = np.where(entries["key"].str.fullmatch("[a-z]{0,3}|.*[0-9].*"), np.maximum(zipf, 5), zipf)
    log_prominence = np.log10(gazetteer.get_column("prominence")[entries["entry_index"]] + 1)
    # A city's alternate names ("Lisboa") are in common use; a small town's match by coincidence.
    is_obscure = ~entries["is_primary_name"] & (log_prominence < 5.5)
    return zipf > np.maximum(log_prominence - 0.6 + entries["context_score"] / 4 - is_obscure, 0)


def _select_toponym(toponyms: Toponyms, home: GazetteerEntry | None) -> str:
    """Return the key in `toponyms` with the most others within `NEIGHBOR_RADIUS_KM`.

    Ties go to the lowest variance, then to the shortest distance from `home`, then to the first.
    """
    lat, lon = np.array([(entry.lat, entry.lon) for entry in toponyms.values()]).T
    distances_km = compute_distance_km(lat[:, None], lon[:, None], lat, lon)
    is_neighbor = distances_km <= NEIGHBOR_RADIUS_KM
    variance = (is_neighbor * distances_km**2).sum(axis=1).round(3)
    home_km = compute_distance_km(lat, lon, home.lat, home.lon) if home else np.zeros(len(lat))
    return list(toponyms)[np.lexsort((home_km, variance, -is_neighbor.sum(axis=1)))[0]]


def _make_prediction(entry: GazetteerEntry, reason: str) -> Prediction:
    return Prediction(entry.lat, entry.lon, evidence=f"{reason} {entry.label}")
