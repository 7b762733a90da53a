"""Tests of `worker`, `item`, `ideal10` and `sign-in`, and of `serve` on an invalid directory."""

import pytest
from click.testing import CliRunner

from geobaseline.cli.main import main
from geobaseline.launching import set_round_state
from geobaseline.monitoring.item_catalog import find_item
from geobaseline.webapp.factory import create_app
from tests.support.studies import add_clips, read_study_answers


def run_command(command, study, *arguments, **options):
    return CliRunner().invoke(main, [command, str(study.folder), *arguments], **options)


def test_worker_command_excludes_and_withdraws_worker(main_round_factory):
    crowd = main_round_factory()
    crowd.complete_next_assignment(crowd.create_worker())
    study = crowd.study

    assert "Give a reason" in run_command("worker", study, "W001", "exclude").stderr
    assert (
        "No workers are called"
        in run_command("worker", study, "W002", "block", "--reason=x").stderr
    )
    assert run_command("worker", study, "w1", "exclude", "--reason", "Too quick").exit_code == 0
    assert not read_study_answers(study)["counted"].any()
    assert "Invite at least 3 more workers" in run_command("status", study).stdout

    assert run_command("worker", study, "W001", "withdraw", input="n\n").exit_code == 1
    assert len(read_study_answers(study)) == 15
    assert "erased" in run_command("worker", study, "W001", "withdraw", "--yes").stdout
    assert read_study_answers(study).empty


def test_status_command_prints_each_blocker_once(main_round_factory, clip):
    crowd = main_round_factory(workers=1)
    crowd.create_worker().start_assignment()
    add_clips(crowd.study, clip, 1)
    set_round_state(crowd.study, "main", "paused")

    output_lines = run_command("status", crowd.study).stdout.splitlines()

    assert output_lines[-2:] == [
        "Held up       1 main item came after the launch, and no HIT has it. "
        "Add the new items to the round.",
        "Next          The main round is paused. Resume it.",
    ]
    assert sum("is paused" in line for line in output_lines) == 1


def test_item_and_ideal10_commands_update_items(study_factory, clip):
    study = study_factory(qualification={"items": 1, "pass_count": 1})
    add_clips(study, clip, 3)

    assert run_command("item", study, "main-0").exit_code == 2
    assert "no item 'main-9'" in run_command("item", study, "main-9", "--withdraw").stderr
    run_command("item", study, "main-0", "--position", "-33.9, 18.4")
    run_command("item", study, "main-0", "--withdraw")
    run_command("item", study, "main-1", "main-2", "--role", "qualification")
    output_lines = run_command("ideal10", study, "main-2").stdout.splitlines()

    item = find_item(study, 1)
    assert (item.lat, item.lon, item.withdrawn) == (-33.9, 18.4, True)
    assert [(line.split()[0], line.split()[-1]) for line in output_lines] == [
        ("test", "main-2"),
        ("reserve", "main-1"),
    ]


def test_sign_in_prints_valid_link(study, clock):
    clock.now = 0  # The command uses the system clock; the server's must not be ahead of it.
    link = run_command("sign-in", study).stdout.splitlines()[0].split()[-1]

    assert (
        create_app(study).test_client().get(link, follow_redirects=True).request.path == "/console/"
    )


@pytest.mark.parametrize("path", [".", "no/such/parent"])
def test_serve_rejects_non_study_directory(tmp_path, path):
    (tmp_path / "thesis.tex").touch()

    result = CliRunner().invoke(main, ["serve", str(tmp_path / path), "--port", "0"])

    assert "is not a study" in result.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == ["thesis.tex"]
