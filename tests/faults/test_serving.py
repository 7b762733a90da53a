"""Injects faults under load, and checks that each acknowledged answer is stored exactly once."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from sqlalchemy import func, select

from benchmarks.load import complete_hits, run_load
from benchmarks.servers import ServerProcess
from benchmarks.studies import create_serving_study
from geobaseline.hits.database import DatabaseUnavailableError
from geobaseline.hits.schema import answers
from geobaseline.launching import launch
from geobaseline.links import make_links
from tests.support.invariants import assert_assignment_invariants

pytestmark = pytest.mark.faults


class LoadGenerator:
    """Sixteen simulated workers, who submit answers until the `run_against` block exits."""

    def __init__(self, study):
        self.study = study
        launch(study, "main")
        self._tokens = [link.token for link in make_links(study, 16)]

    @contextmanager
    def run_against(self, *servers):
        should_stop = False
        with ThreadPoolExecutor(1) as pool:
            load_future = pool.submit(
                run_load,
                complete_hits,
                [server.port for server in servers],
                self._tokens,
                lambda: should_stop,
            )
            try:
                self.wait_for_answers()
                yield
                self.wait_for_answers()
            finally:
                should_stop = True
        self.result = load_future.result()

    def count_stored_answers(self):
        with self.study.database.begin_read() as connection:
            return connection.scalar(select(func.count()).select_from(answers))

    def wait_for_answers(self):
        target_count, deadline = self.count_stored_answers() + 150, time.monotonic() + 90
        while self.count_stored_answers() < target_count:
            assert time.monotonic() < deadline, f"Timed out waiting for {target_count} answers."
            time.sleep(0.05)

    def assert_answers_stored_exactly_once(self):
        with self.study.database.begin_read() as connection:
            stored = connection.execute(select(answers.c["assignment_id", "step"])).all()
        assert sorted(self.result.acknowledged) == sorted(map(tuple, stored))
        assert_assignment_invariants(self.study)


def test_answers_survive_repeated_server_kills(tmp_path):
    with create_serving_study(tmp_path, 5000) as study, ExitStack() as servers:
        load, server = (
            LoadGenerator(study),
            servers.enter_context(ServerProcess.serve_study(tmp_path)),
        )
        with load.run_against(server):
            for _ in range(3):
                server.kill()
                server = servers.enter_context(ServerProcess.serve_study(tmp_path, server.port))
                load.wait_for_answers()

        assert load.result.errors
        load.assert_answers_stored_exactly_once()


def test_answers_survive_full_disk(tmp_path):
    """A file size limit makes the server's writes fail as they would on a full disk."""
    with (
        create_serving_study(tmp_path, 5000) as study,
        ServerProcess.serve_study(tmp_path) as server,
    ):
        load, unlimited = LoadGenerator(study), resource.RLIM_INFINITY
        with load.run_against(server):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (50_000, unlimited))
            time.sleep(2)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

        assert {error.split()[1] for error in load.result.errors} == {"503"}
        load.assert_answers_stored_exactly_once()


@pytest.fixture
def two_servers(tmp_path, postgres):
    with (
        create_serving_study(tmp_path, 5000, postgres.create_database()) as study,
        ServerProcess.serve_study(tmp_path) as first,
        ServerProcess.serve_study(tmp_path) as second,
    ):
        yield LoadGenerator(study), (first, second)


def test_answers_survive_postgresql_crash(two_servers, postgres):
    load, servers = two_servers
    with load.run_against(*servers):
        postgres.crash()
        with pytest.raises(DatabaseUnavailableError):
            load.count_stored_answers()
        time.sleep(1)
        postgres.start()

    assert {error.split()[1] for error in load.result.errors} == {"503"}
    load.assert_answers_stored_exactly_once()


def test_two_servers_share_postgresql_without_errors(two_servers):
    load, servers = two_servers
    with load.run_against(*servers):
        for _ in range(5):
            load.wait_for_answers()

    assert load.result.errors == []
    load.assert_answers_stored_exactly_once()
