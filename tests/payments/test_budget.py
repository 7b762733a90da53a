"""Tests that claims reserve their pay, so that no sequence of worker actions exceeds the budget."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geobaseline import launching
from geobaseline.hits import moderation
from geobaseline.payments import account
from tests.support.platforms.harness import parametrize_platforms, parametrize_recruiters


@parametrize_recruiters("link")
def test_concurrent_claims_stay_within_budget(make_harness, database_backend):
    harness = make_harness(clip_count=6, pay={"budget": "29.99"})
    harness.launch()
    pages = [harness.accept_task(f"P{index}").page for index in range(12)]
    with ThreadPoolExecutor(12) as threads:
        started = list(threads.map(lambda page: page.start_assignment(), pages))
    assert sum(started) == 4
    assert {page.state["reason"] for page in pages} == {None, "no_budget"}
    assert (harness.account_status["reserved_cents"], harness.account_status["left_cents"]) == (
        2400,
        599,
    )


@parametrize_recruiters("link")
def test_expired_lease_keeps_reservation_for_24_hours(make_harness, clock, database_backend):
    harness = make_harness(pay={"budget": 6})
    harness.launch()
    slow, second = harness.accept_task("ANN"), harness.accept_task("BOB")
    slow.page.start_assignment()
    clock.advance(hours=25, minutes=59)
    assert not second.page.start_assignment()
    harness.finish_work(slow)
    harness.pay()
    assert harness.paid == {"ANN": 600}


@parametrize_recruiters("link")
def test_late_work_stays_unfunded_until_budget_is_raised(make_harness, clock, database_backend):
    harness = make_harness(pay={"budget": 6})
    harness.launch()
    slow = harness.accept_task("ANN")
    slow.page.start_assignment()
    slow.page.submit_answer(0, 0)
    slow.page.submit_answer(0, 0)
    clock.advance(hours=26)
    assert harness.account_status["left_cents"] == 600
    harness.complete_task("BOB")
    slow.page.submit_answer(0, 0)
    assert [payment.worker for payment in harness.pay().waiting] == ["W001"]
    assert harness.paid == {"BOB": 600} and "very late" in harness.account_status["notes"][0]

    harness.study.change_settings({"pay": {"budget": 12}})
    assert "not yet in force" in harness.account_status["notes"][0]
    account.set_budget(harness.study)
    harness.pay()
    assert harness.paid == {"ANN": 600, "BOB": 600}


@parametrize_recruiters("link")
def test_accrual_releases_unearned_bonus(make_harness, database_backend):
    harness = make_harness(pay={"bonus": 1})
    harness.launch()
    session = harness.accept_task("ANN")
    session.page.start_assignment()
    assert harness.account_status["reserved_cents"] == 900
    session.page.submit_answer(-89, 0)
    harness.finish_work(session)
    assert (harness.account_status["owed_cents"], harness.account_status["left_cents"]) == (
        800,
        9200,
    )
    assert account.list_worker_payments(harness.study, 1)[1]["note"] == "2 of 3 answers within 5 km"


@parametrize_platforms
def test_claim_succeeds_when_open_capacity_reserves_entire_budget(
    make_harness, recruiter, database_backend
):
    harness = make_harness(pay={"budget": {"prolific": 24, "mturk": "21.60"}[recruiter]})
    harness.launch()
    assert harness.account_status["left_cents"] == 0
    abandoned = harness.accept_task("ANN")
    abandoned.page.start_assignment()
    harness.return_submission(abandoned)
    harness.complete_task("BOB")
    harness.complete_task("CAT")
    replacement = harness.accept_task("DAN")
    assert not replacement.page.start_assignment()
    assert "return" in replacement.page.state["advice"]
    harness.finish_work(abandoned)
    assert harness.account_status["owed_cents"] == harness.account_status["budget_cents"]


ACTIONS = [  # Repetition raises an action's probability.
    "accept",
    "accept",
    "start",
    "work",
    "work",
    "submit",
    "return",
    "wait",
    "pay",
    "withdraw",
]
histories = st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from("ABC")), min_size=25)


@pytest.mark.money
@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(history=histories)
def test_random_history_pays_finished_work_once_within_budget(make_harness, clock, history):
    harness = make_harness(clip_count=4, pay={"budget": 34, "bonus": "0.10"})
    if harness.fake_server:
        harness.fake_server.state = type(harness.fake_server.state)()
    harness.launch()
    open_sessions, pages, earned_cents = {}, {}, 0
    for action, name in history:
        page = pages.get(name)
        if (
            action == "accept"
            and name not in open_sessions
            and (session := harness.accept_task(name))
        ):
            open_sessions[name], pages[name] = session, session.page
        elif (
            action in ("start", "work")
            and page
            and page.refresh_state()
            and page.start_assignment()
        ):
            if action == "work":
                page.finish_assignment(lambda state: (-89, 0))
                earned_cents += 600
        elif (
            action == "submit"
            and name in open_sessions
            and harness.get_completion(open_sessions[name])
        ):
            harness.submit_work(open_sessions.pop(name))
        elif action == "return" and name in open_sessions and harness.fake_server:
            harness.return_submission(open_sessions.pop(name))
        elif action == "withdraw" and page and name == "A" and name not in open_sessions:
            moderation.withdraw_worker(harness.study.database, harness.get_worker_id(name))
            del pages[name]
        elif action == "wait":
            while open_sessions and harness.fake_server:
                harness.return_submission(open_sessions.popitem()[1])
            clock.advance(hours=14)
        elif action == "pay":
            harness.pay()
        assert harness.spent <= 3400 and harness.account_status["left_cents"] >= 0
    while open_sessions and harness.fake_server:
        harness.return_submission(open_sessions.popitem()[1])
    launching.set_round_state(harness.study, "main", "closed")
    account.set_budget(harness.study, "100")
    for _ in range(5):
        clock.advance(hours=14)
        harness.pay(by_hand=True)
    sheet_cents = harness.sheet_totals.total() if harness.fake_server else 0
    assert harness.paid.total() + sheet_cents == earned_cents
    assert harness.account_status["spent_cents"] == harness.spent + sheet_cents
