"""The interface of a machine system. A plug-in can import all of its types from this module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import pandas as pd

from geobaseline.core.errors import InputError
from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.workspace import Workspace

__all__ = [
    "CannotTrain",
    "FitMetadata",
    "ItemView",
    "Modality",
    "Prediction",
    "System",
    "Workspace",
]

type FitMetadata = Mapping[str, int | float | str]
"""What `System.fit` returns. It is stored as JSON and printed in the report.

Two keys have a fixed meaning: `training_items` is the number of items used, and `pretrained` names
a model with knowledge from outside the training data. A system can add any others, such as the
model sizes that it selected.
"""


@dataclass(frozen=True, slots=True)
class Prediction:
    """A system's output for one query.

    Attributes:
        lat: The latitude, in degrees north.
        lon: The longitude, in degrees east.
        radius_km: The expected median error, or None if the system has no estimate.
        evidence: The reason for the prediction, as one line of plain text.
        match: The id of the matched training item, or empty if there is none.
    """

    lat: float
    lon: float
    radius_km: float | None = None
    evidence: str = ""
    match: str = ""


class CannotTrain(InputError):
    """The system cannot run with this training data or installation.

    The report leaves the system out and prints the message, which should say how to enable it.
    """


class System(Protocol):
    """A machine system: a dataclass whose `__init__` fields are its options, each with a default.

    A system that can use only some conditions, depending on what it could fit, may add a method
    `serves(inputs) -> bool`. A report calls it after `predict` with each condition's modalities,
    and omits the conditions for which it returns False.

    Attributes:
        needs: The required modalities. The system runs only under conditions that allow them all.
        uses: `needs`, plus the modalities that the system reads when a condition allows them. All
            others are withheld.
    """

    needs: ClassVar[frozenset[Modality]]
    uses: ClassVar[frozenset[Modality]]

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Train the system.

        Args:
            training: The training items, possibly none. The columns are `lat`, `lon` and the fields
                of `Item`, with coordinates removed from the text. The data frame is shared between
                systems and must not be modified.
            workspace: The cache, executor and progress callback.

        Returns:
            The metadata for the report, including `training_items`.

        Raises:
            CannotTrain: If the training data or the installation is insufficient.
        """

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Predict the location of each query.

        Args:
            queries: The views of the items to locate. Withheld and absent fields are empty.
            workspace: The cache, executor and progress callback.

        Returns:
            One entry per query, in order: a prediction, or None if the system has no evidence.
        """
