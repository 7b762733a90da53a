"""Tests of the Prolific recruiter."""

import pytest

from geobaseline import launching
from geobaseline.core.errors import InputError
from geobaseline.exporting import export
from geobaseline.payments import account, quotes
from geobaseline.payments.routing import DEFERRAL_MESSAGES, DeferralReason
from tests.support.platforms.harness import parametrize_recruiters
from tests.support.platforms.prolific import TOKEN

pytestmark = [parametrize_recruiters("prolific"), pytest.mark.money]


@pytest.fixture
def harness(make_harness):
    launched_harness = make_harness()
    launched_harness.launch()
    return launched_harness


def test_study_description_states_order_of_modalities(harness):
    (study,) = harness.list_postings()
    assert (
        "first from the sound, then with the picture, then with the text. " in study["description"]
    )


def test_fake_server_validates_requests_against_specification(harness, prolific_specification):
    assert harness.fake_server.specification is prolific_specification
    (study,) = harness.list_postings()
    draft = {key: value for key, value in study.items() if key not in ("id", "status")}

    def validate_draft(path="/api/v1/studies/", **changes):
        return prolific_specification.validate_request("POST", path, {}, draft | changes)

    assert validate_draft() == []
    assert validate_draft(reward="6.00")
    assert validate_draft(places=3)
    assert validate_draft("/api/v1/studies")
    assert validate_draft(
        completion_codes=[{"code": "A", "code_type": "COMPLETED", "actions": [{}]}]
    )


@pytest.mark.parametrize(("currency", "min_reward"), [("USD", "4.00"), ("GBP", "3.00")])
def test_launch_enforces_minimum_hourly_reward(make_harness, currency, min_reward):
    harness = make_harness(pay={"currency": currency, "reward": f"{float(min_reward) - 0.01:.2f}"})
    harness.fake_server.currency = currency
    with pytest.raises(InputError, match=f"minimum of {currency} {min_reward} for 30 minutes"):
        harness.launch()
    harness.study.change_settings({"pay": {"reward": min_reward}})
    assert any("pay.reward is low" in warning for warning in harness.launch().warnings)


def test_arrival_requires_active_matching_submission(harness):
    submission_id, url = harness.start_submission("ANN", "main")
    (study,) = harness.list_postings()
    submissions = harness.fake_server.state.submissions
    submissions["foreign"] = submissions[submission_id] | {
        "id": "foreign",
        "study_id": "another",
    }
    http = harness.app.test_client()
    for invalid_url in (
        url.replace("ANN", "BOB"),
        url.replace(f"SESSION_ID={submission_id}", "SESSION_ID=abc"),
        url.replace(f"SESSION_ID={submission_id}", "SESSION_ID=foreign"),
        url.replace(f"SESSION_ID={submission_id}", "SESSION_ID=a/b"),
        url.replace("/arrive/", "/arrive/0"),
        study["external_study_url"],
        url.partition("?")[0],
    ):
        assert http.get(invalid_url).status_code == 403
    submissions[submission_id]["status"] = "RETURNED"
    assert http.get(url).status_code == 410
    with pytest.raises(InputError, match="No workers"):
        harness.get_worker_id("ANN")


def test_qualification_excludes_pilot_participants(make_harness):
    harness = make_harness(qualification={"required": True})
    harness.launch("qualification", pilot=True)
    harness.complete_task("ANN", "qualification")
    launching.set_round_state(harness.study, "qualification", "closed")
    harness.launch("qualification")
    assert harness.start_submission("ANN", "qualification") is None
    harness.complete_task("BOB", "qualification")
    harness.pay()
    assert harness.paid == {"ANN": 450, "BOB": 450} and harness.get_group_members() == {"BOB"}


def test_pass_code_adds_participant_to_group(make_harness):
    harness = make_harness(qualification={"required": True})
    harness.launch("qualification")
    harness.complete_task("ANN", "qualification")
    harness.complete_task("BOB", "qualification", accurate=False)
    assert harness.get_group_members() == {"ANN"} and harness.paid == {}


@pytest.mark.parametrize(("approves", "method"), [(True, "approve"), (False, "bonus")])
def test_pay_includes_finished_timed_out_submission(harness, approves, method):
    harness.fake_server.approves_timed_out = approves
    session = harness.accept_task("ANN")
    session.page.start_assignment()
    harness.set_status(session, "TIMED-OUT")
    assert harness.open_task_url(session.url).token == session.page.token
    harness.submit_work(harness.finish_work(session))
    assert [payment.method for payment in harness.pay().paid] == [method]
    assert harness.pay().paid == [] and harness.paid == {"ANN": 600}


def test_pay_approves_finished_work_without_code(harness):
    harness.submit_without_code(harness.finish_work(harness.accept_task("ANN")).id)
    harness.pay()
    assert harness.paid == {"ANN": 600}


def test_pay_reports_external_rejection_without_overriding_it(harness):
    harness.set_status(harness.complete_task("ANN"), "REJECTED")
    assert "rejected on the platform" in harness.pay().waiting[0].reason
    assert harness.paid == {} and harness.account_status["owed_cents"] == 800


def test_pay_by_hand_puts_rejected_submission_on_sheet(harness, monkeypatch):
    # Routing must not depend on the wording of the reason.
    monkeypatch.setitem(DEFERRAL_MESSAGES, DeferralReason.SUBMISSION_REJECTED, "reworded")
    harness.set_status(harness.complete_task("ANN"), "REJECTED")
    harness.pay(by_hand=True)
    assert harness.sheet_totals == {"ANN": 600} and harness.paid == {}
    assert harness.account_status["spent_cents"] == 600


def test_pay_requests_return_once_and_reopens_capacity(harness):
    harness.complete_task("ANN")
    harness.complete_task("BOB")
    empty_session = harness.accept_task("CAT")
    harness.submit_without_code(empty_session.id)
    harness.pay()
    harness.pay()
    assert harness.fake_server.calls.count("request_return") == 1
    harness.return_submission(empty_session)
    assert harness.start_submission("DAN", "main") is None
    harness.pay()
    harness.complete_task("DAN")


def test_pay_preserves_external_pause(harness):
    (study,) = harness.list_postings()
    harness.fake_server.transition_study(study["id"], "PAUSE")
    harness.pay()
    assert study["status"] == "PAUSED"
    launching.set_round_state(harness.study, "main", "open")
    assert study["status"] == "ACTIVE"


def test_pay_never_resends_accepted_bonus(harness, clock):
    harness.complete_task("ANN")
    account.compensate(harness.study, 1, "0.30", "A video broke")
    harness.pay()
    harness.fake_server.state.bonuses.clear()
    clock.advance(hours=100)
    assert "ask their support" in harness.pay().waiting[0].reason
    assert harness.paid == {"ANN": 630}


@pytest.mark.parametrize(
    ("token", "message"), [("", "Put your"), ("two\nlines", "Put your"), ("mistyped", "not accept")]
)
def test_invalid_token_error_omits_token(make_harness, monkeypatch, token, message):
    harness = make_harness()
    monkeypatch.setenv("PROLIFIC_API_TOKEN", token)
    (check,) = quotes.quote(harness.study, "main", "prolific").checks
    assert message in check.text and check.blocking and not (token and token in check.text)


def test_token_appears_in_no_file_page_or_log(harness, caplog):
    caplog.set_level("DEBUG")
    session = harness.complete_task("ANN")
    harness.fake_server.inject_failure("get_submission", "before")
    http = harness.app.test_client()
    pages = [http.get(session.url).text, http.get(f"/w/{session.page.token}/").text]
    harness.pay()
    export(harness.study)
    file_contents = [
        path.read_bytes() for path in harness.study.folder.rglob("*") if path.is_file()
    ]
    assert "Cannot verify a worker's submission" in caplog.text
    assert not any(TOKEN in text for text in (*pages, caplog.text))
    assert not any(TOKEN.encode() in content for content in file_contents)
