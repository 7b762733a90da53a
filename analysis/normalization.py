"""Converts `Results` into the canonical form that the analysis expects."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from geobaseline.analysis.results import Results, SystemMetadata

PSEUDONYM_PATTERN = re.compile(r"W\d{3,5}")

# The columns of each table, with the value that replaces a missing cell or column.
ITEM_DEFAULTS = {
    **dict.fromkeys(["id", "user", "title", "tags", "description"], ""),
    **dict.fromkeys(["licence", "credit", "sound", "picture"], ""),
    **dict.fromkeys(["lat", "lon"], np.nan),
}
ANSWER_DEFAULTS = {
    **dict.fromkeys(["id", "worker", "condition", "cues", "comment"], ""),
    **dict.fromkeys(["lat", "lon", "seconds", "played"], np.nan),
    "counted": True,
    "same_as_before": False,
}
PREDICTION_DEFAULTS = {
    **dict.fromkeys(["id", "system", "condition", "evidence", "match"], ""),
    **dict.fromkeys(["lat", "lon", "radius_km"], np.nan),
}


def normalize_results(results: Results) -> Results:
    """Return `results` with every optional column, metadata for every system, and pseudonyms.

    Rows are sorted, so that neither their order nor the workers' names can change a statistic.
    """
    predictions = _fill_columns(results.predictions, PREDICTION_DEFAULTS)
    described_names = {system.name for system in results.systems}
    default_metadata = [
        SystemMetadata(name)
        for name in predictions["system"].unique()
        if name not in described_names
    ]
    answers = _fill_columns(results.answers, ANSWER_DEFAULTS)
    worker_frames = [answers, results.qualification, results.incidents, results.exclusions]
    pseudonyms = assign_pseudonyms(
        name for frame in worker_frames if frame is not None for name in frame["worker"].unique()
    )

    def apply_pseudonyms(frame: pd.DataFrame | None) -> pd.DataFrame | None:
        if frame is None:
            return None
        return frame.assign(worker=frame["worker"].map(pseudonyms).astype("str"))

    training = None if results.training is None else _fill_columns(results.training, ITEM_DEFAULTS)
    return dataclasses.replace(
        results,
        items=_fill_columns(results.items, ITEM_DEFAULTS).sort_values("id", ignore_index=True),
        answers=apply_pseudonyms(answers.sort_values(["id", "condition", "lat", "lon"])),
        predictions=predictions,
        systems=(*results.systems, *default_metadata),
        training=training,
        qualification=apply_pseudonyms(results.qualification),
        incidents=apply_pseudonyms(results.incidents),
        exclusions=apply_pseudonyms(results.exclusions),
    )


def assign_pseudonyms(worker_names: Iterable[str]) -> dict[str, str]:
    """Map `worker_names` to W001, W002 and so on, in order of first appearance.

    A name that already has that form maps to itself.
    """
    names = dict.fromkeys(worker_names)
    all_pseudonyms = (f"W{index:03}" for index in itertools.count(1))
    unused_pseudonyms = (pseudonym for pseudonym in all_pseudonyms if pseudonym not in names)
    return {
        name: name if PSEUDONYM_PATTERN.fullmatch(name) else next(unused_pseudonyms)
        for name in names
    }


def _fill_columns(frame: pd.DataFrame, defaults: Mapping[str, object]) -> pd.DataFrame:
    """Return the columns of `frame` named in `defaults`, each filled and typed by its default."""
    frame = frame.reset_index(drop=True)
    columns = {
        name: frame[name].fillna(default) if name in frame else default
        for name, default in defaults.items()
    }
    dtypes = {name: type(default) for name, default in defaults.items()}
    return pd.DataFrame(columns, index=frame.index).astype(dtypes)
