"""The `score` and `compare` commands."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from geobaseline.cli.compare import compare, score


@pytest.fixture(autouse=True)
def input_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.csv").write_text("id,lat,lon\na,48,2\nb,50,8\nc,52,13\n")
    (tmp_path / "run.csv").write_text("id,lat,lon\na,48,2\nb,51,8\n")
    (tmp_path / "humans.csv").write_text("id,worker,lat,lon\na,ada,48,3\nb,ada,50,8\nc,ada,52,9\n")


def test_score_prints_text_or_json():
    output = CliRunner().invoke(score, "truth.csv run.csv").stdout
    assert "111.32 km" in output
    result_json = json.loads(CliRunner().invoke(score, "truth.csv run.csv --json").stdout)
    assert (result_json["n"], result_json["missing"], result_json["within_km"]["150"]) == (
        3,
        1,
        2 / 3,
    )


def test_score_imports_no_plotting_or_decoding_library():
    code = "import sys, geobaseline.cli.compare, geobaseline.comparing; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"matplotlib", "scipy", "av", "sqlalchemy"}.isdisjoint(loaded.stdout.split())


def test_compare_writes_report_and_prints_findings(tmp_path):
    metadata_options = "--inputs mine=picture,sound --training-size mine=1200"
    result = CliRunner().invoke(
        compare, f"truth.csv --humans humans.csv --machine mine=run.csv {metadata_options} -o out"
    )
    assert "closer than the best worker on 33.3%" in result.stdout
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert "mine (inputs: picture and sound; training items: 1,200)" in summary["methods"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("--machine run.csv", "NAME=TABLE"),
        ("--machine a=run.csv --machine a=run.csv", "twice"),
        ("--machine a=absent.csv", "absent.csv"),
        ("--machine a=run.csv --inputs a=smell", "smell"),
    ],
)
def test_compare_rejects_invalid_option(options, expected_text):
    result = CliRunner().invoke(compare, f"truth.csv --humans humans.csv {options} -o out")
    assert result.exit_code == 2
    assert expected_text in result.stderr
