"""Scores candidates and estimates their error radius, in three stages.

1. *Probability*: that a candidate is correct, from its individual features. The top
   `SHORTLIST_SIZE` per query form the shortlist.
2. *Score*: the expected proximity to the ground truth, from those and the agreement features.
3. *Radius*: the probability of an error within each of `RADII_KM`, interpolated to the median.

Each stage is a set of logistic regressions initialized from `weights.json`, so the ranker works
without training data. With enough examples, boosted trees fit the residuals of the second stage.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from geobaseline.corpus.sphere import FloatArray
from geobaseline.machine.ragged_arrays import IntArray, select_top_per_group
from geobaseline.machine.text.indexing.term_statistics import MODE_KM
from geobaseline.machine.text.ranking.agreement import compute_agreement_features
from geobaseline.machine.text.ranking.models import BoostedTrees, LogisticModel

type Weights = Mapping[str, Mapping[str, float]]  # By model name, then by feature name.
type Stage = Literal["probability", "score"]

SHORTLIST_SIZE = 12
PROXIMITY_WEIGHTS = {1: 0.25, 10: 0.3, 100: 0.35, 1000: 0.1}  # By error threshold in km.
RADII_KM = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
RADIUS_MODEL_NAMES = {radius_km: f"within_{radius_km:g}km" for radius_km in RADII_KM}
RADIUS_FEATURES = [
    *("is_entry", "is_country", "is_region", "log_radius_km", "log_prominence"),
    *("uploader_fraction_1km", "uploader_fraction_10km", "uploader_fraction_100km"),
    *("uploader_fraction_1000km", "probability", "country_support", "region_support"),
    *("local_concentration", "log_uploader_count", "log_uploader_density_2km"),
    *("log_uploader_density_500km", "entry_support_10km", "mode_support_10km"),
    "max_distant_conflict",
]
MIN_CANDIDATES_FOR_TREES = 10_000
REGULARIZATION = 30.0


class CandidateLabels(NamedTuple):
    """The training labels, with one element per candidate."""

    is_correct: np.ndarray  # The ground truth is inside the area, or near the point.
    error_km: FloatArray
    fold: IntArray  # 0 or 1, assigned by uploader.


def load_initial_weights() -> Weights:
    """Read the shipped `weights.json`."""
    weights_file = files("geobaseline.machine.text.ranking").joinpath("weights.json")
    return json.loads(weights_file.read_text("utf-8"))


class Ranker:
    """The three-stage model.

    Args:
        weights: The initial weights, which must cover every model and feature. With None, `fit`
            starts from zeros, and must be called before `rank_candidates`.
    """

    def __init__(self, weights: Weights | None) -> None:
        self.models = {name: LogisticModel(values) for name, values in (weights or {}).items()}
        self._starts_from_zeros = weights is None
        self._trees: list[BoostedTrees] = []

    def fit(
        self,
        candidates: pd.DataFrame,
        features: pd.DataFrame,
        labels: CandidateLabels,
        regularization: float = REGULARIZATION,
    ) -> pd.Series:
        """Fit all stages to `candidates`, their `features` and their `labels`.

        `regularization` is the L2 penalty on deviating from the initial weights.

        Returns:
            The top score of each query, indexed by `query_index`.
        """

        def refit_model(name: str, inputs: pd.DataFrame, target: FloatArray) -> None:
            model = (
                LogisticModel.from_zeros(inputs) if self._starts_from_zeros else self.models[name]
            )
            self.models[name] = model.refit_weights(inputs, target, regularization)

        for name, mask in _select_models("probability", features).items():
            refit_model(name, features[mask], labels.is_correct[mask])

        shortlist, features = self.build_shortlist(candidates, features)
        error_km, fold = labels.error_km[shortlist.index], labels.fold[shortlist.index]
        proximity = _compute_proximity(error_km)
        for name, mask in _select_models("score", features).items():
            refit_model(name, features[mask], proximity[mask])
        scores = self._predict_stage("score", features)
        if min(np.bincount(fold, minlength=2)) >= MIN_CANDIDATES_FOR_TREES / 2:
            # The radius models get out-of-fold scores; in-sample ones would make radii too small.
            inputs, residuals = np.c_[features, scores], proximity - scores
            self._trees = [
                BoostedTrees(inputs[fold != holdout], residuals[fold != holdout])
                for holdout in (0, 1)
            ]
            for holdout, trees in enumerate(self._trees):
                scores[fold == holdout] += trees.predict(inputs[fold == holdout])

        top_rows = select_top_per_group(shortlist["query_index"].to_numpy(), scores)
        radius_features = _build_radius_features(features, scores).iloc[top_rows]
        for radius_km, name in RADIUS_MODEL_NAMES.items():
            refit_model(name, radius_features, error_km[top_rows] <= radius_km)
        return pd.Series(scores[top_rows], shortlist["query_index"].iloc[top_rows])

    def rank_candidates(self, candidates: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
        """Score `candidates` by their `features`.

        Returns:
            The shortlist with `score` and `median_error_km`, by query and then descending score.
        """
        shortlist, features = self.build_shortlist(candidates, features)
        scores = self._predict_stage("score", features)
        if self._trees:
            inputs = np.c_[features, scores]
            scores = scores + np.mean([trees.predict(inputs) for trees in self._trees], axis=0)
        # Even an unambiguous "Africa" has a large error, so an entry's extent is a lower bound.
        is_extended = (shortlist["radius_km"] > MODE_KM) & ~shortlist["is_largest_town"]
        median_error_km = np.maximum(
            self._estimate_radius(features, scores), is_extended * shortlist["radius_km"] / 2
        )
        shortlist = shortlist.assign(score=scores.clip(0, 1), median_error_km=median_error_km)
        query_indices = shortlist["query_index"].to_numpy()
        return shortlist.iloc[select_top_per_group(query_indices, scores, SHORTLIST_SIZE)]

    def build_shortlist(
        self, candidates: pd.DataFrame, features: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the top `candidates` per query, and their `features` plus agreement features."""
        probability = self._predict_stage("probability", features)
        query_indices = candidates["query_index"].to_numpy()
        rows = select_top_per_group(query_indices, probability, SHORTLIST_SIZE)
        shortlist = candidates.assign(probability=probability).iloc[rows]
        features = features.iloc[rows].reset_index(drop=True)
        return shortlist, features.join(compute_agreement_features(shortlist))

    def _predict_stage(self, stage: Stage, features: pd.DataFrame) -> FloatArray:
        outputs = np.zeros(len(features))
        for name, mask in _select_models(stage, features).items():
            outputs[mask] = self.models[name].predict_probability(features[mask])
        return outputs

    def _estimate_radius(self, features: pd.DataFrame, scores: FloatArray) -> FloatArray:
        """Return the median error in km that `features` and `scores` predict.

        The cumulative distribution is interpolated linearly in the logarithm of the radius.
        """
        radius_features = _build_radius_features(features, scores)
        probabilities = [
            self.models[name].predict_probability(radius_features)
            for name in RADIUS_MODEL_NAMES.values()
        ]
        cdf = np.maximum.accumulate([np.zeros(len(scores)), *probabilities, np.ones(len(scores))])
        log_radii = np.log([RADII_KM[0] / 3, *RADII_KM, 20_000])
        upper, columns = (cdf >= 0.5).argmax(axis=0), np.arange(len(scores))
        lower = upper - 1
        fraction = (0.5 - cdf[lower, columns]) / (cdf[upper, columns] - cdf[lower, columns])
        return np.exp(log_radii[lower] + fraction * np.diff(log_radii)[lower])


def _select_models(stage: Stage, features: pd.DataFrame) -> dict[str, np.ndarray]:
    """Map each model name of `stage` to a mask of the rows of `features` that the model handles.

    Modes, areas and other entries have separate models, because features act differently on each.
    """
    is_entry = features["is_entry"].to_numpy() > 0
    is_area = (features["is_country"] + features["is_region"]).to_numpy() > 0
    return {
        f"mode_{stage}": ~is_entry,
        f"town_{stage}": is_entry & ~is_area,
        f"area_{stage}": is_area,
    }


def _compute_proximity(error_km: FloatArray) -> FloatArray:
    """Convert `error_km` to a target from 0 to 1: a weighted sum of soft distance thresholds."""
    terms = [
        weight / (1 + (error_km / threshold_km) ** 3)
        for threshold_km, weight in PROXIMITY_WEIGHTS.items()
    ]
    return np.sum(terms, axis=0)


def _build_radius_features(features: pd.DataFrame, scores: FloatArray) -> pd.DataFrame:
    return features[RADIUS_FEATURES].assign(score_log_odds=logit(scores.clip(0.01, 0.99)))
