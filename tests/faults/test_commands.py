"""Tests that a command can be run again after it was killed partway through."""

import json
import signal
import subprocess
import sys

import pytest
from sqlalchemy import inspect

from benchmarks.servers import GEOBASELINE_COMMAND
from geobaseline.hits.migrations import REVISIONS, get_stored_revision
from geobaseline.study import Study
from tests.support.studies import dump_tables, read_study_answers

pytestmark = pytest.mark.faults

KILL_SCRIPT = """
import os, pkgutil, signal, sys
owner_name, name, allowed_calls = sys.argv[1], sys.argv[2], int(sys.argv[3])
owner = pkgutil.resolve_name(owner_name)
original = getattr(owner, name)

def call_or_kill(*arguments, **options):
    global allowed_calls
    if not allowed_calls:
        os.kill(os.getpid(), signal.SIGKILL)
    allowed_calls -= 1
    return original(*arguments, **options)

setattr(owner, name, call_or_kill)
from geobaseline.cli.main import main
main(sys.argv[4:])
"""


def run_until_killed(*command, target, allowed_calls=0):
    """Run `command`, and kill it when it calls `target` more than `allowed_calls` times."""
    script = [sys.executable, "-c", KILL_SCRIPT, *target.rsplit(".", 1), str(allowed_calls)]
    assert subprocess.run([*script, *map(str, command)]).returncode == -signal.SIGKILL


def run_command(*command):
    return subprocess.check_output([*GEOBASELINE_COMMAND, *map(str, command)], text=True)


@pytest.mark.parametrize(
    ("target", "allowed_calls"),
    [
        ("geobaseline.machine_runs._store_run", 1),
        ("geobaseline.analysis.report.plotting.Plot.save", 1),
    ],
)
def test_report_recovers_after_kill(main_round_factory, target, allowed_calls):
    crowd = main_round_factory(2, workers=1)
    crowd.complete_next_assignment(crowd.create_worker())
    study_directory = crowd.study.folder
    run_command("report", study_directory, "--system", "random")
    previous_summary = (study_directory / "report/summary.json").read_text()
    command = ("report", study_directory, "--system", "prior", "--system", "random", "--fresh")

    run_until_killed(*command, target=target, allowed_calls=allowed_calls)

    assert (study_directory / "report/summary.json").read_text() == previous_summary
    run_command(*command)
    summary = json.loads((study_directory / "report/summary.json").read_text())
    assert list(summary["systems"]) == ["prior", "random"]
    assert not list(study_directory.rglob(".partial*"))


@pytest.mark.parametrize("allowed_calls", [3, 17])
def test_migration_recovers_after_kill(database_backend, study, allowed_calls):
    with study.database.begin_write() as connection:
        if study.database.is_sqlite:
            connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
            for table in inspect(connection).get_table_names():
                connection.exec_driver_sql(f"DROP TABLE {table}")
        else:
            connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    run_until_killed(
        "status",
        study.folder,
        target="alembic.operations.Operations.create_table",
        allowed_calls=allowed_calls,
    )

    with study.database.begin_read() as connection:
        assert inspect(connection).get_table_names() == []
    run_command("status", study.folder)
    with study.database.begin_read() as connection:
        assert get_stored_revision(connection) == REVISIONS[-1]


def test_rehearse_recovers_after_kill(main_round_factory):
    study = main_round_factory(2).study
    before = dump_tables(study)

    run_until_killed(
        "rehearse",
        study.folder,
        target="geobaseline.hits.request_handlers.submit_answer",
        allowed_calls=5,
    )

    assert not (study.folder / "rehearsal").exists()
    run_command("rehearse", study.folder)
    with Study(study.folder / "rehearsal") as rehearsal:
        assert read_study_answers(rehearsal)["counted"].sum() == 18
    assert dump_tables(study) == before


def test_postgresql_copy_recovers_after_kill(main_round_factory, postgres):
    crowd = main_round_factory(1)
    crowd.complete_next_assignment(crowd.create_worker())
    before = dump_tables(crowd.study)
    crowd.study.change_settings({"server": {"database": postgres.create_database()}})
    crowd.study.close()

    run_until_killed(
        "status",
        crowd.study.folder,
        target="geobaseline.hits.database_setup.insert",
        allowed_calls=4,
    )

    with Study(crowd.study.folder) as migrated_study:
        assert dump_tables(migrated_study) == before
