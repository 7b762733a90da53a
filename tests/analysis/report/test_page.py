"""The report's page in Chromium: opened offline from disk, and served under a strict CSP."""

import dataclasses
import shutil

import flask
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from geobaseline.analysis.report import write_report
from geobaseline.corpus.media.generate import generate_clip
from tests.support.loopback import serve_wsgi_app
from tests.support.results import add_optional_tables, make_results

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    generate_clip(root / "clip.mp4", sign="Porto", seed=1, seconds=1, size=(160, 90))
    errors = {f"win{n}": (2, 4000) for n in range(6)} | {"lost": (6000, 3)}
    results = make_results(
        [(id, worker, "av", km) for id, (km, _) in errors.items() for worker in "xyz"],
        [(id, "first", "av", km) for id, (_, km) in errors.items()]
        + [("lost", "second", "av", 9000)],
    )
    clip = {"picture": str(root / "clip.mp4"), "licence": "CC BY 4.0", "credit": MARKUP}
    results = dataclasses.replace(
        add_optional_tables(results),
        items=results.items.assign(tags=f"{MARKUP},geo:lat=12.34567", **clip),
        answers=results.answers.assign(cues="signs", comment=MARKUP),
        predictions=results.predictions.assign(evidence=MARKUP, match="t"),
        training=pd.DataFrame([{"id": "t", "lat": 0, "lon": 0, **clip}]),
    )
    write_report(results, root / "report")
    return root / "report"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
        assert errors == []


def test_gallery_filters_by_case_system_and_search(page, report_directory):
    page.context.set_offline(True)
    page.goto((report_directory / "index.html").as_uri())
    expect(page.get_by_role("status")).to_have_text("1 to 4 of 6")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".card .id")).to_have_text(["win4", "win5"])

    page.locator("#case").select_option(label="Machine better (1)")
    card = page.locator(".card")
    expect(card.locator("tbody td.number")).to_have_text(["6,000 km"] * 4 + ["3 km"])
    expect(card.locator("video")).to_have_js_property("videoWidth", 160)
    expect(card.get_by_alt_text("training picture")).to_have_js_property("naturalWidth", 160)
    assert card.inner_text().count(MARKUP) == 7  # Tags, evidence, two credits and three comments.
    assert "12.34567" not in card.inner_text()

    page.locator("#system").select_option("second")
    page.get_by_label("Find").fill("LOST")
    expect(card.locator("h4")).to_have_text("lost Both fail")


def test_page_loads_under_strict_content_security_policy(page, report_directory):
    app = flask.Flask("console", static_folder=report_directory, static_url_path="")
    app.add_url_rule("/favicon.ico", "icon", lambda: ("", 204))

    @app.after_request
    def add_policy_header(response):
        response.headers["Content-Security-Policy"] = "default-src 'self'"
        return response

    with serve_wsgi_app(app) as base_url:
        page.goto(f"{base_url}/index.html")
        expect(page.locator(".card")).to_have_count(4)


def test_page_passes_accessibility_checks_at_phone_width(page, report_directory):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((report_directory / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    axe_results = Axe().run(page, options={"preload": False})
    assert axe_results.violations_count == 0, axe_results.generate_report()
