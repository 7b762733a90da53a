"""Control of the time that rate limits see."""

from types import SimpleNamespace


def patch_rate_limit_clock(monkeypatch, clock):
    """Use `monkeypatch` to install `clock` in the limits library, which has no clock parameter."""
    monkeypatch.setattr("limits.storage.memory.time", SimpleNamespace(time=clock))
