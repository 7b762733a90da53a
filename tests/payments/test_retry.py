"""Tests that a platform request is retried only when that cannot apply a change twice."""

import time
from unittest.mock import Mock

import pytest

from geobaseline.hits.recruiters.protocol import PlatformError, RateLimitError, RequestRejectedError
from geobaseline.hits.recruiters.retry import retry_request


@pytest.fixture
def delays_seconds(monkeypatch):
    """The delays between attempts, which are recorded instead of slept."""
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    return delays


@pytest.mark.parametrize(
    ("error_class", "idempotent", "expected_delays"),
    [
        (RateLimitError, False, [0.25, 1, 2, 4, 8, 16]),
        (PlatformError, True, [0.25, 1]),
        (PlatformError, False, []),
        (RequestRejectedError, True, []),
        (KeyError, True, []),
    ],
)
def test_retry_request_raises_last_error(delays_seconds, error_class, idempotent, expected_delays):
    request = Mock(side_effect=error_class("failed"))
    with pytest.raises(error_class):
        retry_request(request, idempotent=idempotent)
    assert delays_seconds == expected_delays
    assert request.call_count == len(expected_delays) + 1


def test_retry_request_returns_first_response(delays_seconds):
    request = Mock(side_effect=[RateLimitError("failed"), "response"])
    assert retry_request(request, idempotent=False) == "response"


def test_retry_request_stops_at_unknown_outcome_after_rate_limit(delays_seconds):
    request = Mock(side_effect=[RateLimitError("throttled"), PlatformError("timeout"), "response"])
    with pytest.raises(PlatformError, match="timeout"):
        retry_request(request, idempotent=False)
