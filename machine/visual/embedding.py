"""The `embedding` system: compares an image with place-name captions and training images."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt
from scipy.special import logsumexp, softmax

from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.atlas import Atlas, load_atlas
from geobaseline.machine.posterior import DistributionPrediction, select_best_location
from geobaseline.machine.pretrained import PretrainedModel, load_pretrained_model
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction
from geobaseline.machine.visual.embedding_index import EmbeddingIndex
from geobaseline.machine.visual.siglip import compute_mean_direction, embed_captions, embed_files
from geobaseline.machine.workspace import Workspace

# In descending order of accuracy.
DEFAULT_MODELS = ("google/siglip2-base-patch16-224", "google/siglip-base-patch16-224")

# The log-odds of a location is a weighted sum of features. The weights were fitted by
# benchmarks/accuracy/embedding_weights.py.
NAME_WEIGHT = 73.0  # Feature: the cosine with "a photo taken in Lyon, France".
AREA_WEIGHT = 32.0  # Feature: the cosine with "a photo taken in France".
PRIOR_WEIGHT = 0.94  # Feature: the log of the atlas prior.
LANDMARK_BONUS = 0.81
UPLOADER_COUNT_WEIGHT = 0.84  # Feature: log(1 + the number of training uploaders).

# Candidate weights for the similarity to the location's best training image. The first suits sparse
# training data. `fit` selects another if similar images prove to be close together.
SIMILARITY_WEIGHTS = (0.76, 4.0, 12.0, 40.0, 120.0, 400.0)
SAME_SCENE_COSINE = 0.9
MAX_TRIALS = 200
MIN_LOG_LIKELIHOOD_GAIN = 5.0  # The gain that `fit` requires to select a non-default weight.
EVIDENCE_LOCATION_COUNT = 3


@dataclass
class Embedding:
    """Scores each atlas location with a SigLIP model."""

    model: str = ""
    """A SigLIP model's name or directory. By default, the first of `DEFAULT_MODELS` that loads."""

    most_items: NonNegativeInt = 10_000
    """The maximum number of training images. A larger set is sampled."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"picture"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Embed the atlas captions and the images of `training`; select the similarity weight."""
        model_names = [self.model] if self.model else DEFAULT_MODELS
        name, self._model = _load_first_available(model_names, workspace.progress)
        atlas = self._atlas = load_atlas(workspace.progress)
        name_embeddings, area_embeddings = embed_atlas_captions(self._model, atlas, workspace)
        self._captions = NAME_WEIGHT * name_embeddings + AREA_WEIGHT * area_embeddings

        items = training[training["picture"] != ""]
        items = items.sample(min(len(items), self.most_items), random_state=0)
        self._index = EmbeddingIndex(items, self._model, atlas, workspace)
        self._prior = (
            PRIOR_WEIGHT * np.log(atlas.prior)
            + LANDMARK_BONUS * atlas.is_landmark
            + UPLOADER_COUNT_WEIGHT * np.log1p(self._index.count_uploaders())
        )
        self._similarity_weight = self._select_similarity_weight()
        return {
            "training_items": len(self._index),
            "places": len(atlas),
            "likeness_weight": self._similarity_weight,
            "pretrained": name,
        }

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return a prediction for each of `queries` that has a frame, and None for the others."""
        files = [query.picture for query in queries if query.picture]
        frames_by_file = zip(files, embed_files(self._model, files, workspace), strict=True)
        predictions = {
            file: self._predict_location(frames) for file, frames in frames_by_file if len(frames)
        }
        return [predictions.get(query.picture) for query in queries]

    def _compute_log_odds(self, frames: np.ndarray) -> np.ndarray:
        """Return each location's log-odds from the captions and the prior, given `frames`.

        Log-sum-exp over frames lets one informative frame outweigh many uninformative ones.
        """
        return logsumexp(frames @ self._captions.T, axis=0) + self._prior

    def _predict_location(self, frames: np.ndarray) -> DistributionPrediction:
        """Predict a location and its distribution from one query's embedded `frames`."""
        atlas, index = self._atlas, self._index
        cosines = index.compute_cosines(compute_mean_direction(frames))
        similarity_term = self._similarity_weight * index.compute_similarities(cosines)
        probabilities = softmax(self._compute_log_odds(frames) + similarity_term)
        atlas_index, radius_km = select_best_location(atlas.lat, atlas.lon, probabilities)
        radius_km = max(radius_km, 1.0 if atlas.is_landmark[atlas_index] else 5.0)
        lat, lon, match = atlas.lat[atlas_index], atlas.lon[atlas_index], ""
        evidence = _format_top_locations(atlas, atlas_index, probabilities)

        if len(cosines):
            local_images = index.get_images_at(atlas_index)
            candidates = local_images if len(local_images) else np.arange(len(cosines))
            best_image = candidates[cosines[candidates].argmax()]
            match, cosine = index.ids[best_image], cosines[best_image]
            relation = "there" if len(local_images) else "elsewhere"
            evidence += f". Nearest training picture, {relation}: {match} (cosine {cosine:.2f})"
            is_similarity_reliable = self._similarity_weight > SIMILARITY_WEIGHTS[0]
            if len(local_images) and (is_similarity_reliable or cosine >= SAME_SCENE_COSINE):
                lat, lon = index.lat[best_image], index.lon[best_image]
        probabilities = probabilities.astype(np.float32)
        return DistributionPrediction(
            float(lat), float(lon), radius_km, evidence, match, probabilities=probabilities
        )

    def _select_similarity_weight(self) -> float:
        """Select from `SIMILARITY_WEIGHTS` by leave-one-uploader-out log-likelihood."""
        index, weights = self._index, np.array(SIMILARITY_WEIGHTS)
        log_likelihoods = MIN_LOG_LIKELIHOOD_GAIN * (weights == weights[0])
        for image_index, vector in enumerate(index.vectors[:MAX_TRIALS]):
            cosines = index.compute_cosines(vector)
            similarities = index.compute_similarities(cosines, index.uploader_ids[image_index])
            log_odds = self._compute_log_odds(vector[None]) + weights[:, None] * similarities
            true_locations = index.get_image_locations(image_index)
            likelihoods = softmax(log_odds, axis=1)[:, true_locations].sum(axis=1)
            log_likelihoods += np.log(likelihoods + 1e-6)
        return float(weights[log_likelihoods.argmax()])


def embed_atlas_captions(
    model: PretrainedModel, atlas: Atlas, workspace: Workspace
) -> list[np.ndarray]:
    """Return the caption embeddings under `model` of each `atlas` location, and of its area."""
    labels = [*map(atlas.get_label, range(len(atlas))), *atlas.area]
    captions = [f"a photo taken in {label}" for label in labels]
    return np.split(embed_captions(model, captions, workspace), 2)


def _format_top_locations(atlas: Atlas, selected_index: int, probabilities: np.ndarray) -> str:
    """Describe the `atlas` locations with the highest `probabilities`, and `selected_index`."""
    top_indices = {selected_index, *np.argsort(-probabilities)[:EVIDENCE_LOCATION_COUNT]}
    ranked_indices = sorted(top_indices, key=lambda index: -probabilities[index])
    labels = [f"{atlas.get_label(index)} ({probabilities[index]:.0%})" for index in ranked_indices]
    text = f"Looks like {'; '.join(labels)}"
    if selected_index != ranked_indices[0]:
        text += f". Placed at {atlas.name[selected_index]}, which is near more of the likely places"
    return text


def _load_first_available(
    names: Sequence[str], progress: ProgressCallback
) -> tuple[str, PretrainedModel]:
    """Return the first of `names` that loads and its model, or raise the last error."""
    for name in names[:-1]:
        with suppress(CannotTrain):
            return name, load_siglip_model(name, progress)
    return names[-1], load_siglip_model(names[-1], progress)


def load_siglip_model(name: str, progress: ProgressCallback) -> PretrainedModel:
    """Load the model `name`. Raises `CannotTrain` if it has no text encoder."""
    model = load_pretrained_model(name, "AutoModel", progress)
    if not hasattr(model.network, "get_text_features"):
        raise CannotTrain(
            f"`model` must be an image-text model such as SigLIP, but '{name}' is not."
        )
    return model
