"""Tests of the failure cases that Prolific and MTurk share."""

import pytest

from geobaseline import launching
from geobaseline.backup import back_up
from geobaseline.hits import moderation
from geobaseline.payments import account
from geobaseline.payments.payout_sheets import list_payout_sheets
from geobaseline.payments.routing import DeferralReason
from geobaseline.study import Study
from tests.support.platforms.harness import parametrize_platforms

pytestmark = [parametrize_platforms, pytest.mark.money]


@pytest.fixture
def harness(make_harness):
    launched_harness = make_harness()
    launched_harness.launch()
    return launched_harness


def test_submission_allows_one_assignment(harness):
    session = harness.finish_work(harness.accept_task("ANN"))
    assert session.page.post("claim")["reason"] == "through_platform"
    assert not harness.open_task_url(session.url).start_assignment()


def test_unused_submission_expires(harness, clock):
    session = harness.accept_task("ANN")
    clock.advance(hours=2)
    assert not session.page.start_assignment()


def test_pay_approves_only_submitted_assignments(harness):
    session = harness.finish_work(harness.accept_task("ANN"))
    (waiting,) = harness.pay().waiting
    assert waiting.deferral_reason is DeferralReason.NOT_SUBMITTED
    assert "not yet submitted" in waiting.reason and harness.paid == {}
    harness.submit_work(session)
    harness.pay()
    assert harness.paid == {"ANN": 600}


def test_pay_by_hand_leaves_unsubmitted_work_to_platform(harness):
    harness.finish_work(harness.accept_task("ANN"))
    result = harness.pay(by_hand=True)
    assert result.paid == [] and len(result.waiting) == 1


def test_new_submission_resumes_and_pays_unfinished_assignment(harness, database_backend):
    harness.extend()
    first = harness.accept_task("ANN")
    first.page.start_assignment()
    first.page.submit_answer(0, 0)
    harness.return_submission(first)
    harness.accept_task("BOB")  # On MTurk, this reuses ANN's assignment id.
    second = harness.accept_task("ANN")
    assert second.id != first.id and second.page.state["step"]["number"] == 1
    harness.submit_work(harness.finish_work(second))
    assert [payment.method for payment in harness.pay().paid] == ["approve"]
    assert harness.paid == {"ANN": 600}


def test_pay_sends_unsubmitted_reward_as_bonus(harness, clock):
    harness.extend()
    harness.complete_task("ANN")
    harness.return_submission(harness.finish_work(harness.accept_task("ANN")))
    clock.advance(hours=3)
    assert [payment.method for payment in harness.pay().paid] == ["approve", "bonus"]
    assert harness.paid == {"ANN": 1200}


def test_pay_skips_empty_submission_and_records_external_approval(harness):
    submission_id, _ = harness.start_submission("ANN", "main")
    harness.submit_without_code(submission_id)
    assert submission_id in harness.pay().notes[0] and harness.paid == {}
    launching.set_round_state(harness.study, "main", "closed")
    reserved = harness.account_status["reserved_cents"]
    harness.approve_externally(submission_id)
    harness.pay()
    assert harness.account_status["spent_cents"] == harness.spent == reserved
    assert harness.account_status["reserved_cents"] == 0


def test_pay_records_external_payments_without_repeating_them(harness, clock):
    prepaid = harness.accept_task("ANN")
    prepaid.page.start_assignment()
    harness.submit_without_code(prepaid.id)
    harness.approve_externally(prepaid.id)
    completed = harness.complete_task("BOB")
    harness.approve_externally(completed.id)
    harness.send_external_bonus(completed, "3.00")
    clock.advance(minutes=10)
    assert "USD 3.00 has been paid" in harness.pay().notes[0]
    harness.finish_work(prepaid)
    assert harness.pay().lines == ["Nothing was paid."]
    assert harness.paid == {"ANN": 600, "BOB": 900}
    assert harness.account_status["spent_cents"] == harness.spent


@pytest.mark.parametrize("phase", ["before", "after"])
@pytest.mark.parametrize("operation_attribute", ["approve_operation", "bonus_operation"])
def test_pay_reconciles_unknown_outcome(harness, clock, operation_attribute, phase):
    operation = getattr(harness, operation_attribute)
    harness.complete_task("ANN")
    account.compensate(harness.study, 1, "3", "A video broke")
    harness.fake_server.inject_failure(operation, phase)
    assert len(harness.pay().failures) == 1
    for minutes in (0, 1, 10, 24 * 60, 10, 24 * 60):
        clock.advance(minutes=minutes)
        assert harness.pay().failures == []
        assert harness.paid["ANN"] <= 900
    assert harness.paid == {"ANN": 900}
    assert harness.fake_server.calls.count(operation) == 1 + (phase == "before")
    assert harness.account_status["spent_cents"] == harness.spent
    assert harness.account_status["notes"] == []


def test_rejected_payment_stays_owed_without_blocking_others(harness):
    harness.complete_task("ANN")
    harness.complete_task("BOB")
    account.compensate(harness.study, 1, "30", "A video broke")
    account.compensate(harness.study, 2, "3", "A video broke")
    harness.fake_server.state.funds = 2500
    (failure,) = harness.pay().failures
    assert "W001" in failure and "funds" in failure
    assert harness.paid == {"ANN": 600, "BOB": 900}
    harness.fake_server.state.funds = 10_000
    harness.pay()
    assert harness.paid == {"ANN": 3600, "BOB": 900}


def test_pay_defers_payments_when_platform_is_unreachable(harness, clock):
    harness.complete_task("ANN")
    clock.advance(hours=48)
    harness.fake_server.inject_failure(harness.list_operation, "before", times=99)
    result = harness.pay(by_hand=True)
    assert "could not be checked" in result.failures[0] and result.paid == []
    harness.fake_server.clear_failures()
    harness.pay()
    assert harness.paid == {"ANN": 600} and list_payout_sheets(harness.study) == []


def test_pay_syncs_group_with_eligible_workers(make_harness, clock):
    harness = make_harness(qualification={"required": True}, hits={"max_per_worker": 1})
    harness.launch("qualification")
    harness.extend("qualification", 3)
    for name in ("ANN", "BOB", "CAT", "DAN", "EVE", "FAY"):
        harness.complete_task(name, "qualification", accurate=name != "FAY")
    clock.advance(minutes=5)
    harness.launch()
    assert harness.get_group_members() == {"ANN", "BOB", "CAT", "DAN", "EVE"}
    harness.complete_task("ANN")
    database = harness.study.database
    moderation.set_blocked(database, harness.get_worker_id("BOB"), True, "Shares answers")
    moderation.withdraw_worker(database, harness.get_worker_id("EVE"))
    moderation.set_qualified(database, harness.get_worker_id("FAY"), True, "Her video broke")
    harness.pay()
    assert harness.get_group_members() == {"CAT", "DAN", "FAY"}
    launching.change_caps(harness.study, max_per_worker=2, max_per_day=2)
    harness.complete_task("ANN")


def test_extend_replaces_excluded_work(harness):
    harness.extend()
    harness.complete_task("ANN")
    moderation.exclude_work(harness.study.database, 1, "Clicked at random")
    assert harness.extend() == 1 and harness.count_capacity() == 7


def test_pay_from_older_backup_repeats_no_payment(make_harness, clock, tmp_path):
    harness = make_harness(clip_count=3, pay={"bonus": "0.10"})
    harness.launch()
    harness.extend()
    harness.complete_task("ANN")
    harness.return_submission(harness.finish_work(harness.accept_task("ANN")))
    unfinished = harness.accept_task("BOB")
    unfinished.page.start_assignment()
    account.compensate(harness.study, 1, "2", "A video broke")
    back_up(harness.study, tmp_path / "backup")

    harness.submit_work(harness.finish_work(unfinished))
    for _ in range(3):
        clock.advance(hours=25)
        harness.pay()
    paid = harness.paid
    assert paid == {"ANN": 2 * 630 + 200, "BOB": 630}
    if harness.recruiter == "mturk":  # MTurk lists HITs in no fixed order.
        harness.complete_task("ANN")
        harness.pay()
        paid, platform_state = harness.paid, harness.fake_server.state
        platform_state.hits = dict(reversed(platform_state.hits.items()))
        clock.advance(hours=25)

    with Study(tmp_path / "backup", clock) as harness.study:
        assert harness.pay().failures == [] and harness.pay().paid == []
        assert harness.paid == paid
        assert harness.account_status["spent_cents"] == harness.spent
        assert harness.account_status["owed_cents"] == 0
