"""Two baseline systems that ignore the query, as a lower bound for the other systems."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.protocol import FitMetadata, Prediction
from geobaseline.machine.text.indexing.training_records import (
    TrainingRecords,
    make_fallback_prediction,
    require_training,
)
from geobaseline.machine.workspace import Workspace


@dataclass
class Prior:
    """Predicts the location with the most uploaders in training (2012 report, section 4.1.2)."""

    needs: ClassVar[frozenset[Modality]] = frozenset()
    uses: ClassVar[frozenset[Modality]] = frozenset()

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Find the location with the most uploaders in `training`."""
        require_training(training)
        self._prediction = make_fallback_prediction(
            TrainingRecords(training).estimate_prior(), "It looks at nothing"
        )
        return {"training_items": len(training)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return the same prediction for all `queries`."""
        return [self._prediction] * len(queries)


@dataclass
class Random:
    """Predicts the coordinates of a random training item (2012 report, section 5.1)."""

    seed: NonNegativeInt = 0
    """The seed of the random number generator."""

    needs: ClassVar[frozenset[Modality]] = frozenset()
    uses: ClassVar[frozenset[Modality]] = frozenset()

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Store the ids and coordinates of `training`."""
        require_training(training)
        self._training = training[["id", "lat", "lon"]]
        return {"training_items": len(training)}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Sample one training item, with replacement, for each of `queries`."""
        row_indices = np.random.default_rng(self.seed).integers(
            len(self._training), size=len(queries)
        )
        return [
            Prediction(lat, lon, evidence="A training item drawn at random", match=item_id)
            for item_id, lat, lon in self._training.iloc[row_indices].itertuples(index=False)
        ]
