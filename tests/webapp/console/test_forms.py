"""Tests of the console's forms: their effects, and their handling of invalid input."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from geobaseline.hits.recruiters import get_platform
from geobaseline.jobs.uploads import CHUNK_BYTES
from geobaseline.status import get_running_rounds, status
from geobaseline.webapp.console import build_sign_in_url
from tests.support.browser import assert_accessible
from tests.support.console import ConsoleClient, wait_for_job
from tests.support.loopback import serve_wsgi_app
from tests.support.platforms import prolific
from tests.support.platforms.harness import ProlificHarness
from tests.support.studies import add_clips, read_study_answers

pytestmark = pytest.mark.console


def test_every_page_renders_for_new_study(injection, study):
    console = ConsoleClient(study)

    for path in injection.pages:
        assert console.get(path).status_code == (404 if re.search(r"/\d", path) else 200), path


def test_every_list_renders_on_both_databases(database_backend, main_round_factory):
    crowd = main_round_factory()
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.report_incident("unplayable")
    worker.finish_assignment(crowd.get_ground_truth)
    console = ConsoleClient(crowd.study)

    assert "1 of 3" in console.get_text("")
    assert "main-3" in console.get_text("items/?search=PLACE3&page=99")
    assert "main-3" not in console.get_text("items/?search=%25")
    assert sum(point["count"] for point in console.get("items/points?west=nan").json) == 5
    assert "W001" in console.get_text("items/1")
    assert "W001" in console.get_text("workers/?order=fastest&search=w1")
    assert "HIT 1 counted" in console.get_text("workers/1")
    assert "It would not play" in console.get_text("workers/incidents")
    assert "Nobody has left a comment" in console.get_text("workers/comments")
    assert "no candidates" in console.get_text("ideal10/")
    wait_for_job(crowd.study, "flags")
    assert "W001" in console.get_text("workers/?group=flagged")


def test_round_forms_change_state_items_and_caps(main_round_factory, clip):
    crowd = main_round_factory()
    console = ConsoleClient(crowd.study)
    add_clips(crowd.study, clip, 2)

    assert "The main round is paused. Resume it." in console.submit_form(
        "rounds/main/state", state="paused"
    )
    assert "1 new HIT" in console.submit_form("rounds/main/items")
    console.submit_form("rounds/main/caps", max_per_worker="7", max_per_day="2")
    assert "at least 1" in console.submit_invalid_form(
        "rounds/main/caps", max_per_worker=0, max_per_day=2
    )
    assert "whole number" in console.submit_invalid_form("rounds/main/caps", max_per_worker="lots")

    main = get_running_rounds(crowd.study)["main"]
    assert (main["state"], main["max_per_worker"], main["max_per_day"]) == ("paused", 7, 2)


@pytest.mark.parametrize(
    ("path", "form_data", "expected"),
    [
        ("rounds/main/caps", {"max_per_worker": "1"}, "Invalid max_per_day '': expected a whole"),
        ("rounds/links", {"count": "-1"}, "Invalid count '-1': expected a whole number"),
        ("items/change", {"key": ["1", "x"]}, "Invalid key '1, x': expected a whole number"),
        ("rounds/main/state", {"state": "x"}, "Invalid state 'x': expected one of: paused, open"),
        ("money/pay", {}, "Review the payment first."),
    ],
)
def test_form_error_names_field_and_value(study, path, form_data, expected):
    assert expected in ConsoleClient(study).submit_invalid_form(path, **form_data)


def test_upload_accepts_chunk_above_default_request_limit(study):
    assert ConsoleClient(study).upload_files({"items.csv": b"x" * CHUNK_BYTES})


def test_checklist_blocks_launch(study):
    console = ConsoleClient(study)

    assert "Must fix The main round has 0 items" in console.get_text("rounds/main/launch")
    assert "has 0 items" in console.submit_invalid_form("rounds/main/launch")


def test_decisions_require_reason_and_are_logged(main_round_factory):
    crowd = main_round_factory()
    crowd.complete_next_assignment(crowd.create_worker())
    console = ConsoleClient(crowd.study)

    assert "reason" in console.submit_invalid_form("workers/1/decide", decision="block", reason=" ")
    assert "Choose a decision" in console.submit_invalid_form("workers/1/decide", reason="why")
    console.submit_form("workers/1/decide", decision="exclude", reason="Too quick", assignment=1)
    for _ in range(2):  # A double click sends the same idempotency key twice.
        console.submit_form("workers/1/compensate", amount="2,50", reason="A slow server", key="k")

    assert not read_study_answers(crowd.study)["counted"].any()
    assert status(crowd.study)["money"]["owed_cents"] == 150 + 250
    assert "exclude W001 assignment 1 Too quick" in console.get_text("workers/log")
    wait_for_job(crowd.study, "flags")


def test_withdrawal_erases_worker_data(main_round_factory):
    crowd = main_round_factory()
    study, console, worker = crowd.study, ConsoleClient(crowd.study), crowd.create_worker()
    study.change_settings({"machines": {"systems": ["random"]}})
    worker.start_assignment()
    while worker.state["stage"] == "step":
        worker.submit_answer(1, 2)
    worker.submit_comment("Something personal")
    console.run_job("export", "reports/export")
    console.run_job("report", "reports/build")
    (study.folder / "export" / "notes.csv").write_text("the researcher's own")

    assert "Type W001" in console.submit_invalid_form("workers/1/withdraw", confirm="yes")
    assert "erased" in console.submit_form("workers/1/withdraw", confirm="w001")

    files = [file for file in study.folder.rglob("*") if file.is_file()]
    assert not [file for file in files if b"Something personal" in file.read_bytes()]
    assert [file.name for file in files if file.suffix in (".zip", ".csv")] == ["notes.csv"]
    assert "1 withdrawn" in console.get_text("")
    assert console.get("workers/1").status_code == 404


def test_console_reports_invalid_settings_file(study):
    console = ConsoleClient(study)
    (study.folder / "study.toml").write_text("[hits]\nwokers = 2\n")

    assert "Did you mean &#39;workers&#39;?" in console.get("").text


def test_paid_round_requires_agreement_to_launch_and_extend(
    study_factory, clip, clock, monkeypatch, page, serve
):
    monkeypatch.setenv("PROLIFIC_API_TOKEN", prolific.TOKEN)
    get_platform.cache_clear()
    platform_harness = ProlificHarness(prolific.FakeProlific(clock, None))
    with serve_wsgi_app(platform_harness.fake_server) as platform_harness.fake_server.url:
        study = study_factory(
            pay={"reward": 6, "budget": 100} | platform_harness.get_pay_settings(),
            qualification={"required": False},
            server={"public_url": "http://localhost:8000"},
        )
        add_clips(study, clip, 10)
        ConsoleClient(study).submit_invalid_form("rounds/main/launch", recruiter="prolific")
        page.goto(build_sign_in_url(study, serve(study)))

        page.get_by_role("link", name="Prepare the launch").click()
        page.get_by_label("Recruit through").select_option("prolific")
        page.get_by_label("I agree to spend up to USD 24.00 now").check()
        assert_accessible(page)
        page.get_by_role("button", name="Launch the main round").click()
        expect(page.locator("main")).to_contain_text("Only 3 of the 6 places are open")
        assert platform_harness.count_capacity() == 3

        page.get_by_role("link", name="Open more places").click()
        expect(page.locator("h1")).to_contain_text("Open more places")
        assert_accessible(page)
        page.get_by_role("button", name="Agree, and open 3 places").click()
        expect(page.get_by_role("status")).to_have_text("3 more places opened.")
        assert platform_harness.count_capacity() == 6


@pytest.mark.parametrize(
    "invalid_value", ["", "-1", "9" * 30, "9" * 400, "nan", "\0é\U0001f600", "x" * 3000], ids=len
)
def test_invalid_input_causes_no_server_error(main_round_factory, invalid_value):
    crowd = main_round_factory(clips=1)
    crowd.complete_next_assignment(crowd.create_worker())
    console = ConsoleClient(crowd.study)
    forms = {
        "items/": {"role": "main", "search": "a", "page": 1},
        "items/points": {"south": 0, "west": 0, "north": 1, "east": 1},
        "workers/": {"group": "blocked", "order": "number", "search": "a", "page": 1},
        "ideal10/": {"trying": "yes", "key": 1},
        "rounds/qualification/launch": {"recruiter": "link", "places": "", "cohort": "a"},
        "items/change": {"key": 1, "action": "role", "new_role": "main", "reason": "a"},
        "items/1/position": {"position": "1, 2", "reason": "a"},
        "rounds/links": {"count": 1, "names": "a"},
        "rounds/main/caps": {"max_per_worker": 1, "max_per_day": 1},
        "workers/1/decide": {"decision": "exclude", "reason": "a", "assignment": 1},
        "workers/1/compensate": {"amount": 1, "reason": "a", "key": "a"},
        "money/budget": {"budget": 100},
        "settings/study": {"title": "a"},
        "settings/pay": {"reward": 1, "minutes": 1, "currency": "USD"},
    }

    for path, form in forms.items():
        for field in form:
            form_data = form | {field: invalid_value}
            assert console.get(f"{path}?{urlencode(form_data)}").status_code < 500, (path, field)
            assert console.post(path, **form_data).status_code < 500, (path, field)

    assert console.get_text("")
    wait_for_job(crowd.study, "flags")
