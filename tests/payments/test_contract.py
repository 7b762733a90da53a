"""The contract tests that every recruiter must pass."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from geobaseline import launching
from geobaseline.core.errors import InputError
from geobaseline.hits import moderation
from geobaseline.hits.locks import LockName, acquire_lock
from geobaseline.payments import account, execution
from tests.support.platforms.harness import parametrize_recruiters
from tests.support.studies import dump_tables


def test_full_study_pays_all_workers_and_balances_account(make_harness, clock, database_backend):
    harness = make_harness(
        qualification={"required": True}, hits={"workers": 2}, pay={"bonus": "0.10"}
    )
    if harness.fake_server:
        harness.fake_server.throttle_every = 7
    harness.launch("qualification")
    for name in ("ANN", "BOB", "CAT"):
        harness.complete_task(name, "qualification", accurate=name != "CAT")
    if harness.fake_server:
        assert harness.accept_task("DAN", "qualification") is None
        assert harness.extend("qualification") == 1
    harness.complete_task("DAN", "qualification")
    clock.advance(minutes=5)
    harness.pay()
    assert harness.paid == dict.fromkeys(["ANN", "BOB", "CAT", "DAN"], 450)

    harness.launch("main")
    failed = harness.accept_task("CAT")
    assert failed is None or not failed.page.start_assignment()
    for name in ("ANN", "BOB", "ANN", "DAN"):
        harness.complete_task(name, accurate=name == "ANN")
    plan, spent_before = execution.plan_payment(harness.study), harness.spent
    result = harness.pay(as_of=plan.as_of)
    assert result.failures == [] and harness.spent - spent_before == plan.cents

    for kind in ("qualification", "main"):
        launching.set_round_state(harness.study, kind, "closed")
    clock.advance(hours=48)
    assert harness.pay().lines == ["Nothing was paid."]
    assert harness.paid == {"ANN": 450 + 2 * 630, "BOB": 1050, "CAT": 450, "DAN": 1050}
    account_status = harness.account_status
    assert (
        account_status["spent_cents"]
        == harness.spent
        == round(harness.paid.total() * (1 + harness.fee_rate))
    )
    assert account_status["left_cents"] == 10_000 - harness.spent
    assert account_status["owed_cents"] == account_status["reserved_cents"] == 0
    assert account_status["notes"] == []


def test_unfinished_work_has_no_payment_or_completion_code(make_harness):
    harness = make_harness()
    harness.launch()
    session = harness.accept_task("ANN")
    session.page.start_assignment()
    session.page.submit_answer(0, 0)
    assert harness.get_completion(session) is None
    assert harness.pay().paid == []
    harness.finish_work(session)
    assert harness.get_completion(session)["more"] == (harness.recruiter == "link")
    assert session.page.state["completion"] == harness.get_completion(session)


def test_pay_excludes_work_finished_after_plan(make_harness, clock):
    harness = make_harness()
    harness.launch()
    harness.complete_task("ANN")
    plan = execution.plan_payment(harness.study)
    assert [(payment.worker, payment.cents) for payment in plan.payments] == [("W001", 600)]
    assert harness.paid == {}
    clock.advance(seconds=1)
    harness.complete_task("BOB")
    harness.pay(as_of=plan.as_of)
    assert harness.paid == {"ANN": 600}


@parametrize_recruiters("link")
def test_plan_payment_raises_when_lock_is_held(make_harness, database_backend):
    study = make_harness().study
    with acquire_lock(study.database, LockName.PAYING), ThreadPoolExecutor(1) as executor:
        error = executor.submit(execution.plan_payment, study).exception()
    assert "holds the 'paying' lock" in str(error)
    assert execution.plan_payment(study).payments == []


def test_pay_includes_excluded_workers(make_harness):
    harness = make_harness()
    harness.launch()
    harness.complete_task("ANN", accurate=False)
    moderation.exclude_work(
        harness.study.database, harness.get_worker_id("ANN"), "Clicked at random"
    )
    harness.pay()
    assert harness.paid == {"ANN": 600}


def test_compensate_pays_once_per_key(make_harness, clock, database_backend):
    harness = make_harness()
    harness.launch()
    harness.complete_task("ANN")
    for key in ("first", "first", "second"):
        account.compensate(
            harness.study, harness.get_worker_id("ANN"), "$2", "A video broke", key=key
        )
    for _ in range(3):
        harness.pay()
        clock.advance(minutes=10)
    assert harness.paid == {"ANN": 1000}
    payments = account.list_worker_payments(harness.study, 1)
    assert {payment["state"] for payment in payments} == {"paid"}
    with pytest.raises(InputError, match=r"budget has USD \d+\.\d\d left"):
        account.compensate(harness.study, 1, "95", "Too generous")


def test_withdrawal_anonymizes_entries_and_pays_once(make_harness, clock, database_backend):
    harness = make_harness(pay={"bonus": "0.10"})
    harness.launch()
    if harness.fake_server:
        harness.extend()
    first = harness.complete_task("ANNSMITH")
    harness.pay()
    second = harness.complete_task("ANNSMITH")
    code = harness.get_completion(second)["code"]
    account.compensate(harness.study, 1, "1", "ANNSMITH wrote to us")
    unfinished = harness.accept_task("BOB")
    unfinished.page.start_assignment()
    for worker_id in (1, 2):
        moderation.withdraw_worker(harness.study.database, worker_id)

    stored = str(dump_tables(harness.study))
    identifiers = ["ANNSMITH", first.id, second.id, second.page.token]
    assert [value for value in identifiers if value and value in stored] == []
    assert account.list_worker_payments(harness.study, 1) == []
    for _ in range(2):
        clock.advance(minutes=10)
        assert {payment.worker for payment in harness.pay().paid} <= {"withdrawn"}
    assert harness.paid.total() == 2 * 630 + 100
    assert harness.account_status["spent_cents"] == pytest.approx(harness.spent, abs=1)
    if harness.recruiter == "link":
        row = harness.read_sheet_rows()[-1]
        assert (row["name"], row["code"], row["amount"]) == ("", code, "7.30")


def test_set_round_state_controls_availability(make_harness):
    harness = make_harness()
    harness.launch()
    in_progress = harness.accept_task("ANN")
    in_progress.page.start_assignment()

    def is_available(name):
        session = harness.accept_task(name)
        assert not (harness.fake_server and session) or session.page.start_assignment()
        return bool(session) and session.page.start_assignment()

    launching.set_round_state(harness.study, "main", "paused")
    assert not is_available("BOB")
    launching.set_round_state(harness.study, "main", "open")
    assert is_available("BOB")
    launching.set_round_state(harness.study, "main", "closed")
    assert not is_available("CAT")
    harness.submit_work(harness.finish_work(in_progress))
    harness.pay()
    assert harness.paid == {"ANN": 600}
    # BOB's unfinished assignment is still reserved.
    assert harness.account_status["reserved_cents"] == round(600 * (1 + harness.fee_rate))


def test_median_hourly_pay_uses_measured_durations(make_harness, clock, database_backend):
    harness = make_harness(pay={"bonus": "1.00"})
    harness.launch()
    medians = []
    for name, minutes in (("ANN", 30), ("BOB", 60), ("CAT", 90)):
        session = harness.accept_task(name)
        session.page.start_assignment()
        clock.advance(minutes=minutes)
        harness.finish_work(session, accurate=name == "BOB")
        medians.append(harness.account_status["median_hourly_cents"])
    assert medians == [1200, 1050, 900]
    assert "less than USD 12.00 an hour" in harness.account_status["notes"][0]
