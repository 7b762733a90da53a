"""Invariant 3: workers and systems get the same view of an item under each condition."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from geobaseline.core.errors import InputError
from geobaseline.exporting import tables
from geobaseline.locating import locate
from geobaseline.reporting import report

pytestmark = pytest.mark.usefixtures("without_figures")


def test_system_receives_same_view_as_worker(main_round_factory, spy):
    crowd, spy_calls = main_round_factory(1), spy()
    worker, worker_views = crowd.create_worker(), []
    worker.start_assignment()
    while step := worker.state.get("step"):
        worker_views.append((Path(step["media"]).name, tuple(step["tags"])))
        worker.submit_answer(0, 0)

    report(crowd.study, systems=["spy"])

    assert [
        (Path(view.picture or view.sound).name, view.tags) for view in spy_calls.queries
    ] == worker_views
    populated_fields = {
        key for view in spy_calls.queries for key, value in asdict(view).items() if value
    }
    assert populated_fields == {"sound", "picture", "tags"}  # No coordinates, id or uploader.


def test_system_runs_only_under_conditions_with_its_inputs(main_round_factory, spy):
    study, spy_calls = main_round_factory(1).study, spy(needs=["picture"], uses=["picture"])

    report(study, systems=["spy"])

    assert tables(study)["predictions"]["condition"].tolist() == ["av", "avt"]
    assert not any(view.sound or view.tags for view in spy_calls.queries)


def test_locate_rejects_condition_without_required_input(spy):
    spy(needs=["text"], uses=["text"])
    with pytest.raises(InputError, match="needs text, which the condition av withholds"):
        locate(pd.DataFrame({"id": ["a"], "tags": ["rome"]}), "spy", condition="av")
