"""Tests of the MTurk recruiter, through the real boto3."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from sqlalchemy import func, select

from geobaseline import launching
from geobaseline.hits.recruiters.protocol import PlatformError
from geobaseline.hits.schema import workers
from geobaseline.payments import quotes
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from tests.support.platforms.harness import parametrize_recruiters
from tests.support.worker_page import WorkerPage

pytestmark = [parametrize_recruiters("mturk"), pytest.mark.money]
PREVIEW_ASSIGNMENT_ID = "ASSIGNMENT_ID_NOT_AVAILABLE"


@pytest.fixture
def harness(make_harness):
    launched_harness = make_harness()
    launched_harness.launch()
    return launched_harness


def test_launch_warns_that_mturk_is_closed(make_harness):
    assert any("2026-09-30" in warning for warning in make_harness().launch().warnings)


def test_quote_reports_missing_credentials(make_harness, monkeypatch):
    harness = make_harness()
    monkeypatch.setattr("botocore.credentials.CredentialResolver.load_credentials", lambda _: None)
    assert "found no keys" in quotes.quote(harness.study, "main", "mturk").checks[-1].text


def test_hits_have_fewer_than_ten_assignments(make_harness):
    harness = make_harness(pay={"budget": 200, "qualification_places": 25})
    harness.launch("qualification")
    harness.extend("qualification")
    assert [hit["MaxAssignments"] for hit in harness.list_postings("qualification")] == [3, 9, 9, 4]


def test_resume_reuses_hit_missing_from_listing(make_harness):
    harness = make_harness()
    harness.fake_server.inject_failure("create_hit", "after")
    with pytest.raises(PlatformError):
        harness.launch()
    harness.fake_server.unlisted_hits.update(harness.fake_server.state.hits)
    launching.set_round_state(harness.study, "main", "open")
    assert harness.extend() == 3 and harness.count_capacity() == 6


def test_preview_exposes_no_item_and_creates_no_worker(harness):
    page_url = harness.fake_server.build_frame_url(
        harness.list_postings()[0], assignmentId=PREVIEW_ASSIGNMENT_ID
    )
    response = harness.app.test_client().get(page_url)
    assert "Accept the HIT" in response.text and "X-Frame-Options" not in response.headers
    assert not any(part in response.text for part in ("/w/", "media", "main-0", "holiday"))
    with harness.study.database.begin_read() as connection:
        assert connection.scalar(select(func.count()).select_from(workers)) == 0


def test_arrival_requires_accepted_hit_of_posting(harness):
    assignment_id, url = harness.start_submission("ANN", "main")
    (hit,) = harness.list_postings()
    harness.fake_server.state.hits["OTHER"] = hit | {"HITId": "OTHER", "RequesterAnnotation": "x"}
    http = harness.app.test_client()
    for invalid_url in (
        url.replace(hit["HITId"], "OTHER"),
        url.replace(hit["HITId"], "NONE"),
        url.replace("workerId=ANN", "workerId="),
        url.replace("127.0.0.1", "localhost"),
    ):
        assert http.get(invalid_url).status_code == 403
    assert http.get(url.replace("&hitId", "%2F&hitId")).status_code == 303
    harness.fake_server.return_assignment(assignment_id)
    assert http.get(url).status_code == 410


def test_reused_assignment_id_pays_only_new_worker(harness, clock):
    returned = harness.finish_work(harness.accept_task("ANN"))
    harness.return_submission(returned)
    assert harness.complete_task("BOB").id == returned.id
    clock.advance(hours=3)
    (waiting,) = harness.pay().waiting
    assert harness.paid == {"BOB": 600} and "--by-hand" in waiting.reason
    harness.pay(by_hand=True)
    harness.pay(by_hand=True)
    assert harness.sheet_totals == {"ANN": 600}
    assert harness.account_status["spent_cents"] == 720 + 600


def test_reissued_assignment_id_allows_new_assignment(harness, clock):
    abandoned = harness.accept_task("ANN")
    abandoned.page.start_assignment()
    harness.return_submission(abandoned)
    clock.advance(hours=27)
    assert harness.complete_task("ANN").id == abandoned.id
    harness.pay()
    assert harness.paid == {"ANN": 600}


@pytest.mark.parametrize("paid_meanwhile", [False, True])
def test_reaccepted_assignment_is_paid_once(harness, clock, paid_meanwhile):
    harness.extend()
    harness.complete_task("ANN")
    returned = harness.finish_work(harness.accept_task("ANN"))
    harness.return_submission(returned)
    clock.advance(hours=3)
    if paid_meanwhile:
        harness.pay()
    reaccepted = harness.accept_task("ANN")
    assert reaccepted.id == returned.id
    harness.pay()
    assert (harness.get_completion(reaccepted) is None) == paid_meanwhile
    if not paid_meanwhile:
        harness.submit_work(reaccepted)
    harness.pay()
    assert harness.paid == {"ANN": 1200} and harness.account_status["owed_cents"] == 0
    assert len(harness.fake_server.state.bonuses) == paid_meanwhile


@pytest.mark.browser
def test_full_study_runs_inside_frame(make_harness, serve, page, clock):
    harness = make_harness(clip_count=1, qualification={"required": True}, hits={"workers": 1})
    # The host differs from the fake server's, so that the frame is cross-site.
    page_url = serve(harness.study).replace("127.0.0.1", "localhost")
    harness.study.change_settings({"server": {"public_url": page_url}})

    def open_in_frame(url):
        page.goto(f"{harness.fake_server.url}/task?{urlencode({'frame': url})}")
        return page.frames[1]

    for kind in ("qualification", "main"):
        harness.launch(kind)
        frame = open_in_frame(
            harness.fake_server.build_frame_url(
                harness.list_postings(kind)[0], assignmentId=PREVIEW_ASSIGNMENT_ID
            )
        )
        expect(frame.locator("main")).to_contain_text("Accept the HIT")

        assignment_id, url = harness.start_submission("ANN", kind)
        frame = open_in_frame(url)
        worker = WorkerPage(frame).advance_to_first_step()
        client = WorkerClient(harness.app.test_client(), worker.token)
        worker.finish_assignment(
            lambda client=client: get_ground_truth(harness.study, client.refresh_state())
        )
        frame.locator("#hand-in button").click()
        expect(frame.get_by_text("Submitted", exact=True)).to_be_visible()
        assert (
            harness.fake_server.state.assignments[assignment_id]["AssignmentStatus"] == "Submitted"
        )
        clock.advance(minutes=5)
        harness.pay()
    assert harness.paid == {"ANN": 1050}
