"""Fixtures for tests that need a study.

A test that uses `study_factory` or `study` runs on SQLite. If it also requests `database_backend`,
it runs a second time on PostgreSQL, under the marker `postgres`.
"""

import itertools

import pytest

from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.media.prepare import prepare
from geobaseline.launching import launch
from geobaseline.study import Study
from tests.support.postgres import PostgresServer
from tests.support.studies import CrowdHarness, FakeClock, add_clips


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """The paths of the prepared `sound` and `picture` files of a generated one-second video."""
    clip_directory = tmp_path_factory.mktemp("clip")
    generate_clip(clip_directory / "source.mp4", sign="Lisbon", seed=1, seconds=1, size=(320, 180))
    prepared = prepare(clip_directory / "source.mp4", clip_directory)
    return {"sound": clip_directory / prepared.sound, "picture": clip_directory / prepared.picture}


@pytest.fixture
def clock():
    """The clock of all studies that `study_factory` creates."""
    return FakeClock()


@pytest.fixture(scope="session")
def postgres():
    """A running PostgreSQL server, shared by all tests."""
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database_backend(request):
    """The name of the database on which `study_factory` creates studies."""
    return request.param


@pytest.fixture
def study_factory(request, tmp_path, clock):
    """A function that creates a study from settings: `study_factory(hits={"workers": 2})`."""
    studies, study_indexes = [], itertools.count()
    on_postgres = (
        "database_backend" in request.fixturenames
        and request.getfixturevalue("database_backend") == "postgres"
    )
    server = request.getfixturevalue("postgres") if on_postgres else None

    def create_study(**settings):
        if server:
            settings["server"] = settings.get("server", {}) | {"database": server.create_database()}
        study_directory = tmp_path / f"study-{next(study_indexes)}"
        studies.append(Study.create(study_directory, settings, clock=clock))
        return studies[-1]

    yield create_study
    for study in studies:
        study.close()


@pytest.fixture
def study(study_factory):
    """An empty study with the default settings."""
    return study_factory()


@pytest.fixture
def main_round_factory(study_factory, clip):
    """A function that launches a main round without qualification, and returns its harness.

    Its parameters are the number of `clips` and the `hits` settings.
    """

    def launch_main_round(clips=5, **hits):
        qualification_settings = {"required": False, "tutorial": False}
        study = study_factory(qualification=qualification_settings, hits=hits)
        add_clips(study, clip, clips)
        launch(study, "main")
        return CrowdHarness(study)

    return launch_main_round
