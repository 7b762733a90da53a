"""Tests of backups, and of moving a study to PostgreSQL."""

import pytest

from geobaseline.backup import back_up
from geobaseline.core.errors import InputError
from geobaseline.study import Study
from tests.support.invariants import assert_assignment_invariants
from tests.support.studies import CrowdHarness, dump_tables, read_study_answers


@pytest.fixture
def crowd(main_round_factory):
    crowd = main_round_factory(1)
    crowd.complete_next_assignment(crowd.create_worker())
    return crowd


def test_back_up_creates_resumable_study(database_backend, crowd, tmp_path, clock):
    (crowd.study.folder / "notes").mkdir()
    (crowd.study.folder / "notes/ethics.txt").write_text("Approved.")

    back_up(crowd.study, tmp_path / "backup")

    with Study(tmp_path / "backup", clock) as restored:
        assert dump_tables(restored) == dump_tables(crowd.study)
        assert restored.secret == crowd.study.secret
        assert (restored.folder / "notes/ethics.txt").read_text() == "Approved."
        worker = CrowdHarness(restored).create_worker()
        worker.start_assignment()
        assert worker.http.get(f"/w/{worker.token}/{worker.state['step']['media']}").data
        worker.finish_assignment(lambda state: (0, 0))
        assert (len(read_study_answers(restored)), len(read_study_answers(crowd.study))) == (6, 3)


def test_back_up_rejects_nonempty_or_nested_directory(crowd, tmp_path):
    back_up(crowd.study, tmp_path / "backup")
    with pytest.raises(InputError, match="not empty"):
        back_up(crowd.study, tmp_path / "backup")
    with pytest.raises(InputError, match="inside the study"):
        back_up(crowd.study, crowd.study.folder / "backup")


def test_back_up_resumes_after_interruption(crowd, tmp_path):
    def raise_interrupt(task, completed_count, total):
        if task == "Copying files":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        back_up(crowd.study, tmp_path / "backup", raise_interrupt)
    with pytest.raises(InputError, match="not a study"):
        Study(tmp_path / "backup")

    back_up(crowd.study, tmp_path / "backup")
    with Study(tmp_path / "backup") as restored:
        assert dump_tables(restored) == dump_tables(crowd.study)


@pytest.mark.postgres
def test_study_moves_to_empty_postgresql_database(crowd, postgres, clock):
    expected_tables, study_directory = dump_tables(crowd.study), crowd.study.folder
    crowd.study.change_settings({"server": {"database": postgres.create_database()}})
    with pytest.raises(InputError, match="Stop the server"):
        Study(study_directory)

    crowd.study.close()
    with Study(study_directory, clock) as moved:
        assert not moved.database.is_sqlite
        assert dump_tables(moved) == expected_tables
        moved_crowd = CrowdHarness(moved)
        moved_crowd.complete_next_assignment(moved_crowd.create_worker())
        assert_assignment_invariants(moved)

    assert not (study_directory / "study.sqlite").exists()


@pytest.mark.postgres
def test_study_rejects_move_to_nonempty_database(main_round_factory, postgres):
    first, second = main_round_factory(1).study, main_round_factory(1).study
    database = {"server": {"database": postgres.create_database()}}
    for study in (first, second):
        study.change_settings(database)
        study.close()
    Study(first.folder).close()

    with pytest.raises(InputError, match="contain a study"):
        Study(second.folder)
