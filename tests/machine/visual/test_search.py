import gc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geobaseline.machine.visual import search
from geobaseline.machine.visual.search import PairFilter, VectorStore
from geobaseline.machine.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "CHUNK_SIZE", 100)
    monkeypatch.setattr(search, "TILE_SIZE", 32)
    return Workspace(tmp_path)


@pytest.mark.parametrize("count", [1, 100, 101, 457])
def test_chunked_search_matches_brute_force(count, workspace):
    rng = np.random.default_rng(count)
    vectors, queries = (rng.standard_normal((rows, 9), np.float32) for rows in (count, 70))
    store = VectorStore(np.array_split(vectors, 3), 9, workspace)
    distances = cdist(queries, vectors)
    assert (store.find_nearest(queries, workspace) == distances.argmin(axis=1)).all()
    assert (store.read_rows(np.array([count - 1, 0])) == vectors[[-1, 0]]).all()

    pair_filter = PairFilter(
        np.equal.outer, rng.integers(60, size=70), rng.integers(50, size=count)
    )
    allowed = pair_filter.predicate(pair_filter.query_labels, pair_filter.reference_labels)
    expected = np.where(allowed.any(axis=1), np.where(allowed, distances, np.inf).argmin(1), -1)
    assert (store.find_nearest(queries, workspace, pair_filter) == expected).all()


def test_store_breaks_ties_by_first_row_and_removes_temporary_files(workspace):
    store = VectorStore([np.zeros((150, 2)), np.ones((300, 2))], 2, workspace)
    assert store.find_nearest(np.ones((1, 2)), workspace).tolist() == [150]
    del store
    gc.collect()
    assert not list(workspace.cache_directory.iterdir())
