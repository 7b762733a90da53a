"""Tests that malformed, oversized and out-of-order requests get a 4xx and change nothing."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.studies import dump_tables, read_study_answers

VALID_ANSWER = {"assignment": 1, "step": 1, "lat": 10.0, "lon": 20.0}
INVALID_BODIES = [
    b"",
    b"not json",
    b"\xff\xfe",
    b"[]",
    b"null",
    b"[" * 50_000,
    b" " * 200_000 + json.dumps(VALID_ANSWER).encode(),
    b'{"assignment": 1, "step": 1, "lat": 1e999, "lon": 0}',
    *(
        json.dumps(VALID_ANSWER | change).encode()
        for change in [
            {"lat": float("nan")},
            {"lon": float("inf")},
            {"lat": 90.01},
            {"lon": 1e300},
            {"lat": "10"},
            {"lat": True},
            {"lat": None},
            {"seconds": -1},
            {"played": 2},
            {"cues": ["tags"]},  # Not offered before the text is shown.
            {"cues": ["invented"]},
            {"searches": ["x" * 201]},
            {"searches": ["\ud800"]},
            {"extra": 1},
            {"step": 2},  # Not reached.
            {"step": 0},  # Already has a different answer.
            {"step": -1},
            {"step": 10**30},
            {"assignment": 2},  # Another worker's.
            {"assignment": 99},
        ]
    ),
]


@pytest.fixture
def worker(database_backend, main_round_factory):
    """A worker at the second step of assignment 1."""
    crowd = main_round_factory()
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.submit_answer(1, 2)
    crowd.create_worker().start_assignment()
    worker.study = crowd.study
    return worker


def test_answer_route_rejects_invalid_bodies(worker):
    before = dump_tables(worker.study)

    for body in INVALID_BODIES:
        response = worker.http.post(f"/w/{worker.token}/answer", data=body)
        assert 400 <= response.status_code < 500, body[:100]

    assert dump_tables(worker.study) == before
    assert worker.post("answer", **VALID_ANSWER)["step"]["number"] == 2


def test_worker_routes_reject_invalid_requests(worker):
    before, worker_path = dump_tables(worker.study), f"/w/{worker.token}"

    responses = [
        worker.http.post(f"{worker_path}/comment", json={"assignment": 1, "comment": "Too early."}),
        worker.http.post(
            f"{worker_path}/incident", json={"assignment": 1, "step": 1, "kind": "bored"}
        ),
        worker.http.post(
            f"{worker_path}/incident", json={"assignment": 1, "step": 5, "kind": "declined"}
        ),
        worker.http.get(f"{worker_path}/answer"),
        worker.http.get(f"{worker_path}/media/..%2Fstudy.sqlite"),
        worker.http.get(f"{worker_path}/media/%00"),
        worker.http.post("/w/nobody/answer", json=VALID_ANSWER),
        worker.http.post("/w/%00/claim", json={}),
        worker.http.post("/join/%00", json={}),
    ]

    assert [400 <= response.status_code < 500 for response in responses] == [True] * len(responses)
    assert dump_tables(worker.study) == before


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    route=st.sampled_from(["answer", "incident", "comment", "background", "consent"]),
    body=st.dictionaries(
        st.sampled_from([*VALID_ANSWER, "cues", "searches", "kind", "comment", "seconds"]),
        st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3),
    ),
)
def test_arbitrary_json_causes_no_server_error(worker, route, body):
    response = worker.http.post(f"/w/{worker.token}/{route}", data=json.dumps(body))
    assert response.status_code < 500


def test_answer_route_wraps_longitude(worker):
    worker.submit_answer(0, 399.375)
    assert read_study_answers(worker.study)["lon"].iloc[-1] == 39.375


def test_answer_route_caps_seconds_at_elapsed_time(worker, clock):
    clock.advance(seconds=20)
    worker.submit_answer(0, 0, seconds=500)
    clock.advance(seconds=20)
    worker.submit_answer(0, 0, seconds=12)
    assert read_study_answers(worker.study)["seconds"].tolist()[1:] == [20, 12]
