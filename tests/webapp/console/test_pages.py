"""Tests of the console's pages in Chromium."""

import pytest
from playwright.sync_api import expect

from geobaseline import launching
from geobaseline.monitoring.item_catalog import find_item
from geobaseline.webapp.console import build_sign_in_url
from tests.support.browser import PHONE, assert_accessible
from tests.support.studies import CrowdHarness, add_clips

pytestmark = pytest.mark.console


@pytest.fixture
def open_console(page, serve):
    """A function that signs in to a study, and returns a function that opens a console path."""

    def sign_in(study, page=page):
        base_url = serve(study)
        page.goto(build_sign_in_url(study, base_url))
        return lambda path: page.goto(f"{base_url}/console/{path}")

    return sign_in


def test_every_page_is_accessible(injection, page, open_console, browser_errors):
    open_path = open_console(injection.study)
    browser_errors.allow_errors("workers/999")

    for path in [*injection.pages, "workers/999"]:
        open_path(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert_accessible(page)
    open_path("")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("The study's secret")).to_be_visible()
    assert_accessible(page)


def test_every_page_fits_phone_viewport(injection, new_page, open_console):
    phone = new_page(**PHONE)
    open_path = open_console(injection.study, phone)

    widths = {}
    for path in injection.pages:
        open_path(path)
        widths[path] = phone.evaluate("document.documentElement.scrollWidth")

    assert [path for path, width in widths.items() if width > 375] == []


def test_overview_refreshes_automatically(main_round_factory, page, open_console):
    crowd = main_round_factory()
    open_console(crowd.study)
    expect(page.locator("main")).to_contain_text("0 of 3, 0 under way")

    crowd.complete_next_assignment(crowd.create_worker())

    expect(page.locator("main")).to_contain_text("1 of 3, 0 under way")
    expect(page.locator("main")).to_contain_text("Invite at least 2 more workers.")


def test_rejected_form_preserves_input(study, page, open_console, browser_errors):
    browser_errors.allow_errors("400")
    open_console(study)("settings/?section=qualification")
    page.get_by_label("pass_km").fill("2,5")
    page.get_by_label("pass_count").fill("11")

    page.get_by_role("button", name="Save").click()
    expect(page.locator("form [role=alert]")).to_contain_text("lower it to at most 10")
    page.get_by_label("pass_count").fill("7")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("status")).to_have_text("Saved: pass_count, pass_km.")
    assert study.settings.qualification.pass_km == 2.5


def test_selecting_candidates_updates_pass_rate(study_factory, clip, page, open_console):
    study = study_factory(qualification={"items": 2, "pass_count": 2, "tutorial": False})
    add_clips(study, clip, 3, "qualification")
    launching.launch(study, "qualification", pilot=True)
    crowd = CrowdHarness(study)
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.submit_answer(-89, 0)
    worker.finish_assignment(crowd.get_ground_truth)
    open_console(study)("ideal10/")
    expect(page.locator("#rates")).to_contain_text("0 of 1 would have passed")

    page.get_by_label("Choose qualification-0").uncheck()
    page.get_by_label("Choose qualification-2").check()
    expect(page.locator("#rates")).to_contain_text("1 of 1 would have passed")
    page.get_by_role("button", name="Use the ticked items").click()

    expect(page.get_by_role("row").filter(has_text="qualification-0")).to_contain_text("reserve")


def test_item_forms_change_role_and_coordinates(study, clip, page, open_console):
    add_clips(study, clip, 3)
    open_path = open_console(study)
    open_path("items/")
    page.get_by_role("button", name="Select all on this page").click()
    page.get_by_label("Select main-0").uncheck()
    page.get_by_label("New role for the selected").select_option("training")
    page.get_by_role("button", name="Change role").click()
    expect(page.get_by_role("status")).to_have_text("2 items given the role training.")

    before = find_item(study, 1)
    open_path("items/1")
    page.locator(".truth").drag_to(page.locator(".map"), target_position={"x": 100, "y": 100})
    page.get_by_role("button", name="Fix the position").click()
    expect(page.get_by_role("status")).to_contain_text("main-0 is now at")

    after = find_item(study, 1)
    assert after.role == "main" and after.lat > before.lat and after.lon < before.lon


def test_upload_retries_failed_chunk(study, page, open_console, browser_errors, tmp_path):
    browser_errors.allow_errors("ERR_FAILED")
    rows = "".join(f"{row_index},1,2,{'word ' * 200}\n" for row_index in range(2500))
    (tmp_path / "items.csv").write_text(f"id,lat,lon,description\n{rows}")
    open_console(study)("items/")
    page.route("**/uploads/*/1000000?*", lambda route: route.abort(), times=1)

    page.get_by_label("Files").set_input_files(tmp_path / "items.csv")
    page.get_by_role("button", name="Upload and import").click()

    expect(page.locator(".job")).to_contain_text("Added: 2,500.", timeout=120_000)
    expect(page.get_by_label("Pages")).to_contain_text("Page 1 of 50")
