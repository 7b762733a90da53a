"""The `visual-nn` system: nearest-neighbour search on descriptors (2013, 5.2; 2012, 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.visual.descriptor_index import DescriptorIndex
from geobaseline.machine.workspace import Workspace


@dataclass
class VisualNearestNeighbour:
    """Predicts the coordinates of the most similar training image."""

    features: Path | None = None
    """The path of precomputed descriptors. The `precomputed` module describes the format."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"picture"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Index the images of `training`, and estimate the median error."""
        self._descriptor_index = DescriptorIndex(training, workspace, self.features)
        self._radius_km = self._descriptor_index.estimate_median_error_km(workspace)
        return self._descriptor_index.get_fit_metadata()

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the nearest training item for each of `queries` that has an image."""
        matches = self._descriptor_index.find_matches(queries, workspace)
        return [match and replace(match, radius_km=self._radius_km) for match in matches]
