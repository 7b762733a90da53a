"""The tutorial's code blocks run in order, and produce the files that it describes."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
# Where the tutorial tells the reader to save the block of each language.
BLOCK_PATHS = {"python": "make_items.py", "toml": "first-study/study.toml"}


def complete_task(worker_url):
    """Answer every step at `worker_url` over HTTP, as the worker's page does."""
    state = requests.get(f"{worker_url}state", timeout=30).json()
    while (stage := state["stage"]) != "no_work":
        route, body = "claim" if stage == "ready" else stage, {}
        if stage in ("step", "comment"):
            body = {"assignment": state["assignment"]}
        if stage == "step":
            route = "answer"
            body |= {"step": state["step"]["number"], "lat": 38.7, "lon": -9.1}
        response = requests.post(worker_url + route, json=body, timeout=30)
        response.raise_for_status()
        state = response.json()


def serve_task(command, worker_path):
    """Run the server `command` on a free port while the worker at `worker_path` does the task."""
    with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            origins = (re.search(r"http://[\w.]+:\d+", line) for line in server.stdout)
            complete_task(next(filter(None, origins))[0] + worker_path)
        finally:
            server.terminate()


@pytest.mark.slow
def test_tutorial_produces_report_and_payout_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    output = ""

    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.S):
        if language != "sh":
            Path(BLOCK_PATHS[language]).write_text(block)
            continue
        for command in map(shlex.split, block.splitlines()):
            if command[1] == "serve":
                serve_task(command, re.search(r"/w/\w+/", output)[0])
            else:
                output += subprocess.check_output(command, text=True)

    study_directory = tmp_path / "first-study"
    summary = json.loads((study_directory / "report/summary.json").read_text())
    assert (summary["items"], summary["answers"], summary["simulated"]) == (4, 12, False)
    assert summary["conditions"]["avt"]["primary_system"] == "gazetteer"
    assert (study_directory / "rehearsal/report/index.html").is_file()
    assert len(pd.read_csv(study_directory / "export/answers.csv")) == 12
    assert pd.read_csv(study_directory / "payouts/sheet-001.csv")["amount"].tolist() == [1.5]
