"""Converts the ranker's output table to records with coordinates and an evidence string."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geobaseline.corpus.gazetteer import Gazetteer
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray, convert_to_degrees
from geobaseline.machine.ragged_arrays import mark_run_starts
from geobaseline.machine.text.candidates.generation import VECTOR_COLUMNS

type CandidateRow = Any  # A named tuple from `DataFrame.itertuples`.

MAX_SUPPORTING_TERMS = 3
MIN_SUPPORT_PROBABILITY = 0.3


class RankedCandidate(NamedTuple):
    """A scored location for a query."""

    lat: float
    lon: float
    score: float  # From 0 to 1: approximately the probability that the town is correct.
    radius_km: float  # The predicted median error.
    evidence: str


def describe_candidates(
    shortlist: pd.DataFrame, count: int, gazetteer: Gazetteer
) -> Iterator[tuple[int, list[RankedCandidate]]]:
    """Yield each query index in `shortlist` with its top `count` candidates.

    `shortlist` is the result of `Ranker.rank_candidates`; `gazetteer` supplies the entry labels.
    """
    vectors = shortlist[VECTOR_COLUMNS].to_numpy(float)
    lat, lon = np.round(convert_to_degrees(vectors), 6).tolist()
    rows: list[CandidateRow] = list(shortlist.itertuples(index=False))
    query_starts = np.flatnonzero(mark_run_starts(shortlist["query_index"].to_numpy()))
    for start, stop in pairwise([*query_starts, len(rows)]):
        candidates = []
        for index in range(start, min(start + count, stop)):
            row = rows[index]
            chords = np.linalg.norm(vectors[start:stop] - vectors[index], axis=1)
            support = _format_support(row, rows[start:stop], EARTH_RADIUS_KM * chords)
            evidence = _format_source(row, gazetteer) + support
            radius_km = round(row.median_error_km, 2)
            candidates.append(
                RankedCandidate(lat[index], lon[index], row.score, radius_km, evidence)
            )
        yield rows[start].query_index, candidates


def _format_source(candidate: CandidateRow, gazetteer: Gazetteer) -> str:
    """Describe the language, mode or `gazetteer` entry that produced `candidate`."""
    anchor = gazetteer.get_entry(candidate.anchor_index)
    if candidate.start < 0:
        return f"The language of '{candidate.surface_form}' suggests somewhere like {anchor.label}"
    term = f"'{candidate.key}'"
    if candidate.key != candidate.surface_form:
        term = f"'{candidate.surface_form}', read as {term},"
    if candidate.entry_index < 0:
        local_count, total_count = max(candidate.local_uploader_count, 1), candidate.uploader_count
        uploaders = f"{local_count:.0f} of {total_count:.0f} uploaders"
        return f"{term} was used around {anchor.label} by {uploaders}"
    entry = gazetteer.get_entry(candidate.entry_index)
    if entry.name == anchor.name:
        return f"{term} is {anchor.label}"
    return f"{term} is {entry.label}, whose largest town is {anchor.name}"


def _format_support(
    candidate: CandidateRow, query_candidates: list[CandidateRow], distances_km: FloatArray
) -> str:
    """List the terms of the `query_candidates`, at `distances_km`, that agree with `candidate`."""
    area_ids = (candidate.country_id, candidate.region_id, candidate.district_id)
    terms = dict.fromkeys(
        f"'{other.key}'"
        for other, distance_km in zip(query_candidates, distances_km, strict=True)
        if other.probability >= MIN_SUPPORT_PROBABILITY
        and other.start >= 0
        and (other.start >= candidate.end or other.end <= candidate.start)
        and (other.entry_index in area_ids if other.is_area else distance_km <= 2 * other.radius_km)
    )
    return f"; borne out by {', '.join(list(terms)[:MAX_SUPPORTING_TERMS])}" if terms else ""
