"""Derives a candidate from the other uploads of a query's uploader, for `locate --use-uploader`."""

import numpy as np

from geobaseline.corpus.gazetteer import normalize_name
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.ragged_arrays import IntArray
from geobaseline.machine.text.indexing.term_index import TermIndex
from geobaseline.machine.text.indexing.training_records import compute_squared_chords
from geobaseline.machine.text.ranking.evidence import RankedCandidate

MAX_TIED_UPLOADS = 100
# The scores of an upload that shares no term with the query, and of one that shares all of them.
MIN_SCORE, MAX_SCORE = 0.3, 1.0
AGREEMENT_RADIUS_KM = 50.0
AGREEMENT_BONUS = 0.3


def extract_query_terms(query: ItemView) -> list[str]:
    """Return the distinct normalized tags and title words of `query`."""
    tokens = [*query.tags, *query.title.split()]
    return list(dict.fromkeys(filter(None, map(normalize_name, tokens))))


def find_nearest_upload(
    index: TermIndex, term_columns: IntArray, uploads: range, text_candidate: RankedCandidate | None
) -> RankedCandidate:
    """Return the upload whose terms are most similar to a query's; among ties, the medoid.

    Args:
        index: The index of the training records.
        term_columns: The columns of the query's terms in `index`, with -1 for unindexed terms.
        uploads: The records of the query's uploader.
        text_candidate: The top candidate from the text alone. If it is within
            `AGREEMENT_RADIUS_KM` of the upload, the score increases by `AGREEMENT_BONUS`.
    """
    records, similarity = index.records, np.zeros(len(uploads))
    postings = [
        index.find_records(column, uploads) if column >= 0 else term_columns[:0]
        for column in term_columns
    ]
    # Inverse document frequency: a term on all of the uploads does not discriminate between them.
    idf = np.log((len(uploads) + 1) / (np.array([len(posting) for posting in postings]) + 0.5))
    for posting, weight in zip(postings, idf / idf.sum(), strict=True):
        similarity[posting - uploads.start] += weight

    ties = uploads.start + np.flatnonzero(similarity == similarity.max())
    ties = ties[:: len(ties) // MAX_TIED_UPLOADS + 1]
    distances_km = np.sqrt(compute_squared_chords(records.vectors[ties], records.vectors[ties]))
    medoid = np.log1p(distances_km).sum(axis=1).argmin()
    lat, lon = float(records.lat[ties[medoid]]), float(records.lon[ties[medoid]])

    score = MIN_SCORE + (MAX_SCORE - MIN_SCORE) * float(similarity.max())
    if text_candidate and (
        compute_distance_km(lat, lon, text_candidate.lat, text_candidate.lon) <= AGREEMENT_RADIUS_KM
    ):
        score += AGREEMENT_BONUS
    radius_km = max(float(np.median(distances_km[medoid])), 30 * (1 - min(score, 0.99)) ** 2)
    selection = "The most similar of" if similarity.max() else "The usual spot among"
    evidence = f"{selection} the uploader's {len(uploads):,} other uploads"
    return RankedCandidate(lat, lon, score, radius_km, evidence)
