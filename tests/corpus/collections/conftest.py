"""Fixtures for the collection clients."""

import pytest

from tests.support.collections import install_fake_clock


@pytest.fixture(autouse=True)
def sleep_durations(monkeypatch):
    """The seconds that the clients would have slept."""
    return install_fake_clock(monkeypatch)
