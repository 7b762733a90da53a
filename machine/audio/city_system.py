"""The base class of the audio systems that classify a track by city."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.audio.cities import (
    CITIES_OF_2012,
    MIN_ITEMS_PER_CITY,
    City,
    assign_cities,
    find_densest_cities,
    resolve_city_name,
)
from geobaseline.machine.audio.mixture import Mixture
from geobaseline.machine.audio.tracks import Tracks
from geobaseline.machine.audio.trials import compute_equal_error_rate, compute_holdout_scores
from geobaseline.machine.parallel import limit_blas_threads
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction
from geobaseline.machine.uploaders import encode_uploaders
from geobaseline.machine.workspace import Workspace

EVIDENCE_CITY_COUNT = 3
# With fewer items, the matrices are too small to gain from several BLAS threads.
MIN_ITEMS_FOR_BLAS_THREADS = 1000

type Scorer = Callable[[np.ndarray], np.ndarray]
"""Maps stacked track statistics to a matrix of scores, tracks by cities."""


@dataclass(frozen=True)
class TrainingStatistics:
    """Training tracks, with their city labels and Baum-Welch statistics."""

    tracks: Tracks
    city_labels: np.ndarray  # Each track's city index, from 0 without gaps; -1 for none.
    background: Mixture
    statistics: np.ndarray

    @property
    def cities(self) -> range:
        """The range of city indices."""
        return range(self.city_labels.max() + 1)


@dataclass(frozen=True)
class CityModel:
    """A trained background model and scorer, with the model sizes that were used."""

    background: Mixture
    scorer: Scorer
    sizes: Mapping[str, int]

    def score_tracks(self, tracks: Tracks, workspace: Workspace) -> np.ndarray:
        """Score `tracks` against each city, standardized per track so one threshold applies."""
        scores = self.scorer(tracks.compute_statistics(self.background, workspace))
        standard_deviations = scores.std(axis=1, keepdims=True) + 1e-12
        return (scores - scores.mean(axis=1, keepdims=True)) / standard_deviations


@dataclass
class CitySystem(ABC):
    """Predicts the centre of the highest-scoring city. Subclasses implement `_train_scorer`."""

    cities: Annotated[int, Field(ge=2)] | Literal["paper"] = 40
    """The maximum number of cities to find in training, or "paper" for the 2012 report's 18."""

    city_km: PositiveFloat | None = None
    """The radius of a city. The default is 50 km, or 5 km if `cities` is "paper"."""

    mixtures: PositiveInt = 128
    """The maximum number of components in the background model."""

    most_items: PositiveInt = 12_000
    """The maximum number of training items. A larger set is sampled, to bound time and memory."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"sound"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Find the cities in `training`, cross-validate, and train on all audible tracks."""
        items = training[training["sound"] != ""]
        if len(items) > self.most_items:
            items = items.sample(self.most_items, random_state=0)
        self._find_cities(items)  # Fail before any audio is decoded.
        tracks = Tracks.read_files(items["sound"].tolist(), workspace)
        items, tracks = items[tracks.frame_counts > 0], tracks[tracks.frame_counts > 0]
        cities, city_labels = self._find_cities(items)
        self._cities = [resolve_city_name(city_centre, self._city_km) for city_centre in cities]
        self._largest_city = self._cities[np.bincount(city_labels[city_labels >= 0]).argmax()]
        with limit_blas_threads() if len(items) < MIN_ITEMS_FOR_BLAS_THREADS else nullcontext():
            error_rates = self._cross_validate(items, tracks, city_labels, workspace)
            self._model = self._train_model(tracks, city_labels, workspace)
        return {
            "training_items": len(items),
            "items_in_cities": int((city_labels >= 0).sum()),
            "cities": len(self._cities),
            "city_km": self._city_km,
            **self._model.sizes,
            **error_rates,
        }

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Predict a city for each of `queries` with audio. Silence gets the largest city."""
        name, lat, lon = self._largest_city
        silent_prediction = Prediction(
            lat, lon, evidence=f"Silent, so the busiest city in training: {name}"
        )
        predictions = [silent_prediction if query.sound else None for query in queries]
        query_indices = np.flatnonzero([bool(query.sound) for query in queries])
        tracks = Tracks.read_files([query.sound for query in queries if query.sound], workspace)
        if (audible_mask := tracks.frame_counts > 0).any():
            scores = self._model.score_tracks(tracks[audible_mask], workspace)
            for query_index, track_scores in zip(query_indices[audible_mask], scores, strict=True):
                predictions[query_index] = self._predict_city(track_scores)
        return predictions

    @abstractmethod
    def _train_scorer(
        self, training: TrainingStatistics, workspace: Workspace
    ) -> tuple[Scorer, dict[str, int]]:
        """Return a scorer trained on `training`, and its sizes. Also called for each fold."""

    def _train_model(
        self, tracks: Tracks, city_labels: np.ndarray, workspace: Workspace
    ) -> CityModel:
        """Train a background model and a scorer on `tracks` with `city_labels`."""
        background = tracks.train_background_model(self.mixtures, workspace)
        statistics = tracks.compute_statistics(background, workspace)
        training = TrainingStatistics(tracks, city_labels, background, statistics)
        scorer, sizes = self._train_scorer(training, workspace)
        return CityModel(background, scorer, {"mixtures": len(background.weights), **sizes})

    @property
    def _city_km(self) -> float:
        return self.city_km or (5 if self.cities == "paper" else 50)

    def _find_cities(self, items: pd.DataFrame) -> tuple[list[City], np.ndarray]:
        """Return the cities and a city index for each of `items`, or raise `CannotTrain`."""
        lat, lon = items[["lat", "lon"]].to_numpy(float).T
        if self.cities == "paper":
            candidates = list(CITIES_OF_2012)
        else:
            candidates = find_densest_cities(lat, lon, self.cities, self._city_km)
        cities, city_labels = assign_cities(lat, lon, candidates, self._city_km)
        if len(cities) < 2:
            city_description = "of the 2012 report's cities" if self.cities == "paper" else "cities"
            raise CannotTrain(
                f"It needs training items with sound in two {city_description} or more, at least "
                f"{MIN_ITEMS_PER_CITY} within {self._city_km:g} km of each. "
                f"Training items with sound: {len(items):,}; such cities: {len(cities)}."
            )
        return cities, city_labels

    def _cross_validate(
        self, items: pd.DataFrame, tracks: Tracks, city_labels: np.ndarray, workspace: Workspace
    ) -> dict[str, float]:
        """Return the equal error rates on held-out `tracks`, and set the predicted radius.

        A rate is omitted if `items` allows no such trial.
        """

        def train_and_score(training_mask: np.ndarray, training_labels: np.ndarray) -> np.ndarray:
            model = self._train_model(tracks[training_mask], training_labels, workspace)
            return model.score_tracks(tracks[~training_mask], workspace)

        disjoint_scores, shared_scores = compute_holdout_scores(
            train_and_score, city_labels, encode_uploaders(items["user"])
        )
        scored_mask = ~np.isnan(disjoint_scores).all(axis=1)
        centres = np.array([(lat, lon) for _, lat, lon in self._cities])
        predicted_centres = centres[np.nanargmax(disjoint_scores[scored_mask], axis=1)]
        true_coordinates = items[["lat", "lon"]].to_numpy(float)[scored_mask]
        errors_km = compute_distance_km(*predicted_centres.T, *true_coordinates.T)
        self._radius_km = float(np.median(errors_km)) if scored_mask.any() else None

        rates = {
            "eer": compute_equal_error_rate(disjoint_scores, city_labels),
            "eer_shared_uploaders": compute_equal_error_rate(shared_scores, city_labels),
        }
        return {name: round(rate, 4) for name, rate in rates.items() if rate is not None}

    def _predict_city(self, scores: np.ndarray) -> Prediction:
        """Return the centre of the best city in `scores`, with the top scores as evidence."""
        ranked_indices = np.argsort(-scores, kind="stable")[:EVIDENCE_CITY_COUNT]
        formatted_scores = "; ".join(
            f"{self._cities[city].name} {scores[city]:+.2f}" for city in ranked_indices
        )
        _, lat, lon = self._cities[ranked_indices[0]]
        return Prediction(lat, lon, self._radius_km, f"City scores: {formatted_scores}")
