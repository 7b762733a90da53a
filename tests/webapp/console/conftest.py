"""A finished study in which every user-supplied text is HTML markup or a spreadsheet formula."""

import io
from dataclasses import dataclass

import pandas as pd
import pytest

from geobaseline.corpus.media.generate import generate_clip
from geobaseline.links import make_links
from geobaseline.monitoring.flags import compute_flags
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from geobaseline.study import Study
from tests.support.console import ConsoleClient
from tests.support.imports import write_photo


@dataclass(frozen=True)
class InjectionFixture:
    """The injected strings, a console client for the study, and one worker's `token`."""

    markup = "\"'><img src=x class=injected onerror=document.title='pwned'>{{7*7}}"
    formula = "=cmd|'/c calc'!A1"
    console: ConsoleClient
    token: str

    @property
    def study(self):
        return self.console.study

    @property
    def pages(self):
        """The paths of the console's HTML pages."""
        return [
            *("", "items/", "items/1", "items/4", "items/4/preview", "ideal10/", "rounds/"),
            *("rounds/qualification/launch", "rounds/links", "workers/", "workers/1", "workers/2"),
            *("workers/comments", "workers/incidents", "workers/log", "money/", "money/pay"),
            *("reports/", "settings/", "settings/?section=hits", "settings/?section=map"),
        ]


@pytest.fixture(scope="session")
def injection(tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("injection")
    settings = {
        "study": {"title": InjectionFixture.markup, "researcher": InjectionFixture.markup},
        "qualification": {"items": 1, "pass_count": 1, "tutorial": False},
        "hits": {"workers": 2},
        "machines": {"systems": ["random"]},
        "map": {"tiles": ""},
    }
    with Study.create(temporary_directory / "study", settings) as study:
        console = ConsoleClient(study)
        _import_items(console, temporary_directory)
        tokens = _run_rounds(console)
        batch_id = console.upload_files(
            {"run.csv": f"id,lat,lon\n{InjectionFixture.formula},1,2\n"}
        )
        form_data = {"batch": batch_id, "name": InjectionFixture.markup[:58], "condition": "avt"}
        assert console.run_job("predictions", "reports/predictions", **form_data).state == "done"
        assert console.run_job("report", "reports/build").state == "done"
        assert console.run_job("export", "reports/export").state == "done"
        compute_flags(study)
        yield InjectionFixture(console, tokens[0])


def _import_items(console, media_directory):
    markup, formula = InjectionFixture.markup, InjectionFixture.formula
    files = {
        f"{n}{markup}.jpg": write_photo(media_directory / f"{n}.jpg", 10 * n).read_bytes()
        for n in (1, 2)
    }
    generate_clip(media_directory / "clip.mp4", sign="", seed=1, seconds=1, size=(160, 90))
    files["=1+1.mp4"] = (media_directory / "clip.mp4").read_bytes()
    rows = {
        "id": [f"q{markup}", f"q{formula}", markup, formula],
        "role": ["qualification", "qualification", "main", "main"],
        "file": [*files, ""],
        "lat": [10, 20, 30, 40],
        "lon": 10,
    }
    for column in ("tags", "title", "description", "user", "licence", "credit"):
        rows[column] = [markup, formula, f"{markup},{formula}", formula]
    table = io.BytesIO()
    pd.DataFrame(rows).to_json(table, orient="records", lines=True)
    files |= {f"{markup}.jsonl": table.getvalue(), f"broken{markup}.mp4": b"no video"}
    job = console.run_job("import", "items/import", batch=console.upload_files(files))
    assert job.summary == "Added: 4. Already in the study: 0. Left out: 1."


def _run_rounds(console):
    study, texts = console.study, [InjectionFixture.markup, InjectionFixture.formula]
    tokens = [link.token for link in make_links(study, names=texts)]
    workers = [WorkerClient(console.app.test_client(), token) for token in tokens]
    console.submit_form("rounds/qualification/launch", pilot="yes", cohort=InjectionFixture.markup)
    for worker_id, (worker, text) in enumerate(zip(workers, texts, strict=True), 1):
        _complete_assignment(study, worker, text)
        console.submit_form(f"workers/{worker_id}/decide", decision="qualify", reason=text)
        console.submit_form(f"workers/{worker_id}/compensate", amount="1", reason=text)
    console.submit_form("rounds/qualification/state", state="closed")
    console.submit_form("rounds/main/launch", open_link="yes")
    workers[0].refresh_state()
    workers[0].start_assignment()
    workers[0].submit_answer(0, 0)
    workers[0].report_incident("unplayable")
    for worker, text in zip(workers, texts, strict=True):
        _complete_assignment(study, worker, text)
    return tokens


def _complete_assignment(study, worker, text):
    worker.refresh_state()
    assert worker.start_assignment()
    while worker.state["stage"] == "step":
        worker.submit_answer(*get_ground_truth(study, worker.state), searches=[text])
    worker.submit_comment(text)
