"""Maximum-likelihood fit of the weights at the top of machine/visual/embedding.py.

    python -m benchmarks.accuracy.embedding_weights ../shared/data/photos/train.csv

Each image is located using only the images of other uploaders.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.tables import read_items
from geobaseline.machine.atlas import load_atlas
from geobaseline.machine.visual.embedding import (
    DEFAULT_MODELS,
    embed_atlas_captions,
    load_siglip_model,
)
from geobaseline.machine.visual.embedding_index import EmbeddingIndex
from geobaseline.machine.workspace import Workspace

# The name of each term, and an initial weight that is close to the optimum.
INITIAL_WEIGHTS = {
    "name": 100,
    "area": 30,
    "prior": 1,
    "landmark": 1,
    "uploaders": 1,
    "similarity": 1,
}


def main(table_path: str, model_name: str = DEFAULT_MODELS[0]) -> None:
    """Fit the weights for `model_name` on the items in `table_path`, and print them."""
    items = read_items(Path(table_path)).strict().rename(columns={"file": "picture"})
    model = load_siglip_model(model_name, ignore_progress)
    atlas, workspace = load_atlas(ignore_progress), Workspace()
    name_vectors, area_vectors = embed_atlas_captions(model, atlas, workspace)
    embedding_index = EmbeddingIndex(items, model, atlas, workspace)

    initial_weights = np.array(list(INITIAL_WEIGHTS.values()))
    terms = np.empty((len(embedding_index), len(atlas), len(INITIAL_WEIGHTS)))
    is_correct = np.zeros(terms.shape[:2], bool)
    for image_index, (vector, uploader) in enumerate(
        zip(embedding_index.vectors, embedding_index.uploader_ids, strict=True)
    ):
        terms[image_index] = (
            initial_weights
            * np.c_[
                name_vectors @ vector,
                area_vectors @ vector,
                np.log(atlas.prior),
                atlas.is_landmark,
                np.log1p(embedding_index.count_uploaders(excluded_uploader=uploader)),
                embedding_index.compute_similarities(
                    embedding_index.compute_cosines(vector), excluded_uploader=uploader
                ),
            ]
        )
        is_correct[image_index, embedding_index.get_image_locations(image_index)] = True
    # The images of one uploader are correlated, so each has a lower weight.
    sample_weights = np.bincount(embedding_index.uploader_ids)[embedding_index.uploader_ids] ** -0.5

    def compute_loss(factors: np.ndarray) -> float:
        log_odds = terms @ factors
        losses = logsumexp(log_odds, axis=1) - logsumexp(log_odds, axis=1, b=is_correct)
        return float(np.average(losses, weights=sample_weights))

    weights = initial_weights * minimize(compute_loss, np.ones(len(INITIAL_WEIGHTS))).x
    for term, weight in zip(INITIAL_WEIGHTS, weights, strict=True):
        print(f"{term}: {weight:.2g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
