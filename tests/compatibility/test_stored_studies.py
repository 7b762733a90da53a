"""Studies that revision 8af2415 stored (format 0002) open, resume and pay correctly.

That revision wrote everything under `study-0002/`, including `expected/`. Never regenerate it: a
new format gets a new directory. The clips are generated and the workers are simulated.
"""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import geobaseline
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from geobaseline.status import status
from geobaseline.task.completion import get_completion
from geobaseline.webapp.factory import create_app
from tests.support.loopback import serve_wsgi_app
from tests.support.platforms import prolific
from tests.support.platforms.mturk import FakeMTurk

STORED = Path(__file__).with_name("study-0002")
LAST_ACTIVITY_SECONDS = 2096  # From the test clock's start to the last stored answer.


@pytest.fixture
def open_stored_study(tmp_path, clock):
    """Return a function that opens a copy of the named study, with its platform's URL replaced."""
    clock.advance(seconds=LAST_ACTIVITY_SECONDS)

    def open_study(name, old_url=None, new_url=None):
        directory = shutil.copytree(STORED / name, tmp_path / name)
        if old_url:
            settings_path = directory / "study.toml"
            settings_path.write_text(settings_path.read_text().replace(old_url, new_url))
            with closing(sqlite3.connect(directory / "study.sqlite")) as connection, connection:
                query = "UPDATE rounds SET rules = replace(rules, ?, ?)"
                connection.execute(query, (old_url, new_url))
        return stack.enter_context(geobaseline.Study(directory, clock))

    with ExitStack() as stack:
        yield open_study


@pytest.fixture
def link_study(open_stored_study):
    """Two open rounds, a half-done HIT, a payout sheet, unpaid work and stored runs."""
    return open_stored_study("link")


def read_expected(name):
    return json.loads((STORED / "expected" / name).read_text())


def flatten_json(value, path=()):
    """Return the leaves of the JSON `value`, keyed by their paths below `path`."""
    if not value or not isinstance(value, dict | list):
        return {path: repr(value) if isinstance(value, dict | list) else value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        leaf_path: leaf
        for key, child in children
        for leaf_path, leaf in flatten_json(child, (*path, key)).items()
    }


def assert_same_json(actual, expected, prose_keys=()):
    """Compare all leaves, except for the wording of those under one of `prose_keys`."""
    actual, expected = (
        {
            path: bool(leaf) if path[-1] in prose_keys else leaf
            for path, leaf in flatten_json(document).items()
        }
        for document in (actual, expected)
    )
    assert actual == {
        path: pytest.approx(leaf, rel=1e-6, abs=1e-6) if isinstance(leaf, float) else leaf
        for path, leaf in expected.items()
    }


def connect_worker(study, name):
    (link,) = geobaseline.make_links(study, names=[name])
    return WorkerClient(create_app(study).test_client(), link.token)


def read_amounts(sheet_path):
    rows = csv.DictReader(sheet_path.read_text().splitlines())
    return {row["name"]: (row["code"], row["amount"]) for row in rows}


def test_status_is_unchanged(link_study):
    assert_same_json(status(link_study), read_expected("status.json"), prose_keys=["text"])


@pytest.mark.parametrize("name", ["answers", "predictions", "workers", "qualification"])
def test_exported_table_is_unchanged(link_study, name):
    actual = pd.read_csv(io.StringIO(geobaseline.tables(link_study)[name].to_csv(index=False)))

    pd.testing.assert_frame_equal(actual, pd.read_csv(STORED / "expected" / f"{name}.csv"))


def test_summary_is_unchanged(link_study, without_figures):
    geobaseline.report(link_study)

    summary = json.loads((link_study.folder / "report" / "summary.json").read_text())
    assert_same_json(summary, read_expected("summary.json"))


def test_worker_page_uses_stored_texts(link_study):
    worker = connect_worker(link_study, "B")

    assert "Send this answer" in worker.http.get(f"/w/{worker.token}/").text


def test_half_done_hit_resumes_and_is_paid_once(link_study):
    worker = connect_worker(link_study, "B")
    assert worker.state == read_expected("worker_state.json")
    with worker.http.get(f"/w/{worker.token}/{worker.state['step']['media']}") as response:
        assert response.status_code == 200

    worker.finish_assignment(partial(get_ground_truth, link_study))
    geobaseline.pay(link_study)
    geobaseline.pay(link_study)

    first_sheet, second_sheet = sorted((link_study.folder / "payouts").glob("*.csv"))
    assert first_sheet.read_bytes() == (STORED / "link/payouts/sheet-001.csv").read_bytes()
    assert read_amounts(second_sheet) == read_amounts(STORED / "expected" / "sheet-002.csv")
    assert status(link_study)["money"]["owed_cents"] == 0


@pytest.mark.parametrize("recruiter", ["prolific", "mturk"])
def test_platform_round_resumes_and_pays_each_worker_once(
    recruiter, open_stored_study, clock, monkeypatch
):
    """ANN has been paid, BOB has submitted, and CAT has answered one of three steps."""
    monkeypatch.setenv("PROLIFIC_API_TOKEN", prolific.TOKEN)
    recording = json.loads((STORED / f"{recruiter}-platform.json").read_text())
    is_prolific = recruiter == "prolific"
    platform = prolific.FakeProlific(clock, None) if is_prolific else FakeMTurk(clock)
    vars(platform.state).update(recording["state"])

    with serve_wsgi_app(platform) as platform.url:
        study = open_stored_study(recruiter, recording["url"], platform.url)
        worker = WorkerClient(create_app(study).test_client(), recording["token"])
        worker.finish_assignment(partial(get_ground_truth, study))
        completion = get_completion(study, worker.token)
        if is_prolific:
            code = completion["url"].partition("cc=")[2]
            (posting,) = platform.state.studies.values()
            assert code == posting["completion_codes"][0]["code"]
            platform.submit_code(recording["submission"], code)
        else:
            platform.submit_assignment(completion["fields"])
        geobaseline.pay(study)
        geobaseline.pay(study)

    assert platform.paid == {"ANN": 675, "BOB": 675, "CAT": 675}
    assert status(study)["money"]["spent_cents"] == platform.spent
    assert len(platform.state.studies if is_prolific else platform.state.hits) == 1
