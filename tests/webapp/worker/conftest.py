"""Fixtures for the tests of the worker's pages."""

import pytest
from sqlalchemy import select

from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.hits import schema
from geobaseline.launching import launch
from tests.support.fake_map_services import FakeMapServices
from tests.support.loopback import serve_wsgi_app
from tests.support.studies import CrowdHarness, add_clips
from tests.support.worker_page import WorkerPage


@pytest.fixture(scope="session", autouse=True)
def built_gazetteer():
    """Build the gazetteer up front, because that takes longer than a browser test's timeout."""
    load_gazetteer()


@pytest.fixture
def main_round(study_factory, clip):
    """A factory of studies with an open main round and two items with the given `fields`."""

    def make_study(fields=None, **settings):
        default_settings = {
            "qualification": {"required": False, "tutorial": False},
            "map": {"tiles": ""},
        }
        study = study_factory(**default_settings | settings)
        add_clips(study, clip, 2, **fields or {})
        launch(study, "main", open_link=True)
        return study

    return make_study


@pytest.fixture
def study(main_round):
    return main_round()


@pytest.fixture
def open_first_step(request, serve):
    """A function that opens the page of a new worker who has completed the onboarding."""

    def open_page(study, page=None):
        page = page or request.getfixturevalue("page")
        worker = CrowdHarness(study).create_worker()
        assert worker.start_assignment()
        page.goto(f"{serve(study)}/w/{worker.token}/")
        task = WorkerPage(page)
        task.expect_step(0)
        return task

    return open_page


@pytest.fixture
def task(study, page, open_first_step):
    return open_first_step(study, page)


@pytest.fixture
def read_rows():
    """A function that returns a table's rows: `read_rows(study, "answers")`."""

    def read_table(study, table):
        with study.database.begin_read() as connection:
            return connection.execute(select(getattr(schema, table))).all()

    return read_table


@pytest.fixture
def map_services():
    fake_server = FakeMapServices()
    with serve_wsgi_app(fake_server.app) as fake_server.url:
        yield fake_server
