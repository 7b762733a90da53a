"""Tests that markup and formulas in tags, comments, file names and worker names are escaped."""

import csv
import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from geobaseline.payments.payout_sheets import list_payout_sheets
from geobaseline.webapp.console import build_sign_in_url

pytestmark = pytest.mark.console

PAGES_WITH_USER_TEXT = [
    "items/",
    "items/4",
    "ideal10/",
    "rounds/",
    "rounds/links",
    "workers/",
    "workers/1",
]
PAGES_WITH_USER_TEXT += ["workers/comments", "workers/incidents", "workers/log"]


def test_every_page_escapes_markup(injection, page, serve, browser_errors):
    browser_errors.allow_errors("favicon.ico")  # The report has none.
    base_url = serve(injection.study)
    page.goto(build_sign_in_url(injection.study, base_url))

    for path in [*injection.pages, "report/index.html"]:
        assert page.goto(f"{base_url}/console/{path}").ok, path
        if path in PAGES_WITH_USER_TEXT:
            expect(page.locator("main")).to_contain_text(injection.markup)
        assert page.locator(".injected").count() == 0, path
        assert page.title() != "pwned"


def test_messages_and_map_escape_markup(injection, page, serve, browser_errors):
    browser_errors.allow_errors("400")
    base_url = serve(injection.study)
    page.goto(build_sign_in_url(injection.study, base_url))

    page.goto(f"{base_url}/console/items/4")
    page.get_by_label("Latitude and longitude").fill(injection.markup)
    page.get_by_role("button", name="Fix the position").click()
    expect(page.locator("form [role=alert]")).to_contain_text("<img src=x")
    assert page.locator(".injected").count() == 0

    page.goto(f"{base_url}/console/items/?role=main")
    expect(page.locator(".job")).to_contain_text(f"broken{injection.markup}.mp4")
    box = page.locator(".map[data-shown='2']").bounding_box()
    for y in range(0, int(box["height"]), 4):  # Scan along the items' meridian.
        page.mouse.move(box["x"] + box["width"] / 2 + 6, box["y"] + y)
        if page.locator(".leaflet-tooltip", has_text="<img").count():
            break
        page.wait_for_timeout(35)  # Leaflet throttles mousemove events to this interval.
    expect(page.locator(".leaflet-tooltip", has_text="<img")).to_have_text(injection.markup)
    assert page.locator(".injected").count() == 0


def test_every_download_escapes_formulas(injection):
    console = injection.console
    as_of = re.search(r'name="as_of" value="(.*?)"', console.get("money/pay").text)[1]
    assert console.run_job("pay", "money/pay", as_of=as_of).state == "done"
    paths = re.findall(r'href="/console/(export/.*?)"', console.get("reports/").text)
    paths += [
        "rounds/links.csv",
        *(f"money/sheets/{s.name}" for s in list_payout_sheets(injection.study)),
    ]
    tables = {path: console.get(path).text for path in paths}
    with zipfile.ZipFile(io.BytesIO(console.get("reports/report.zip").data)) as report:
        tables |= {n: report.read(n).decode() for n in report.namelist() if n.endswith(".csv")}

    cells = {
        name: {cell for row in csv.reader(io.StringIO(text)) for cell in row}
        for name, text in tables.items()
    }

    for name in ("export/items.csv", "export/answers.csv", *paths[-2:]):
        assert f"'{injection.formula}" in cells[name], name
    assert any(name.startswith("report/tables/") for name in cells)
    for name, table_cells in cells.items():
        assert not [cell for cell in table_cells if re.match(r"\s*([=+@]|-[^\d])", cell)], name
