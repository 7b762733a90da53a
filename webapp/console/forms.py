"""The WTForms base class and field types that validate the console's forms and query strings.

A field's error message completes the phrase "expected ...".
"""

import re
from collections.abc import Collection, Sequence
from typing import Any, Self

from flask import request
from werkzeug.datastructures import MultiDict
from wtforms import Form, IntegerField, SelectField, SelectMultipleField, StringField
from wtforms.validators import InputRequired

from geobaseline.core.errors import InputError

MAX_INTEGER = 2**31 - 1  # The range of PostgreSQL's INTEGER.
ID_CONVERTER = f"int(max={MAX_INTEGER})"  # The URL converter for a primary key.
EXPECTED_INTEGER = f"a whole number from 0 to {MAX_INTEGER}"
MAX_QUOTED_LENGTH = 50  # Characters of an invalid value that an error message repeats.


class ConsoleForm(Form):
    """The values of a request. `authentication.require_csrf_token` checks the CSRF token."""

    @classmethod
    def parse_request(cls) -> Self:
        """Return the validated form, filled from the request's query string and body.

        Values are stripped of surrounding whitespace and of NUL, which PostgreSQL rejects. An
        empty value counts as absent.

        Raises:
            InputError: A value is invalid. The message names the first such field.
        """
        form_data = MultiDict(
            (name, value)
            for name in request.values
            for raw_value in request.values.getlist(name)
            if (value := raw_value.replace("\0", "").strip())
        )
        form = cls(form_data)
        if not form.validate():
            field = next(field for field in form if field.errors)
            raw_input = ", ".join(field.raw_data)[:MAX_QUOTED_LENGTH]
            raise InputError(f"Invalid {field.name} {raw_input!r}: expected {field.errors[0]}.")
        return form


class TextField(StringField):
    """A string that is "" if absent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(default="", **options)


class ChoiceField(SelectField):
    """One of `choices`, and the first of them if absent."""

    def __init__(self, choices: Collection[str], **options: Any) -> None:
        super().__init__(
            choices=list(choices),
            default=next(iter(choices)),
            invalid_choice_message=f"one of: {', '.join(filter(None, choices))}",
            **options,
        )


class WholeNumberField(IntegerField):
    """An integer from 0 to `MAX_INTEGER`. If absent, it is `default`, or an error if `required`."""

    def __init__(self, *, required: bool = False, **options: Any) -> None:
        validators = [InputRequired(EXPECTED_INTEGER)] if required else []
        super().__init__(validators=validators, **options)

    def process_formdata(self, valuelist: Sequence[str]) -> None:
        """Parse the first value of `valuelist`, if there is one."""
        if valuelist:
            self.data = _parse_whole_number(valuelist[0])


class KeyListField(SelectMultipleField):
    """The primary keys of the checked rows of a table."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            coerce=_parse_whole_number,
            validate_choice=False,
            invalid_value_message=EXPECTED_INTEGER,
            **options,
        )


class PageForm(ConsoleForm):
    """The 1-based page number of a paginated list."""

    page = WholeNumberField(default=1)


def _parse_whole_number(raw_value: str) -> int:
    # WTForms' NumberRange raises OverflowError for an integer that exceeds the range of a float.
    if not re.fullmatch(r"[0-9]{1,10}", raw_value) or int(raw_value) > MAX_INTEGER:
        raise ValueError(EXPECTED_INTEGER)
    return int(raw_value)
