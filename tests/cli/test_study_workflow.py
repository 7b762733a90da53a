"""End-to-end tests of the command line, from `init` to `export`."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from geobaseline.cli.main import main
from geobaseline.study import Study
from tests.support.studies import add_clips, dump_tables


def run_command(*command, exit_code=0):
    """Invoke `command`, assert that it exits with `exit_code`, and return the result."""
    result = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def read_export(study_directory, name):
    """Read the exported table `name` of the study in `study_directory`."""
    return pd.read_csv(study_directory / f"export/{name}.csv", dtype={"id": str})


def assert_three_counted_answers_per_step(study_directory, step_count):
    """Assert that the export in `study_directory` has `step_count` steps, each with 3 workers."""
    answers = (
        read_export(study_directory, "answers")
        .query("counted")
        .groupby(["id", "condition"])["worker"]
    )
    assert answers.ngroups == step_count
    assert set(answers.size()) == set(answers.nunique()) == {3}


@pytest.fixture
def study_directory(study, clip):
    add_clips(study, clip, 6)
    add_clips(study, clip, 1, sound="")
    add_clips(study, clip, 10, "qualification")
    add_clips(study, clip, 1, "tutorial")
    add_clips(study, clip, 8, "training")
    return study.folder


def test_rehearse_answers_every_step_without_modifying_study(study, study_directory):
    before = dump_tables(study)

    output = run_command("rehearse", study_directory).output
    run_command("export", study_directory / "rehearsal")

    assert_three_counted_answers_per_step(study_directory / "rehearsal", 6 * 3 + 2)
    assert " 0 failed" not in output and " 0 abandoned" not in output
    assert set(read_export(study_directory / "rehearsal", "workers")["qualified"]) == {True, False}
    files = read_export(study_directory / "rehearsal", "items")["file"]
    assert all((study_directory / "rehearsal/export" / file).is_file() for file in files)
    assert dump_tables(study) == before
    with Study(study_directory / "rehearsal") as rehearsal:
        assert rehearsal.secret != study.secret


def test_rehearse_is_deterministic_and_reports_missing_roles(study, clip):
    add_clips(study, clip, 2)

    def run_rehearsal(seed):
        output = run_command("rehearse", study.folder, "--seed", seed).stderr
        assert "Skipped the qualification" in output and "no training items" in output
        run_command("export", study.folder / "rehearsal")
        return read_export(study.folder / "rehearsal", "answers")[["worker", "lat"]].values.tolist()

    assert run_rehearsal(1) == run_rehearsal(1) != run_rehearsal(2)


def test_simulation_commands_refuse_to_replace_real_study(study_directory):
    run_command("init", study_directory / "rehearsal")

    assert "not from a simulation" in run_command("rehearse", study_directory, exit_code=1).output
    assert (
        "not from a simulation"
        in run_command("demo", study_directory, "--no-serve", exit_code=1).output
    )


def test_compare_reproduces_report_from_export(study_directory, tmp_path):
    run_command("rehearse", study_directory)
    rehearsal, export = study_directory / "rehearsal", study_directory / "rehearsal/export"
    run_command("report", rehearsal, "--system", "spatial-variance", "--system", "prior")
    run_command("export", rehearsal)

    tables = ["--humans", export / "answers.csv", "--machine", f"all={export}/predictions.csv"]
    run_command("compare", export / "items.csv", *tables, "-o", tmp_path / "again")

    original_summary, repeated_summary = (
        json.loads((entry / "summary.json").read_text())
        for entry in (rehearsal / "report", tmp_path / "again")
    )
    assert repeated_summary["simulated"]
    for condition, condition_summary in original_summary["conditions"].items():
        for part in ("humans", "machines"):
            for name, accuracy in condition_summary[part].items():
                repeated = repeated_summary["conditions"][condition][part][name]
                assert repeated["median_km"] == pytest.approx(accuracy["median_km"])
                assert repeated.get("cases") == accuracy.get("cases")


def test_launch_prints_links_and_updates_status(study_directory):
    links = [
        line
        for line in run_command("launch", study_directory, "qualification").stdout.split()
        if "/w/" in line
    ]
    output = run_command("launch", study_directory, "main", "--open-link").stdout

    status = json.loads(run_command("status", study_directory, "--json").stdout)

    assert len(set(links)) == status["workers"]["invited"] == 10
    assert "/join/" in output
    assert status["answers"]["audio"]["wanted"] == 18
    assert "already open" in run_command("launch", study_directory, "main", exit_code=1).output


@pytest.mark.parametrize("command", ["status", "report", "export", "rehearse"])
def test_command_rejects_directory_without_study(tmp_path, command):
    assert "is not a study" in run_command(command, tmp_path / "nowhere", exit_code=1).output
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.slow
def test_demo_is_repeatable_and_runs_system_per_condition(tmp_path):
    for _ in range(2):
        run_command("demo", tmp_path / "demo", "--no-serve")

    summary = json.loads((tmp_path / "demo/report/summary.json").read_text())
    assert summary["simulated"]
    primaries = {
        name: condition_summary["primary_system"]
        for name, condition_summary in summary["conditions"].items()
    }
    assert primaries == {"audio": "gmm-ubm", "av": "visual-nn", "avt": "text"}


@pytest.mark.slow
def test_workflow_completes_with_real_files(shared, tmp_path):
    data, study_directory = shared / "data", tmp_path / "study"
    run_command("init", study_directory)
    run_command("import", study_directory, data / "flickr/train.csv", "--role", "training")
    run_command("import", study_directory, data / "photos/test.csv")
    assert (
        "truncated.mp4"
        in run_command("import", study_directory, data / "phone-videos", exit_code=1).stderr
    )
    run_command("rehearse", study_directory)
    run_command("report", study_directory / "rehearsal", "--system", "spatial-variance")
    run_command("export", study_directory / "rehearsal")

    status = json.loads(run_command("status", study_directory, "--json").stdout)
    steps = sum(entry["wanted"] for entry in status["answers"].values()) // 3
    assert steps > 2 * 189
    assert_three_counted_answers_per_step(study_directory / "rehearsal", steps)
    summary = json.loads((study_directory / "rehearsal/report/summary.json").read_text())
    assert summary["conditions"]["av"]["machines"] == {}
    assert summary["conditions"]["avt"]["machines"]["spatial-variance"]["n"] == 189


@pytest.mark.parametrize(
    ("items", "workers", "seed"), [(1, 1, 0), (3, 3, 1), (9, 2, 2), (14, 4, 3)]
)
def test_rehearse_completes_with_varied_settings(study_factory, clip, items, workers, seed):
    study = study_factory(
        hits={"items": 2, "workers": workers, "max_per_day": 2, "lease_minutes": 900}
    )
    add_clips(study, clip, items, sound="")

    run_command("rehearse", study.folder, "--seed", seed)

    answers = json.loads(run_command("status", study.folder / "rehearsal", "--json").stdout)[
        "answers"
    ]
    assert answers["av"] == {"wanted": items * workers, "counted": items * workers}
