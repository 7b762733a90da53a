"""The `multimodal` system: visual search around the graphical model's estimate (2013, 5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd
from pydantic import PositiveFloat

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.text.graphical_model import GaussianPosterior, GraphicalModel
from geobaseline.machine.text.indexing.training_records import (
    make_fallback_prediction,
    require_training,
)
from geobaseline.machine.visual.descriptor_index import UNBOUNDED_DISC, DescriptorIndex, Disc
from geobaseline.machine.visual.edges import (
    AudioEncoder,
    ModalityEncoder,
    SimilarityGraph,
    VisualEncoder,
)
from geobaseline.machine.workspace import Workspace


@dataclass
class Multimodal:
    """Matches a query's image within a radius that grows with its tag estimate's variance."""

    spreads: PositiveFloat = 1.0
    """The search radius, in standard deviations of the graphical model's estimate."""

    edges: Literal["none", "visual", "acoustic", "both"] = "none"
    """The similarities that refine the estimate along edges, replacing the search (2012, 4.4.2)."""

    features: Path | None = None
    """The path of precomputed descriptors, as for `visual-nn`."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text", "picture"})
    uses: ClassVar[frozenset[Modality]] = needs

    def __post_init__(self) -> None:
        if self.edges in ("acoustic", "both"):
            self.uses = self.needs | {"sound"}  # type: ignore[misc]

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index the images of `training`, and fit the graphical model and any edge potentials."""
        require_training(training, tags=True)
        self._descriptor_index = DescriptorIndex(training, workspace, self.features)
        self._text_system = GraphicalModel()
        encoders: list[ModalityEncoder] = []
        if self.edges in ("visual", "both"):
            encoders.append(VisualEncoder(self._descriptor_index))
        if "sound" in self.uses:
            encoders.append(AudioEncoder(training, workspace))
        self._similarity_graph = SimilarityGraph(training, encoders) if encoders else None
        return self._descriptor_index.merge_fit_metadata(self._text_system.fit(training, workspace))

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Estimate a location from the tags of each of `queries`, and refine it with its media."""
        posteriors = self._text_system.infer_posteriors(queries)
        search_discs = [[self._get_search_disc(posterior)] for posterior in posteriors]
        matches = self._descriptor_index.find_matches(queries, workspace, search_discs)
        if self._similarity_graph:
            refinements = self._similarity_graph.refine_estimates(queries, posteriors, workspace)
            matches = [
                refinement if posterior else match
                for refinement, posterior, match in zip(
                    refinements, posteriors, matches, strict=True
                )
            ]
        return [self._build_prediction(*pair) for pair in zip(posteriors, matches, strict=True)]

    def _get_search_disc(self, posterior: GaussianPosterior | None) -> Disc:
        """Return the search area around `posterior`, which is unbounded if there is none."""
        if not posterior:
            return UNBOUNDED_DISC
        return Disc(posterior.lat, posterior.lon, self.spreads * posterior.spread_km)

    def _build_prediction(
        self, posterior: GaussianPosterior | None, match: Prediction | None
    ) -> Prediction:
        """Return `match` if there is one, else the estimate of `posterior`, else the prior."""
        text_evidence = posterior.evidence if posterior else "No tag was seen in training"
        if match:
            return replace(match, evidence=f"{text_evidence}. {match.evidence}")
        if posterior:
            return Prediction(posterior.lat, posterior.lon, evidence=text_evidence)
        return make_fallback_prediction(self._text_system.prior, text_evidence)
