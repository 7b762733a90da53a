import hashlib
import os
import shutil
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

from geobaseline.core.errors import InputError
from geobaseline.machine import parallel
from geobaseline.machine import workspace as workspace_module
from geobaseline.machine.workspace import Workspace


@pytest.fixture
def files(tmp_path):
    for index in range(5):
        (tmp_path / f"{index}.txt").write_text(str(index))
    return [str(tmp_path / f"{index}.txt") for index in range(5)]


@pytest.fixture
def extractor():
    """An extractor that records the names of the files that it reads."""

    def extract_integer(file):
        extract_integer.files.append(Path(file).name)
        if not (text := Path(file).read_text()).isdigit():
            raise InputError(f"{file}: corrupt")
        return np.array(int(text))

    extract_integer.files = []
    return extract_integer


def test_features_caches_by_content(files, extractor, tmp_path):
    reports = []
    workspace = Workspace(tmp_path / "cache", lambda *report: reports.append(report))
    assert list(workspace.features("n", extractor, files)) == [0, 1, 2, 3, 4]
    assert reports[-1] == ("Extracting n", 5, 5)

    copy = shutil.copy(files[3], tmp_path / "copy.txt")
    Path(files[0]).write_text("9")
    values = list(workspace.features("n", extractor, [copy, *files, files[0]]))
    assert values == [3, 9, 1, 2, 3, 4, 9]
    assert extractor.files[5:] == ["0.txt"]


def test_features_hashes_unmodified_file_once(files, extractor, tmp_path, monkeypatch):
    hash_calls, digest = [], hashlib.file_digest
    monkeypatch.setattr(workspace_module, "TIMESTAMP_RESOLUTION_SECONDS", -60)
    monkeypatch.setattr(
        hashlib, "file_digest", lambda *arguments: hash_calls.append(1) or digest(*arguments)
    )
    for name in ("one", "other"):
        Workspace(tmp_path / "cache").extract_feature_files(name, extractor, files)
    assert len(hash_calls) == 5

    Path(files[0]).write_text("77")
    assert next(Workspace(tmp_path / "cache").features("one", extractor, files)) == 77


@pytest.mark.parametrize("in_process", [False, True])
def test_features_reports_all_corrupt_files_and_caches_valid_files(
    in_process, files, extractor, tmp_path
):
    workspace = Workspace(tmp_path / "cache")
    Path(files[1]).write_text("?")
    Path(files[3]).write_text("!")
    with pytest.raises(InputError, match=r"1\.txt: corrupt\n.*3\.txt: corrupt"):
        workspace.features("n", extractor, files, in_process=in_process)
    assert list(workspace.features("n", extractor, files[::2], in_process=in_process)) == [0, 2, 4]
    assert len(extractor.files) == 5


def test_features_reports_missing_file(extractor, tmp_path):
    with pytest.raises(InputError, match=r"absent\.mp4 cannot be read"):
        Workspace(tmp_path).features("n", extractor, [str(tmp_path / "absent.mp4")])


def test_load_or_compute_caches_by_key(tmp_path):
    workspace = Workspace(tmp_path)
    keys = [("a", np.ones(2)), ("a", np.zeros(2)), ("a", np.ones(2))]
    values = [
        workspace.load_or_compute("n", key, lambda n=n: np.array(n)) for n, key in enumerate(keys)
    ]
    assert values == [0, 1, 0]


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize(("threshold_seconds", "expects_subprocess"), [(1000, False), (-1, True)])
def test_map_jobs_starts_processes_only_above_threshold(
    threshold_seconds, expects_subprocess, tmp_path, monkeypatch
):
    monkeypatch.setattr(parallel, "MIN_PROCESS_POOL_SECONDS", threshold_seconds)
    results = list(
        Workspace(tmp_path).map_jobs("Counting", lambda job: (job, os.getpid()), range(30))
    )
    assert [job for job, _ in results] == list(range(30))
    assert any(pid != os.getpid() for _, pid in results) == expects_subprocess


def test_map_jobs_reports_missing_cluster_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    workspace = Workspace(tmp_path, scheduler_address="tcp://127.0.0.1:1")
    with pytest.raises(InputError, match=r"geobaseline\[cluster\]"):
        list(workspace.map_jobs("Counting", abs, [1]))
