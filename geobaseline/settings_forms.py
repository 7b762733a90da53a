"""Form descriptions derived from the settings model, and parsing of their submitted values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from geobaseline.core.errors import InputError
from geobaseline.hits.settings.file import validate_settings
from geobaseline.study import SETTINGS_FILE, Study

# These determine where data are stored or credentials are sent, so they require server access.
FILE_ONLY_KEYS = {
    "server": ("database", "media", "bucket"),
    "machines": ("cluster", "options"),
    "pay": ("prolific_api", "prolific_site", "mturk_endpoint", "mturk_site"),
}
# The budget is changed by `set_budget`, which also updates the ledger.
DEDICATED_FORM_KEYS = {"pay": ("budget",)}


class FieldKind(Enum):
    """The input control that edits a setting."""

    CHECKBOX = auto()
    NUMBER = auto()
    TEXT = auto()
    SINGLE_CHOICE = auto()
    MULTIPLE_CHOICE = auto()
    WORD_LIST = auto()  # Free text, separated by commas or spaces.


@dataclass(frozen=True)
class SettingsField:
    """One setting, with its current `value` as the control displays it."""

    key: str
    kind: FieldKind
    value: object
    help: str
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class SettingsForm:
    """The editable settings of one section of `study.toml`."""

    section: str
    help: str
    fields: list[SettingsField]


def build_forms(study: Study) -> dict[str, SettingsForm]:
    """Return a form for each section of the settings of `study`, by section name."""
    forms_by_section = {}
    for name, section in study.settings:
        hidden_keys = {*FILE_ONLY_KEYS.get(name, ()), *DEDICATED_FORM_KEYS.get(name, ())}
        fields = [
            _build_field(key, getattr(section, key), field_info)
            for key, field_info in type(section).model_fields.items()
            if key not in hidden_keys
        ]
        forms_by_section[name] = SettingsForm(name, section.__doc__, fields)
    return forms_by_section


def save_form(study: Study, section: str, raw_values: Mapping[str, Sequence[str]]) -> list[str]:
    """Validate a submitted form, write the settings that differ, and return their keys.

    Args:
        study: The study whose `study.toml` is changed.
        section: The name of the form's section.
        raw_values: The values by key, as a browser submits them. Keys outside the form are ignored.

    Raises:
        InputError: `section` is unknown, or a value is invalid. Nothing is written.
    """
    forms_by_section = build_forms(study)
    if section not in forms_by_section:
        raise InputError(
            f"Unknown settings section {section!r}. Choose from: {', '.join(forms_by_section)}."
        )
    submitted_values = {
        field.key: _parse_value(field.kind, raw_values.get(field.key, ()))
        for field in forms_by_section[section].fields
        # A browser submits nothing for an unchecked checkbox.
        if field.key in raw_values or field.kind in (FieldKind.CHECKBOX, FieldKind.MULTIPLE_CHOICE)
    }
    old_values = getattr(study.settings, section).model_dump(mode="json")
    new_settings = validate_settings({section: old_values | submitted_values}, Path(SETTINGS_FILE))
    new_values = getattr(new_settings, section).model_dump(mode="json")
    changes = {
        key: new_values[key] for key in submitted_values if new_values[key] != old_values[key]
    }
    if section == "machines" and changes.get("systems"):
        _validate_system_names(changes["systems"])
    if changes:
        study.change_settings({section: changes})
    return list(changes)


def _build_field(key: str, value: object, field_info: FieldInfo) -> SettingsField:
    """Choose the control for the setting `key` from its `value` and its type in `field_info`."""
    help_text = " ".join((field_info.description or "").split())
    type_arguments = get_args(field_info.annotation)
    if isinstance(value, bool):
        return SettingsField(key, FieldKind.CHECKBOX, value, help_text)
    if get_origin(field_info.annotation) is Literal:
        return SettingsField(key, FieldKind.SINGLE_CHOICE, value, help_text, type_arguments)
    if isinstance(value, tuple):
        if choices := get_args(type_arguments[0]):
            return SettingsField(key, FieldKind.MULTIPLE_CHOICE, value, help_text, choices)
        return SettingsField(key, FieldKind.WORD_LIST, ", ".join(value), help_text)
    if isinstance(value, int | float | Decimal):
        return SettingsField(key, FieldKind.NUMBER, str(value).removesuffix(".0"), help_text)
    return SettingsField(key, FieldKind.TEXT, value, help_text)


def _parse_value(kind: FieldKind, raw_values: Sequence[str]) -> object:
    """Convert the `raw_values` of a control of `kind` to input for the settings model."""
    text = raw_values[0].strip() if raw_values else ""
    match kind:
        case FieldKind.CHECKBOX:
            return bool(raw_values)
        case FieldKind.MULTIPLE_CHOICE:
            return list(raw_values)
        case FieldKind.WORD_LIST:
            return text.replace(",", " ").split()
        # A decimal comma. With three digits after it, it could be a thousands separator instead.
        case FieldKind.NUMBER if re.fullmatch(r"\d+,\d\d?", text):
            return text.replace(",", ".")
        case _:
            return text


def _validate_system_names(names: Sequence[str]) -> None:
    from geobaseline.machine.registry import list_systems  # Slow to import.

    available_names = list_systems()
    for name in names:
        if name not in available_names:
            raise InputError(
                f"machines.systems: there is no system {name!r}. "
                f"Choose from: {', '.join(available_names)}."
            )
