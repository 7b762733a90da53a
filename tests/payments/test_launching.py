"""Tests of launching a round: the quote, the checks, the agreement and failed requests."""

import pytest

from geobaseline import launching
from geobaseline.core.errors import InputError
from geobaseline.hits.recruiters.protocol import PlatformError
from geobaseline.hits.rounds import list_all_rounds
from geobaseline.payments import account, quotes
from geobaseline.study import Study
from tests.support.platforms.harness import parametrize_platforms, parametrize_recruiters
from tests.support.studies import CrowdHarness, add_clips

pytestmark = pytest.mark.money


def list_rounds(study):
    with study.database.begin_read() as connection:
        return list_all_rounds(connection)


@parametrize_platforms
def test_quote_includes_fees_and_limits_first_launch_capacity(make_harness):
    harness = make_harness(clip_count=3, pay={"bonus": "0.10"})
    quote = quotes.quote(harness.study, "main", harness.recruiter)
    unit_cost = {"prolific": 840, "mturk": 756}[harness.recruiter]
    assert (quote.total_cents, quote.cents_now) == (9 * unit_cost, 3 * unit_cost)
    assert dict(quote.lines)["Reward"] == "USD 6.00 for about 30 minutes: USD 12.00 an hour"
    assert harness.count_capacity() == 0
    assert harness.launch().capacity == harness.count_capacity() == 3
    assert harness.account_status["reserved_cents"] == 3 * unit_cost
    assert harness.extend(places=2) == 2 and harness.extend() == 4
    assert harness.count_capacity() == 9
    with pytest.raises(InputError, match="already has the 9 places that it needs"):
        harness.extend()


@parametrize_platforms
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pay": {"budget": None}}, "needs a budget"),
        ({"pay": {"budget": 7}}, "covers 0 of 6"),
        ({"pay": {"reward": 0}}, "under .*'s minimum .* USD 6.00 would pay USD 12.00 an hour"),
        ({"pay": {"currency": "EUR"}}, "pays in USD"),
        ({"server": {"public_url": ""}}, "public HTTPS address"),
        ({"server": {"public_url": "http://study.example.org"}}, "public HTTPS address"),
    ],
)
def test_paid_launch_rejects_invalid_settings(make_harness, changes, message):
    harness = make_harness(**changes)
    with pytest.raises(InputError, match=message):
        harness.launch()
    assert list_rounds(harness.study) == [] and harness.list_postings() == []


@parametrize_platforms
def test_launch_requires_funds_and_agreement(make_harness):
    harness = make_harness()
    for agreed_cents in (None, 2159):
        with pytest.raises(InputError, match="not been agreed"):
            launching.launch(
                harness.study, "main", recruiter=harness.recruiter, agreed_cents=agreed_cents
            )
    harness.fake_server.state.funds = 1000
    with pytest.raises(InputError, match="Add funds"):
        harness.launch()
    assert list_rounds(harness.study) == [] and harness.list_postings() == []


@parametrize_platforms
def test_extend_limits_capacity_to_budget(make_harness):
    harness = make_harness(pay={"budget": 33})
    harness.launch()
    assert harness.extend() == 1
    with pytest.raises(InputError, match="covers 0 of 2"):
        harness.extend()
    with pytest.raises(InputError, match="less than"):
        account.set_budget(harness.study, "20")
    assert harness.study.settings.pay.budget == 33
    account.set_budget(harness.study, "$1,000")
    assert harness.extend() == 2 and harness.count_capacity() == 6


@parametrize_platforms
@pytest.mark.parametrize("phase", ["before", "after"])
def test_resume_completes_launch_after_any_failed_request(make_harness, clock, phase):
    harness = make_harness(qualification={"required": True})
    fake_server = harness.fake_server
    harness.launch("qualification")
    mutating_calls = [
        call
        for call in dict.fromkeys(fake_server.calls)
        if call.startswith(("create", "update", "transition"))
    ]
    assert len(mutating_calls) >= 2
    for call in mutating_calls:
        fake_server.state = type(fake_server.state)()
        harness = make_harness(qualification={"required": True})
        fake_server.inject_failure(call, phase)
        with pytest.raises(PlatformError, match="round DIR qualification resume"):
            harness.launch("qualification")
        with pytest.raises(InputError, match="resume"):
            harness.launch("qualification")
        assert "may not have received" in harness.account_status["notes"][0]
        clock.advance(minutes=2)
        launching.set_round_state(harness.study, "qualification", "open")
        assert len(harness.list_postings("qualification")) == 1
        assert harness.count_capacity("qualification") == 3
        harness.complete_task("ANN", "qualification")
        harness.pay()
        assert harness.get_group_members() == {"ANN"}


@parametrize_platforms
def test_failed_launch_stays_unpublished_after_pay_and_can_close(make_harness):
    harness = make_harness()
    harness.fake_server.inject_failure(harness.create_operation, "before", 400)
    with pytest.raises(PlatformError):
        harness.launch()
    assert "resume" in harness.pay().notes[0]
    launching.set_round_state(harness.study, "main", "closed")
    assert harness.count_capacity() == 0 and harness.account_status["left_cents"] == 10_000


@parametrize_platforms
@pytest.mark.parametrize("retry_command", ["close", "pay"])
def test_unsynced_close_keeps_budget_reserved(make_harness, retry_command):
    harness = make_harness()
    harness.launch()
    stop_operations = {"prolific": "transition_study", "mturk": "update_expiration_for_hit"}
    harness.fake_server.inject_failure(stop_operations[harness.recruiter], "before")
    with pytest.raises(PlatformError, match="main close"):
        launching.set_round_state(harness.study, "main", "closed")
    assert harness.account_status["reserved_cents"] > 0
    if retry_command == "close":
        launching.set_round_state(harness.study, "main", "closed")
    else:
        harness.pay()
    assert harness.start_submission("ANN", "main") is None
    harness.pay()
    assert harness.account_status["reserved_cents"] == 0


@parametrize_platforms
def test_round_rejects_workers_of_other_recruiters(make_harness):
    harness = make_harness(qualification={"required": True})
    harness.launch("qualification")
    assert CrowdHarness(harness.study).create_worker().state["reason"] == "other_recruiter"
    with pytest.raises(InputError, match="same recruiter"):
        launching.launch(harness.study, "main")


@parametrize_recruiters("link")
def test_launch_rejects_currency_change(make_harness):
    harness = make_harness()
    harness.launch("qualification")
    harness.study.change_settings({"pay": {"currency": "GBP"}})
    with pytest.raises(InputError, match="one currency"):
        harness.launch()


def test_simulated_study_uses_links_and_pays_nothing(tmp_path, clip):
    settings = {"qualification": {"required": False}, "pay": {"budget": 0}}
    with Study.create(tmp_path, settings, simulated=True) as study:
        add_clips(study, clip, 1)
        with pytest.raises(InputError, match="simulated"):
            launching.launch(study, "main", recruiter="prolific", agreed_cents=10**6)
        launching.launch(study, "main")
        crowd = CrowdHarness(study)
        crowd.complete_next_assignment(crowd.create_worker())
        assert account.list_worker_payments(study, 1) == []
