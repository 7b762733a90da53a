"""The ranker's two model types: logistic regression with a prior, and gradient-boosted trees."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from geobaseline.corpus.sphere import FloatArray

INTERCEPT = "intercept"


@dataclass(frozen=True)
class LogisticModel:
    """Logistic regression whose L2 penalty is centered on its current weights.

    Small training sets therefore stay close to the shipped weights. scikit-learn's
    `LogisticRegression` cannot express this objective: it has no such penalty and no offset term.
    """

    weights: Mapping[str, float]  # By feature name, plus `INTERCEPT`.

    @classmethod
    def from_zeros(cls, feature_names: Iterable[str]) -> Self:
        """Return a model with weight 0 for each of `feature_names` and for the intercept."""
        return cls(dict.fromkeys([*feature_names, INTERCEPT], 0.0))

    def predict_probability(self, features: pd.DataFrame) -> FloatArray:
        """Return the probability for each row of `features`.

        Raises:
            ValueError: A column of `features` has no weight.
        """
        return expit(_build_design_matrix(features) @ self._get_weight_vector(features))

    def refit_weights(
        self, features: pd.DataFrame, target: FloatArray, regularization: float
    ) -> Self:
        """Return a new model fitted to `features` and to `target` values from 0 to 1.

        `regularization` scales the L2 penalty on the difference from the current weights.

        Raises:
            ValueError: A column of `features` has no weight.
        """
        design, initial_weights = _build_design_matrix(features), self._get_weight_vector(features)
        # The penalty grows with a feature's mean square, as its effect on the log odds does.
        penalty = regularization * np.maximum((design**2).sum(axis=0) / max(len(design), 1), 1)

        def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
            log_odds, delta = design @ weights, weights - initial_weights
            cross_entropy = np.sum(np.logaddexp(0, log_odds) - target * log_odds)
            gradient = design.T @ (expit(log_odds) - target) + penalty * delta
            return cross_entropy + penalty * delta @ delta / 2, gradient

        def compute_hessian(weights: FloatArray) -> FloatArray:
            probability = expit(design @ weights)
            scaled_design = design * np.sqrt(probability * (1 - probability))[:, None]
            return scaled_design.T @ scaled_design + np.diag(penalty)

        result = minimize(
            compute_loss_and_gradient,
            initial_weights,
            jac=True,
            hess=compute_hessian,
            method="trust-exact",
            tol=0.1,
        )
        return type(self)(dict(zip([*features, INTERCEPT], result.x.tolist(), strict=True)))

    def _get_weight_vector(self, features: pd.DataFrame) -> FloatArray:
        names = [*features, INTERCEPT]
        if missing_names := [name for name in names if name not in self.weights]:
            raise ValueError(
                f"No weight for the features {missing_names}. Regenerate weights.json with"
                " `python -m benchmarks.accuracy.text_weights`."
            )
        return np.array([self.weights[name] for name in names])


def _build_design_matrix(features: pd.DataFrame) -> FloatArray:
    return np.c_[features.to_numpy(), np.ones(len(features))]


class BoostedTrees:
    """Gradient-boosted regression trees, fitted to `inputs` and `target` on one thread.

    scikit-learn's OpenMP threads synchronize at every split, which takes minutes under CPU load.
    """

    def __init__(self, inputs: FloatArray, target: FloatArray) -> None:
        # The import takes a second, and small training sets do not use trees.
        from sklearn.ensemble import HistGradientBoostingRegressor

        self._model = HistGradientBoostingRegressor(
            learning_rate=0.07,
            max_iter=100,
            max_leaf_nodes=48,
            min_samples_leaf=30,
            l2_regularization=20,
            max_features=0.3,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        )
        with threadpool_limits(1, "openmp"):
            self._model.fit(inputs, target)

    def predict(self, inputs: FloatArray) -> FloatArray:
        """Return the regression value for each row of `inputs`."""
        with threadpool_limits(1, "openmp"):
            return self._model.predict(inputs)
