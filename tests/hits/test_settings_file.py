"""Tests of reading, writing and validating `study.toml`."""

import itertools
import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.core.errors import InputError
from geobaseline.hits.settings import Settings
from geobaseline.hits.settings.file import (
    apply_changes,
    read_settings,
    write_settings,
    write_settings_text,
)
from geobaseline.launching import launch, set_round_state
from geobaseline.reporting import report
from tests.support.studies import CrowdHarness, add_clips


@pytest.fixture
def parse_settings(tmp_path):
    def write_and_read_settings(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return read_settings(tmp_path / "study.toml")

    return write_and_read_settings


def test_default_settings_match_paper_and_round_trip(tmp_path):
    write_settings(path := tmp_path / "study.toml", Settings())
    settings = read_settings(path)
    assert settings == Settings()
    assert (settings.hits.items, settings.hits.workers, settings.hits.text) == (5, 3, ("tags",))
    qualification = settings.qualification
    assert (qualification.pass_count, qualification.items, qualification.pass_km) == (8, 10, 5)
    lines = path.read_text(encoding="utf-8").splitlines()
    for previous_line, line in itertools.pairwise(lines):
        assert previous_line.startswith("#") or not re.match(r"\w+ = ", line)


@given(title=st.text(), pass_km=st.floats(0.001, 1e4), option=st.integers(-(2**53), 2**53))
def test_settings_round_trip_through_write_and_edit(tmp_path_factory, title, pass_km, option):
    changes = {
        "study": {"title": f"«{title}»"},
        "qualification": {"pass_km": pass_km},
        "machines": {"options": {"language-model": {"cells": option}}},
    }
    expected, path = Settings.model_validate(changes), tmp_path_factory.mktemp("s") / "study.toml"
    write_settings(path, expected)
    assert read_settings(path) == expected
    write_settings(path, Settings())
    write_settings_text(path, apply_changes(path, changes)[0])
    assert read_settings(path) == expected


VALID_TOML = '[study]\ntitle = "Où?"\n[hits]\nworkers = 5\ntext = ["tags", "title"]\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + VALID_TOML,
        VALID_TOML.replace("\n", "\r\n"),
        VALID_TOML.replace("\n", "\r"),
        VALID_TOML.replace("\n", " \t\n  ").rstrip(),
        VALID_TOML.replace("5", '"5"'),
        VALID_TOML.replace("5", "5.0 # more"),
        VALID_TOML.replace('"Où?"', "' Où? '"),
        VALID_TOML.replace('["tags", "title"]', '"title, tags"'),
    ],
)
def test_read_settings_accepts_equivalent_notations(parse_settings, text):
    assert parse_settings(text) == parse_settings(VALID_TOML) != Settings()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_read_settings_rejects_non_utf8_encoding(parse_settings, encoding):
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        parse_settings(VALID_TOML, encoding)


EXPECTED_ERRORS = {
    "[hits]\nwokers = 5": ("hits.wokers", "Did you mean 'workers'"),
    "[hits]\nMax-Per-Day = 5": ("Max-Per-Day", "Did you mean 'max_per_day'"),
    "[Hits]\nworkers = 5": ("Hits", "Did you mean 'hits'"),
    "[study]\nworkers = 5": ("study.workers", "belongs under [hits]"),
    "items = 5": ("items", "[qualification] or [hits]"),
    "[hits]\nzzz = 5": ("hits.zzz", "Choose from: items, workers"),
    "hits = 5": ("hits", "Write [hits]"),
    "[hits]\nworkers = 0": ("hits.workers", "greater than or equal to 1"),
    "[hits]\nworkers = true": ("hits.workers", "a number, such as 3"),
    "[hits]\nworkers = 2.5": ("hits.workers", "integer"),
    '[hits]\ntext = ["tag"]': ("hits.text", "'tags', 'title' or 'description'"),
    "[hits]\ntext = []": ("hits.text", "cannot be empty"),
    "[qualification]\nitems = 5": ("pass_count", "at most 5"),
    "[qualification]\npass_km = nan": ("pass_km", "finite"),
    "[study]\nethics = 2024": ("study.ethics", "straight quotes"),
    '[server]\npublic_url = "example.org"': ("public_url", "https://study.example.org"),
    '[server]\nmedia = "D:\\new"': ("server.media", "forward slashes"),
    '[server]\nmedia = "D:\\media"': ("line 2 (media)", "forward slashes"),
    "[study]\ntitle = “Where?”": ("line 2 (title)", "not curly"),
    "[study]\ntitle = Where?": ("line 2 (title)", "straight quotes"),
    '[study]\ntitle = "Where?': ("line 2 (title)", "straight quotes"),
    "[study]\ntitle =": ("line 2 (title)", "Give it a value"),
    "[qualification]\npass_km = 2,5": ("line 2 (pass_km)", "0.5"),
    "[qualification]\npass_km = 5 km": ("line 2 (pass_km)", "without a unit"),
    "[qualification]\ntutorial = False": ("line 2 (tutorial)", "lowercase"),
    "[hits]\nworkers: 5": ("line 2 (workers)", "key = value"),
    "[hits]\nworkers =\u00a05": ("line 2 (workers)", "invisible"),
    "[hits]\nworkers = 3\nworkers = 5": ("line 3 (workers)", "twice"),
    "[hits]\n[hits]": ("line 2 ([hits])", "twice"),
    "[hits\nworkers = 5": ("line 1", "square brackets"),
    '[hits]\ntext = ["tags"': ("study.toml", "still open"),
}


@pytest.mark.parametrize("text", EXPECTED_ERRORS)
def test_settings_error_names_key_and_fix(parse_settings, text):
    with pytest.raises(InputError) as error:
        parse_settings(text + "\n")
    for part in ("study.toml", *EXPECTED_ERRORS[text]):
        assert part in str(error.value)


@pytest.mark.parametrize("quote", ['"', ""])
def test_read_settings_rejects_password_without_echoing_it(parse_settings, quote):
    with pytest.raises(InputError, match="database") as error:
        parse_settings(f"[server]\ndatabase = {quote}postgresql://me:hunter2@host/db{quote}\n")
    assert "hunter2" not in str(error.value)


def test_change_settings_preserves_comments_and_rejects_invalid_values(study):
    path = study.folder / "study.toml"
    path.write_text("# Mine.\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    study.change_settings({"hits": {"workers": 5}})
    text = path.read_text(encoding="utf-8")
    assert text.startswith("# Mine.\n") and study.settings.hits.workers == 5
    with pytest.raises(InputError, match=r"hits\.workers"):
        study.change_settings({"hits": {"workers": 0}})
    assert path.read_text(encoding="utf-8") == text
    path.write_text("[hits]\nworkers = five\n")
    with pytest.raises(InputError, match="line 2"):
        study.change_settings({"hits": {"workers": 2}})


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("main", {"hits": {"workers": 5}}),
        ("main", {"hits": {"text": ["tags", "title"]}}),
        ("main", {"qualification": {"required": True}}),
        ("qualification", {"qualification": {"pass_km": 50}}),
        ("qualification", {"qualification": {"pass_count": 2}}),
        ("qualification", {"qualification": {"items": 3}}),
    ],
)
def test_frozen_settings_reject_changes_after_first_answer(study_factory, clip, kind, change):
    qualification = {
        "required": kind == "qualification",
        "tutorial": False,
        "items": 2,
        "pass_count": 1,
    }
    study = study_factory(qualification=qualification)
    add_clips(study, clip, 1), add_clips(study, clip, 3, "qualification")
    launch(study, kind)
    crowd = CrowdHarness(study)
    crowd.complete_next_assignment(crowd.create_worker())
    set_round_state(study, kind, "closed")
    study.change_settings({"hits": {"max_per_day": 3}, "study": {"title": "Harmless"}})

    ((section, (key,)),) = change.items()
    expect_rejection = partial(
        pytest.raises, InputError, match=rf"{section}\.{key} .*Change it back"
    )
    original_settings = study.settings
    with expect_rejection():
        study.change_settings(change)
    assert study.settings == original_settings
    write_settings_text(
        path := study.folder / "study.toml", apply_changes(path, change)[0]
    )  # A manual edit.
    with expect_rejection():
        launch(study, kind)
    with expect_rejection():
        report(study)
