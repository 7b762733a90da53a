"""Tests of every route in the URL map: the console requires a session and a CSRF token."""

import pytest

from geobaseline.monitoring.item_catalog import find_item
from tests.support.console import AJAX_HEADERS, extract_csrf_token
from tests.support.studies import dump_tables

pytestmark = pytest.mark.console

SIGN_IN_ENDPOINTS = {"console.authentication.show_sign_in", "console.authentication.sign_in"}


def list_console_requests(injection):
    """Yield a method and a valid URL for each protected route of the study in `injection`."""
    default_values = {
        "item_key": 4,
        "worker_id": 1,
        "batch_id": "0" * 16,
        "offset": 0,
        "section": "study",
    }
    values_by_blueprint = {
        "items": {"name": find_item(injection.study, 4).picture},
        "rounds": {"kind": "main"},
        "jobs": {"kind": "report"},
        "money": {"name": "sheet.csv"},
    }
    url_adapter = injection.console.app.url_map.bind("localhost")
    for rule in url_adapter.map.iter_rules():
        is_console = rule.endpoint.startswith("console.")
        assert is_console == rule.rule.startswith("/console")
        assert is_console or rule.endpoint.startswith(("worker_", "static", "home"))
        if is_console and rule.endpoint not in SIGN_IN_ENDPOINTS:
            name = "answers.csv" if "export" in rule.rule else "summary.json"
            url_values = (
                {"name": name}
                | default_values
                | values_by_blueprint.get(rule.endpoint.split(".")[1], {})
            )
            arguments = {key: url_values[key] for key in rule.arguments}
            for method in rule.methods:
                yield method, url_adapter.build(rule.endpoint, arguments, method=method)


def get_anonymous_headers(injection, http):
    return {}


def get_worker_headers(injection, http):
    """Submit the worker token of `injection` wherever `http` could, and return it as a header."""
    assert http.get(f"/w/{injection.token}/state").status_code == 200
    http.get("/console/sign-in", query_string={"ticket": injection.token})
    http.set_cookie(injection.console.app.config["SESSION_COOKIE_NAME"], injection.token)
    token = extract_csrf_token(http.get("/console/sign-in"))
    http.post("/console/sign-in", data={"secret": injection.token, "csrf_token": token})
    return {"Authorization": f"Bearer {injection.token}"}


@pytest.mark.parametrize("get_headers", [get_anonymous_headers, get_worker_headers])
def test_every_route_requires_sign_in(injection, get_headers):
    http, before = injection.console.app.test_client(), dump_tables(injection.study)
    headers = get_headers(injection, http) | {
        "X-CSRF-Token": extract_csrf_token(http.get("/console/sign-in"))
    }
    console_requests = list(list_console_requests(injection))

    for method, url in console_requests:
        response = http.open(url, method=method, headers=headers)
        if method in ("GET", "HEAD"):
            assert response.location.startswith("/console/sign-in?"), url
        else:
            assert response.status_code == 403, url
        assert "injected" not in response.text
        assert http.open(url, method=method, headers=headers | AJAX_HEADERS).status_code == 403

    assert len(console_requests) > 100
    assert dump_tables(injection.study) == before


def test_every_write_requires_csrf_token(injection):
    console, before = injection.console, dump_tables(injection.study)
    foreign_token = extract_csrf_token(console.app.test_client().get("/console/sign-in"))

    for method, url in list_console_requests(injection):
        for token in ("", foreign_token) if method in ("POST", "PUT") else ():
            response = console.http.open(url, method=method, headers={"X-CSRF-Token": token})
            assert response.status_code == 403, url

    assert dump_tables(injection.study) == before


def test_get_requests_change_nothing_and_forbid_framing_and_caching(injection):
    before, success_count = dump_tables(injection.study), 0

    for method, url in list_console_requests(injection):
        if method == "GET":
            response = injection.console.get(url.removeprefix("/console/"))
            policy = response.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy, url
            assert "unsafe" not in policy
            assert response.headers["Cache-Control"] == "no-store"
            assert response.status_code < 500
            success_count += response.status_code == 200

    assert success_count > 20
    assert dump_tables(injection.study) == before


def test_report_media_require_sign_in(injection):
    (clip,) = (injection.study.folder / "report" / "media").glob("*.mp4")
    url = f"report/media/{clip.name}"

    assert injection.console.get(url).data == clip.read_bytes()
    assert injection.console.app.test_client().get(f"/console/{url}").status_code == 303


@pytest.mark.parametrize(
    "path",
    [
        "report/../secret.key",
        "report/media/../../secret.key",
        "report/%2e%2e/secret.key",
        "export/..%2fsecret.key",
        "items/4/media/..%2fsecret.key",
        "money/sheets/..%2fsecret.key",
    ],
)
def test_file_routes_reject_path_traversal(injection, path):
    assert injection.console.get(path).status_code == 404


def test_worker_pages_set_no_cookie(injection):
    for http in (injection.console.http, injection.console.app.test_client()):
        for page in ("", "state"):
            headers = http.get(f"/w/{injection.token}/{page}").headers
            assert "Set-Cookie" not in headers and "Cookie" not in headers.get("Vary", "")
