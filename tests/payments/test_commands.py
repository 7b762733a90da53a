"""Tests of the commands `launch`, `round`, `pay`, `budget` and `compensate`."""

import json
import time

import pytest
from click.testing import CliRunner

from geobaseline.cli.main import main
from tests.support.platforms.harness import parametrize_recruiters


@pytest.fixture
def clock():
    return time.time  # The commands always use the system clock.


def run_command(harness, command_line, stdin=None, exit_code=0):
    """Run `command_line` on the study of `harness`, assert `exit_code`, and return the output."""
    command, *arguments = command_line.split()
    result = CliRunner().invoke(main, [command, str(harness.study.folder), *arguments], input=stdin)
    assert result.exit_code == exit_code, result.output
    return result.output


@parametrize_recruiters("prolific")
def test_commands_require_confirmation_before_spending(make_harness):
    harness = make_harness()
    for stdin in ("n\n", ""):
        output = run_command(harness, "launch main --recruiter prolific", stdin, exit_code=1)
        assert "USD 48.00 for 6 assignments" in output and "Commit USD 24.00?" in output
    assert harness.list_postings() == []
    assert "main extend" in run_command(harness, "launch main --recruiter prolific", "y\n")
    assert "New places: 3" in run_command(harness, "round main extend --yes")

    harness.complete_task("ANN")
    run_command(harness, "compensate ANN 1,50 --reason Broken")
    assert "USD 6.00 plus USD 2.00 in fees, for W001" in run_command(harness, "pay --dry-run")
    assert "Pay USD 10.00?" in run_command(harness, "pay", "n\n", exit_code=1)
    assert harness.paid == {}
    harness.fake_server.inject_failure(harness.approve_operation, "before")
    assert "safe to run `pay` again" in run_command(harness, "pay --yes", exit_code=1)
    assert "Approved: 1 payment" in run_command(harness, "pay", "y\n")
    assert harness.paid == {"ANN": 750}

    assert "USD 150.00 left of USD 200.00" in run_command(harness, "budget 200")
    account_status = json.loads(run_command(harness, "status --json"))["money"]
    assert [account_status[f"{key}_cents"] for key in ("spent", "reserved", "left")] == [
        1000,
        4000,
        15_000,
    ]


@parametrize_recruiters("link")
def test_link_round_requires_no_budget_or_confirmation(make_harness):
    harness = make_harness(pay={"budget": None})
    assert "/w/" in run_command(harness, "launch main")
    harness.complete_task("=Ann, Smith")
    assert "sheet-001.csv" in run_command(harness, "pay")
    assert "Nobody is owed" in run_command(harness, "pay")
    (row,) = harness.read_sheet_rows()
    assert [row[key] for key in ("name", "amount", "currency")] == ["'=Ann, Smith", "6.00", "USD"]
    assert "no places" in run_command(harness, "round main extend", exit_code=1)
    assert "No workers are called" in run_command(
        harness, "compensate W999 1 --reason Broken", exit_code=1
    )


@parametrize_recruiters("link")
def test_pay_preserves_sheet_missing_from_ledger(make_harness):
    harness = make_harness()
    harness.launch()
    harness.complete_task("ANN")
    sheet = harness.study.folder / "payouts" / "sheet-001.csv"
    sheet.parent.mkdir()
    sheet.write_text("From before a backup was restored")
    assert "backup" in run_command(harness, "pay", exit_code=1)
    assert harness.account_status["owed_cents"] == 600 and sheet.read_text().startswith("From")
