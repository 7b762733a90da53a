import copy
import json
import pickle
from pathlib import Path

import pytest

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message, Problem, join_messages, render_message

TABLE_PATH, MEDIA_PATH = Path("/data/items.csv"), Path("/data/a.jpg")
NESTED_PROBLEM = Problem(TABLE_PATH, t"{MEDIA_PATH}: no such file", row=2)


def get_file_name(path):
    return path.name


def test_message_equals_formatted_string():
    message = Message(t"{TABLE_PATH} has {1200:,} rows of {'id'!r}.")
    assert message == f"{TABLE_PATH} has 1,200 rows of 'id'."
    assert json.loads(json.dumps(message)) == message


def test_problem_exposes_file_row_and_cause():
    problem = Problem(TABLE_PATH, "id is empty", row=0)
    assert (problem.file, problem.row, problem.cause) == (TABLE_PATH, 0, "id is empty")
    assert problem == f"{TABLE_PATH}, row 0: id is empty."
    assert Problem(TABLE_PATH, "no such file") == f"{TABLE_PATH}: no such file."


def test_render_message_formats_nested_paths_and_preserves_other_text():
    message = join_messages("\n", [NESTED_PROBLEM, "/data/b.jpg"])
    expected = "items.csv, row 2: a.jpg: no such file.\n/data/b.jpg"
    assert render_message(message, get_file_name) == expected


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_input_error_preserves_problem_when_copied(clone):
    error = clone(InputError(NESTED_PROBLEM))
    assert str(error) == NESTED_PROBLEM
    assert error.message.row == 2
    assert render_message(error.message, get_file_name) == "items.csv, row 2: a.jpg: no such file."
