"""Unit tests of the ragged array operations and the stages of the text systems."""

from itertools import compress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.machine.ragged_arrays import iter_padded_batches, select_top_per_group
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.indexing.training_records import TrainingRecords
from geobaseline.machine.text.preprocessing.ngrams import NgramExtractor, is_nested_span
from geobaseline.machine.text.preprocessing.spelling import SpellingCorrector
from geobaseline.machine.text.ranking.models import LogisticModel
from tests.support.text_systems import LIMA, PARIS, make_query, make_training_table, make_uploads


@given(st.lists(st.integers(0, 40)))
def test_padded_batches_contain_every_element_once(lengths):
    lengths = np.array(lengths, int)
    batches = iter_padded_batches(np.cumsum(lengths) - lengths, lengths)
    elements = [index for _, indices, is_valid in batches for index in indices[is_valid]]
    assert sorted(elements) == list(range(lengths.sum()))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9))))
def test_select_top_per_group_matches_sorting(rows):
    group, score = np.array(rows, int).reshape(-1, 2).T
    expected = [
        (label, value)
        for label in range(4)
        for value in sorted(score[group == label], reverse=True)[:2]
    ]
    assert [rows[row] for row in select_top_per_group(group, score, 2)] == expected


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 4), st.booleans())))
def test_is_nested_span_matches_pairwise_comparison(rows):
    spans = [(start, start + length) for start, length, _ in rows]
    is_container = np.array([row[2] for row in rows], bool)
    containers = set(compress(spans, is_container))
    expected = [
        any(
            outer_start <= start and end <= outer_end
            for outer_start, outer_end in containers - {(start, end)}
        )
        for start, end in spans
    ]
    span_table = pd.DataFrame(spans, columns=["start", "end"], dtype=int)
    assert is_nested_span(span_table, is_container).tolist() == expected


def test_ngrams_join_words_and_tags_within_one_query_and_field():
    queries = [make_query("San,Luis Obispo", title="By night"), make_query("bay")]
    ngrams = NgramExtractor(queries).extract_ngrams()
    assert set(ngrams["key"]) == {
        *("san", "luis", "obispo", "luisobispo", "sanluisobispo", "by", "night", "bynight", "bay")
    }


def test_corrector_allows_more_edits_in_longer_words():
    corrector = SpellingCorrector(["london", "massachusetts", "paris"])
    words = ["lodnon", "lndn", "lodnno", "masachusets", "london", "pariss", "london1"]
    assert corrector.correct_words(words) == {
        "lodnon": "london",
        "masachusets": "massachusetts",
        "pariss": "paris",
    }


def test_occurrence_weights_sum_to_one_per_uploader():
    table = make_training_table(
        make_uploads(PARIS, "a", 30, user="prolific"),
        make_uploads(LIMA, "a,b", 5, user="prolific"),
        make_uploads(PARIS, "a", 2),
    )
    index = TermIndex.from_tags(TrainingRecords(table))
    columns = index.find_columns(["a", "unseen", "b"])
    occurrences = index.sample_occurrences(columns, 100)
    assert np.bincount(occurrences.term, occurrences.weight) == pytest.approx([3, 0, 1])
    assert index.count_uploaders()[columns[[0, 2]]].tolist() == [3, 1]


def test_anonymous_records_are_grouped_by_location():
    colocated_rows = make_uploads(PARIS, "", user="") * 5
    table = make_training_table(colocated_rows, make_uploads(LIMA, "", user=""))
    assert len(set(TrainingRecords(table).uploader)) == 2


def test_refit_weights_moves_only_with_sufficient_data():
    model = LogisticModel({"x": 2.0, "intercept": 0.0})

    def fit_slope(pair_count):
        features = pd.DataFrame({"x": np.tile([-1.0, 1.0], pair_count)})
        return model.refit_weights(features, np.tile([0.73, 0.27], pair_count), 30).weights["x"]

    assert fit_slope(1) == pytest.approx(2, abs=0.1)
    assert fit_slope(50_000) == pytest.approx(-1, abs=0.05)


def test_logistic_model_rejects_feature_without_weight():
    model = LogisticModel({"x": 2.0, "intercept": 0.0})
    features = pd.DataFrame({"x": [1.0], "renamed": [1.0]})
    with pytest.raises(ValueError, match=r"No weight for the features \['renamed'\]"):
        model.predict_probability(features)
    with pytest.raises(ValueError, match=r"No weight for the features \['renamed'\]"):
        model.refit_weights(features, np.ones(1), 30)
