"""Fixtures that record a system's inputs, and that skip saving figures."""

from dataclasses import dataclass, field

import pytest

from geobaseline.machine import registry
from geobaseline.machine.protocol import Prediction


@dataclass
class SpyCalls:
    """The training frames passed to the spy's `fit`, and the views passed to its `predict`."""

    training: list = field(default_factory=list)
    queries: list = field(default_factory=list)


@pytest.fixture
def spy(monkeypatch):
    """Return a function that registers a system named `spy`, and returns its `SpyCalls`."""

    def register_spy(
        needs=(), uses=("sound", "picture", "text"), predict_location=lambda view: Prediction(0, 0)
    ):
        calls = SpyCalls()

        @dataclass
        class Spy:
            def fit(self, training, workspace):
                calls.training.append(training)
                return {"training_items": len(training)}

            def predict(self, queries, workspace):
                calls.queries += queries
                return [predict_location(view) for view in queries]

        Spy.needs, Spy.uses = frozenset(needs), frozenset(uses)
        monkeypatch.setattr(registry, "Spy", Spy, raising=False)
        monkeypatch.setitem(registry.BUILT_IN_SYSTEMS, "spy", "geobaseline.machine.registry:Spy")
        return calls

    return register_spy


@pytest.fixture
def without_figures(monkeypatch):
    """Skip saving figures, which takes most of a small report's time."""
    monkeypatch.setattr("geobaseline.analysis.report.plotting.Plot.save", lambda *arguments: None)
