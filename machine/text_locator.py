"""Locates text from OCR or speech recognition with the `text` system."""

from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

import pandas as pd

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.scrub import scrub_tags, scrub_text
from geobaseline.machine.posterior import get_effective_radius
from geobaseline.machine.protocol import Prediction
from geobaseline.machine.text.ranking_system import TextRankingSystem
from geobaseline.machine.workspace import Workspace

MAX_QUOTE_CHARACTERS = 160
MAX_RADIUS_KM = 1500  # A larger radius indicates a common word that is also the name of a town.


class RecognizedText(NamedTuple):
    """Text recognized in the frames or the audio of one item."""

    text: str
    names: Sequence[str]  # The substrings of `text` that look like proper names.

    def format_quote(self) -> str:
        """Return `text` without coordinates, truncated and quoted for an evidence string."""
        return f"“{shorten(scrub_text(self.text), MAX_QUOTE_CHARACTERS, placeholder='…')}”"


class TextLocator:
    """A `text` system, fitted on `training`, that never falls back to the prior."""

    def __init__(self, training: pd.DataFrame, workspace: Workspace) -> None:
        self._text_system = TextRankingSystem(guess=False)
        self._text_system.fit(training, workspace)

    def predict_locations(
        self, recognized_texts: Sequence[RecognizedText], workspace: Workspace
    ) -> list[Prediction | None]:
        """Predict a location for each of `recognized_texts`, or None beyond `MAX_RADIUS_KM`.

        The full text is passed as a title, and the names also as tags, which the ranker weights
        higher. Progress is reported to `workspace`.
        """
        queries = [
            ItemView(title=scrub_text(text), tags=scrub_tags(",".join(names)))
            for text, names in recognized_texts
        ]
        return [
            prediction if prediction and get_effective_radius(prediction) <= MAX_RADIUS_KM else None
            for prediction in self._text_system.predict(queries, workspace)
        ]
