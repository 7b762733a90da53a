"""The `graphical-model` system: joint inference over queries that share rare tags.

See the 2012 report, 4.4, and the 2013 paper, 5.3. Equations 4.5 and 4.6 add a neighbor's whole
posterior on every pass, although it includes the receiver's earlier messages, so the variance
converges to zero. Here each message identifies its source tags, and a query counts each tag once,
by the path with the lowest variance.

A tag is modeled by the dominant component of a Gaussian mixture. Components are isotropic in the
chord distance from a center on the sphere. They are in effect von Mises-Fisher distributions, and
need no special case at the antimeridian or the poles.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray, convert_to_degrees
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.ragged_arrays import iter_padded_batches, select_top_per_group
from geobaseline.machine.text.indexing.term_index import TermIndex, TermOccurrences
from geobaseline.machine.text.indexing.training_records import (
    TrainingRecords,
    compute_squared_chords,
    make_fallback_prediction,
    normalize_vectors,
    require_training,
)
from geobaseline.machine.text.preprocessing.tokenization import build_tag_matrix
from geobaseline.machine.workspace import Workspace

MAX_OCCURRENCES_PER_TAG = 128
TAGS_PER_MESSAGE = 10
# A tag's variance is increased if it has few uploaders, or many outside its dominant component.
SMOOTHING_KM = 200.0
OUTLIER_PENALTY_KM = 200.0
CONTRADICTION_SIGMAS = 2.0

MAX_COMPONENTS = 3
EM_ITERATIONS = 8
PARAMETERS_PER_COMPONENT = 4
# Prevents a component from collapsing onto one occurrence, with infinite likelihood.
MIN_VARIANCE_KM2 = 5.0**2


class QueryEdge(NamedTuple):
    """An undirected edge between two query indices."""

    first_query: int
    second_query: int
    spread_km: float  # The standard deviation of the offset between the two queries.


class GaussianPosterior(NamedTuple):
    """The estimated location of one query."""

    lat: float
    lon: float
    spread_km: float  # The square root of the variance.
    evidence: str


class MixtureComponent(NamedTuple):
    """The dominant mixture component of each tag, as arrays indexed by tag."""

    center: FloatArray  # Unit vectors.
    variance: FloatArray  # The mean squared distance from the center, in km².
    uploader_count: FloatArray
    mixture_weight: FloatArray


@dataclass
class GraphicalModel:
    """The `graphical-model` system."""

    passes: NonNegativeInt = 2
    """The maximum number of edges that a message crosses. With 0, queries are independent."""

    rare: PositiveInt = 5
    """A tag creates edges if its query count and training uploader count are at most this."""

    edge_km: PositiveFloat = 1000.0
    """The assumed distance between two queries that share exactly one rare tag."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index the tags of `training`. Raises `CannotTrain` if it has none."""
        require_training(training, tags=True)
        self._index = TermIndex.from_tags(TrainingRecords(training))
        self.prior = self._index.records.estimate_prior()
        return {"training_items": len(training)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the posterior mean for each of `queries`, or the prior."""
        fallback = make_fallback_prediction(
            self.prior, "No tag of it or of a linked query was seen in training"
        )
        return [
            Prediction(posterior.lat, posterior.lon, evidence=posterior.evidence)
            if posterior
            else fallback
            for posterior in self.infer_posteriors(queries)
        ]

    def infer_posteriors(
        self, queries: Sequence[ItemView], extra_edges: Iterable[QueryEdge] = ()
    ) -> list[GaussianPosterior | None]:
        """Return the posterior of each of `queries`, or None if no training tag reaches it.

        `extra_edges` are added to the edges that the rare tags create.
        """
        tags, has_tag = build_tag_matrix(queries)
        columns = self._index.find_columns(tags)
        occurrences = self._index.sample_occurrences(columns, MAX_OCCURRENCES_PER_TAG)
        components = fit_dominant_components(occurrences, self._index.records.vectors)
        uploader_counts = np.bincount(occurrences.term, occurrences.weight, len(tags)).round()

        estimates = _build_direct_estimates(has_tag, uploader_counts > 0, components)
        is_rare = np.maximum(has_tag.sum(axis=0), uploader_counts) <= self.rare
        edges = self._build_edges(has_tag[:, is_rare], extra_edges)
        for _ in range(self.passes):
            estimates = _pass_messages(estimates, edges)

        # Equation 4.4: the precision-weighted mean of all tags that have reached a query.
        estimates = _drop_contradictions(estimates, components.center)
        precision = sparse.csr_array(
            (1 / estimates["variance"], (estimates["query_index"], estimates["tag_index"])),
            shape=has_tag.shape,
        )
        lat, lon = convert_to_degrees(precision @ components.center)
        total_precision = precision.sum(axis=1)
        posteriors: list[GaussianPosterior | None] = [None] * len(queries)
        top_estimates = _select_lowest_variance(estimates, 1)
        for row, tag_index, _, is_direct in top_estimates.itertuples(index=False):
            spread_km = float(total_precision[row] ** -0.5)
            source = "its tag" if is_direct else "a linked query's tag"
            evidence = f"Mostly {source} '{tags[tag_index]}'; spread {spread_km:,.0f} km"
            posteriors[row] = GaussianPosterior(
                float(lat[row]), float(lon[row]), spread_km, evidence
            )
        return posteriors

    def _build_edges(
        self, has_rare_tag: sparse.csr_array, extra_edges: Iterable[QueryEdge]
    ) -> pd.DataFrame:
        """Return directed edges between overlapping rows of `has_rare_tag`, and `extra_edges`."""
        shared_counts = (has_rare_tag @ has_rare_tag.T).tocoo()
        first, second, spread_km = np.array(list(extra_edges), float).reshape(-1, 3).T
        edges = {
            "sender": np.r_[shared_counts.row, first, second].astype(int),
            "receiver": np.r_[shared_counts.col, second, first].astype(int),
            "spread_km": np.r_[self.edge_km / shared_counts.data**2, spread_km, spread_km],
        }
        return pd.DataFrame(edges).query("sender != receiver")


def _build_direct_estimates(
    has_tag: sparse.csr_array, is_indexed: np.ndarray, components: MixtureComponent
) -> pd.DataFrame:
    """Return the variance, from `components`, of each pair in `has_tag` whose tag `is_indexed`."""
    query, tag = has_tag.nonzero()
    query, tag = query[is_indexed[tag]], tag[is_indexed[tag]]
    outlier_fraction = 1 - components.mixture_weight[tag]
    extra_km = SMOOTHING_KM / components.uploader_count[tag] + OUTLIER_PENALTY_KM * outlier_fraction
    variance = components.variance[tag] + extra_km**2
    return pd.DataFrame(
        {"query_index": query, "tag_index": tag, "variance": variance, "is_direct": True}
    )


def _pass_messages(estimates: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    """Send `estimates` across `edges` once, keeping the lowest variance per query and tag."""
    messages = _select_lowest_variance(estimates, TAGS_PER_MESSAGE).merge(
        edges, left_on="query_index", right_on="sender"
    )
    messages = messages.assign(
        query_index=messages["receiver"],
        variance=messages["variance"] + messages["spread_km"] ** 2,
        is_direct=False,
    )
    estimates = pd.concat([estimates, messages[estimates.columns]])
    estimates = estimates.sort_values("variance", kind="stable")
    return estimates.drop_duplicates(["query_index", "tag_index"])


def _drop_contradictions(estimates: pd.DataFrame, centers: FloatArray) -> pd.DataFrame:
    """Drop the `estimates` whose tag `centers` are far from the query's lowest-variance tag.

    Otherwise, the mean of two distant towns would lie in neither.
    """
    top_estimates = _select_lowest_variance(estimates, 1).set_index("query_index")
    references = top_estimates.loc[estimates["query_index"]]
    offsets = centers[estimates["tag_index"]] - centers[references["tag_index"]]
    chords_km = EARTH_RADIUS_KM * np.linalg.norm(offsets, axis=1)
    return estimates[chords_km <= CONTRADICTION_SIGMAS * np.sqrt(references["variance"].to_numpy())]


def _select_lowest_variance(estimates: pd.DataFrame, count: int) -> pd.DataFrame:
    query_indices, variances = estimates["query_index"].to_numpy(), estimates["variance"].to_numpy()
    return estimates.iloc[select_top_per_group(query_indices, -variances, count)]


def fit_dominant_components(occurrences: TermOccurrences, vectors: FloatArray) -> MixtureComponent:
    """Fit a mixture to each tag's `occurrences` by EM, and return its dominant component.

    `vectors` are the unit vectors of the training records. The Bayesian information criterion
    (BIC) selects the component count, up to `MAX_COMPONENTS`.
    """
    tag_count = len(occurrences.lengths)
    best_components = MixtureComponent(
        np.zeros((tag_count, 3)), np.zeros(tag_count), np.zeros(tag_count), np.zeros(tag_count)
    )
    min_bic = np.full(tag_count, np.inf)
    for batch, rows, is_valid in iter_padded_batches(occurrences.starts, occurrences.lengths):
        points, weights = vectors[occurrences.record[rows]], occurrences.weight[rows] * is_valid
        for component_count in range(1, min(MAX_COMPONENTS, points.shape[1]) + 1):
            components, log_likelihood = _fit_mixtures(points, weights, component_count)
            parameter_count = PARAMETERS_PER_COMPONENT * component_count
            bic = parameter_count * np.log(weights.sum(axis=1) + 1) - 2 * log_likelihood
            is_better = bic < min_bic[batch]
            min_bic[batch[is_better]] = bic[is_better]
            for best_values, new_values in zip(best_components, components, strict=True):
                best_values[batch[is_better]] = new_values[is_better]
    return best_components


def _fit_mixtures(
    points: FloatArray, weights: FloatArray, component_count: int
) -> tuple[MixtureComponent, FloatArray]:
    """Fit `component_count` components to each row of `points`, which have `weights`.

    Intermediate arrays have the axes (tag, component, occurrence).

    Returns:
        Each tag's dominant component, and the log-likelihood of its mixture.
    """
    centers = _initialize_centers(points, weights, component_count)
    labels = compute_squared_chords(centers, points).argmin(axis=1)
    responsibilities = (labels[:, None] == np.arange(component_count)[:, None]).astype(float)
    for _ in range(EM_ITERATIONS if component_count > 1 else 1):
        soft_counts = responsibilities * weights[:, None] + 1e-12
        uploader_counts = soft_counts.sum(axis=2)
        mixture_weights = uploader_counts / uploader_counts.sum(axis=1, keepdims=True)
        centers = normalize_vectors(soft_counts @ points)
        squared_km = compute_squared_chords(centers, points)
        variances = (soft_counts * squared_km).sum(axis=2) / uploader_counts + MIN_VARIANCE_KM2
        kernel = np.exp(-squared_km / variances[..., None])
        density = (mixture_weights / variances)[..., None] * kernel + 1e-300
        responsibilities = density / density.sum(axis=1, keepdims=True)
    dominant = np.arange(len(points)), uploader_counts.argmax(axis=1)
    parameters = (centers, variances, uploader_counts, mixture_weights)
    log_likelihood = (weights * np.log(density.sum(axis=1))).sum(axis=1)
    return MixtureComponent(*(values[dominant] for values in parameters)), log_likelihood


def _initialize_centers(
    points: FloatArray, weights: FloatArray, component_count: int
) -> FloatArray:
    """Select `component_count` density peaks of `points`, discounting `weights` near each one."""
    kernel = 1 / (1 + compute_squared_chords(points, points) / 100**2)
    rows, centers = np.arange(len(points)), []
    for _ in range(component_count):
        peaks = ((kernel @ weights[..., None])[..., 0] * (weights > 0)).argmax(axis=1)
        centers.append(points[rows, peaks])
        weights = weights * (1 - kernel[rows, peaks])
    return np.stack(centers, axis=1)
