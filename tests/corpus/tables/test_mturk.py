"""Tests of batch results in the layout exported by Mechanical Turk's Requester website."""

import csv
import json

import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import read_answers
from tests.support.tables import get_rows

COMMON_HEADINGS = [
    "HITId",
    "Title",
    "AssignmentId",
    "WorkerId",
    "AssignmentStatus",
    "WorkTimeInSeconds",
]


def write_batch_file(directory, task_columns, *assignments):
    """Write `assignments` to `directory`. As in real exports, rows omit the last two cells."""
    path = directory / "Batch_1_batch_results.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow([*COMMON_HEADINGS, *task_columns.split(), "Approve", "Reject"])
        for worker, status, *cells in assignments:
            writer.writerow(["H1", "Where is it?", "A1", worker, status, "90", *cells])
    return path


def test_read_answers_parses_one_item_per_assignment(tmp_path):
    path = write_batch_file(
        tmp_path,
        "Input.video_url Input.lat Input.lon Answer.comment Answer.latitude Answer.longitude",
        ["W1", "Approved", "https://x.org/v/006.mp4?a=1", "9", "9", "{}", "48.85", "2.35"],
        ["W2", "Rejected", "https://x.org/v/006.mp4", "9", "9", "Hard", "1", "2"],
        ["W3", "", "https://x.org/v/006.mp4", "9", "9", "{}", "{}", "{}"],
        ["W1", "Submitted", "https://x.org/v/006.mp4", "9", "9", "", "3", "4"],
    )
    table = read_answers(path)
    assert get_rows(table, "id", "worker", "lat", "condition", "seconds", "counted", "comment") == [
        ("006", "W1", 48.85, "av", 90, True, ""),
        ("006", "W2", 1, "av", 90, False, "Hard"),
        ("006", "W1", 3, "av", 90, False, ""),
    ]
    assert table.without_position == 1
    assert len(table.notes) == 2


def test_read_answers_unpacks_multiple_items_and_conditions(tmp_path):
    path = write_batch_file(
        tmp_path,
        "Input.id1 Input.id2 Answer.audio_lat_1 Answer.audio_lng_1 Answer.lat1 Answer.lng1 "
        "Answer.2-lat Answer.2-lng",
        ["W1", "Approved", "a", "b", "1", "2", "3", "4", "5", "6"],
        ["W1", "Approved", "c", "", "oops", "2", "7", "8", "", ""],
    )
    table = read_answers(path)
    assert list(table.frame[["id", "condition", "lat", "lon"]].itertuples(name=None)) == [
        (2, "a", "audio", 1, 2),
        (2, "a", "av", 3, 4),
        (2, "b", "av", 5, 6),
        (3, "c", "av", 7, 8),
    ]
    assert table.frame["seconds"].isna().all()
    assert table.problems == [f"{path}, row 3: lat 'oops' is not a number of degrees."]


def test_read_answers_expands_task_answers_json(tmp_path):
    form = json.dumps([{"marker": {"lat": 48.85, "lng": 2.35}}])
    path = write_batch_file(
        tmp_path,
        "Input.id Input.condition Answer.taskAnswers",
        ["W1", "Approved", "a", "avt", form],
        ["W2", "Approved", "a", "avt", "[{"],
    )
    table = read_answers(path)
    assert table.frame.loc[2, ["lat", "lon", "condition"]].tolist() == [48.85, 2.35, "avt"]
    assert "row 3: Answer.taskAnswers" in table.problems[0]


def test_read_answers_parses_coordinate_pair_field(tmp_path):
    path = write_batch_file(
        tmp_path, "Input.id Answer.location", ["W1", "Approved", "a", "(48.85, 2.35)"]
    )
    assert get_rows(read_answers(path), "lat", "lon") == [(48.85, 2.35)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("Input.id Input.lat Answer.url", "no Answer.lat and Answer.lon"),
        ("Input.name Answer.lat Answer.lon", "Rename that column to Input.id"),
        ("Answer.id Input.id Answer.lat", "no longitude"),
        ("Input.id Answer.first_lat Answer.final_lat", "could each be lat"),
    ],
)
def test_read_answers_rejects_batch_with_invalid_columns(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_answers(write_batch_file(tmp_path, columns, ["W1", "Approved", "a", "1", "2"]))
