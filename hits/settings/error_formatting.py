"""Error messages for `study.toml`. Each names the key or line, and suggests a fix.

The patterns that are matched against `error_message` and `error_details` follow the wording of
tomllib and pydantic.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from geobaseline.hits.settings import Settings
from geobaseline.hits.settings.sections import FORWARD_SLASH_HINT, Section

# Hints for a line with invalid syntax, by regular expression. The first match is used.
_SYNTAX_HINTS = {
    r"^\s*\[": "Put a section's name alone on its line, in square brackets: [hits].",
    r"^\s*(//|;)": "A comment begins with #.",
    r"^[^=]*$|^\s*[\w.-]+\s*:": "Write it as key = value, or put # before a comment.",
    r"=\s*(#.*)?$": 'Give it a value ("" for empty text), or delete the line to use the default.',
    r"=[\s\[]*[“”„‘’«]|[“”’»][\s\]]*$": 'Use "straight quotes", not curly ones.',
    r"[\u00a0\u200b\u202f]": "It contains an invisible character. Retype the line.",
    r"\\": f"{FORWARD_SLASH_HINT}.",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#.*)?$": "Write true or false, in lowercase.",
    r"=\s*[$€£]?[-+]?[.,]?\d[^\"']*$": "Write a plain number, such as 1000 or 0.5, without a unit.",
    r"": 'Put text in "straight quotes", and a list in brackets: ["tags", "title"].',
}


def format_syntax_error(text: str, error_message: str) -> str:
    """Format tomllib's `error_message` for the TOML document `text`.

    The result names the line's number and key, but omits its value, which could be a password.
    """
    lines = text.rstrip().split("\n")
    line_match = re.search(r"at line (\d+)", error_message)
    line_number = min(int(line_match[1]), len(lines)) if line_match else len(lines)
    line = lines[line_number - 1]
    if re.search("twice|overwrite", error_message):
        hint = "It is defined twice. Remove one definition."
    elif not line_match and re.match("Unterminated|Unclosed|Expected", error_message):
        return "a quotation mark or a bracket is opened, and is still open where the file ends."
    else:
        hint = next(hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line))
    key_match = re.match(r"\s*(\[[\w.-]+\]|[\w.-]+(?=\s*[=:]))", line)
    return f"line {line_number}{f' ({key_match[1]})' if key_match else ''} cannot be read. {hint}"


def format_validation_error(error_details: Mapping[str, Any]) -> str:
    """Format `error_details`, an element of pydantic's `ValidationError.errors()`."""
    key_path = [part for part in error_details["loc"] if isinstance(part, str)]
    key = ".".join(key_path)
    cause = error_details["msg"].removeprefix("Value error, ").replace("a valid tuple", "a [list]")
    match error_details["type"]:
        case "extra_forbidden":
            return f"there is no setting '{key}'. {_suggest_key(key_path)}"
        case "value_error":
            return f"{key}: {cause}."
        case "model_type":
            return f"{key} is a section. Write [{key}] on a line, and its settings below it."
        case "string_pattern_mismatch":
            section = dict(_iterate_sections(Settings()))[tuple(key_path[:-1])]
            cause = type(section).model_fields[key_path[-1]].description or cause
        case "string_type":
            cause = 'Put text in "straight quotes"'
        case "too_short":
            cause = "It cannot be empty"
    cause = re.sub("^Input", "It", " ".join(cause.split())).strip(".")
    return f"{key} cannot be {error_details['input']!r}. {cause}."


def _iterate_sections(
    section: Section, key_path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Section]]:
    """Yield `section` and its subsections, each with its path, starting from `key_path`."""
    yield key_path, section
    for name, value in section:
        if isinstance(value, Section):
            yield from _iterate_sections(value, (*key_path, name))


def _suggest_key(key_path: Sequence[str]) -> str:
    """Suggest a fix for the unknown `key_path`: the correct section, or the closest spelling."""
    keys_by_section = {
        section_path: list(type(section).model_fields)
        for section_path, section in _iterate_sections(Settings())
    }
    unknown_key = key_path[-1].lower().replace("-", "_")
    sibling_keys = keys_by_section.get(tuple(key_path[:-1]), [])
    matching_sections = [
        f"[{'.'.join(section_path)}]"
        for section_path, names in keys_by_section.items()
        if section_path and unknown_key in names
    ]
    if matching_sections and unknown_key not in sibling_keys:
        return f"It belongs under {' or '.join(matching_sections)}."
    if close_matches := difflib.get_close_matches(unknown_key, sibling_keys, n=1, cutoff=0.5):
        return f"Did you mean '{close_matches[0]}'?"
    return f"Choose from: {', '.join(sibling_keys)}."
