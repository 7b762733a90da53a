"""MAP adaptation and simplified factor analysis (2012 report, section 4.3)."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from geobaseline.machine.audio.city_system import CitySystem, Scorer, TrainingStatistics
from geobaseline.machine.audio.factors import FactorModel, shift_statistics, train_loadings
from geobaseline.machine.workspace import Workspace

TRACKS_PER_FACTOR = 8


@dataclass
class MapAdaptedSystem(CitySystem):
    """The base class of `gmm-ubm` and `gmm-svm`, which MAP-adapt the background model."""

    relevance: PositiveFloat = 16
    """The MAP relevance factor: the frame count that moves a mean halfway to the frames' mean."""

    channels: NonNegativeInt = 40
    """The rank of the within-city variation that factor analysis removes."""

    def _train_scorer(
        self, training: TrainingStatistics, workspace: Workspace
    ) -> tuple[Scorer, dict[str, int]]:
        """Train a scorer on `training` after removing channel variation (camera or scene)."""
        in_city_mask = training.city_labels >= 0
        degrees_of_freedom = int(in_city_mask.sum()) - len(training.cities)
        rank = min(self.channels, degrees_of_freedom // TRACKS_PER_FACTOR)
        if not rank:
            return self._build_scorer(training), {"channels": 0}

        city_offsets = self._adapt_city_models(training)[training.city_labels[in_city_mask]]
        within_city_statistics = shift_statistics(training.statistics[in_city_mask], city_offsets)
        channels = FactorModel(train_loadings(within_city_statistics, rank, workspace.progress))
        compensated = replace(training, statistics=channels.remove_factors(training.statistics))
        scorer = self._build_scorer(compensated)
        return lambda statistics: scorer(channels.remove_factors(statistics)), {"channels": rank}

    @abstractmethod
    def _build_scorer(self, training: TrainingStatistics) -> Scorer:
        """Train a scorer on `training`, whose statistics are already channel-compensated."""

    def _adapt_means(self, statistics: np.ndarray) -> np.ndarray:
        """Return the MAP offset of each mean given `statistics`, in standard deviations."""
        return statistics[..., 1:] / (statistics[..., :1] + self.relevance)

    def _adapt_city_models(self, training: TrainingStatistics) -> np.ndarray:
        """Return the MAP offsets of each city, from its pooled statistics in `training`."""
        pooled = [
            training.statistics[training.city_labels == city].sum(0) for city in training.cities
        ]
        return self._adapt_means(np.stack(pooled))
