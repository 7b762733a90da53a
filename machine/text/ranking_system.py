"""The `text` system: a learned ranker over candidates from the gazetteer and the training data.

`candidates` extracts mentions and generates their locations, and `ranking` scores them. The ranker
is fitted on training items, each with the records of its uploader excluded from the index.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import FloatArray, compute_distance_km, convert_to_degrees
from geobaseline.machine.parallel import limit_blas_threads
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.ragged_arrays import IntArray
from geobaseline.machine.text.indexing.training_records import make_fallback_prediction
from geobaseline.machine.text.preprocessing.ngrams import iter_query_batches
from geobaseline.machine.text.ranking.evidence import RankedCandidate, describe_candidates
from geobaseline.machine.text.ranking.features import FeatureExtractor
from geobaseline.machine.text.ranking.ranker import Ranker, load_initial_weights
from geobaseline.machine.text.ranking.uploader_history import (
    extract_query_terms,
    find_nearest_upload,
)
from geobaseline.machine.workspace import Workspace

MIN_EXAMPLES = 200  # With fewer examples, refitting the ranker would overfit.
MIN_UNINFORMATIVE_EXAMPLES = 50
MIN_SCORE = 0.05  # A candidate with a lower score is no better than the prior.
HOME_SCORE = 0.25
HOME_RADIUS_KM = 300.0


@dataclass
class TextRankingSystem:
    """The `text` system. Training items are optional."""

    geonames: Path | None = None
    """A GeoNames dump, such as allCountries.zip, to add to the gazetteer."""

    guess: bool = True
    """Whether a query without a candidate gets the prior instead of no prediction."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index `training`, and refit the ranker if it has at least `MIN_EXAMPLES` examples."""
        gazetteer = load_gazetteer(self.geonames, workspace.progress)
        workspace.progress("Training on the text", 0, 2)
        self._extractor = FeatureExtractor(training, gazetteer)
        records = self._extractor.records
        self._prior = records.estimate_prior()
        self._ranker = Ranker(load_initial_weights())
        workspace.progress("Training on the text", 1, 2)
        examples, indices = self._extractor.select_examples()
        if len(examples) >= MIN_EXAMPLES:
            with limit_blas_threads():
                self._fit_ranker(examples, records.vectors[indices], records.uploader[indices])
        workspace.progress("Training on the text", 2, 2)
        return {"training_items": len(training), "ranker_examples": len(examples)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the top candidate for each of `queries`, from its text, uploader or home."""
        fallback = None
        if self.guess:
            fallback = make_fallback_prediction(self._prior, "The text points to no place")
        top_candidates = [
            candidates[0] if candidates else None
            for candidates in self.rank_candidates(queries, workspace, 1)
        ]
        self._apply_uploader_history(queries, top_candidates)
        self._apply_home_locations(queries, top_candidates, workspace)
        return [
            Prediction(top.lat, top.lon, top.radius_km, top.evidence) if top else fallback
            for top in top_candidates
        ]

    def rank_candidates(
        self, queries: Sequence[ItemView], workspace: Workspace, count: int = 5
    ) -> list[list[RankedCandidate]]:
        """Return up to `count` candidates from the text of each of `queries`, by descending score.

        Candidates below `MIN_SCORE` are omitted. Progress is reported to `workspace`.
        """
        results: list[list[RankedCandidate]] = [[] for _ in queries]
        gazetteer = self._extractor.gazetteer
        for batch in iter_query_batches(queries):
            candidates, features = self._extractor.extract_candidates(queries[batch])
            if len(candidates):
                shortlist = self._ranker.rank_candidates(candidates, features)
                for query_index, ranking in describe_candidates(shortlist, count, gazetteer):
                    results[batch.start + query_index] = [
                        candidate for candidate in ranking if candidate.score >= MIN_SCORE
                    ]
            workspace.progress("Placing by text", batch.stop, len(queries))
        return results

    def _fit_ranker(
        self, examples: Sequence[ItemView], true_vectors: FloatArray, uploaders: IntArray
    ) -> None:
        """Fit the ranker and the prior's radius to `examples`, excluding their `uploaders`."""
        candidates, features = self._extractor.extract_candidates(examples, uploaders)
        if not len(candidates):
            return
        labels = self._extractor.label_candidates(candidates, true_vectors, uploaders)
        top_scores = self._ranker.fit(candidates, features, labels)
        # Only items with uninformative text get the prior, and they lie farther from it.
        vectors = np.delete(true_vectors, top_scores.index[top_scores >= MIN_SCORE], axis=0)
        if len(vectors) >= MIN_UNINFORMATIVE_EXAMPLES:
            lat, lon = convert_to_degrees(vectors)
            errors_km = compute_distance_km(self._prior.lat, self._prior.lon, lat, lon)
            self._prior = replace(self._prior, radius_km=max(float(np.median(errors_km)), 1))

    def _apply_uploader_history(
        self, queries: Sequence[ItemView], top_candidates: list[RankedCandidate | None]
    ) -> None:
        """Update `top_candidates` where another upload by the query's uploader scores higher."""
        index = self._extractor.index
        uploads = index.records.find_uploader_ranges(query.user for query in queries)
        terms_by_row = {
            row: extract_query_terms(query)
            for row, query in enumerate(queries)
            if query.user in uploads
        }
        # One lookup serves all queries, because each lookup scans the whole vocabulary.
        all_terms = [term for terms in terms_by_row.values() for term in terms]
        all_columns = iter(index.find_columns(all_terms))
        for row, terms in terms_by_row.items():
            term_columns = np.fromiter(all_columns, int, len(terms))
            nearest_upload = find_nearest_upload(
                index, term_columns, uploads[queries[row].user], top_candidates[row]
            )
            top_candidates[row] = _select_higher_score(top_candidates[row], nearest_upload)

    def _apply_home_locations(
        self,
        queries: Sequence[ItemView],
        top_candidates: list[RankedCandidate | None],
        workspace: Workspace,
    ) -> None:
        """Update `top_candidates` below `HOME_SCORE` with the `home` of their `queries`."""
        rows = [row for row, query in enumerate(queries) if query.home]
        home_queries = [ItemView(tags=tuple(queries[row].home.split(","))) for row in rows]
        for row, homes in zip(rows, self.rank_candidates(home_queries, workspace, 1), strict=True):
            for home in homes:
                home_candidate = home._replace(
                    score=HOME_SCORE,
                    radius_km=max(home.radius_km, HOME_RADIUS_KM),
                    evidence=f"The uploader's home: {home.evidence}",
                )
                top_candidates[row] = _select_higher_score(top_candidates[row], home_candidate)


def _select_higher_score(
    current: RankedCandidate | None, alternative: RankedCandidate
) -> RankedCandidate:
    return current if current and current.score >= alternative.score else alternative
