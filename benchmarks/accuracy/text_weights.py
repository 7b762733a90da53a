"""Fits the initial weights of the `text` system, and writes machine/text/ranking/weights.json.

    python -m benchmarks.accuracy.text_weights ../shared/data/flickr/train.csv

Run it whenever a feature changes. The weights must suit any amount of training data, so features
are extracted from the same examples with an empty index, two partial indexes and the full index.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from geobaseline.analysis.runs import build_training_set
from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.tables import read_items
from geobaseline.machine.text import ranking
from geobaseline.machine.text.indexing.term_statistics import NO_UPLOADER
from geobaseline.machine.text.ranking.features import FeatureExtractor
from geobaseline.machine.text.ranking.ranker import CandidateLabels, Ranker, Weights

INDEXED_UPLOADER_COUNTS = (0, 30, 300, None)  # None indexes all uploaders.
REGULARIZATION = 1.0
MIN_WEIGHT = 0.001  # A weight of at most this magnitude is written as 0.


def fit_weights(training: pd.DataFrame) -> Weights:
    """Fit every model of the ranker to `training` from zeros, and return the rounded weights."""
    full_extractor = FeatureExtractor(training, load_gazetteer())
    records = full_extractor.records
    examples, example_records = full_extractor.select_examples()
    true_vectors, uploaders = records.vectors[example_records], records.uploader[example_records]
    parts = []
    for part_index, uploader_count in enumerate(INDEXED_UPLOADER_COUNTS):
        if uploader_count is None:
            extractor, rows, exclusions = full_extractor, np.arange(len(examples)), uploaders
        else:
            indexed_items = training.iloc[records.table_row[records.uploader < uploader_count]]
            extractor = FeatureExtractor(indexed_items, full_extractor.gazetteer)
            rows = np.flatnonzero(uploaders >= uploader_count)
            exclusions = np.full(len(rows), NO_UPLOADER)
        queries = [examples[row] for row in rows]
        candidates, features = extractor.extract_candidates(queries, exclusions)
        labels = extractor.label_candidates(candidates, true_vectors[rows], uploaders[rows])
        candidates["query_index"] += part_index * len(examples)
        parts.append((candidates, features, labels))

    all_candidates, all_features, all_labels = zip(*parts, strict=True)
    labels = CandidateLabels(*map(np.concatenate, zip(*all_labels, strict=True)))
    ranker = Ranker(None)
    ranker.fit(
        pd.concat(all_candidates, ignore_index=True),
        pd.concat(all_features, ignore_index=True),
        labels._replace(fold=np.zeros_like(labels.fold)),  # A single fold disables the trees.
        REGULARIZATION,
    )
    return {
        name: {
            feature: round(weight, 3) if abs(weight) > MIN_WEIGHT else 0.0
            for feature, weight in model.weights.items()
        }
        for name, model in ranker.models.items()
    }


def main(table_path: Path) -> None:
    """Fit the weights to the items at `table_path`, and overwrite weights.json."""
    items = read_items(table_path).strict()
    weights = fit_weights(build_training_set(items, items.head(0)))
    weights_path = Path(ranking.__file__).with_name("weights.json")
    with replace_file_atomically(weights_path) as temporary_path:
        temporary_path.write_text(json.dumps(weights, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
