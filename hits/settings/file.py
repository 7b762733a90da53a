"""Reading, validating and writing `study.toml`."""

import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.items import Table

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError
from geobaseline.hits.settings import Settings
from geobaseline.hits.settings.error_formatting import format_syntax_error, format_validation_error

type SettingsChanges = Mapping[str, Mapping[str, Any]]
"""New values by section and key, such as `{"hits": {"workers": 5}}`."""


def read_settings(path: Path) -> Settings:
    """Read and validate the settings file at `path`, or raise `InputError`."""
    return validate_settings(tomllib.loads(_read_valid_toml(path)), path)


def _read_valid_toml(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {format_syntax_error(text, str(error))}") from None
    return text


def validate_settings(raw_settings: SettingsChanges, path: Path) -> Settings:
    """Validate `raw_settings`, or raise an `InputError` that names `path` and each invalid key."""
    try:
        return Settings.model_validate(raw_settings)
    except ValidationError as error:
        error_messages = (
            f"{path}: {format_validation_error(error_details)}" for error_details in error.errors()
        )
        raise InputError("\n".join(error_messages)) from None


def write_settings(path: Path, settings: Settings) -> None:
    """Write all `settings` to `path`, each below a comment that describes it."""
    document = tomlkit.document()
    for name, section in settings:
        table = tomlkit.table()
        _add_comment(table, section.__doc__)
        for key, value in section.model_dump(mode="json").items():
            table.add(tomlkit.nl())
            _add_comment(table, type(section).model_fields[key].description)
            if value not in ({}, None):
                table.add(key, value)
        document.add(name, table)
    write_settings_text(path, tomlkit.dumps(document))


def apply_changes(path: Path, changes: SettingsChanges) -> tuple[str, Settings]:
    """Apply `changes` to the text of `path` in memory, preserving its comments.

    Returns:
        The new text, and the validated settings that it contains.
    """
    document = tomlkit.parse(_read_valid_toml(path))
    for section, values in changes.items():
        document.setdefault(section, {}).update(values)
    return tomlkit.dumps(document), validate_settings(document.unwrap(), path)


def write_settings_text(path: Path, text: str) -> None:
    """Replace the file at `path` with `text`, atomically."""
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def _add_comment(table: Table, text: str) -> None:
    for line in textwrap.wrap(" ".join(text.split()), 96):
        table.add(tomlkit.comment(line))
