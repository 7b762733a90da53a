"""Cached cepstra of audio files, their background model and their Baum-Welch statistics."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from geobaseline.corpus.media.decode import read_sound
from geobaseline.machine.audio.mfcc import (
    COEFFICIENT_COUNT,
    FULL_SCALE,
    SAMPLE_RATE,
    append_deltas,
    compute_mfcc,
    split_frames,
)
from geobaseline.machine.audio.mixture import Mixture, train_mixture
from geobaseline.machine.workspace import Workspace

SILENCE_THRESHOLD = 1.5 / FULL_SCALE  # The maximum peak-to-peak amplitude of a silent window.
MIN_TRACKS_PER_COMPONENT = 4  # With fewer, components overfit to individual tracks.
MIN_FRAMES_PER_COMPONENT = 300
MAX_FRAMES_PER_COMPONENT = 1000  # More frames cost time and memory, and change little.


@dataclass(frozen=True)
class Tracks:
    """A sequence of audio tracks whose cepstra are stored in the cache."""

    cepstra_paths: np.ndarray
    frame_counts: np.ndarray  # 0 for a silent track.

    @classmethod
    def read_files(cls, files: Sequence[str], workspace: Workspace) -> Tracks:
        """Extract the cepstra of `files` into the cache of `workspace`."""
        paths = workspace.extract_feature_files("mfcc-1", _extract_audible_cepstra, files)
        frame_counts = [len(np.load(path, mmap_mode="r")) for path in paths]
        return cls(np.array(paths), np.array(frame_counts, int))

    def __getitem__(self, selection: np.ndarray) -> Tracks:
        return Tracks(self.cepstra_paths[selection], self.frame_counts[selection])

    @property
    def fingerprint(self) -> list[str]:
        """A cache key that identifies the tracks by content."""
        return [f"{path.parents[1].name}/{path.name}" for path in self.cepstra_paths]

    def summarize_cepstra(self) -> np.ndarray:
        """Return each track's cepstral means and standard deviations, or NaN if it is silent."""
        rows = np.full((len(self.frame_counts), 2 * COEFFICIENT_COUNT), np.nan, np.float32)
        for track in np.flatnonzero(self.frame_counts):
            cepstra = np.load(self.cepstra_paths[track])
            rows[track] = np.hstack([cepstra.mean(axis=0), cepstra.std(axis=0)])
        return rows

    def train_background_model(self, max_component_count: int, workspace: Workspace) -> Mixture:
        """Train a mixture on all tracks, or load it from the cache of `workspace`.

        Its size is the largest power of two that the data supports, up to `max_component_count`.
        """
        frame_count = int(self.frame_counts.sum())
        supported_count = min(
            frame_count // MIN_FRAMES_PER_COMPONENT,
            len(self.frame_counts) // MIN_TRACKS_PER_COMPONENT,
        )
        component_count = min(max_component_count, 2 ** (max(1, supported_count).bit_length() - 1))

        def train_packed_mixture() -> np.ndarray:
            step = -(-frame_count // (component_count * MAX_FRAMES_PER_COMPONENT))
            offsets = (self.frame_counts - self.frame_counts.cumsum()) % step
            frames = [
                _load_frames(path)[offset::step].copy()
                for path, offset in zip(self.cepstra_paths, offsets, strict=True)
            ]
            mixture = train_mixture(np.vstack(frames), component_count, workspace.progress)
            return np.hstack([mixture.weights[:, None], mixture.means, mixture.variances])

        packed = workspace.load_or_compute(
            "background-models-1", (self.fingerprint, component_count), train_packed_mixture
        )
        return Mixture(packed[:, 0], *np.hsplit(packed[:, 1:], 2))

    def compute_statistics(self, mixture: Mixture, workspace: Workspace) -> np.ndarray:
        """Return each track's Baum-Welch statistics under `mixture`.

        The array is backed by a temporary file, because it takes 2.5 GB at the 2013 paper's size.
        """
        component_count, dimension_count = mixture.means.shape
        shape = (len(self.cepstra_paths), component_count, 1 + dimension_count)
        with tempfile.TemporaryFile(dir=workspace.cache_directory) as temporary_file:
            stacked = np.memmap(temporary_file, np.float32, shape=shape)
        compute_for_track = partial(_compute_track_statistics, mixture)
        results = workspace.map_jobs("Modelling sound", compute_for_track, list(self.cepstra_paths))
        for track_index, statistics in enumerate(results):
            stacked[track_index] = statistics
        return np.asarray(stacked)


def _extract_audible_cepstra(file: str) -> np.ndarray:
    """Return the MFCCs of the non-silent windows of `file`, with C0 centred."""
    samples = np.nan_to_num(read_sound(file, SAMPLE_RATE), copy=False, posinf=1, neginf=-1)
    audible = np.ptp(split_frames(samples), axis=1) > SILENCE_THRESHOLD
    if not audible.any():
        return np.zeros((0, COEFFICIENT_COUNT), np.float32)
    cepstra = compute_mfcc(samples)[audible]
    # C0 depends on the camera's gain. The other means are retained, because a steady hum may
    # identify the city.
    cepstra[:, 0] -= cepstra[:, 0].mean()
    return cepstra


def _load_frames(cepstra_path: Path) -> np.ndarray:
    """Load the cepstra at `cepstra_path`, and append their deltas."""
    return append_deltas(np.load(cepstra_path))


def _compute_track_statistics(mixture: Mixture, cepstra_path: Path) -> np.ndarray:
    """Return the statistics under `mixture` of the track at `cepstra_path`."""
    return mixture.compute_statistics(_load_frames(cepstra_path))
