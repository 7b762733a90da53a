"""The spatial distribution of terms in training, optionally excluding one uploader per mention."""

import numpy as np
import pandas as pd

from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray
from geobaseline.machine.ragged_arrays import IntArray, expand_ranges, iter_padded_batches
from geobaseline.machine.text.indexing.term_index import TermIndex, TermOccurrences
from geobaseline.machine.text.indexing.training_records import compute_squared_chords

MAX_OCCURRENCES_PER_TERM = 48
MAX_MODES = 2
MODE_KM = 25.0  # Bandwidth of the density estimate, and the radius of a mode.
SCALES_KM = (1, 10, 100, 1000)
NO_UPLOADER = -1


class TermStatistics:
    """A sample of training occurrences for each mention.

    Args:
        index: The inverted index to sample from.
        term_columns: For each mention, the column of its term in `index`, or -1.
        excluded_uploaders: For each mention, the uploader to omit, or `NO_UPLOADER`.

    Attributes:
        sample_ids: The sample of each mention. Mentions with equal occurrences share a sample.
        uploader_counts: The number of uploaders in each sample.
    """

    def __init__(
        self, index: TermIndex, term_columns: IntArray, excluded_uploaders: IntArray
    ) -> None:
        self._vectors, uploader = index.records.vectors, index.records.uploader
        term, distinct_columns = pd.factorize(term_columns)
        occurrences = index.sample_occurrences(distinct_columns, MAX_OCCURRENCES_PER_TERM)
        # A pair of a term and an uploader is encoded as `term * stride + uploader + 1`.
        stride = len(uploader) + 1
        exclusion_applies = np.isin(
            term * stride + excluded_uploaders + 1,
            occurrences.term * stride + uploader[occurrences.record] + 1,
        )
        self.sample_ids, pairs = pd.factorize(
            term * stride + np.where(exclusion_applies, excluded_uploaders + 1, 0)
        )
        sample_term, sample_exclusion = pairs // stride, pairs % stride - 1

        sample, rows = expand_ranges(
            occurrences.starts[sample_term], occurrences.lengths[sample_term]
        )
        keep_mask = uploader[occurrences.record[rows]] != sample_exclusion[sample]
        sample, rows = sample[keep_mask], rows[keep_mask]
        self._occurrences = TermOccurrences.from_arrays(
            sample, occurrences.record[rows], occurrences.weight[rows], len(pairs)
        )
        self.uploader_counts = np.bincount(sample, self._occurrences.weight, len(pairs))

    def find_modes(self) -> pd.DataFrame:
        """Return up to `MAX_MODES` density peaks per sample: `sample_id`, `record`, `mode_rank`."""
        occurrences, modes = self._occurrences, [np.empty((0, 3), int)]
        for batch, indices, is_valid in iter_padded_batches(
            occurrences.starts, occurrences.lengths
        ):
            record, weight = occurrences.record[indices], occurrences.weight[indices] * is_valid
            vectors = self._vectors[record]
            squared_km = compute_squared_chords(vectors, vectors).astype(np.float32)
            # A sum of Cauchy kernels with bandwidths of `MODE_KM`, 1 km and 300 km.
            kernel = (
                1 / (1 + squared_km / MODE_KM**2)
                + 0.5 / (1 + squared_km)
                + 0.2 / (1 + squared_km / 300**2)
            )
            density = (kernel @ weight[..., None].astype(np.float32))[..., 0]
            density = np.where(is_valid, density, -1)
            rows = np.arange(len(batch))
            for rank in range(MAX_MODES):
                peak = density.argmax(axis=1)
                peaks = np.c_[batch, record[rows, peak], np.full(len(batch), rank)]
                modes.append(peaks[density[rows, peak] > 0])
                density[squared_km[rows, peak] < (2 * MODE_KM) ** 2] = -1
        return pd.DataFrame(np.concatenate(modes), columns=["sample_id", "record", "mode_rank"])

    def count_uploaders_within(
        self, sample_ids: IntArray, vectors: FloatArray, radius_km: FloatArray
    ) -> dict[str, np.ndarray]:
        """Count the uploaders of each of `sample_ids` near the corresponding unit `vectors`.

        Returns:
            The counts within each of `SCALES_KM` (keys such as "10km"), and within the
            corresponding `radius_km` (key "radius").
        """
        occurrences = self._occurrences
        point, rows = expand_ranges(occurrences.starts[sample_ids], occurrences.lengths[sample_ids])
        cosines = np.einsum("ij,ij->i", vectors[point], self._vectors[occurrences.record[rows]])
        squared_km, weight = 2 * EARTH_RADIUS_KM**2 * (1 - cosines), occurrences.weight[rows]
        limits_km = {f"{scale}km": scale for scale in SCALES_KM} | {"radius": radius_km[point]}
        return {
            name: np.bincount(point, weight * (squared_km <= limit_km**2), len(sample_ids))
            for name, limit_km in limits_km.items()
        }
