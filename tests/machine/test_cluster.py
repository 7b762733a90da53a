import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.items import ItemView
from geobaseline.machine import parallel
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual import search
from geobaseline.machine.workspace import Workspace
from tests.support.images import make_training_frame_at, write_photo
from tests.support.soundscapes import write_recordings

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.cluster


def start_local_cluster(worker_count):
    return distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=worker_count,
        threads_per_worker=1,
        dashboard_address=None,
        # Even without a dashboard, the scheduler would bind port 8787 for its health route.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    with start_local_cluster(2) as dask_cluster:
        yield dask_cluster


@pytest.fixture
def cluster_workspace(cluster, tmp_path):
    return Workspace(tmp_path / "remote", scheduler_address=cluster.scheduler_address)


def fit_and_predict(name, training, queries, workspace):
    system = create_system(name)
    return system.fit(training, workspace), system.predict(queries, workspace)


@pytest.mark.parametrize("task", ["Extracting keyframes", "Comparing pictures"])
def test_visual_nn_matches_local_result_after_worker_is_killed(
    task, cluster, cluster_workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(search, "CHUNK_SIZE", 2)
    coordinates = np.random.default_rng(0).uniform(-80, 80, (60, 2))
    training = make_training_frame_at(
        coordinates, picture=[write_photo(tmp_path, seed) for seed in range(60)]
    )
    queries = [ItemView(picture=write_photo(tmp_path, seed, shot=1)) for seed in range(50, 70)]
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        pids_to_kill = list(client.run(os.getpid).values())[:1]

    def kill_worker_once(current_task, completed_count, total):
        if current_task.startswith(task) and completed_count == 3 and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    cluster_workspace.progress = kill_worker_once
    local_result = fit_and_predict("visual-nn", training, queries, Workspace(tmp_path / "local"))
    assert fit_and_predict("visual-nn", training, queries, cluster_workspace) == local_result
    assert not pids_to_kill


def test_i_vector_matches_local_result(cluster_workspace, tmp_path):
    training = write_recordings(tmp_path, cities=3, uploaders=4, takes=2, seconds=1)
    queries = [ItemView(sound=file) for file in training["sound"]]
    local_result = fit_and_predict("i-vector", training, queries, Workspace(tmp_path / "local"))
    assert fit_and_predict("i-vector", training, queries, cluster_workspace) == local_result


def test_map_jobs_retries_job_after_worker_exit(cluster_workspace, tmp_path):
    def exit_worker_once(job):
        if job == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return job, os.getpid()

    jobs, pids = zip(
        *cluster_workspace.map_jobs("Counting", exit_worker_once, range(40)), strict=True
    )
    assert jobs == tuple(range(40))
    assert os.getpid() not in pids
    assert (tmp_path / "died").exists()


def test_map_jobs_reports_job_that_kills_all_workers(cluster_workspace):
    with pytest.raises(InputError, match=r"ran this job died: huge\.mp4"):
        list(cluster_workspace.map_jobs("Dying", lambda job: os._exit(1), ["huge.mp4"]))


def test_features_reports_file_missing_on_worker(cluster_workspace, tmp_path):
    file = write_photo(tmp_path, 0)
    # Delete the file after it has been hashed locally.
    cluster_workspace.progress = lambda *report: Path(file).unlink()
    with pytest.raises(InputError, match=r"cannot see .*0-0\.png"):
        cluster_workspace.features("n", np.load, [file])


def test_map_jobs_reports_missing_scheduler_and_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_SECONDS", 1)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        workspace = Workspace(tmp_path, scheduler_address=url)
        with pytest.raises(InputError, match=f"Cannot connect to a Dask scheduler at {url}"):
            list(workspace.map_jobs("Counting", abs, [1]))

    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(parallel, "FIRST_WORKER_TIMEOUT_SECONDS", 0.2)
    with start_local_cluster(0) as empty_cluster:
        workspace = Workspace(tmp_path, scheduler_address=empty_cluster.scheduler_address)
        with pytest.raises(InputError, match="has no workers"):
            list(workspace.map_jobs("Counting", abs, [1]))
