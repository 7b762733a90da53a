"""The `locate` command."""

import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from geobaseline.cli.main import main

TRAINING = """id,user,lat,lon,tags
1,a,41.89,12.49,"colosseo,roma"
2,b,41.89,12.49,colosseo
3,c,-17.7,179.9,fiji
4,d,-17.7,-179.9,fiji
"""


@pytest.fixture
def run_locate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(TRAINING)
    (tmp_path / "queries.csv").write_text("id,tags,file\n00006,colosseo,\nNA,fiji,gone.mp4\n")

    def invoke_command(*options):
        command = ["locate", "queries.csv", "--train", "train.csv", "-o", "out.csv", *options]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return invoke_command


def test_locate_writes_one_row_per_query_without_media_files(run_locate):
    assert run_locate("--system", "spatial-variance").exit_code == 0

    rows = pd.read_csv("out.csv", dtype={"id": str}, keep_default_na=False)
    assert rows["id"].tolist() == ["00006", "NA"]
    assert set(rows["condition"]) == {"avt"}
    assert rows["lat"].tolist() == pytest.approx([41.89, -17.7], abs=0.01)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--system", "spatial-varience"], "Did you mean 'spatial-variance'?"),
        (["--system", "prior", "--option", "nonsense=1"], "has no option 'nonsense'"),
        (["--system", "prior", "-o", "out.doc"], "end the name with one of"),
        (["--system", "visual-nn"], "gone.mp4: no such file"),
        (["--system", "prior", "-o", "train.csv"], "would overwrite"),
    ],
)
def test_locate_rejects_invalid_input_and_writes_nothing(
    run_locate, tmp_path, options, expected_text
):
    result = run_locate(*options)

    assert result.exit_code == 1
    assert expected_text in result.output
    assert sorted(file.name for file in tmp_path.iterdir()) == ["queries.csv", "train.csv"]
    assert (tmp_path / "train.csv").read_text() == TRAINING


def test_cli_imports_no_heavy_library():
    code = "import sys, geobaseline.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pandas", "numpy", "sqlalchemy", "flask", "pydantic", "boto3", "rich"}
