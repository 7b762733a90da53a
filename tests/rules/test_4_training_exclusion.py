"""Invariant 4: training excludes the queries, their files, and all items by their uploaders."""

import pandas as pd

from geobaseline.importing import add_items
from geobaseline.locating import locate
from geobaseline.reporting import report

QUERIES = pd.DataFrame({"id": ["q1", "q2"], "user": ["ann", ""], "lat": 1.0, "lon": 2.0})
TRAINING = pd.DataFrame(
    {
        "id": ["q1", "by-ann", "by-nobody", "by-bob"],
        "user": ["other", "ann", "", "bob"],
        "lat": 3.0,
        "lon": 4.0,
    }
)


def test_report_excludes_queries_and_uploaders_from_training(study, spy, clip, without_figures):
    spy_calls = spy()
    add_items(study, QUERIES.assign(file=[str(clip["picture"]), ""]))
    add_items(study, TRAINING, role="training")
    same_file = {"id": ["renamed"], "lat": 1.0, "lon": 2.0, "file": str(clip["picture"])}
    assert add_items(study, pd.DataFrame(same_file), role="training").added == 1

    report(study, systems=["spy"])

    assert spy_calls.training[0]["id"].tolist() == ["by-nobody", "by-bob"]


def test_locate_excludes_uploaders_unless_use_uploader_is_set(spy):
    spy_calls = spy()

    locate(QUERIES, "spy", TRAINING)
    locate(QUERIES, "spy", TRAINING, use_uploader=True)

    assert [training["id"].tolist() for training in spy_calls.training] == [
        ["by-nobody", "by-bob"],
        ["by-ann", "by-nobody", "by-bob"],
    ]
    assert [view.user for view in spy_calls.queries] == ["", "", "ann", ""]
