"""Fixtures that run each test on every recruiter, unless it uses `parametrize_recruiters`."""

from contextlib import ExitStack

import pytest
from sqlalchemy import select

from geobaseline.hits.accounting import budget, ledger, schema
from geobaseline.hits.recruiters import RECRUITERS, get_platform, retry
from tests.support.loopback import serve_wsgi_app
from tests.support.platforms import prolific
from tests.support.platforms.harness import LinkHarness, MTurkHarness, ProlificHarness
from tests.support.platforms.mturk import FakeMTurk
from tests.support.platforms.openapi import load_specification
from tests.support.studies import add_clips

UNREACHABLE_URL = "http://127.0.0.1:9"
DEFAULT_SETTINGS = {
    "pay": {"reward": 6, "qualification_reward": "4.50", "budget": 100, "qualification_places": 4}
    | dict.fromkeys(
        ["prolific_api", "prolific_site", "mturk_endpoint", "mturk_site"], UNREACHABLE_URL
    ),
    "qualification": {"required": False, "tutorial": False, "items": 1, "pass_count": 1},
    "hits": {"items": 1},
    "server": {"public_url": "http://localhost:8000"},
    "map": {"tiles": ""},
}


@pytest.fixture(params=list(RECRUITERS))
def recruiter(request):
    return request.param


@pytest.fixture
def prolific_specification(shared):
    return load_specification(shared / "reference" / "prolific-openapi-2026-07.yaml")


@pytest.fixture
def make_harness(request, recruiter, study_factory, clip, clock, monkeypatch):
    """Return a function that creates a study with setting overrides, and returns its harness.

    After the test, assert that the cached totals match the ledger, and that no request violated the
    platform's specification.
    """
    monkeypatch.setenv("PROLIFIC_API_TOKEN", prolific.TOKEN)
    monkeypatch.setattr(retry, "RETRY_DELAYS_SECONDS", [0] * 6)
    get_platform.cache_clear()
    harness = _create_harness(request, recruiter, clock)

    def create_study(clip_count=2, **changes):
        settings = {
            name: DEFAULT_SETTINGS.get(name, {}) | changes.get(name, {})
            for name in DEFAULT_SETTINGS | changes
        }
        settings["pay"] = {
            key: value
            for key, value in (settings["pay"] | harness.get_pay_settings()).items()
            if value is not None
        }
        study = study_factory(**settings)
        add_clips(study, clip, clip_count)
        add_clips(study, clip, 2, role="qualification")
        harness.attach_study(study)
        return harness

    with ExitStack() as servers:
        if harness.fake_server:
            harness.fake_server.url = servers.enter_context(serve_wsgi_app(harness.fake_server))
        yield create_study
    assert not harness.fake_server or harness.fake_server.violations == []
    _assert_totals_match_ledger(harness.study)


def _create_harness(request, recruiter, clock):
    factories = {
        "link": LinkHarness,
        "prolific": lambda: ProlificHarness(
            prolific.FakeProlific(clock, _find_prolific_specification(request))
        ),
        "mturk": lambda: MTurkHarness(FakeMTurk(clock)),
    }
    return factories[recruiter]()


def _find_prolific_specification(request):
    """Return Prolific's OpenAPI specification, or None instead of skipping if it is absent."""
    try:
        return request.getfixturevalue("prolific_specification")
    except pytest.skip.Exception:
        return None


def _assert_totals_match_ledger(study):
    with study.database.begin_read() as connection:
        entries = connection.execute(select(schema.ledger)).all()
        counted = [entry for entry in entries if entry.state not in ledger.UNCOUNTED_STATES]
        assert budget.get_balance(connection).ledger_cents == sum(
            entry.cents + entry.fee for entry in counted
        )
        for posting in connection.execute(select(schema.postings)):
            rewards = [
                entry
                for entry in counted
                if (entry.round_id, entry.kind) == (posting.round_id, "reward")
            ]
            assert posting.filled == len(rewards)
