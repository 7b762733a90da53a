"""User-facing messages that keep the values they were built from.

Both classes are strings, so they can be printed, compared and serialized like any other. Code that
needs a part of a message, such as its file, reads a field and never parses the text.
"""

from collections.abc import Callable, Iterable
from pathlib import PurePath
from string.templatelib import Template, convert
from typing import Self

type PathFormatter = Callable[[PurePath], str]


class Message(str):
    """The text of a template string, which can be rendered again with its paths abbreviated.

    Interpolate files as `Path` objects: `Message(t"{path} is a copy of {original_path}.")`.
    """

    template: Template

    def __new__(cls, template: Template) -> Self:
        message = super().__new__(cls, render_message(template))
        message.template = template
        return message

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.template,)


class Problem(Message):
    """The reason why a file, or one row of a table, is unusable.

    Its text is `<file>, row <row>: <cause>.`, or `<file>: <cause>.` if there is no row.

    Attributes:
        file: The path of the file.
        cause: What is wrong and how to fix it, without a final period.
        row: The row number as the user sees it, or None if the whole file is affected.
    """

    file: PurePath
    cause: str
    row: int | None

    def __new__(cls, file: PurePath, cause: str | Template, row: int | None = None) -> Self:
        cause = Message(cause) if isinstance(cause, Template) else cause
        location = t"{file}" if row is None else t"{file}, row {row}"
        problem = super().__new__(cls, location + t": {cause}.")
        problem.file, problem.cause, problem.row = file, cause, row
        return problem

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.file, self.cause, self.row)


def join_messages(separator: str, messages: Iterable[str]) -> Message:
    """Join `messages` with `separator` like `str.join`, but keep their templates."""
    template = t""
    for index, message in enumerate(messages):
        template += t"{separator if index else ''}{message}"
    return Message(template)


def render_message(message: str | Template, format_path: PathFormatter = str) -> str:
    """Return `message` as plain text, with `format_path` applied to each interpolated path.

    Nested messages are rendered in the same way. A plain string is returned unchanged.
    """
    template = message.template if isinstance(message, Message) else message
    if isinstance(template, str):
        return template
    parts = []
    for part in template:
        if isinstance(part, str):
            parts.append(part)
            continue
        value = part.value
        if isinstance(value, PurePath):
            value = format_path(value)
        elif isinstance(value, Message | Template):
            value = render_message(value, format_path)
        parts.append(format(convert(value, part.conversion), part.format_spec))
    return "".join(parts)
