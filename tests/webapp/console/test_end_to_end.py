"""A study from an empty directory to a downloaded report, using only `serve` and two browsers."""

import csv
import json
import re
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from geobaseline.corpus.media.generate import generate_clip
from tests.support.worker_page import WorkerPage

pytestmark = pytest.mark.console

LONG_TIMEOUT = {"timeout": 240_000}  # Only a failing test waits this long.
COORDINATES_BY_ROLE = {"qualification": (38.72, -9.14), "main": (35.68, 139.69)}


@pytest.fixture
def sign_in_url(tmp_path):
    (tmp_path / "study").mkdir()
    command = [
        sys.executable,
        "-c",
        "from geobaseline.cli.main import main; main()",
        "serve",
        "--port=0",
    ]
    with subprocess.Popen(
        [*command, tmp_path / "study"], stdout=subprocess.PIPE, text=True
    ) as process:
        yield next(line.split()[-1] for line in process.stdout if line.startswith("Sign in"))
        process.terminate()


@pytest.fixture
def corpus_directory(tmp_path):
    """A directory with an item table and the videos that it lists."""
    directory = tmp_path / "corpus"
    rows = ["id,role,lat,lon,tags,file", "t1,training,35.6,139.7,tokyo,"]
    for seed, (role, (lat, lon)) in enumerate(COORDINATES_BY_ROLE.items()):
        clip = directory / "videos" / f"{role}.mp4"
        generate_clip(clip, sign="", seed=seed, seconds=1, size=(160, 90))
        rows.append(f"{role}-1,{role},{lat},{lon},tokyo,videos/{role}.mp4")
    (directory / "items.csv").write_text("\n".join(rows))
    return directory


class ConsolePage:
    """The actions of a researcher on `page`, a Playwright page."""

    def __init__(self, page):
        self.page = page

    def follow_links(self, *links):
        for name in links:
            with self.page.expect_navigation():
                self.page.get_by_role("link", name=name, exact=True).click()

    def click_button(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()

    def change_settings(self, section, **values):
        self.follow_links("Settings", section)
        for key, value in values.items():
            self.page.get_by_label(key, exact=True).fill(str(value))
        self.click_button("Save")
        self.expect_text(f"Saved: {', '.join(values)}.")

    def expect_text(self, text):
        expect(self.page.locator("main")).to_contain_text(text, **LONG_TIMEOUT)

    def download_file(self, name):
        link = self.page.get_by_role("link", name=name)
        expect(link).to_be_visible(**LONG_TIMEOUT)
        with self.page.expect_download() as download:
            link.click()
        return download.value.path()


def test_console_runs_study_end_to_end(sign_in_url, corpus_directory, new_page, tmp_path):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.on("dialog", lambda dialog: dialog.accept())
    console = ConsolePage(page)
    page.goto(sign_in_url)

    console.change_settings("map", tiles="")  # Before any page that would load them.
    console.change_settings("study", researcher="The example lab", contact="lab@example.org")
    console.change_settings("qualification", items=1, pass_count=1)
    console.change_settings("hits", workers=1)
    console.change_settings("machines", systems="prior")
    console.follow_links("Money")
    page.get_by_label("The most that the study may cost").fill("$20")
    console.click_button("Set the budget")

    console.follow_links("Overview", "Add items")
    page.get_by_label("Or a whole folder").set_input_files(corpus_directory)
    console.click_button("Upload and import")
    console.expect_text("Added: 3. Already in the study: 0. Left out: 0.")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Preview main-1").click()
    WorkerPage(popup.value).expect_step(0)
    popup.value.close()

    console.follow_links("Overview", "Prepare the launch")
    console.expect_text("The budget covers 13 of 30 assignments.")
    console.click_button("Launch the qualification")
    console.follow_links("Overview", "Get the links")
    page.get_by_label("How many").fill("1")
    console.click_button("Make links")
    page.get_by_role("button", name="Copy W001's link").click()

    worker = WorkerPage(new_page())
    worker.page.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(worker["consent"]).to_contain_text("The example lab")
    worker.advance_to_first_step().finish_assignment(lambda: COORDINATES_BY_ROLE["qualification"])

    console.follow_links("Overview", "Prepare the launch")
    console.click_button("Launch the main round")
    worker.page.reload()
    worker.advance_to_first_step().finish_assignment(lambda: (35.7, 139.7))

    console.follow_links("Workers", "W001")
    console.expect_text(re.compile(r"HITs done\s*1"))
    console.follow_links("Overview", "Go to the rounds")
    with page.expect_navigation():
        page.get_by_label("Main round").get_by_role("button", name="Close").click()

    console.follow_links("Overview", "Go to the reports")
    (tmp_path / "mine.csv").write_text("id,lat,lon\nmain-1,35.68,139.69\n")
    page.get_by_label("Predictions").set_input_files(tmp_path / "mine.csv")
    page.get_by_label("The system's name").fill("mine")
    page.get_by_label("What it was given").select_option("avt")
    console.click_button("Upload the predictions")
    console.expect_text("The predictions are kept.")
    console.click_button("Export the data")
    console.click_button("Build the report")
    with zipfile.ZipFile(console.download_file("Download it")) as report:
        summary = json.loads(report.read("report/summary.json"))
        assert b"<h1>" in report.read("report/index.html")
    answers = list(csv.DictReader(console.download_file("answers.csv").read_text().splitlines()))

    condition_summary = summary["conditions"]["avt"]
    assert condition_summary["humans"]["best"]["median_km"] == pytest.approx(2.4, abs=0.1)
    assert (
        condition_summary["machines"]["mine"]["median_km"],
        condition_summary["machines"]["prior"]["n"],
    ) == (0, 1)
    assert [answer["condition"] for answer in answers] == ["audio", "av", "avt"]

    console.follow_links("Overview", "Review the payment", "Review what is owed")
    console.click_button("Pay USD 3.00")
    assert "3.00" in console.download_file(re.compile(r"\.csv")).read_text()
    console.follow_links("Overview")
    console.expect_text("The study is complete.")
