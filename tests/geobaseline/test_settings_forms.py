"""Tests of building and saving the settings forms."""

import pytest

from geobaseline import settings_forms
from geobaseline.core.errors import InputError


def serialize_form(form):
    """Return the values that a browser submits for an unedited `form`."""
    form_data = {}
    for field in form.fields:
        if field.kind is settings_forms.FieldKind.MULTIPLE_CHOICE:
            form_data[field.key] = list(field.value)
        elif field.value is not False:
            form_data[field.key] = [str(field.value)]
    return form_data


def test_save_form_ignores_unchanged_values(study):
    original_text = (study.folder / "study.toml").read_text()

    for name, form in settings_forms.build_forms(study).items():
        assert settings_forms.save_form(study, name, serialize_form(form)) == []

    assert (study.folder / "study.toml").read_text() == original_text


@pytest.mark.parametrize(
    ("section", "key", "raw_input", "expected"),
    [
        ("pay", "reward", [" 2,5 "], "2.5"),
        ("study", "title", ['"A" = [b]\\ # ü'], '"A" = [b]\\ # ü'),
        ("hits", "text", ["title", "tags"], ["tags", "title"]),
        ("machines", "systems", ["prior random, text"], ["prior", "random", "text"]),
        ("qualification", "tutorial", [], False),
    ],
)
def test_save_form_parses_raw_input(study, section, key, raw_input, expected):
    form_data = serialize_form(settings_forms.build_forms(study)[section]) | {key: raw_input}

    assert settings_forms.save_form(study, section, form_data) == [key]
    assert study.settings.model_dump(mode="json")[section][key] == expected


@pytest.mark.parametrize(
    ("section", "key", "raw_input", "message"),
    [
        ("report", "failure_km", "1,000", "failure_km cannot be '1,000'"),
        ("hits", "workers", "", "hits.workers cannot be"),
        ("machines", "systems", "magic", "no system 'magic'"),
        ("server", "public_url", "study.example.org", "The address that workers reach"),
    ],
)
def test_save_form_rejects_invalid_values(study, section, key, raw_input, message):
    before = study.settings
    form_data = serialize_form(settings_forms.build_forms(study)[section]) | {key: [raw_input]}

    with pytest.raises(InputError, match=message):
        settings_forms.save_form(study, section, form_data)

    assert study.settings == before


def test_save_form_ignores_file_only_keys(study):
    assert settings_forms.save_form(study, "server", {"media": [".."]}) == []
    assert settings_forms.save_form(study, "pay", {"prolific_api": ["http://127.0.0.1:9"]}) == []
