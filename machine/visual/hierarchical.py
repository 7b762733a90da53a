"""The `hierarchical` system: visual search near tag anchors (2012 report, 4.2 and 5.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.text.indexing.training_records import require_training
from geobaseline.machine.text.spatial_variance import SpatialVariance, TagCentroid
from geobaseline.machine.visual.descriptor_index import UNBOUNDED_DISC, DescriptorIndex, Disc
from geobaseline.machine.workspace import Workspace


@dataclass
class Hierarchical:
    """Matches a query's image against the training images near its lowest-variance tags."""

    anchors: PositiveInt = 3
    """The number of tags that are used as anchors."""

    search_km: PositiveFloat = 5.0
    """The search radius around each anchor."""

    features: Path | None = None
    """The path of precomputed descriptors, as for `visual-nn`."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"text", "picture"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index the images of `training`, and fit `spatial-variance` on its tags."""
        require_training(training, tags=True)
        self._descriptor_index = DescriptorIndex(training, workspace, self.features)
        self._text_system = SpatialVariance()
        return self._descriptor_index.merge_fit_metadata(self._text_system.fit(training, workspace))

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the best visual match for each of `queries`, or else the prediction from tags."""
        anchors = self._text_system.find_centroids(queries, self.anchors)
        search_discs = [
            [Disc(anchor.lat, anchor.lon, self.search_km) for anchor in query_anchors]
            or [UNBOUNDED_DISC]
            for query_anchors in anchors
        ]
        matches = self._descriptor_index.find_matches(queries, workspace, search_discs)
        text_predictions = self._text_system.predict(queries, workspace)
        return [
            _attach_anchor_evidence(match, query_anchors) if match else text_prediction
            for match, query_anchors, text_prediction in zip(
                matches, anchors, text_predictions, strict=True
            )
        ]


def _attach_anchor_evidence(match: Prediction, anchors: Sequence[TagCentroid]) -> Prediction:
    """Add the tags of `anchors`, and the nearest of them, to the evidence of `match`."""
    if not anchors:
        return replace(match, evidence=f"No tag was seen in training. {match.evidence}")
    nearest = min(
        anchors,
        key=lambda anchor: float(compute_distance_km(anchor.lat, anchor.lon, match.lat, match.lon)),
    )
    tags = ", ".join(f"'{anchor.tag}'" for anchor in anchors)
    return replace(match, evidence=f"Anchors: {tags}. {match.evidence}, near '{nearest.tag}'")
