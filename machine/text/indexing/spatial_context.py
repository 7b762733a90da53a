"""The context of a location: its administrative areas, population density and uploader density."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.corpus.sphere import FloatArray, convert_to_vectors
from geobaseline.machine.ragged_arrays import IntArray
from geobaseline.machine.text.indexing.training_records import TrainingRecords, compute_voxel_ids

MAX_TOWNS = 250_000  # The most populous. The millions more in a GeoNames dump add nothing here.
POPULATION_VOXEL_KM = 40
DENSITY_SCALES_KM = (2, 30, 500)
# Counts from larger training sets are scaled to this many uploaders, so that they are comparable.
REFERENCE_UPLOADER_COUNT = 3000


class _UploaderGrid(NamedTuple):
    """The uploaders per voxel at one scale."""

    voxel_ids: pd.Index  # The occupied voxels.
    pairs: pd.Index  # Each pair of a voxel's index and an uploader in it, encoded as an integer.
    uploader_counts: IntArray  # Per voxel, with a trailing 0 for index -1.


class SpatialContext:
    """Spatial indexes over the towns of `gazetteer` and the uploaders of `records`."""

    def __init__(self, gazetteer: Gazetteer, records: TrainingRecords) -> None:
        self._gazetteer = gazetteer
        self._towns = np.flatnonzero(gazetteer.is_kind("town"))[:MAX_TOWNS]
        vectors = self.get_vectors(self._towns)
        self._tree = KDTree(vectors, balanced_tree=False, compact_nodes=False)
        populations = pd.Series(gazetteer.get_column("population")[self._towns])
        voxel_ids = compute_voxel_ids(vectors, POPULATION_VOXEL_KM)
        self._population_by_voxel = populations.groupby(voxel_ids).sum()
        self._stride = len(records) + 1
        self._count_scale = min(1, REFERENCE_UPLOADER_COUNT / (records.uploader.max(initial=0) + 1))
        self._grids = {
            size_km: self._count_uploaders(records, size_km) for size_km in DENSITY_SCALES_KM
        }

    def get_vectors(self, entry_indices: IntArray) -> FloatArray:
        """Return the unit vectors of the gazetteer entries at `entry_indices`."""
        get_column = self._gazetteer.get_column
        return convert_to_vectors(
            get_column("lat")[entry_indices], get_column("lon")[entry_indices]
        )

    def find_nearest_towns(self, vectors: FloatArray) -> IntArray:
        """Return the entry index of the town nearest to each of the unit `vectors`."""
        return self._towns[self._tree.query(vectors)[1]]

    def get_admin_areas(self, entry_indices: IntArray) -> dict[str, IntArray]:
        """Return the `ADMIN_LEVELS` columns of the gazetteer entries at `entry_indices`."""
        return {level: self._gazetteer.get_column(level)[entry_indices] for level in ADMIN_LEVELS}

    def compute_density_features(
        self, vectors: FloatArray, excluded_uploaders: IntArray
    ) -> dict[str, FloatArray]:
        """Return the log population and log uploader counts in the voxels of the unit `vectors`.

        The corresponding element of `excluded_uploaders` is not counted.
        """
        voxel_ids = compute_voxel_ids(vectors, POPULATION_VOXEL_KM)
        populations = self._population_by_voxel.reindex(voxel_ids, fill_value=0).to_numpy()
        features = {"log_population_density": np.log1p(populations)}
        for size_km, grid in self._grids.items():
            voxel = grid.voxel_ids.get_indexer(compute_voxel_ids(vectors, size_km))
            has_excluded = (
                grid.pairs.get_indexer(voxel * self._stride + excluded_uploaders + 1) >= 0
            )
            counts = grid.uploader_counts[voxel] - has_excluded
            features[f"log_uploader_density_{size_km}km"] = np.log1p(self._count_scale * counts)
        return features

    def _count_uploaders(self, records: TrainingRecords, size_km: float) -> _UploaderGrid:
        voxel, voxel_ids = pd.factorize(compute_voxel_ids(records.vectors, size_km))
        pairs = pd.unique(voxel * self._stride + records.uploader + 1)
        uploader_counts = np.bincount(pairs // self._stride, minlength=len(voxel_ids) + 1)
        return _UploaderGrid(pd.Index(voxel_ids), pd.Index(pairs), uploader_counts)
