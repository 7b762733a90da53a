"""The documentation's examples run, and its links, paths and commands exist."""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from geobaseline.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def list_anchors(page):
    """Return the fragment identifiers that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_python_example_prints_small_median_error(tmp_path, monkeypatch, capsys, without_figures):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)

    exec(example, {})

    assert float(capsys.readouterr().out.split()[0]) < 20


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    text = page.read_text()
    prose = re.sub("`[^`\n]+`", "", text)
    directories = "analysis|benchmarks|docs|geobaseline|hits|machine|tests|webapp"
    paths = [ROOT / path for path in re.findall(rf"`((?:{directories})/[\w./]+)`", text)]

    assert [path for path in paths if not path.exists()] == []
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), f"{link}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    for line in re.findall(r"^geobaseline (.*)", page.read_text().replace("\\\n", ""), re.M):
        name, *arguments = shlex.split(line, comments=True)
        options = {
            option
            for parameter in main.commands[name].get_params(click.Context(main))
            for option in [*parameter.opts, *parameter.secondary_opts]
        }
        assert {word for word in arguments if word.startswith("--")} <= options, line


def test_api_reference_matches_docstrings():
    generator = runpy.run_path(str(ROOT / "docs/generate_api.py"))

    expected = generator["generate_reference"]()

    assert (ROOT / "docs/api.md").read_text("utf-8") == expected, "Run `make docs`."
