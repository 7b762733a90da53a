"""Generate docs/api.md from the signatures and docstrings of the public API."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe

import geobaseline

OUTPUT_PATH = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

`make docs` generates this page from the docstrings. [From Python](python.md) is the introduction.
Names that are not listed here are internal, and can change in any release.
"""
# Section titles, with the dotted paths below `geobaseline` that each section documents.
SECTIONS = {
    "Studies, payments and reports": [*geobaseline.__all__, "status.status"],
    "Tables and text": [
        "corpus.tables.read_items",
        "corpus.tables.write_table",
        "corpus.scrub.scrub_tags",
        "corpus.scrub.scrub_text",
    ],
    "Media": [
        "corpus.media.probe.probe",
        "corpus.media.decode.keyframes",
        "corpus.media.decode.middle_frame",
        "corpus.media.decode.read_sound",
        "corpus.media.prepare.prepare",
        "corpus.media.generate.generate_clip",
    ],
    "Machine systems": [
        "machine.protocol.System",
        "machine.protocol.Prediction",
        "machine.protocol.CannotTrain",
        "corpus.items.ItemView",
        "machine.workspace.Workspace",
    ],
}
# Types that results refer to, but that are not part of the API.
INTERNAL_TYPES = {"PostingSubmission"}
MAX_LINE_LENGTH = 100


def format_parameters(function: griffe.Function) -> Iterator[str]:
    """Yield the parameters of `function` as they appear in its definition."""
    has_star = False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        prefix = ""
        match parameter.kind:
            case griffe.ParameterKind.var_positional:
                prefix, has_star = "*", True
            case griffe.ParameterKind.var_keyword:
                prefix = "**"
            case griffe.ParameterKind.keyword_only if not has_star:
                has_star = True
                yield "*"
        default = f" = {parameter.default}" if parameter.default and not prefix else ""
        yield f"{prefix}{parameter.name}: {parameter.annotation}{default}"


def format_signature(name: str, function: griffe.Function) -> str:
    """Return the signature of `function` under `name`, as a code block."""
    parameters = list(format_parameters(function))
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    signature = f"{name}({', '.join(parameters)}){returns}"
    if len(signature) > MAX_LINE_LENGTH:
        signature = f"{name}(\n{''.join(f'    {text},\n' for text in parameters)}){returns}"
    return f"```python\n{signature}\n```"


def format_docstring(definition: griffe.Object) -> Iterator[str]:
    """Yield the Markdown paragraphs for the Google-style docstring of `definition`."""
    if not definition.docstring:
        return
    options = {"returns_multiple_items": False, "returns_named_value": False, "warnings": False}
    for section in definition.docstring.parse("google", **options):
        title = section.kind.value.capitalize()
        match section:
            case griffe.DocstringSectionText():
                yield section.value
            case griffe.DocstringSectionReturns() | griffe.DocstringSectionYields():
                yield f"{title}: {section.value[0].description}"
            case _:
                lines = [
                    f"- `{getattr(entry, 'name', entry.annotation)}`: {entry.description}"
                    for entry in section.value
                ]
                yield f"{title}:\n\n" + "\n".join(re.sub(r"\s+", " ", line) for line in lines)


def list_fields(definition: griffe.Object) -> list[griffe.Attribute]:
    """Return the public, annotated fields of the class `definition`, inherited ones included."""
    return [
        member
        for member in definition.all_members.values()
        if member.is_attribute and member.annotation and not member.name.startswith("_")
        if "property" not in member.labels
    ]


def format_definition(name: str, definition: griffe.Object, heading: str = "###") -> Iterator[str]:
    """Yield the paragraphs on `definition` and its documented members, under `name`."""
    yield f"{heading} `{name}`"
    function = definition.members.get("__init__", definition)
    if function.is_function and function.lineno:
        yield format_signature(definition.name, function)
    elif definition.is_class and (fields := list_fields(definition)):
        lines = "".join(f"{field.name}: {field.annotation}\n" for field in fields)
        yield f"```python\n{lines}```"
    yield from format_docstring(definition)
    if function is not definition:
        yield from format_docstring(function)
    for member in definition.members.values():
        if member.docstring and not member.name.startswith("_"):
            yield from format_definition(f"{definition.name}.{member.name}", member, "####")


def find_result_types(package: griffe.Module, annotation: object) -> Iterator[griffe.Class]:
    """Yield the classes of `package` that `annotation` names, and those nested in them."""
    if not isinstance(annotation, griffe.Expr):
        return
    for part in annotation.iterate(flat=True):
        root, _, path = getattr(part, "canonical_path", "").partition(".")
        if root != package.name or (definition := package[path]).name in INTERNAL_TYPES:
            continue
        if definition.is_type_alias:
            yield from find_result_types(package, definition.value)
        elif definition.is_class:
            yield definition
            for field in list_fields(definition):
                yield from find_result_types(package, field.annotation)


def generate_reference() -> str:
    """Return the text of docs/api.md."""
    package = griffe.load("geobaseline", search_paths=[OUTPUT_PATH.parents[1]])
    paragraphs = [INTRODUCTION.strip()]
    result_types = {}
    for title, paths in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for path in paths:
            paragraphs += format_definition(f"geobaseline.{path}", package[path])
            if package[path].is_function:
                for result_type in find_result_types(package, package[path].returns):
                    result_types[result_type.canonical_path] = result_type
    paragraphs.append("## Result types")
    for result_type in result_types.values():
        paragraphs += format_definition(result_type.name, result_type)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_reference(), encoding="utf-8")
