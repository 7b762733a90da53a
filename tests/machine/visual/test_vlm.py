import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from werkzeug import Response

from geobaseline.analysis.runs import run_on_worker_steps
from geobaseline.core.errors import InputError
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.machine.protocol import CannotTrain, Prediction
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual import chat
from geobaseline.machine.visual.vlm import parse_prediction
from geobaseline.machine.workspace import Workspace
from tests.support.fake_chat_server import (
    PARIS_JSON,
    FakeChatServer,
    make_completion_response,
    make_error_response,
)
from tests.support.loopback import serve_wsgi_app
from tests.support.training import make_training_frame

PARIS_PREDICTION = Prediction(48.858, 2.294, 3, "The Eiffel Tower")


@pytest.fixture
def fake_server(monkeypatch):
    monkeypatch.delenv(chat.API_KEY_VARIABLE, raising=False)
    monkeypatch.setattr(chat, "INITIAL_BACKOFF_SECONDS", 0)
    server = FakeChatServer()
    with serve_wsgi_app(server) as url:
        server.url = f"{url}/v1"
        yield server


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "cache")


@pytest.fixture
def make_queries(tmp_path):
    def write_queries(count):
        paths = [tmp_path / f"photo{index}.png" for index in range(count)]
        for index, path in enumerate(paths):
            Image.new("RGB", (64, 48), (index, 90, 200)).save(path)
        return [ItemView(picture=str(path)) for path in paths]

    return write_queries


@pytest.fixture
def run_vlm(fake_server, workspace):
    """A function that fits and runs a new `vlm` instance, as a separate command would."""

    def fit_and_predict(queries, **options):
        system = create_system("vlm", {"endpoint": fake_server.url, "parallel": 1} | options)
        fit_and_predict.metadata = system.fit(make_training_frame(), workspace)
        return system.predict(queries, workspace)

    return fit_and_predict


def test_vlm_requires_endpoint(workspace):
    with pytest.raises(CannotTrain, match="`endpoint`"):
        create_system("vlm").fit(make_training_frame(), workspace)


def test_vlm_sends_model_name_and_api_key(run_vlm, fake_server, make_queries, monkeypatch):
    monkeypatch.setenv(chat.API_KEY_VARIABLE, "sk-secret\n")
    queries = [*make_queries(1), ItemView(tags=("rome",))]
    assert run_vlm(queries, model="my-model") == [PARIS_PREDICTION, None]
    (request,) = fake_server.requests
    assert request.headers["Authorization"] == "Bearer sk-secret"
    assert request.json["model"] == run_vlm.metadata["pretrained"] == "my-model"


def test_vlm_ignores_netrc_credentials(run_vlm, fake_server, make_queries, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    run_vlm(make_queries(1))
    assert "Authorization" not in fake_server.requests[0].headers


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions", "/chat/completions?version=2"])
def test_vlm_accepts_base_or_full_endpoint_url(run_vlm, fake_server, make_queries, suffix):
    assert run_vlm(make_queries(1), endpoint=fake_server.url + suffix) == [PARIS_PREDICTION]


@pytest.mark.parametrize(
    "endpoint",
    ["localhost:8000", "http://[", "http://me:secret@127.0.0.1/v1", "http://127.0.0.1/?key=secret"],
)
def test_vlm_rejects_invalid_endpoint_without_echoing_secret(run_vlm, endpoint):
    with pytest.raises(CannotTrain, match="must be a URL") as raised:
        run_vlm([], endpoint=endpoint)
    assert "secret" not in str(raised.value)


def test_vlm_strips_image_metadata(run_vlm, fake_server, tmp_path):
    path = tmp_path / "holiday-in-lisbon.jpg"
    exif = Image.Exif()
    exif[0x010E] = "lisbon"
    Image.new("RGB", (3000, 2000), "red").save(path, exif=exif, comment="lisbon", xmp=b"lisbon")
    run_vlm([ItemView(picture=str(path))])
    assert b"lisbon" not in fake_server.requests[0].data + fake_server.get_jpegs()[0]
    assert fake_server.get_images()[0].size == (1024, 683)


def test_vlm_samples_frames_from_video(run_vlm, fake_server, tmp_path):
    generate_clip(tmp_path / "clip.mp4", sign="", seed=1, seconds=9, size=(96, 54))
    run_vlm([ItemView(picture=str(tmp_path / "clip.mp4"))], frames=3)
    assert len(set(fake_server.get_jpegs())) == 3


def test_vlm_sends_scrubbed_text_only_under_avt(fake_server, workspace, make_queries):
    item = {"id": "a", "picture": make_queries(1)[0].picture, "tags": "tram,geo:lat=38.7123"}
    system = create_system("vlm", {"endpoint": fake_server.url})
    predictions, _ = run_on_worker_steps(
        "vlm", system, pd.DataFrame([item]), make_training_frame(), workspace, text=["tags"]
    )
    assert predictions["condition"].tolist() == ["av", "avt"]
    (without_text,) = fake_server.get_content_parts("text", 0)
    (with_text,) = fake_server.get_content_parts("text", 1)
    assert "tram" not in without_text
    assert "tram" in with_text
    assert "38.7" not in with_text


def test_fusion_sends_only_queries_and_shares_response_cache(
    run_vlm, fake_server, workspace, make_queries
):
    query, *training_views = make_queries(7)
    training = make_training_frame(
        {"lat": 9, "lon": 9, "picture": item_view.picture} for item_view in training_views
    )
    options = {"cues": "vlm,visual-nn", "cue_options": {"vlm": {"endpoint": fake_server.url}}}
    fusion = create_system("fusion", options)
    fusion.fit(training, workspace)
    assert "vlm" in fusion.predict([query], workspace)[0].evidence
    assert run_vlm([query]) == [PARIS_PREDICTION]
    assert len(fake_server.requests) == 1


def test_vlm_caches_responses_by_content_and_model(run_vlm, fake_server, make_queries, tmp_path):
    (photo,) = make_queries(1)
    copy = ItemView(picture=str(shutil.copy(photo.picture, tmp_path / "copy.png")))
    assert run_vlm([photo, copy]) == run_vlm([copy, photo]) == [PARIS_PREDICTION, PARIS_PREDICTION]
    assert len(fake_server.requests) == 1
    run_vlm([photo], model="another")
    assert len(fake_server.requests) == 2


def test_max_requests_applies_across_threads_and_runs(run_vlm, fake_server, make_queries, caplog):
    queries = make_queries(12)
    for _ in range(2):
        assert run_vlm(queries, max_requests=5, parallel=4).count(PARIS_PREDICTION) == 5
        assert len(fake_server.requests) == 5
    assert run_vlm.metadata["questions_unanswered"] == 7
    assert "max_requests=5" in caplog.text
    assert run_vlm(queries, max_requests=12) == [PARIS_PREDICTION] * 12
    assert len(fake_server.requests) == 12


def test_max_requests_counts_retries(run_vlm, fake_server, make_queries):
    fake_server.default_response = make_error_response(429)
    with pytest.raises(CannotTrain, match="max_requests=3"):
        run_vlm(make_queries(2), max_requests=3)
    assert len(fake_server.requests) == 3


def test_vlm_honours_retry_after_header(run_vlm, fake_server, make_queries, monkeypatch):
    delays = []
    monkeypatch.setattr(chat, "sleep", delays.append)
    fake_server.queued_responses = [
        make_error_response(429, Retry_After="7"),
        make_error_response(503),
        make_error_response(429, Retry_After="0.5"),
    ]
    assert run_vlm(make_queries(1)) == [PARIS_PREDICTION]
    assert delays == [7, 0, 0]


def test_vlm_backs_off_exponentially_up_to_max_attempts(
    run_vlm, fake_server, make_queries, monkeypatch
):
    delays = []
    monkeypatch.setattr(chat, "sleep", delays.append)
    monkeypatch.setattr(chat, "INITIAL_BACKOFF_SECONDS", 1)
    fake_server.queued_responses = [make_error_response(503)] * chat.MAX_ATTEMPTS
    assert run_vlm(make_queries(2)) == [None, PARIS_PREDICTION]
    assert delays == [1, 2, 4]


def test_vlm_stops_after_consecutive_failures(run_vlm, fake_server, make_queries):
    fake_server.default_response = make_error_response(429, "Out of credit", Retry_After="86400")
    with pytest.raises(CannotTrain, match=r"429.*Out of credit"):
        run_vlm(make_queries(30))
    assert len(fake_server.requests) == chat.MAX_CONSECUTIVE_FAILURES


def test_vlm_caches_refusals_and_unparsable_responses(run_vlm, fake_server, make_queries):
    fake_server.queued_responses = [
        make_completion_response(None, refusal="I can't help with locating people."),
        make_completion_response("Somewhere in Europe, I suppose."),
        make_completion_response('{"lat": 48.8, "lon":'),
        make_completion_response([{"type": "text", "text": PARIS_JSON}]),
    ]
    for _ in range(2):
        assert run_vlm(make_queries(4)) == [None, None, None, PARIS_PREDICTION]
    assert len(fake_server.requests) == 4
    assert run_vlm.metadata["replies_without_a_position"] == 3


@pytest.mark.parametrize(
    "malformed_response",
    [
        Response("<html>Gateway</html>"),
        Response('{"choices": []}'),
        Response('{"choices": [{"message": {"content": 5}}]}'),
        Response("[" * 100_000),
        make_completion_response("x" * 2 * chat.MAX_RESPONSE_BYTES),
        make_error_response(400, "Blocked by the content filter"),
    ],
)
def test_vlm_retries_malformed_response_on_next_run(
    run_vlm, fake_server, make_queries, malformed_response
):
    fake_server.queued_responses = [malformed_response]
    assert run_vlm(make_queries(2)) == [None, PARIS_PREDICTION]
    assert run_vlm(make_queries(2)) == [PARIS_PREDICTION, PARIS_PREDICTION]


def test_vlm_stops_on_401_and_redacts_api_key(run_vlm, fake_server, make_queries, monkeypatch):
    monkeypatch.setenv(chat.API_KEY_VARIABLE, "sk-secret")
    fake_server.default_response = make_error_response(401, "Incorrect key: sk-secret")
    with pytest.raises(CannotTrain, match=chat.API_KEY_VARIABLE) as raised:
        run_vlm(make_queries(5))
    assert "sk-secret" not in str(raised.value)
    assert len(fake_server.requests) == 1


def test_vlm_does_not_follow_redirects(run_vlm, fake_server, make_queries):
    fake_server.default_response = make_error_response(307, Location=f"{fake_server.url}/elsewhere")
    with pytest.raises(CannotTrain, match="307"):
        run_vlm(make_queries(1))
    assert len(fake_server.requests) == 1


def test_vlm_reports_dropped_connection(run_vlm, make_queries):
    def drop_connection(environ, start_response):
        start_response("200 OK", [("Content-Length", "100")])
        environ["werkzeug.socket"].shutdown(2)
        return []

    with (
        serve_wsgi_app(drop_connection) as url,
        pytest.raises(CannotTrain, match="did not respond"),
    ):
        run_vlm(make_queries(1), endpoint=url)


def test_vlm_reports_corrupt_file_before_any_request(run_vlm, fake_server, make_queries, tmp_path):
    (tmp_path / "corrupt.mp4").write_bytes(b"not a video")
    with pytest.raises(InputError, match=r"corrupt\.mp4"):
        run_vlm([*make_queries(1), ItemView(picture=str(tmp_path / "corrupt.mp4"))])
    assert not fake_server.requests


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (f"Sure!\n```json\n{PARIS_JSON}\n```", PARIS_PREDICTION),
        (f'<think>{{"lat": 1, "lon": 2}}? No.</think> {PARIS_JSON}', PARIS_PREDICTION),
        ('{"latitude": "-33.9", "lng": 151.2}', Prediction(-33.9, 151.2)),
        ('{"lat": 5, "lon": 6, "radius_km": "a few", "reason": 3}', Prediction(5, 6)),
        ('{"lat": 151.2, "lon": -33.9}', None),
        ('{"lat": NaN, "lon": 3}', None),
        ('{"lat": null, "lon": null}', None),
        ('{"lat": 0, "lon": 0}', None),
    ],
)
def test_parse_prediction_handles_common_formats(response, expected):
    assert parse_prediction(response) == expected


@given(st.text(), st.floats(), st.floats(), st.floats(), st.text())
def test_parse_prediction_returns_valid_coordinates_or_none(prose, lat, lon, radius, reason):
    location = {"lat": lat, "lon": lon, "radius_km": radius, "reason": reason}
    if prediction := parse_prediction(prose + json.dumps(location)):
        assert abs(prediction.lat) <= 90
        assert abs(prediction.lon) <= 180
        assert prediction.radius_km is None or prediction.radius_km > 0
        assert "\n" not in prediction.evidence
