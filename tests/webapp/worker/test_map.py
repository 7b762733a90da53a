"""Tests of the map's marker, coordinate inputs, search and tiles, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.worker_page import open_as_new_worker

pytestmark = pytest.mark.browser

STREET_VIEW = "https://www.google.com/maps/@38.7104,-9.1369,3a,75y,90t/data=!3m6!1e1"


def get_marker(task):
    return task.page.get_by_alt_text("Your marker")


def drag_mouse(page, start, offset):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + offset[0], start[1] + offset[1], steps=4)
    page.mouse.up()


def paste_text(task, input_id, text):
    task.page.context.grant_permissions(["clipboard-write", "clipboard-read"])
    task.page.evaluate("text => navigator.clipboard.writeText(text)", text)
    task[input_id].press("ControlOrMeta+v")


def expect_coordinates(task, lat, lon):
    expect(task["lat"]).to_have_value(lat)
    expect(task["lon"]).to_have_value(lon)
    expect(get_marker(task)).to_be_in_viewport()


def test_click_creates_draggable_marker(task, study, read_rows):
    task["submit"].click()
    expect(task["place-trouble"]).to_contain_text("Place the marker first")
    task["map"].click(position={"x": 300, "y": 200})
    clicked, pin, frame = (
        task.get_coordinates(),
        get_marker(task).bounding_box(),
        task["map"].bounding_box(),
    )
    tip = pin["x"] + pin["width"] / 2 - frame["x"], pin["y"] + pin["height"] - frame["y"]
    assert tip == pytest.approx((300, 200), abs=3)

    drag_mouse(task.page, (pin["x"] + 15, pin["y"] + 15), offset=(60, 40))
    lat, lon = task.get_coordinates()
    assert lat < clicked[0] and lon > clicked[1]
    for view, parameter in {"satellite": "center", "street": "viewpoint"}.items():
        assert f"{parameter}={lat},{lon}" in task[view].get_attribute("href")
    task.click_submit()
    assert [(row.lat, row.lon) for row in read_rows(study, "answers")] == [(lat, lon)]


def test_map_wraps_longitudes(task):
    task.enter_coordinates(10, 170)
    task["map"].focus()
    for _ in range(12):  # Pans by more than 360 degrees.
        task.page.keyboard.press("Shift+ArrowRight")
        expect(task.page.locator(".leaflet-pan-anim")).to_have_count(0)
    task["map"].click()
    assert abs(task.get_coordinates()[1]) <= 180
    task.enter_coordinates(10, 399.375)
    task["lon"].press("Enter")
    expect_coordinates(task, "10", "39.375")


def test_coordinate_inputs_accept_multiple_formats(task, study, read_rows):
    for input_id, text, lat, lon in [
        ("lat", "48.8584, 2.2945", "48.8584", "2.2945"),
        ("lon", STREET_VIEW, "38.7104", "-9.1369"),
        ("lat", "33°51′00″S 151°12′00″E", "-33.85", "151.2"),
        ("lon", "70°30′W", "-33.85", "-70.5"),
    ]:
        paste_text(task, input_id, text)
        expect_coordinates(task, lat, lon)

    paste_text(task, "lat", "https://maps.app.goo.gl/abc")
    expect(task["place-trouble"]).to_contain_text("not a position")
    task["lat"].fill("91")
    task["submit"].click()
    expect(task["place-trouble"]).to_contain_text("not a position")
    expect(get_marker(task)).to_have_count(0)

    task["lat"].fill("52,5")
    task["lon"].fill("13°30' E")
    task["submit"].click()
    task.expect_step(1)
    assert [(row.lat, row.lon) for row in read_rows(study, "answers")] == [(52.5, 13.5)]


def test_same_as_before_is_recorded_unless_marker_moves(task, study, read_rows):
    expect(task["same-as-before"]).to_be_hidden()
    task.submit_answer(12.5, -7.25)
    expect(get_marker(task)).to_have_count(0)
    expect(task["lat"]).to_be_empty()
    task["same-as-before"].click()
    expect_coordinates(task, "12.5", "-7.25")
    task.click_submit()
    task["same-as-before"].click()
    task["map"].click(position={"x": 200, "y": 100})
    task.click_submit()
    expect(task["same-as-before"]).to_be_hidden()  # Another clip.
    assert [row.same_as_before for row in read_rows(study, "answers")] == [False, True, False]


def test_search_autocompletes_sets_marker_and_is_recorded(task, study, read_rows):
    options = task.page.get_by_role("option")
    task["search"].press_sequentially("munchen")
    expect(options.first).to_contain_text("Munich, Bavaria, Germany")
    assert_accessible(task.page)
    options.first.click()
    assert task.get_coordinates() == pytest.approx((48.14, 11.58), abs=0.02)
    expect(task["map"]).to_contain_text("Augsburg")  # A town of the built-in map.

    task["search"].fill("qzxqzx")
    expect(task["search-status"]).to_contain_text("No such place")
    task["map"].focus()
    task["search"].fill(STREET_VIEW)
    task["search"].press("Enter")  # Before any suggestion has loaded.
    expect_coordinates(task, "38.7104", "-9.1369")
    task.click_submit()
    assert read_rows(study, "answers")[0].searches == ["munchen", "qzxqzx", STREET_VIEW]


def test_hit_supports_keyboard_only_input(main_round, serve, page, read_rows):
    study = main_round(hits={"items": 1}, qualification={"required": False})
    task, keyboard = open_as_new_worker(page, study, serve(study)), page.keyboard

    def activate_element(target, key="Enter"):
        task.wait_for_screen()
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("target => target === document.activeElement"):
                return keyboard.press(key)
            keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    activate_element(page.get_by_label("I am 18"), "Space")
    activate_element(task.get_button("Agree and continue"))
    activate_element(task["claim"])
    activate_element(task["play-beeps"])
    activate_element(task.get_button(re.search(r"\d", task["beeps"].get_attribute("src"))[0]))
    activate_element(task.get_button("Continue"))
    while task.wait_for_screen() == "tutorial":
        activate_element(task["next-lesson"])

    activate_element(task["map"])
    center = task.get_coordinates()
    keyboard.press("ArrowUp")
    expect(page.locator(".leaflet-pan-anim")).to_have_count(0)
    keyboard.press("Enter")
    activate_element(page.get_by_label("A guess"), "Space")
    activate_element(task["submit"])
    task.expect_step(1)
    keyboard.type("/paris")
    expect(page.get_by_role("option").nth(1)).to_contain_text("Texas")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    keyboard.press("Control+Enter")
    task.expect_step(2)
    activate_element(task["same-as-before"])
    keyboard.press("Control+Enter")
    expect(task["comment"]).to_be_visible()
    activate_element(page.get_by_label("Only web search"), "Space")
    activate_element(task.get_button("Finish"))
    expect(task["completion-code"]).to_be_visible()

    first, second, third = read_rows(study, "answers")
    assert first.lat > center[0] and first.cues == "guess"
    assert round(second.lon) == round(third.lon) == -96


def test_map_supports_touch_input(study, new_page, open_first_step, read_rows):
    task = open_first_step(study, new_page(**PHONE))
    expect(task["submit"]).to_be_in_viewport()
    task["map"].tap()
    expect(get_marker(task)).to_be_in_viewport()
    task["search"].fill("東京")
    task.page.get_by_role("option").first.tap()
    task["submit"].tap()
    task.expect_step(1)
    assert round(read_rows(study, "answers")[0].lon) == 140


def test_tiles_are_credited_and_referer_omits_token(main_round, open_first_step, map_services):
    study = main_round(map={"tiles": map_services.url + "/{z}/{x}/{y}.png"})
    task = open_first_step(study)
    expect(task.page.locator("img.leaflet-tile-loaded").first).to_be_visible()
    expect(task.page.get_by_role("link", name="© OpenStreetMap contributors")).to_be_in_viewport()
    assert {row["Referer"] for row in map_services.requests} == {task.page.url.split("w/")[0]}
    assert_accessible(task.page)


def test_built_in_map_appears_when_tiles_fail(
    main_round, open_first_step, map_services, browser_errors
):
    browser_errors.allow_errors(map_services.url)
    map_services.error_response = ("", 403)
    task = open_first_step(main_round(map={"tiles": map_services.url + "/{z}/{x}/{y}.png"}))
    expect(task["map"]).to_contain_text("Moscow")
    expect(task["map"].locator("canvas").first).to_be_visible()
    has_land = task["map"].evaluate("""map => [...map.querySelectorAll("canvas")].some((tile) =>
        tile.getContext("2d").getImageData(0, 0, tile.width, tile.height).data.some(Boolean))""")
    assert has_land


def test_online_geocoder_is_queried_only_on_request(main_round, open_first_step, map_services):
    map_settings = {"tiles": "", "geocoder": "nominatim", "geocoder_url": map_services.url}
    task = open_first_step(main_round(map=map_settings))
    task["search"].press_sequentially("rua da prata 12")
    online_option = task.page.get_by_role("option", name="Search streets and buildings online")
    expect(task["search-status"]).to_contain_text("No such place")
    expect(task["map"]).to_contain_text("© OpenStreetMap contributors")
    assert map_services.requests == []
    online_option.click()
    task.page.get_by_role("option", name="Rua da Prata, Lisboa").click()
    expect_coordinates(task, "38.7104", "-9.1369")

    map_services.error_response = ("", 500)
    task["search"].fill("another street 5")
    online_option.click()  # Exceeds the rate limit, so the page retries.
    expect(task["search-status"]).to_contain_text("not answering")
    assert [row["query"] for row in map_services.requests] == [
        "rua da prata 12",
        "another street 5",
    ]
