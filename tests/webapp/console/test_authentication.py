"""Tests of signing in to the console, and of its rate limit and cookies."""

import pytest

from geobaseline.core.errors import InputError
from geobaseline.webapp.console import build_sign_in_url
from geobaseline.webapp.console.authentication import MAX_FAILED_ATTEMPTS
from geobaseline.webapp.factory import create_app
from tests.support.console import extract_csrf_token
from tests.support.rate_limits import patch_rate_limit_clock

pytestmark = pytest.mark.console


@pytest.fixture
def app(study):
    return create_app(study)


def sign_in(http, secret, headers=None, **form):
    form |= {"secret": secret, "csrf_token": extract_csrf_token(http.get("/console/sign-in"))}
    return http.post("/console/sign-in", data=form, headers=headers)


def sign_out(http):
    http.post("/console/sign-out", data={"csrf_token": extract_csrf_token(http.get("/console/"))})


def is_signed_in(http):
    return http.get("/console/").status_code == 200


def test_secret_starts_session_until_sign_out(study, app):
    http = app.test_client()

    assert sign_in(http, f" {study.secret}\n", next="/console/items/").location == "/console/items/"
    assert is_signed_in(http)
    sign_out(http)
    assert not is_signed_in(http)


@pytest.mark.parametrize("wrong_secret", ["", "admin", "geobaseline", "pässword"])
def test_sign_in_rejects_default_passwords(app, wrong_secret):
    http = app.test_client()

    assert sign_in(http, wrong_secret).status_code == 403
    assert not is_signed_in(http)


def test_sign_in_rejects_credentials_of_other_study(study, app, study_factory):
    other_study = study_factory()
    other_client = create_app(other_study).test_client()
    other_client.get(build_sign_in_url(other_study, ""))
    cookie = other_client.get_cookie(
        other_client.application.config["SESSION_COOKIE_NAME"], path="/console"
    )
    http = app.test_client()

    assert http.get(build_sign_in_url(other_study, "")).status_code == 403
    assert sign_in(http, other_study.secret).status_code == 403
    http.set_cookie(app.config["SESSION_COOKIE_NAME"], cookie.value, path="/console")
    assert not is_signed_in(http)


def test_sign_in_url_expires_after_one_hour_and_omits_secret(study, app, clock):
    link = build_sign_in_url(study, "", "report")
    early_client, late_client = app.test_client(), app.test_client()

    clock.advance(minutes=59)
    assert early_client.get(link).location == "/console/report/index.html"
    clock.advance(minutes=2)
    assert "over an hour old" in late_client.get(link).text

    assert is_signed_in(early_client) and not is_signed_in(late_client)
    assert study.secret not in link


def test_sign_in_rate_limit_applies_to_correct_secret(study, app, clock, monkeypatch):
    patch_rate_limit_clock(monkeypatch, clock)
    statuses = [
        sign_in(app.test_client(), "guess").status_code for _ in range(MAX_FAILED_ATTEMPTS + 1)
    ]

    assert statuses == [403] * MAX_FAILED_ATTEMPTS + [429]
    assert sign_in(app.test_client(), study.secret).status_code == 429
    clock.advance(minutes=4, seconds=59)
    assert sign_in(app.test_client(), study.secret).status_code == 429
    clock.advance(seconds=2)
    assert sign_in(app.test_client(), study.secret).status_code == 303


def test_sign_in_rate_limit_ignores_successful_attempts(study, app):
    for _ in range(MAX_FAILED_ATTEMPTS + 1):
        assert sign_in(app.test_client(), study.secret).status_code == 303


def test_csrf_check_allows_https_proxy_that_rewrites_host(study, app):
    http = app.test_client()
    form_data = {
        "secret": study.secret,
        "csrf_token": extract_csrf_token(http.get("/console/sign-in")),
    }

    response = http.post(
        "https://localhost/console/sign-in",
        data=form_data,
        headers={"Referer": "https://study.test/"},
    )

    assert response.status_code == 303


def test_sign_in_rate_limit_does_not_lock_out_researcher_on_same_ip(study, app):
    signed_in_client, returning_client, link_client = (app.test_client() for _ in range(3))
    sign_in(signed_in_client, study.secret)
    sign_in(returning_client, study.secret)
    sign_out(returning_client)

    for _ in range(3 * MAX_FAILED_ATTEMPTS):
        sign_in(app.test_client(), "guess")
    sign_in(returning_client, study.secret)
    link_client.get(build_sign_in_url(study, ""))

    assert all(map(is_signed_in, (signed_in_client, returning_client, link_client)))


@pytest.mark.parametrize("target", ["//example.org", "https://example.org", "/console/\r\nX: y"])
def test_sign_in_redirects_only_to_console(study, app, target):
    assert sign_in(app.test_client(), study.secret, next=target).location == "/console/"


@pytest.mark.parametrize(("scheme", "secure"), [("https", True), ("http", False)])
def test_session_cookie_is_secure_behind_https_proxy(study, app, scheme, secure):
    http = app.test_client()
    sign_in(http, study.secret, {"Origin": f"{scheme}://localhost"})
    cookie = http.get_cookie(app.config["SESSION_COOKIE_NAME"], path="/console")

    assert (cookie.secure, cookie.http_only, cookie.same_site) == (secure, True, "Lax")


def test_create_app_rejects_short_secret(study):
    (study.folder / "secret.key").write_text("letmein")

    with pytest.raises(InputError, match="could be guessed"):
        create_app(study)
