"""Embeddings of the training images, linked to the atlas locations near them."""

import numpy as np
import pandas as pd

from geobaseline.corpus.sphere import EARTH_RADIUS_KM, convert_to_vectors
from geobaseline.machine.atlas import Atlas
from geobaseline.machine.pretrained import PretrainedModel
from geobaseline.machine.uploaders import encode_uploaders
from geobaseline.machine.visual.siglip import compute_mean_direction, embed_files
from geobaseline.machine.workspace import Workspace

LINK_RADIUS_KM = 25.0
BASELINE_COSINE = 0.6  # The typical cosine between two unrelated images.


class EmbeddingIndex:
    """One embedding under `model` for each of `items`.

    An image is linked to all `atlas` locations within `LINK_RADIUS_KM`, or else to the nearest one.
    """

    def __init__(
        self, items: pd.DataFrame, model: PretrainedModel, atlas: Atlas, workspace: Workspace
    ) -> None:
        frame_embeddings = list(embed_files(model, items["picture"].tolist(), workspace))
        items = items[np.array([len(frames) > 0 for frames in frame_embeddings], bool)]
        self.vectors = np.array(
            [compute_mean_direction(frames) for frames in frame_embeddings if len(frames)]
        )
        self.ids = items["id"].tolist()
        self.lat, self.lon = items[["lat", "lon"]].to_numpy(float).T
        self.uploader_ids = encode_uploaders(items["user"])
        nearby_indices = atlas.tree.query_ball_point(
            convert_to_vectors(self.lat, self.lon), LINK_RADIUS_KM / EARTH_RADIUS_KM
        )
        links = [
            (image_index, atlas_index)
            for image_index, nearest in enumerate(atlas.find_nearest(self.lat, self.lon))
            for atlas_index in nearby_indices[image_index] or [nearest]
        ]
        self._link_image_indices, self._link_atlas_indices = np.array(links, int).reshape(-1, 2).T
        self._location_uploader_pairs = np.unique(
            [self._link_atlas_indices, self.uploader_ids[self._link_image_indices]], axis=1
        )
        self._location_count = len(atlas)

    def __len__(self) -> int:
        return len(self.ids)

    def compute_cosines(self, vector: np.ndarray) -> np.ndarray:
        """Return the cosine of each image's embedding with the unit `vector`."""
        return self.vectors.reshape(-1, len(vector)) @ vector

    def count_uploaders(self, excluded_uploader: int = -1) -> np.ndarray:
        """Count each atlas location's uploaders of images, ignoring `excluded_uploader`."""
        atlas_indices, uploader_ids = self._location_uploader_pairs
        return np.bincount(
            atlas_indices[uploader_ids != excluded_uploader], minlength=self._location_count
        )

    def compute_similarities(self, cosines: np.ndarray, excluded_uploader: int = -1) -> np.ndarray:
        """Return each atlas location's highest value in `cosines`, minus `BASELINE_COSINE`.

        The images of `excluded_uploader` are ignored, and the minimum is 0.
        """
        excess = np.where(self.uploader_ids != excluded_uploader, cosines - BASELINE_COSINE, 0)
        similarities = np.zeros(self._location_count, excess.dtype)
        np.maximum.at(similarities, self._link_atlas_indices, excess[self._link_image_indices])
        return similarities

    def get_images_at(self, atlas_index: int) -> np.ndarray:
        """Return the indices of the images that are linked to `atlas_index`."""
        return self._link_image_indices[self._link_atlas_indices == atlas_index]

    def get_image_locations(self, image_index: int) -> np.ndarray:
        """Return the atlas indices that are linked to `image_index`."""
        return self._link_atlas_indices[self._link_image_indices == image_index]
