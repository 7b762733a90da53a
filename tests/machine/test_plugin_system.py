"""Installs and runs the plug-in example of docs/own-system.md, as that page describes."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

DOCUMENTATION_PAGE = (Path(__file__).parents[2] / "docs" / "own-system.md").read_text("utf-8")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A directory in which the example is installed."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name, content in re.findall(
        r"^`(\S+)`:\n\n```\w+\n(.*?)```", DOCUMENTATION_PAGE, re.M | re.S
    ):
        (source / name).write_text(content, "utf-8")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", ".", "--target", site, *offline]
    subprocess.run(install, cwd=source, check=True)
    return site


@pytest.fixture
def run_locate(site_directory, tmp_path):
    """A function that runs the page's command on three training images and one query."""
    colours = {"snow": "white", "sand": "tan", "leaf": "green", "query": "darkgreen"}
    for name, colour in colours.items():
        Image.new("RGB", (64, 48), colour).save(tmp_path / f"{name}.png")
    (tmp_path / "queries.csv").write_text("id,file\nq,query.png\n")
    (tmp_path / "training.csv").write_text(
        "id,lat,lon,file\nsnow,78,15,snow.png\nsand,24,13,sand.png\nleaf,-3,-60,leaf.png\n"
    )
    program, *arguments = shlex.split(
        re.search(r"^geobaseline locate .*", DOCUMENTATION_PAGE, re.M)[0]
    )

    def run_command(*extra_arguments):
        command = [Path(sysconfig.get_path("scripts"), program), *arguments, *extra_arguments]
        import_paths = filter(None, [str(site_directory), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(import_paths)}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return pd.read_csv(tmp_path / "predictions.csv").iloc[0]

    return run_command


def test_documented_plugin_locates_image(run_locate):
    prediction = run_locate()
    assert (prediction["lat"], prediction["lon"], prediction["radius_km"]) == (-3, -60, 5000)
    assert prediction["evidence"] == "Its colour is within 28 levels"


def test_fusion_accepts_plugin_component_with_options(run_locate):
    options = ["cues=colour", 'cue_options={"colour": {"radius_km": 7}}']
    prediction = run_locate("--system", "fusion", *(f"--option={option}" for option in options))
    assert (prediction["lat"], prediction["radius_km"]) == (-3, 7)
    assert prediction["evidence"].startswith("colour: ")
