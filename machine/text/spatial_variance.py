"""The `spatial-variance` system: the centroid of the query's tag with the lowest variance.

See the 2012 report, 4.1.2 and 5.6.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from geobaseline.core.formatting import pluralize_noun
from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, convert_to_degrees
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.text.indexing.term_index import TermIndex, TermOccurrences
from geobaseline.machine.text.indexing.training_records import (
    TrainingRecords,
    make_fallback_prediction,
    require_training,
)
from geobaseline.machine.text.preprocessing.tokenization import normalize_query_tags
from geobaseline.machine.workspace import Workspace

MAX_OCCURRENCES_PER_TAG = 1000
# A tag with one occurrence has zero variance and would always rank first, so
# (SMOOTHING_KM / uploader count)² is added to every variance.
SMOOTHING_KM = 200.0
SAME_UPLOADER_SMOOTHING_KM = 10.0


class TagCentroid(NamedTuple):
    """The centroid of a tag's training occurrences."""

    tag: str
    lat: float
    lon: float
    spread_km: float  # The square root of the smoothed spatial variance.
    sample_description: str  # Such as "12 uploaders".


@dataclass
class SpatialVariance:
    """The `spatial-variance` system."""

    same_uploader: bool = True
    """Whether a query with a `user` is first matched against that uploader's training items."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index the tags of `training`. Raises `CannotTrain` if it has none."""
        require_training(training, tags=True)
        self._records = TrainingRecords(training)
        self._index = TermIndex.from_tags(self._records)
        self.prior = self._records.estimate_prior()
        return {"training_items": len(training)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the lowest-variance tag centroid for each of `queries`, or the prior."""
        return [self._make_prediction(centroids) for centroids in self.find_centroids(queries)]

    def find_centroids(
        self, queries: Sequence[ItemView], count: int = 3
    ) -> list[list[TagCentroid]]:
        """Return up to `count` tag centroids for each of `queries`, by ascending variance."""
        tags_by_query = [normalize_query_tags(query) for query in queries]
        all_tags = list(dict.fromkeys(tag for tags in tags_by_query for tag in tags))
        columns = self._index.find_columns(all_tags)
        occurrences = self._index.sample_occurrences(columns, MAX_OCCURRENCES_PER_TAG)
        global_centroids = self._compute_centroids(all_tags, occurrences, "uploader", SMOOTHING_KM)
        column_by_tag = dict(zip(all_tags, columns, strict=True))
        uploads = self._records.find_uploader_ranges(
            query.user for query in queries if self.same_uploader
        )
        results = []
        for query, tags in zip(queries, tags_by_query, strict=True):
            indexed_tags = [tag for tag in tags if tag in global_centroids]
            uploader_centroids = {}
            if indexed_tags and query.user in uploads:
                uploader_centroids = self._compute_uploader_centroids(
                    {tag: column_by_tag[tag] for tag in indexed_tags}, uploads[query.user]
                )
            centroids = uploader_centroids.values() or [
                global_centroids[tag] for tag in indexed_tags
            ]
            results.append(sorted(centroids, key=lambda centroid: centroid.spread_km)[:count])
        return results

    def _compute_uploader_centroids(
        self, column_by_tag: Mapping[str, int], uploads: range
    ) -> dict[str, TagCentroid]:
        """Compute the centroids of the tags in `column_by_tag` over the records in `uploads`."""
        postings = [self._index.find_records(column, uploads) for column in column_by_tag.values()]
        term = np.repeat(np.arange(len(postings)), [len(posting) for posting in postings])
        occurrences = TermOccurrences.from_arrays(
            term, np.concatenate(postings), np.ones(len(term)), len(postings)
        )
        return self._compute_centroids(
            list(column_by_tag), occurrences, "own upload", SAME_UPLOADER_SMOOTHING_KM
        )

    def _compute_centroids(
        self,
        tags: Sequence[str],
        occurrences: TermOccurrences,
        sample_noun: str,
        smoothing_km: float,
    ) -> dict[str, TagCentroid]:
        """Compute a centroid for each of `tags` that has `occurrences`.

        `sample_noun` names one unit of weight, and `smoothing_km` is the spread of a single unit.
        """
        term, weight = occurrences.term, occurrences.weight
        counts = np.bincount(term, weight)
        tag_indices = np.flatnonzero(counts)
        counts = counts[tag_indices]
        vectors = self._records.vectors[occurrences.record]
        sums = [np.bincount(term, weight * axis)[tag_indices] for axis in vectors.T]
        means = np.column_stack(sums) / counts[:, None]
        # The mean squared chord length from the centroid to the occurrences.
        variance = 2 * EARTH_RADIUS_KM**2 * (1 - np.linalg.norm(means, axis=1)).clip(0)
        spreads_km = np.sqrt(variance + (smoothing_km / counts) ** 2)
        rows = np.column_stack([*convert_to_degrees(means), spreads_km]).tolist()
        return {
            tags[index]: TagCentroid(
                tags[index], lat, lon, spread_km, f"{count} {pluralize_noun(count, sample_noun)}"
            )
            for index, (lat, lon, spread_km), count in zip(
                tag_indices.tolist(), rows, map(round, counts), strict=True
            )
        }

    def _make_prediction(self, centroids: Sequence[TagCentroid]) -> Prediction:
        if not centroids:
            return make_fallback_prediction(self.prior, "No tag was seen in training")
        centroid = centroids[0]
        evidence = (
            f"'{centroid.tag}' is the least scattered tag:"
            f" {centroid.spread_km:,.0f} km, {centroid.sample_description}"
        )
        return Prediction(centroid.lat, centroid.lon, evidence=evidence)
