"""The files that `write_report` writes."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from geobaseline.analysis.report import write_report
from geobaseline.analysis.report.media import can_republish
from geobaseline.analysis.report.table import escape_latex
from geobaseline.analysis.results import SystemMetadata
from tests.support.results import add_optional_tables, make_results, simulate_results

ONE_ANSWER = [("a", "ada", "av", 10)]


def read_all_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    results = add_optional_tables(simulate_results(40, system_count=2))
    system_metadata = (
        SystemMetadata("system-0", ("sound",), {"training_items": np.int64(321), "eer": 0.25}),
        SystemMetadata("system-1", ("picture",), {"pretrained": "some/model", "loss": np.nan}),
        SystemMetadata("idle", skip_reason="It needs more cities."),
    )
    design = {
        "recruiters": ["prolific"],
        "items_per_hit": 5,
        "reward": "USD 1.50",
        "text": ["tags"],
        "qualification_items": 10,
        "pass_count": 8,
        "pass_km": 5,
    }
    results = dataclasses.replace(
        results, systems=system_metadata, design=design, recruitment_channels=("on Prolific",)
    )
    return directory, write_report(results, directory)


def test_write_report_returns_summary_json_content(report):
    directory, summary = report
    summary_json = (directory / "summary.json").read_text()
    assert json.loads(summary_json, parse_constant=pytest.fail) == summary
    av = summary["conditions"]["av"]
    assert list(av["humans"]) == ["best", "second_best", "single", "consensus"]
    assert sum(av["machines"]["system-1"]["cases"].values()) == av["humans"]["best"]["n"] == 40


def test_page_links_every_figure_and_table_in_both_formats(report):
    directory, _ = report
    page = (directory / "index.html").read_text("utf-8")
    linked_paths = set(re.findall(r'href="((?:figures|tables)/[^"]+)"', page))
    assert linked_paths == {
        name for name in read_all_files(directory) if name.startswith(("figures", "tables"))
    }
    suffixes = pd.Series([name[-3:] for name in linked_paths]).value_counts()
    assert suffixes["pdf"] == suffixes["png"] == 7
    assert suffixes["csv"] == suffixes["tex"] > 15


def test_page_states_methods_and_limitations(report):
    page = (report[0] / "index.html").read_text("utf-8")
    for phrase in [
        "best of 3 answers, which is chosen with the truth in hand",
        "for a single worker",
        "truth-blind consensus",
        "system-0 (inputs: sound; training items: 321)",
        "eer: 0.25",
        "pretrained models in system-1 may have seen public items",
        "It needs more cities.",
        "2013 paper (other videos)",
        "recruited on Prolific",
        "place 8 of 10 items within 5 km",
        "We excluded 15 answers by 1 worker",
    ]:
        assert phrase in page


def test_write_report_labels_simulated_answers_in_every_file(report):
    directory, summary = report
    assert summary["simulated"] is True
    assert all("Simulated" in text for text in (summary["findings"][0], summary["methods"]))
    for path in [directory / "index.html", *directory.glob("tables/*.tex")]:
        assert "Simulated answers" in path.read_text("utf-8")
    for path in directory.glob("tables/*.csv"):
        assert pd.read_csv(path)["simulated"].all()
    for path in directory.glob("figures/*.png"):
        with Image.open(path) as figure:
            red, green, *_ = np.asarray(figure, int)[:35].T
        assert (red - green > 100).any(), f"{path.name} has no label along its top"


def test_write_report_omits_worker_names(report):
    assert [name for name, data in read_all_files(report[0]).items() if b"worker-1" in data] == []


def test_write_report_is_deterministic(tmp_path):
    for name in "ab":
        write_report(simulate_results(20, conditions=["av"]), tmp_path / name)
    assert read_all_files(tmp_path / "a") == read_all_files(tmp_path / "b")


@pytest.mark.parametrize(
    ("results", "expected_text"),
    [
        (make_results([]), "There are no counted answers."),
        (make_results([], [("a", "m", "avt", 0)]), "The machine, m, had a median error of 0 km."),
        (make_results(ONE_ANSWER), "No machine system ran under this condition"),
        (make_results(ONE_ANSWER, required_answer_count=3), "reported apart: 1 item."),
        (
            make_results(ONE_ANSWER, systems=(SystemMetadata("m", conditions=("av",)),)),
            "for 1 of 1 item",
        ),
    ],
    ids=["empty", "no answers", "no system", "all incomplete", "no predictions"],
)
def test_write_report_handles_sparse_results(results, expected_text, tmp_path):
    summary = write_report(results, tmp_path)
    assert expected_text in " ".join(summary["findings"])
    page = (tmp_path / "index.html").read_text("utf-8")
    assert not re.search(r"\b(None|nan|inf|Simulated)\b", page)


def test_write_report_escapes_user_text(tmp_path):
    name = r"=$\nosuch{&}$ <b>"
    write_report(make_results(ONE_ANSWER, [("a", name, "av", 5)]), tmp_path)
    assert "<b>" not in (tmp_path / "index.html").read_text("utf-8")
    assert not pd.read_csv(tmp_path / "tables/systems.csv")["system"][0].startswith("=")
    assert escape_latex(name) == r"=\$\textbackslash{}nosuch\{\&\}\$ \textless{}b\textgreater{}"
    assert escape_latex(name) in (tmp_path / "tables/systems.tex").read_text("utf-8")


def test_public_report_removes_private_data_of_previous_report(tmp_path):
    results = make_results([*ONE_ANSWER, ("b", "ada", "av", 10)], [("a", "m", "av", 5)])
    image_paths = {name: tmp_path / f"{name}.png" for name in ("red", "blue", "green")}
    for colour, path in image_paths.items():
        Image.new("RGB", (8, 8), colour).save(path)
    results = dataclasses.replace(
        results,
        items=results.items.assign(
            picture=[str(image_paths["red"]), str(image_paths["blue"])],
            licence=["CC BY 2.0", ""],
            credit="Bo",
        ),
        answers=results.answers.assign(comment="a secret"),
        predictions=results.predictions.assign(match="t"),
        training=pd.DataFrame(
            [{"id": "t", "lat": 0, "lon": 0, "picture": str(image_paths["green"])}]
        ),
        exclusions=pd.DataFrame([{"worker": "cy", "reason": "another secret", "answers": 1}]),
    )
    directory = tmp_path / "report"
    write_report(results, directory)
    assert len(list(directory.glob("media/*"))) == 3
    assert b"a secret" in b"".join(read_all_files(directory).values())

    write_report(results, directory, public=True)
    [media_path] = directory.glob("media/*")
    assert media_path.samefile(image_paths["red"])
    all_bytes = b"".join(read_all_files(directory).values())
    assert b"secret" not in all_bytes
    assert str(tmp_path).encode() not in all_bytes
    assert all(path.exists() for path in image_paths.values())


@pytest.mark.parametrize(
    ("licence", "credit", "expected"),
    [
        ("CC BY-NC-SA 2.0", "Bo", True),
        ("https://creativecommons.org/licenses/by/4.0/", "Bo", True),
        ("Attribution-NonCommercial License", "Bo", True),
        ("CC0", "", True),
        ("Public domain", "", True),
        ("CC BY 4.0", "", False),
        ("All rights reserved", "Bo", False),
        ("not CC BY", "Bo", False),
        ("", "Bo", False),
    ],
)
def test_can_republish_accepts_only_open_licences(licence, credit, expected):
    assert can_republish(licence, credit) == expected
