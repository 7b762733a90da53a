"""Tests of reloads, second tabs, double clicks, outages and leaked inputs, in Chromium."""

import pytest
from flask import Flask
from playwright.sync_api import expect

from geobaseline.hits.moderation import withdraw_worker
from geobaseline.links import get_open_links, make_links
from geobaseline.study import Study
from tests.support.browser import serve_study
from tests.support.loopback import serve_wsgi_app
from tests.support.studies import CrowdHarness
from tests.support.worker_page import WorkerPage

pytestmark = pytest.mark.browser

NO_STORAGE = """
    const get = () => { throw new DOMException("", "SecurityError"); };
    for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, { get });
    }
"""


@pytest.fixture
def read_answers(study, read_rows):
    return lambda: [(row.step, row.lat, row.lon) for row in read_rows(study, "answers")]


@pytest.mark.parametrize("storage", ["", NO_STORAGE], ids=["with storage", "without"])
def test_reload_and_back_preserve_draft_answer(study, page, open_first_step, read_rows, storage):
    page.add_init_script(storage)
    task = open_first_step(study, page)
    task.submit_answer(1, 2)
    expect(page.locator("video")).to_have_js_property("ended", True)
    task["search"].fill("lisbon")
    task["same-as-before"].click()
    page.get_by_label("Scenery").check()

    page.route("**/media/*", lambda route: None)  # Prevents a second playback.
    page.reload(wait_until="commit")
    expect(task["lat"]).to_have_value("1")
    page.goto(page.url.split("/w/")[0] + "/pictures/rules.svg")
    page.go_back(wait_until="commit")
    expect(page.get_by_label("Scenery")).to_be_checked()
    task.click_submit()

    _, second = read_rows(study, "answers")
    assert (second.lat, second.lon, second.same_as_before) == (1, 2, True)
    assert (second.cues, second.searches) == ("scenery", ["lisbon"]) and second.played > 0.9


def test_double_click_sends_one_answer(task, read_answers):
    task.enter_coordinates(1, 2)
    task["submit"].dblclick(delay=150)
    task.expect_step(1)
    expect(task["place-trouble"]).to_be_empty()
    assert read_answers() == [(0, 1, 2)]


def test_second_tab_resynchronizes_without_overwriting(task, read_answers, browser_errors):
    browser_errors.allow_errors("409")
    second_tab = WorkerPage(task.page.context.new_page())
    second_tab.page.goto(task.page.url)
    second_tab.enter_coordinates(5, 6)
    task.submit_answer(1, 2)
    second_tab.click_submit()
    second_tab.expect_step(1)
    expect(second_tab["notice"]).to_contain_text("another tab")

    second_tab.submit_answer(3, 4)
    task.page.evaluate("dispatchEvent(new Event('focus'))")  # Headless tabs never blur.
    task.expect_step(2)
    assert read_answers() == [(0, 1, 2), (1, 3, 4)]


def test_answer_is_retried_after_connection_loss(task, read_answers, browser_errors):
    browser_errors.allow_errors("ERR_INTERNET_DISCONNECTED")
    task.page.context.set_offline(True)
    task.enter_coordinates(1, 2)
    task["submit"].click()
    expect(task["notice"]).to_contain_text("connection was lost")
    task.page.context.set_offline(False)
    task.expect_step(1)
    expect(task["notice"]).to_be_empty()
    assert read_answers() == [(0, 1, 2)]


def test_lost_responses_and_proxy_errors_create_no_duplicates(task, read_answers, browser_errors):
    browser_errors.allow_errors("ERR_FAILED", "502", "429")
    route_handlers = [
        lambda route: route.fulfill(status=502, body="Bad gateway"),
        lambda route: route.fulfill(status=429, json={"message": "Slow down"}),
        lambda route: route.fulfill(status=200, body="<h1>Sign in to this network</h1>"),
        lambda route: (route.fetch(), route.abort()),
        lambda route: route.continue_(),
    ]
    task.page.route("**/answer", lambda route: route_handlers.pop(0)(route))
    task.submit_answer(1, 2)
    assert task.get_step_index() == 1 and not route_handlers and read_answers() == [(0, 1, 2)]


def test_answer_persists_across_tab_close_and_server_restart(
    study, page, read_answers, browser_errors
):
    browser_errors.allow_errors("net::ERR_")
    worker, task = CrowdHarness(study).create_worker(), WorkerPage(page)
    worker.start_assignment()
    with serve_study(study) as base_url:
        page.goto(f"{base_url}/w/{worker.token}/")
        task.enter_coordinates(1, 2)
    port = int(base_url.rpartition(":")[2])

    task["submit"].click()
    expect(task["notice"]).to_contain_text("connection was lost")
    with (
        Study(study.folder, study.database.clock) as reopened_study,
        serve_study(reopened_study, port),
    ):
        task.expect_step(1)
        task.enter_coordinates(3, 4)

    task["submit"].click()
    expect(task["notice"]).to_contain_text("connection was lost")
    task = WorkerPage(page.context.new_page())
    page.close()
    with serve_study(study, port):
        task.page.goto(f"{base_url}/w/{worker.token}/")
        task.expect_step(2)
    assert read_answers() == [(0, 1, 2), (1, 3, 4)]


def test_open_link_creates_one_worker_per_browser(study, serve, page, read_rows):
    join_url = get_open_links(study, base_url=serve(study))["main"]
    task = WorkerPage(page)
    page.goto(join_url)
    task.get_button("Start").dblclick()
    expect(task["consent"]).to_be_visible()
    worker_url = page.url
    page.goto(join_url)
    page.get_by_role("link", name="Continue where I left off").click()
    expect(page).to_have_url(worker_url)
    assert len(read_rows(study, "workers")) == 1


def test_withdrawn_worker_sees_invalid_link_notice(task, study, browser_errors):
    browser_errors.allow_errors("404")
    task.enter_coordinates(1, 2)
    withdraw_worker(study.database, 1)
    task["submit"].click()
    expect(task.page.get_by_role("heading", name="This link does not work")).to_be_visible()


def test_task_works_in_cross_site_iframe(study, serve, page, read_answers):
    (link,) = make_links(study, 1, base_url=serve(study))
    sandbox = "allow-scripts allow-same-origin allow-forms allow-popups"
    frame_html = f"""<link rel="icon" href="data:,">
        <iframe name="task" sandbox="{sandbox}"
            width="1200" height="700" src="{link.url}"></iframe>"""
    platform = Flask("platform")
    platform.add_url_rule("/", "frame", lambda: frame_html)
    page.add_init_script(NO_STORAGE)
    with serve_wsgi_app(platform) as base_url:
        page.goto(base_url.replace("127.0.0.1", "localhost"))
        task = WorkerPage(page.frame("task")).advance_to_first_step()
        task.get_button("It won't play").click()
        task.get_button("Skip it").click()
        task.expect_step(1)
        task.finish_assignment()
        task.get_button("Copy").click()
        expect(task["copy-code"]).to_have_text("Copied")
    assert len(read_answers()) == 5 and page.context.cookies() == []


def test_responses_contain_only_current_step_inputs(main_round, page, open_first_step, read_rows):
    fields = {
        "lat": 12.345678,
        "lon": 87.654321,
        "title": "secrettitle",
        "description": "secretstory",
    }
    study = main_round(fields | {"tags": "secrettag,geo:lat=12.345678"})
    first, second = read_rows(study, "items")
    responses = []
    page.on("requestfinished", lambda request: responses.append(request.response()))

    def get_received_text():
        expect(page.locator("#medium :is(audio, video)")).to_have_js_property("readyState", 4)
        parts = [
            f"{response.url} {response.all_headers()} {response.body()}"
            for response in list(responses)
        ]
        return " ".join(parts)

    forbidden_values = [first.id, first.user, "12.3456", "87.6543", "secrettitle", "secretstory"]
    forbidden_values += [second.sound, second.picture]
    task = open_first_step(study, page)
    for expected, withheld in [
        (first.sound, [first.picture, "secrettag"]),
        (first.picture, ["secrettag"]),
        ("secrettag", []),
    ]:
        if expected != first.sound:
            task.submit_answer(1, 2)
        received_text = get_received_text()
        assert expected in received_text
        assert [secret for secret in forbidden_values + withheld if secret in received_text] == []
        for name in {first.picture, second.sound, second.picture} & {*forbidden_values, *withheld}:
            assert page.request.get(f"{page.url}media/{name}").status == 404
