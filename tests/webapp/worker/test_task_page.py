"""Tests of the task page's layout, player, cues and incidents, in Chromium."""

import time

import pytest
from flask import send_from_directory
from PIL import Image
from playwright.sync_api import expect

from geobaseline.corpus.items import ItemView
from geobaseline.webapp.factory import create_app
from geobaseline.webapp.worker.page import render_preview
from tests.support.browser import assert_accessible
from tests.support.loopback import serve_wsgi_app
from tests.support.studies import CrowdHarness
from tests.support.worker_page import WorkerPage

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
AUDIO_CUES = ["Language or accent", "A spoken place name", "What was said", "Other sound"]


@pytest.mark.parametrize("height", [768, 620], ids=["full screen", "with browser toolbars"])
def test_every_step_fits_laptop_viewport(main_round, open_first_step, new_page, height):
    long_text_fields = {
        "tags": ",".join(f"tag number {n}" for n in range(75)),
        "description": "Long. " * 500,
    }
    study = main_round(long_text_fields, hits={"text": ["tags", "description"]})
    task = open_first_step(study, new_page(viewport={"width": 1366, "height": height}))
    size_script = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    for _ in range(3):
        before = task["map"].bounding_box()
        task["map"].click()
        player, map_box, search = (
            task[element_id].bounding_box() for element_id in ("player", "map", "search")
        )
        assert task.page.evaluate(size_script) == [1366, height]
        assert map_box == before and map_box["height"] > height / 2
        assert player["x"] + player["width"] < map_box["x"] and search["y"] > map_box["y"]
        task.click_submit()


def test_instructions_toggle_and_progress_updates_without_reload(task):
    expect(task["instructions"]).to_be_hidden()
    task.get_button("Show instructions").click()
    expect(task["instructions"]).to_contain_text("Not allowed: AI assistants")
    expect(task["open-tutorial"]).to_be_hidden()  # This round has none.
    assert_accessible(task.page)
    task.get_button("Hide instructions").click()
    expect(task["instructions"]).to_be_hidden()

    task.page.evaluate("window.untouched = true")
    for _ in range(3):
        task.submit_answer(1, 2)
    expect(task["progress"]).to_have_js_property("position", 0.5)
    expect(task["item-number"]).to_have_text("Clip 2 of 2")
    assert task.page.evaluate("window.untouched")


def test_play_button_appears_when_autoplay_is_blocked(study, page, serve):
    worker, task = CrowdHarness(study).create_worker(), WorkerPage(page)
    worker.start_assignment()
    # Chromium counts any Playwright query as a user gesture, so autoplay must be tried first.
    with page.expect_response("**/media/*"):
        page.goto(f"{serve(study)}/w/{worker.token}/")
    expect(task.get_button("Play")).to_be_visible()
    assert task.get_button("Play").bounding_box()["width"] > 100
    assert_accessible(page)
    task.get_button("Play").click()
    expect(page.locator("#medium audio")).to_have_js_property("ended", True)
    task.submit_answer(1, 2)
    expect(page.locator("video")).to_have_js_property("ended", True)  # It autoplayed.
    expect(task["play"]).to_be_hidden()


def test_answer_stores_seconds_played_fraction_and_cues(task, study, read_rows, clock):
    started_at = time.monotonic()
    task["play"].evaluate("button => button.click()")
    expect(task.page.locator("#medium audio")).to_have_js_property("ended", True)
    expect(task["cues"]).to_be_hidden()
    task["map"].click()
    expect(task["cues"].locator("label")).to_have_text([*AUDIO_CUES, "A guess"])
    task.page.get_by_label("Other sound").check()
    task.page.get_by_label("A guess").check()
    clock.advance(hours=1)
    task.click_submit()
    elapsed_seconds = time.monotonic() - started_at

    video = task.page.locator("video")
    expect(video).to_have_js_property("readyState", 4)
    task["map"].click()
    expect(task["cues"].locator("label")).to_have_count(9)
    task.click_submit()
    expect(task["cues"].locator("label")).to_have_count(10)

    first, second = read_rows(study, "answers")
    assert (first.cues, second.cues) == ("other_sound,guess", "")
    assert first.played > 0.95 and 0.5 < first.seconds < elapsed_seconds + 30


def test_skip_requires_confirmation_and_records_incident(task, study, read_rows):
    task.get_button("It won't play").dblclick()
    assert_accessible(task.page)
    task.get_button("Go back").click()
    assert read_rows(study, "incidents") == []

    task.get_button("It won't play").click()
    task.get_button("Skip it").dblclick()
    task.expect_step(1)
    task.get_button("I'd rather not watch this").click()
    expect(task.page.locator("video")).to_be_hidden()
    task.get_button("Skip it").click()
    task.expect_step(3)
    assert [row.kind for row in read_rows(study, "incidents")] == ["unplayable", *["declined"] * 2]
    task.finish_assignment()
    expect(task["completion-code"]).not_to_be_empty()


def test_player_retries_failed_media_load(task, browser_errors):
    browser_errors.allow_errors("ERR_FAILED")
    task.page.route("**/media/*", lambda route: route.abort())
    task.submit_answer(1, 2)
    expect(task["load-failed"]).to_be_visible()
    task.page.unroute("**/media/*")
    task.get_button("Try again").click()
    expect(task.page.locator("video")).to_have_js_property("videoWidth", 320)


def test_uploader_text_is_escaped_and_tags_are_searchable(main_round, open_first_step):
    fields = {"sound": "", "picture": "", "tags": f"porto,{MARKUP}", "title": MARKUP}
    study = main_round(fields, hits={"text": ["tags", "title"]})
    task = open_first_step(study)
    expect(task["tags"].locator("li")).to_have_text(["porto", MARKUP])
    expect(task["item-title"]).to_have_text(MARKUP)
    task.get_button("porto").click()
    expect(task.page.get_by_role("option").first).to_contain_text("Portugal")


def test_preview_renders_task_page_and_stores_nothing(study, page, read_rows, tmp_path):
    Image.new("RGB", (640, 480), "teal").save(tmp_path / "a.jpg")
    views = {"av": ItemView(picture="a.jpg"), "avt": ItemView(picture="a.jpg", tags=("harbour",))}
    app = create_app(study)
    app.add_url_rule("/try", "try", lambda: render_preview(views, "/try/{}".format))
    app.add_url_rule("/try/<name>", "file", lambda name: send_from_directory(tmp_path, name))
    methods = set()
    page.on("request", lambda request: methods.add(request.method))
    with serve_wsgi_app(app) as base_url:
        page.goto(f"{base_url}/try")
        task = WorkerPage(page)
        task.get_button("Enlarge the photo").click()
        expect(task["enlarged"].locator("img")).to_have_js_property("naturalWidth", 640)
        assert_accessible(page)
        task.get_button("Close").click()
        task.submit_answer(1, 2)
        expect(task["tags"]).to_have_text("harbour")
        task.get_button("Same as before").click()
        expected_cues = ["A sign or caption", "A landmark", "Scenery", "Tags", "A guess"]
        expect(task["cues"].locator("label")).to_have_text(expected_cues)
        page.close()
    assert methods == {"GET"} and read_rows(study, "workers") == []
