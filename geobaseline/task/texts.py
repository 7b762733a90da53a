"""Loading and rendering of the texts that workers read, which a study's `texts.toml` overrides.

A text is Markdown if its default has several lines, and plain text otherwise.
"""

import difflib
import functools
import html
import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from geobaseline.core.errors import InputError
from geobaseline.hits.settings import Settings
from geobaseline.hits.settings.file import write_settings_text
from geobaseline.study import Study
from geobaseline.task.placeholders import get_placeholder_values

TEXTS_FILE = "texts.toml"
IMAGES_DIRECTORY = "pictures"
MAX_FILE_BYTES = 500_000
DEFAULT_TEXT_FILES = ("arrivals", "task", "tutorial", "onboarding", "completion")

PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")

Texts = Mapping[str, str]
"""Texts by key, in the form "section.name"."""


def read_texts(study: Study) -> Texts:
    """Return the default texts with the overrides of `study`, without filling their placeholders.

    Raises:
        InputError: The study's `texts.toml` is too large or invalid.
    """
    texts_path = study.folder / TEXTS_FILE
    if not texts_path.is_file():
        return get_default_texts()
    if texts_path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{texts_path} is larger than {MAX_FILE_BYTES:,} bytes.")
    return _apply_overrides(texts_path.read_bytes(), texts_path)


def write_texts(study: Study) -> Path:
    """Write the default texts to `texts.toml` in the directory of `study`, and return its path.

    Raises:
        InputError: The file already exists.
    """
    texts_path = study.folder / TEXTS_FILE
    if texts_path.exists():
        raise InputError(f"{texts_path} already exists. Edit it, or move it and run this again.")
    heading = "# What workers read. Change any text, and delete those that you leave as they are.\n"
    write_settings_text(texts_path, "\n".join([heading, _read_default_source()]))
    return texts_path


@functools.cache
def get_default_texts() -> Texts:
    """Return the texts that the package ships."""
    return _flatten_sections(tomllib.loads(_read_default_source()))


def is_markdown(key: str) -> bool:
    """Return whether the text `key` is rendered as Markdown."""
    return "\n" in get_default_texts()[key]


def fill_text(texts: Texts, key: str, placeholder_values: Mapping[str, str]) -> str:
    """Return the source of the text `key` in `texts`, with `placeholder_values` substituted."""
    return _substitute_placeholders(
        _select_paragraphs(texts, key, placeholder_values), placeholder_values
    )


def render_text(texts: Texts, key: str, placeholder_values: Mapping[str, str]) -> str:
    """Return the text `key` in `texts` with `placeholder_values`: as HTML if it is Markdown."""
    if not is_markdown(key):
        return fill_text(texts, key, placeholder_values)
    escaped_values = {name: html.escape(value) for name, value in placeholder_values.items()}
    return _substitute_placeholders(
        _render_markdown(_select_paragraphs(texts, key, placeholder_values)), escaped_values
    )


def _substitute_placeholders(text: str, placeholder_values: Mapping[str, str]) -> str:
    return PLACEHOLDER_PATTERN.sub(lambda match: placeholder_values.get(match[1], match[0]), text)


def _select_paragraphs(texts: Texts, key: str, placeholder_values: Mapping[str, str]) -> str:
    """Return `texts[key]` without the paragraphs that use an empty one of `placeholder_values`.

    For example, a study with no ethics board has no paragraph on ethical approval.
    """
    paragraphs = re.split(r"\n\s*\n", texts[key])
    return "\n\n".join(
        paragraph
        for paragraph in paragraphs
        if all(
            placeholder_values.get(name, True) for name in PLACEHOLDER_PATTERN.findall(paragraph)
        )
    )


@functools.lru_cache(maxsize=256)
def _render_markdown(markdown: str) -> str:
    parser = MarkdownIt("commonmark", {"html": False})
    blocks = parser.parse(markdown)
    for token in (token for block in blocks for token in block.children or ()):
        if token.type == "link_open":
            token.attrs |= {"target": "_blank", "rel": "noreferrer"}
        elif token.type == "image":
            token.attrs["src"] = f"/{IMAGES_DIRECTORY}/{token.attrs['src']}"
    return parser.renderer.render(blocks, parser.options, {})


@functools.lru_cache(maxsize=4)
def _apply_overrides(content: bytes, texts_path: Path) -> Texts:
    """Return the default texts, overridden by the TOML `content` of the file at `texts_path`."""
    try:
        overrides = _flatten_sections(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{texts_path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = 'A text needs "straight quotes", and """three""" if it has several lines.'
        raise InputError(f"{texts_path}: {error}. {hint}") from None
    if error_messages := [
        f"{texts_path}: {message}"
        for key, text in overrides.items()
        if (message := _validate_override(key, text))
    ]:
        raise InputError("\n".join(error_messages))
    return {**get_default_texts(), **overrides}


def _validate_override(key: str, text: object) -> str | None:
    """Return an error message if `text` is not a valid override for `key`, and otherwise None."""
    defaults = get_default_texts()
    if key not in defaults:
        (closest_key,) = difflib.get_close_matches(key, defaults, n=1, cutoff=0)
        return f"there is no text '{key}'. Did you mean '{closest_key}'?"
    if not isinstance(text, str) or not text.strip():
        return f"{key} must be a non-empty quoted string, got {text!r}."
    valid_names = {*get_placeholder_values(Settings()), *PLACEHOLDER_PATTERN.findall(defaults[key])}
    if unknown_names := [
        name for name in PLACEHOLDER_PATTERN.findall(text) if name not in valid_names
    ]:
        return (
            f"{key} has the unknown placeholder {{{unknown_names[0]}}}. "
            f"Choose from: {', '.join(sorted(valid_names))}."
        )
    return None


def _flatten_sections(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the TOML `document` by "section.name"."""
    top_level_values = {
        name: value for name, value in document.items() if not isinstance(value, dict)
    }
    return top_level_values | {
        f"{section}.{name}": text
        for section, table in document.items()
        if section not in top_level_values
        for name, text in table.items()
    }


def _read_default_source() -> str:
    directory = files("geobaseline.templates") / "worker" / "texts"
    return "\n".join(
        (directory / f"{name}.toml").read_text(encoding="utf-8") for name in DEFAULT_TEXT_FILES
    )
