"""Produces the ranker's inputs: candidates with their features, training examples and labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray
from geobaseline.machine.ragged_arrays import IntArray, mark_run_starts, rank_in_run
from geobaseline.machine.text.candidates.generation import VECTOR_COLUMNS, CandidateGenerator
from geobaseline.machine.text.candidates.mentions import MentionExtractor
from geobaseline.machine.text.indexing.spatial_context import SpatialContext
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.indexing.term_statistics import MODE_KM, NO_UPLOADER
from geobaseline.machine.text.indexing.training_records import TrainingRecords
from geobaseline.machine.text.preprocessing.ngrams import count_characters
from geobaseline.machine.text.preprocessing.tokenization import (
    Terms,
    concatenate_terms,
    join_ngrams,
    tokenize_tags,
    tokenize_words,
)
from geobaseline.machine.text.ranking.ranker import CandidateLabels

# Sampled evenly from the table. In larger tables, more titles add nothing to the tags.
MAX_INDEXED_TITLES = 500_000
MAX_TITLE_CHARACTERS = 100
MAX_EXAMPLES = 6000
MAX_EXAMPLES_PER_UPLOADER = 3
MAX_EXAMPLE_CHARACTERS = 1_200_000


class FeatureExtractor:
    """The pipeline from query text to candidates, over `gazetteer` and an index of `training`."""

    def __init__(self, training: pd.DataFrame, gazetteer: Gazetteer) -> None:
        self.gazetteer, self.records = gazetteer, TrainingRecords(training)
        terms = concatenate_terms(
            [tokenize_tags(training["tags"]), *_tokenize_titles(training["title"])]
        )
        self.index = TermIndex(self.records, terms)
        self._spatial_context = SpatialContext(gazetteer, self.records)
        self._mention_extractor = MentionExtractor(gazetteer, self.index)
        self._generator = CandidateGenerator(gazetteer, self.index, self._spatial_context)

    def extract_candidates(
        self, queries: Sequence[ItemView], excluded_uploaders: IntArray | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the candidates of `queries` and their features, as tables with matching rows.

        `excluded_uploaders` has, for each query, an uploader whose training records are ignored.
        """
        if excluded_uploaders is None:
            excluded_uploaders = np.full(len(queries), NO_UPLOADER)
        mentions = self._mention_extractor.extract_mentions(queries)
        return self._generator.generate_candidates(mentions, excluded_uploaders)

    def select_examples(self) -> tuple[list[ItemView], IntArray]:
        """Select training examples round-robin by uploader; return their views and records."""
        cluster_starts = np.flatnonzero(mark_run_starts(self.records.upload_cluster))
        cluster_ranks = rank_in_run(self.records.uploader[cluster_starts])
        max_count = min(MAX_EXAMPLES, np.sum(cluster_ranks < MAX_EXAMPLES_PER_UPLOADER))
        example_records = cluster_starts[np.argsort(cluster_ranks, kind="stable")[:max_count]]
        rows = self.records.training.iloc[self.records.table_row[example_records]]
        views = [
            ItemView(tags=tuple(tags.split(",")), title=title, description=description)
            for tags, title, description in rows[["tags", "title", "description"]].to_numpy()
        ]
        character_totals = np.cumsum([count_characters(view) for view in views])
        count = np.searchsorted(character_totals, MAX_EXAMPLE_CHARACTERS)
        return views[:count], example_records[:count]

    def label_candidates(
        self, candidates: pd.DataFrame, true_vectors: FloatArray, uploaders: IntArray
    ) -> CandidateLabels:
        """Label `candidates` from the unit `true_vectors` and the `uploaders` of their queries."""
        query_indices = candidates["query_index"].to_numpy()
        offsets = true_vectors[query_indices] - candidates[VECTOR_COLUMNS].to_numpy(float)
        error_km = EARTH_RADIUS_KM * np.linalg.norm(offsets, axis=1)
        true_towns = self._spatial_context.find_nearest_towns(true_vectors)
        true_areas = self._spatial_context.get_admin_areas(true_towns).values()
        is_true_area = np.any(
            [ids[query_indices] == candidates["entry_index"] for ids in true_areas], axis=0
        )
        is_correct = np.where(
            candidates["is_area"],
            is_true_area | (error_km <= MODE_KM),
            error_km <= 2 * candidates["radius_km"],
        )
        return CandidateLabels(is_correct, error_km, uploaders[query_indices] % 2)


def _tokenize_titles(titles: pd.Series) -> list[Terms]:
    """Return the unigrams, bigrams and trigrams of at most `MAX_INDEXED_TITLES` `titles`."""
    step = len(titles) // MAX_INDEXED_TITLES + 1
    words = tokenize_words(titles.iloc[::step].str[:MAX_TITLE_CHARACTERS])
    words = words._replace(text_index=words.text_index * step)
    return [words, join_ngrams(words, 2), join_ngrams(words, 3)]
