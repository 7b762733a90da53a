"""Tests of the migrations, and of opening a newer, missing or corrupt database."""

import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from geobaseline.core.errors import InputError
from geobaseline.hits.schema import metadata
from geobaseline.study import Study


def test_migrations_match_schema(database_backend, study):
    assert study.database.is_sqlite == (database_backend == "sqlite")
    with study.database.begin_read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_study_rejects_newer_revision(database_backend, study):
    with study.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(InputError, match="written by a newer geobaseline"):
        Study(study.folder)


def test_study_leaves_newer_revision_unmodified(study):
    study.close()
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with (study.folder / "study.toml").open("a") as file:
        file.write("\n[from_the_future]\nanswer = 42\n")
    expected_contents = {file: file.read_bytes() for file in study.folder.glob("*.*")}

    with pytest.raises(InputError, match="written by a newer geobaseline"):
        Study(study.folder)

    assert {file: file.read_bytes() for file in study.folder.glob("*.*")} == expected_contents


def test_study_does_not_recreate_missing_database(study):
    study.close()
    (study.folder / "study.sqlite").unlink()

    with pytest.raises(InputError, match=r"study\.sqlite is missing"):
        Study(study.folder)

    assert not (study.folder / "study.sqlite").exists()


def test_study_reports_corrupt_database_path(study):
    study.close()
    (study.folder / "study.sqlite").write_text("Not a database. " * 100)

    with pytest.raises(OSError, match=r"study\.sqlite cannot be used: file is not a database"):
        Study(study.folder)
