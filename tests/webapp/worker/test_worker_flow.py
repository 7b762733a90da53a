"""Tests of a worker's path from the open link to the completion code, in Chromium."""

import pytest
from playwright.sync_api import expect

from geobaseline.launching import launch, set_round_state
from geobaseline.links import get_open_links
from geobaseline.study import Study
from tests.support.browser import DESKTOP, PHONE, assert_accessible
from tests.support.studies import CrowdHarness, add_clips
from tests.support.worker_page import WorkerPage, open_as_new_worker

pytestmark = pytest.mark.browser

LISBON = {"lat": 38.7, "lon": -9.1}


@pytest.fixture
def study(study_factory, clip):
    """A study with one practice item, two test items, one reserve, and two HITs of one item."""
    study = study_factory(
        study={"researcher": "The <b>Map</b> Lab", "contact": "lab@example.org"},
        qualification={"items": 2, "pass_count": 2},
        hits={"items": 1},
        pay={"reward": "6.00", "qualification_reward": "4.00"},
    )
    for role, count in {"tutorial": 1, "qualification": 3, "main": 2}.items():
        add_clips(study, clip, count, role, **LISBON)
    launch(study, "qualification", open_link=True)
    study.change_settings({"pay": {"reward": "7.00"}})
    launch(study, "main")
    return study


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_worker_completes_study_on_accessible_pages(study, serve, new_page, read_rows, device):
    page = new_page(**device)
    task = WorkerPage(page)

    def assert_page_usable():
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]

    page.goto(get_open_links(study, base_url=serve(study))["qualification"])
    assert_page_usable()
    task.get_button("Start").click()
    expect(task["consent"]).to_contain_text("The study is run by The <b>Map</b> Lab.")
    expect(task["consent"]).to_contain_text("pays USD 4.00 whether you pass or not")
    assert_page_usable()
    task.give_consent()
    expect(task["between"]).to_contain_text("Not allowed: AI assistants")
    task.get_button("Start the qualification").click()
    page.get_by_label("Which languages").fill("Português")
    assert_page_usable()
    task.complete_background()

    lessons = []
    while task.wait_for_screen() == "tutorial":
        lessons.append(task["lesson"].locator("h2").inner_text())
        expect(task["lesson"].locator("img")).not_to_have_js_property("naturalWidth", 0)
        if len(lessons) == 3:
            assert_page_usable()
        task["next-lesson"].click()
    assert len(set(lessons)) == 7

    expect(task["item-number"]).to_have_text("Practice 1 of 1")
    task.enter_coordinates(39.7, -9.1)
    task.click_submit()
    expect(task["distance"]).to_have_text("You were 111 km away.")
    expect(page.get_by_alt_text("The true place")).to_be_visible()
    assert_page_usable()
    task["continue"].click()
    for step_index in (1, 2):
        task.expect_step(step_index)
        task.enter_coordinates(**LISBON)
        task.click_submit()
        expect(task["continue"]).to_be_hidden()  # The test gives no feedback.
    assert_page_usable()
    task.submit_comment("Fun!")
    expect(task["between"]).to_contain_text("You have passed")
    expect(task["between"]).to_contain_text("pays USD 7.00")

    task.get_button("Start a task").click()
    for step_index in range(3):
        task.expect_step(step_index)
        task.enter_coordinates(**LISBON)
        assert_page_usable()
        task.click_submit()
    task.submit_comment()
    code = task["completion-code"].inner_text()
    page.reload()
    expect(task["completion-code"]).to_have_text(code)
    expect(task["record"]).to_have_text("Tasks that you have completed: 1")
    assert_page_usable()
    task.get_button("Your rights").click()
    expect(task["rights"]).to_contain_text("lab@example.org")
    expect(task["participant"]).to_have_text("W001")
    assert_page_usable()

    (worker,), (consent,) = read_rows(study, "workers"), read_rows(study, "consents")
    assert code and worker.qualified and worker.background == {"languages": "Português"}
    assert worker.consent_version == consent.version and "USD 4.00" in consent.text
    assert [row.comment for row in read_rows(study, "assignments")] == ["Fun!", ""]
    assert len(read_rows(study, "answers")) == 6
    assert page.context.cookies() == []


def test_onboarding_requires_consent_and_audio_check(study, serve, page, read_rows, browser_errors):
    browser_errors.allow_errors("409")
    task = open_as_new_worker(page, study, serve(study))
    task.get_button("Agree and continue").click()
    task.get_button("I do not agree").click()
    expect(task["declined"]).to_contain_text("You have not been enrolled")
    assert read_rows(study, "workers")[0].consented_at is None

    study.change_settings({"study": {"researcher": "Another lab"}})
    task.give_consent()
    expect(task["notice"]).to_contain_text("read it again")
    expect(task["consent"]).to_contain_text("Another lab")
    assert read_rows(study, "consents") == []
    task.give_consent()
    task["claim"].click()

    task.get_button(str(task.play_beeps() - 1)).click()
    expect(task["sound-result"]).to_contain_text("Not quite")
    task.get_button("Continue").click()
    assert task.wait_for_screen() == "background"
    task.complete_background()
    assert task.wait_for_screen() == "tutorial"

    task["next-lesson"].click()
    page.reload()
    expect(task["lesson-number"]).to_have_text("Lesson 2 of 7")


def test_qualification_replaces_skipped_item_and_reports_failure(study, open_first_step, read_rows):
    task = open_first_step(study)
    task.submit_answer(0, 0)
    task.get_button("It won't play").click()
    expect(task["skip"]).to_contain_text("Another clip takes its place")
    task.get_button("Skip it").click()
    task.expect_step(2)
    task.finish_assignment(lambda: (0, 0))
    expect(task["outlook"]).to_contain_text("You did not qualify")
    expect(task["claim"]).to_be_hidden()
    expect(task["completion-code"]).not_to_be_empty()
    assert sum(not answer.practice for answer in read_rows(study, "answers")) == 2


def test_no_work_screen_shows_reason_and_allows_retry(main_round, serve, page, clock):
    study = main_round(hits={"workers": 1})
    set_round_state(study, "main", "paused")
    task = open_as_new_worker(page, study, serve(study))
    expect(task["outlook"]).to_contain_text("The study is paused")
    assert_accessible(page)

    set_round_state(study, "main", "open")
    assert CrowdHarness(study).create_worker().start_assignment()
    task.get_button("Check again").click()
    task.give_consent()
    task["claim"].click()
    expect(task["outlook"]).to_contain_text("Every task is taken")
    clock.advance(hours=3)
    task.get_button("Check again").click()
    expect(task["background"]).to_be_visible()


def test_comment_form_requires_help_answer(main_round, open_first_step, read_rows):
    study = main_round({"sound": "", "picture": ""})  # Text only: one step per item.
    task = open_first_step(study)
    task.submit_answer(1, 1)
    task.submit_answer(2, 2)
    task.get_button("Finish").click()
    assert task.wait_for_screen() == "comment"
    task.page.get_by_label("Only web search").check()
    task.page.get_by_label("An AI assistant").check()
    task.page.get_by_label("Any comments").fill("Half written")
    task.page.reload()
    task.get_button("Finish").click()
    assert task.wait_for_screen() == "between"
    (assignment,) = read_rows(study, "assignments")
    assert (assignment.help_used, assignment.comment) == ("ai_assistant", "Half written")


def test_simulated_study_shows_banner_and_custom_texts(tmp_path, clip, serve, page):
    with Study.create(tmp_path, {"qualification": {"required": False}}, simulated=True) as study:
        add_clips(study, {"picture": clip["picture"]}, 1)
        launch(study, "main")
        (tmp_path / "texts.toml").write_text(
            '[task]\nsubmit = "Antwort <senden>"\n[tutorial]\nlessons = "Nur **eine** Lektion."'
        )
        task = open_as_new_worker(page, study, serve(study))
        expect(task["simulated"]).to_contain_text("Simulated study")
        task.give_consent()
        task["claim"].click()
        task.get_button("Continue").click()  # The study has no audio, so no audio check.
        expect(task["lesson"].locator("strong")).to_have_text("eine")
        task["next-lesson"].click()
        expect(task["submit"]).to_have_text("Antwort <senden>")
