"""The four descriptors of the 2013 paper (section 5.2), concatenated into one vector per frame."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from geobaseline.corpus.media.decode import iter_keyframes, middle_frame
from geobaseline.machine.visual.cedd_fcth import compute_cedd_and_fcth
from geobaseline.machine.visual.texture import IMAGE_SIDE, compute_gist, compute_tamura
from geobaseline.machine.workspace import Workspace

KEYFRAME_INTERVAL_SECONDS = 4.0
DESCRIPTOR_WIDTHS = {"gist": 600, "cedd": 144, "fcth": 192, "tamura": 18}

type DescriptorBatches = Iterator[tuple[np.ndarray, np.ndarray]]
"""Batches of (file indices, vectors), where each index identifies the file of one vector."""


class ComputedDescriptors:
    """Descriptors that are computed from the media files and cached."""

    widths = DESCRIPTOR_WIDTHS

    def load_keyframes(self, files: Sequence[str], workspace: Workspace) -> DescriptorBatches:
        """Return the descriptors of all keyframes of `files`."""
        return _attach_file_indices(workspace.features("keyframes-1", _describe_keyframes, files))

    def load_middle_frames(self, files: Sequence[str], workspace: Workspace) -> DescriptorBatches:
        """Return the descriptors of the middle frame of each of `files`."""
        return _attach_file_indices(
            workspace.features("middle-frames-1", _describe_middle_frame, files)
        )


def compute_descriptors(image: Image.Image) -> np.ndarray:
    """Return the GIST, CEDD, FCTH and Tamura descriptors of `image` as one vector."""
    image = image.convert("RGB")
    grey = resize_to_greyscale(image)
    descriptors = [compute_gist(grey), *compute_cedd_and_fcth(image), compute_tamura(grey)]
    return np.hstack(descriptors).astype(np.float32)


def resize_to_greyscale(image: Image.Image) -> np.ndarray:
    """Convert `image` to a square greyscale array of side `IMAGE_SIDE`."""
    return np.asarray(image.convert("L").resize((IMAGE_SIDE, IMAGE_SIDE), reducing_gap=2))


def _describe_keyframes(file: str) -> np.ndarray:
    """Return one descriptor vector per keyframe of `file`."""
    return np.array(
        [compute_descriptors(frame) for frame in iter_keyframes(file, KEYFRAME_INTERVAL_SECONDS)]
    )


def _describe_middle_frame(file: str) -> np.ndarray:
    """Return one row for the middle frame of `file`, or no rows if it has no frame."""
    frame = middle_frame(file)
    return np.array([compute_descriptors(frame)] if frame else [])


def _attach_file_indices(arrays: Iterator[np.ndarray]) -> DescriptorBatches:
    """Pair each non-empty array of `arrays` with its index, repeated for each row."""
    return ((np.full(len(rows), index), rows) for index, rows in enumerate(arrays) if len(rows))
