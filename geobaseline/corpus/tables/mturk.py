"""Reads Mechanical Turk's batch results, where each row is an assignment with one or more answers.

`Input.video_id_2`, `Answer.lat_2` and `Answer.lon_2` form one answer. The number may be anywhere
in the heading, or absent, and an answer's heading may include a condition: `Answer.lat_audio_2`.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.corpus.tables import ids
from geobaseline.corpus.tables.builder import TableBuilder, convert_to_text, quote_value
from geobaseline.corpus.tables.columns import ANSWER_SCHEMA, make_ambiguous_column_error
from geobaseline.corpus.tables.json_files import decode_json

_MEDIA_HEADING = re.compile(r"(video|photo|image|img|item|clip|media|audio)?(url|link|src)?")
_INPUT_COLUMNS = ("id", "file", "condition")  # Input coordinates are the ground truth.
_ANSWER_COLUMNS = (
    "id",
    "file",
    "condition",
    "lat",
    "lon",
    "position",
    "seconds",
    "cues",
    "comment",
)


class FormField(NamedTuple):
    """A task-specific column: its canonical name, and the item and condition it belongs to."""

    name: str
    item_suffix: str = ""
    condition: str = ""


def is_batch(builder: TableBuilder) -> bool:
    """Return whether the rows of `builder` are MTurk batch results."""
    return "lat" not in builder.frame and any(name.startswith("Answer.") for name in builder.frame)


def unpack_batch(builder: TableBuilder) -> None:
    """Replace each assignment's row in `builder` with a row for each of its answers."""
    if "worker" not in builder.frame:
        raise builder.make_missing_column_error("WorkerId")
    if "Answer.taskAnswers" in builder.frame:
        _expand_task_answers(builder)
    batch = builder.frame[builder.keep_mask].replace("{}", "")  # MTurk's value for an empty field.
    fields = _map_form_fields(builder)
    answer_keys = list(
        dict.fromkeys(field[1:] for field in fields if field.name in ("lat", "position"))
    )
    if not answer_keys:
        raise builder.make_missing_column_error("Answer.lat and Answer.lon")
    is_rejected = builder.get_column("AssignmentStatus").str.lower() == "rejected"
    counted = ~is_rejected & (builder.get_column("Reject") == "")
    if rejected_count := int((~counted).sum()):
        builder.notes.append(
            Message(t"{builder.path}: rejected assignments, not counted: {rejected_count:,}.")
        )
    shared_columns = {
        "worker": batch["worker"],
        "counted": counted[builder.keep_mask].astype("str"),
    }
    if len(answer_keys) == 1 and "WorkTimeInSeconds" in batch:  # It covers the whole assignment.
        shared_columns["seconds"] = batch["WorkTimeInSeconds"]
    answers = [
        pd.DataFrame(shared_columns | _extract_answer(builder, batch, fields, *answer_key))
        for answer_key in answer_keys
    ]
    builder.frame = pd.concat(answers).sort_index(kind="stable").fillna("")
    is_unused = builder.frame["id"] == ""  # The last HIT of a batch may have fewer items.
    for name in ("lat", "lon", "position"):
        is_unused &= builder.get_column(name) == ""
    builder.keep_mask = np.array(~is_unused)


def _extract_answer(
    builder: TableBuilder,
    batch: pd.DataFrame,
    fields: dict[FormField, str],
    item_suffix: str,
    condition: str,
) -> dict[str, pd.Series | str]:
    """Return the columns of `batch` that form the answer for `item_suffix` and `condition`."""
    answer: dict[str, pd.Series | str] = {"condition": condition}
    for name in _ANSWER_COLUMNS:
        candidates = [FormField(name, item_suffix, condition), FormField(name, item_suffix)]
        if name in ("condition", "comment"):
            candidates.append(FormField(name))
        if heading := next((fields[field] for field in candidates if field in fields), None):
            answer[name] = batch[heading]
    if "id" not in answer:
        if not isinstance(files := answer.get("file"), pd.Series):
            raise InputError(
                t"{builder.path} has no column that identifies the item of an answer. "
                t"Rename that column to Input.id{item_suffix}."
            )
        answer["id"] = ids.get_file_stems(files.str.replace(r"[?#].*", "", regex=True))
    return answer


def _map_form_fields(builder: TableBuilder) -> dict[FormField, str]:
    """Map each form field in `builder` to its heading. Ambiguous coordinates are an error."""
    fields: dict[FormField, str] = {}
    for heading in builder.frame:
        if field := _parse_heading(heading):
            first_heading = fields.setdefault(field, heading)
            if first_heading != heading and field.name in ("lat", "lon", "position"):
                raise make_ambiguous_column_error(
                    builder.path, field.name, [first_heading, heading]
                )
    return fields


def _parse_heading(heading: str) -> FormField | None:
    """Parse an `Input.*` or `Answer.*` `heading`, or return None if it is not a known field."""
    source, _, field_name = heading.partition(".")
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", field_name)]
    item_suffix = "_".join(str(int(word)) for word in words if word.isdigit())
    words = [word for word in words if not word.isdigit()]
    if source == "Input":
        joined = "".join(words)
        name = (
            "file"
            if joined and _MEDIA_HEADING.fullmatch(joined)
            else ANSWER_SCHEMA.match_heading(joined)
        )
        return FormField(name, item_suffix) if name in _INPUT_COLUMNS else None
    condition = next((word for word in words if word in CONDITIONS), "")
    words = [word for word in words if word != condition]
    # Field names may have arbitrary prefixes: `q1_lat`, `map.lat`.
    name = ANSWER_SCHEMA.match_heading("".join(words))
    if not name and words:
        last_name = ANSWER_SCHEMA.match_heading(words[-1])
        name = last_name if last_name in ("lat", "lon") else None
    return FormField(name, item_suffix, condition) if name in _ANSWER_COLUMNS else None


def _expand_task_answers(builder: TableBuilder) -> None:
    """Add a column to `builder` for each field in the JSON of `Answer.taskAnswers`."""
    forms = []
    for row_index, cell in enumerate(builder.frame["Answer.taskAnswers"].tolist()):
        try:
            parsed = decode_json(cell or "{}")
            (form,) = parsed if isinstance(parsed, list) else [parsed]
            forms.append(dict(form))
        except ValueError, TypeError, RecursionError:
            builder.reject_row(
                row_index, f"Answer.taskAnswers {quote_value(cell)} is not the JSON of one form"
            )
            forms.append({})
    for name, column in pd.json_normalize(forms).items():
        builder.frame[f"Answer.{name}"] = pd.array(column.map(convert_to_text), dtype="str")
