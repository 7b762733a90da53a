"""Features that measure how the other candidates of a query support or contradict each one."""

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer.entries import ADMIN_LEVELS
from geobaseline.machine.ragged_arrays import iter_padded_batches
from geobaseline.machine.text.candidates.generation import VECTOR_COLUMNS, Features
from geobaseline.machine.text.indexing.training_records import compute_squared_chords

SCALES_KM = (1.5, 10, 50, 400)
DISTANT_KM = 100


def compute_agreement_features(candidates: pd.DataFrame) -> pd.DataFrame:
    """Return the features of `candidates`, which are sorted by query and have a `probability`."""
    _, starts, lengths = np.unique(candidates["query_index"], return_index=True, return_counts=True)
    columns = {name: candidates[name].to_numpy() for name in candidates}
    columns["vector"] = candidates[VECTOR_COLUMNS].to_numpy()
    features: Features = {}
    for _, rows, is_valid in iter_padded_batches(starts, lengths):
        batch = {name: column[rows] for name, column in columns.items()}
        for name, values in _compare_candidates(batch, is_valid).items():
            feature = features.setdefault(name, np.zeros(len(candidates), np.float32))
            feature[rows[is_valid]] = values[is_valid]
    return pd.DataFrame(features)


def _compare_candidates(batch: dict[str, np.ndarray], is_valid: np.ndarray) -> Features:
    """Compare all pairs of candidates per query in `batch`, ignoring padding by `is_valid`.

    Pairwise arrays have the axes (query, scored candidate, other candidate). A flag that is
    broadcast along the second axis, such as `is_area`, describes the other candidate.
    """
    probability = (batch["probability"] * is_valid).astype(np.float32)[:, None, :]
    squared_km = compute_squared_chords(batch["vector"], batch["vector"]).astype(np.float32)
    entry_index, country_id = batch["entry_index"], batch["country_id"]
    is_area, is_entry = batch["is_area"][:, None, :], (entry_index >= 0)[:, None, :]
    # Overlapping mentions, such as "york" and "newyork", are not independent evidence.
    start, end = batch["start"], batch["end"]
    disjoint = (start[:, :, None] >= end[:, None, :]) | (end[:, :, None] <= start[:, None, :])

    is_inside = [batch[level][:, :, None] == entry_index[:, None, :] for level in ADMIN_LEVELS]
    in_country, in_region = is_area & is_inside[0], is_area & (is_inside[1] | is_inside[2])
    contains = (in_country | in_region).swapaxes(1, 2)
    is_country = is_area & (country_id == entry_index)[:, None, :]
    same_country = country_id[:, :, None] == country_id[:, None, :]
    from_language = (start < 0)[:, None, :]
    is_distant = squared_km > DISTANT_KM**2
    is_distant_point = ~is_area & is_distant
    in_radius = squared_km <= batch["radius_km"][:, None, :] ** 2

    def reduce_max(mask: np.ndarray) -> np.ndarray:
        """Return the highest probability among the other candidates in `mask`."""
        return (probability * mask).max(axis=2)

    def reduce_log_sum(mask: np.ndarray) -> np.ndarray:
        """Return log(1 + total probability) of the other candidates in `mask`."""
        return np.log1p((probability * mask).sum(axis=2))

    # With "buffalo", "newyork" may denote the enclosing state, which explains away the city.
    is_explained = (~disjoint).astype(np.float32) @ in_region.swapaxes(1, 2) > 0
    language_support = reduce_max(same_country & from_language)

    features = {
        "explained_away": reduce_max(is_explained & disjoint & is_distant_point),
        "probability": batch["probability"],
        "log_odds": np.log((batch["probability"] + 1e-3) / (1.001 - batch["probability"])),
        "country_support": reduce_max(in_country & disjoint),
        "region_support": reduce_max(in_region & disjoint),
        "country_conflict": reduce_max(is_country & ~in_country),
        "region_conflict": reduce_max(is_area & ~is_country & ~in_region & is_distant),
        "contained_support": reduce_max(contains & disjoint & ~is_area),
        "radius_support": reduce_max(~is_area & disjoint & in_radius),
        "language_support": language_support,
        "language_conflict": reduce_max(from_language) - language_support,
        "same_country_support": reduce_log_sum(same_country & disjoint),
        "max_distant_conflict": reduce_max(is_distant_point),
        "total_distant_conflict": reduce_log_sum(is_distant_point),
        "overlap_conflict": reduce_max(is_distant_point & ~disjoint),
        "overlap_support": reduce_max(
            ~disjoint & (squared_km <= 25**2) & (is_entry != is_entry.swapaxes(1, 2))
        ),
    }
    for scale_km in SCALES_KM:
        supports = ~is_area & (squared_km <= scale_km**2) & disjoint
        features[f"max_support_{scale_km}km"] = reduce_max(supports)
        features[f"entry_support_{scale_km}km"] = reduce_log_sum(supports & is_entry)
        features[f"mode_support_{scale_km}km"] = reduce_log_sum(supports & ~is_entry)
    concentration = (batch["concentration"][:, None, :] * probability).astype(np.float32)
    is_nearby = (squared_km > 1.5**2) & (squared_km < 50**2)
    features["local_concentration"] = np.log1p((concentration / (1 + squared_km)).sum(axis=2))
    features["nearby_concentration"] = (concentration * is_nearby).max(axis=2)
    return features
