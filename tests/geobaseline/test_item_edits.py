"""Tests of item edits after import, and of the item catalog."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geobaseline import item_edits
from geobaseline.core.errors import InputError
from geobaseline.corpus.items import ROLES
from geobaseline.launching import add_new_items, launch, set_round_state
from geobaseline.monitoring import flags, worker_roster
from geobaseline.monitoring.item_catalog import (
    ItemFilter,
    find_item,
    get_item_key,
    list_items,
    list_map_points,
)
from geobaseline.status import status
from tests.support.invariants import assert_assignment_invariants
from tests.support.studies import CrowdHarness, add_clips, dump_tables, read_study_answers


@pytest.fixture
def qualification_factory(study_factory, clip):
    """A function that launches a qualification with two test items, and returns its harness."""

    def launch_qualification(candidates=3, **options):
        study = study_factory(qualification={"items": 2, "pass_count": 2})
        add_clips(study, clip, candidates, "qualification")
        add_clips(study, clip, 1, "tutorial")
        launch(study, "qualification", **options)
        return CrowdHarness(study)

    return launch_qualification


def list_answered_ids(crowd, worker_id):
    worker_details = worker_roster.get_worker_details(crowd.study, worker_id)
    return [answer["id"] for answers in worker_details.answers.values() for answer in answers]


def test_change_role_removes_unexposed_item_from_hit(database_backend, main_round_factory):
    crowd = main_round_factory()

    item_edits.change_role(crowd.study, [1], "tutorial")
    crowd.complete_next_assignment(crowd.create_worker())

    assert set(read_study_answers(crowd.study)["id"]) == {"main-1", "main-2", "main-3", "main-4"}


def test_change_role_rolls_back_all_items_on_error(main_round_factory, clip):
    crowd = main_round_factory()
    crowd.create_worker().start_assignment()
    add_clips(crowd.study, clip, 1)
    item_edits.change_role(crowd.study, [6], "training")
    expected_tables = dump_tables(crowd.study)

    with pytest.raises(InputError, match=r"main-0 cannot become a tutorial item\. Workers have"):
        item_edits.change_role(crowd.study, [6, 1], "tutorial")

    assert dump_tables(crowd.study) == expected_tables


def test_change_role_rejects_item_with_revealed_ground_truth(qualification_factory):
    crowd = qualification_factory()
    crowd.complete_next_assignment(crowd.create_worker())
    study, practice_keys = crowd.study, [get_item_key(crowd.study, "tutorial-0")]

    with pytest.raises(InputError, match="Close that round first"):
        item_edits.change_role(study, practice_keys, "main")
    set_round_state(study, "qualification", "closed")
    with pytest.raises(InputError, match="shown its ground truth"):
        item_edits.change_role(study, practice_keys, "main")
    item_edits.change_role(study, practice_keys, "training")
    with pytest.raises(InputError, match="shown its ground truth"):
        item_edits.change_role(study, practice_keys, "qualification")
    with pytest.raises(InputError, match="graded on it"):
        item_edits.change_role(study, [1], "tutorial")


def test_claim_skips_item_exposed_in_pilot(qualification_factory):
    crowd = qualification_factory(pilot=True)
    study, pilot_worker = crowd.study, crowd.create_worker()
    crowd.complete_next_assignment(pilot_worker)
    set_round_state(study, "qualification", "closed")

    item_edits.change_role(study, [3], "main")
    study.change_settings({"qualification": {"required": False}, "hits": {"workers": 1}})
    launch(study, "main")

    pilot_worker.refresh_state()
    assert not pilot_worker.start_assignment() and pilot_worker.state["reason"] == "all_seen"
    assert "have seen it" in status(study)["obstacles"][0]["why"]
    assert crowd.create_worker().start_assignment()


@pytest.mark.parametrize(
    ("fields", "role", "expected_message"),
    [
        ({"id": "main-0"}, "main", "same id or file"),
        ({"checksum": "abc"}, "main", "same id or file"),
        ({"picture": ""}, "qualification", "no picture"),
    ],
)
def test_change_role_rejects_incompatible_item(study, clip, fields, role, expected_message):
    add_clips(study, clip, 1, checksum="abc")
    add_clips(study, clip, 1, "training", **fields)

    with pytest.raises(InputError, match=expected_message):
        item_edits.change_role(study, [2], role)


def test_set_withdrawn_drops_only_future_steps(database_backend, main_round_factory):
    crowd = main_round_factory(clips=3)
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.submit_answer(0, 0)

    item_edits.set_withdrawn(crowd.study, [1, 3], True)
    worker.finish_assignment(crowd.get_ground_truth)

    assert list_answered_ids(crowd, 1) == ["main-0"] * 2 + ["main-1"] * 3
    assert set(read_study_answers(crowd.study)["id"]) == {"main-1"}
    assert_assignment_invariants(crowd.study)


def test_set_withdrawn_substitutes_reserve_in_qualification(
    database_backend, qualification_factory
):
    crowd = qualification_factory()
    worker = crowd.create_worker()
    worker.start_assignment()

    item_edits.set_withdrawn(crowd.study, [2], True)
    with pytest.raises(InputError, match="no reserve"):
        item_edits.set_withdrawn(crowd.study, [1], True)

    assert worker.finish_assignment(crowd.get_ground_truth)["qualified"]
    assert list_answered_ids(crowd, 1) == ["tutorial-0", "qualification-0", "qualification-2"]


def test_reinstated_unexposed_item_gets_all_answers(main_round_factory):
    crowd = main_round_factory(clips=2, workers=1)
    item_edits.set_withdrawn(crowd.study, [1], True)
    crowd.complete_next_assignment(worker := crowd.create_worker())

    item_edits.set_withdrawn(crowd.study, [1], False)
    add_new_items(crowd.study)
    crowd.complete_next_assignment(worker)

    assert status(crowd.study)["answers"]["av"] == {"wanted": 2, "counted": 2}


def test_fix_coordinates_regrades_only_failed_attempts(database_backend, qualification_factory):
    crowd = qualification_factory()
    misgraded_worker, passed_worker = crowd.create_worker(), crowd.create_worker()
    misgraded_worker.start_assignment()
    misgraded_worker.submit_answer(0, 0)
    misgraded_worker.submit_answer(48.8584, 2.2945)
    assert not misgraded_worker.finish_assignment(crowd.get_ground_truth)["qualified"]
    crowd.complete_next_assignment(passed_worker)

    message = item_edits.fix_coordinates(crowd.study, 1, "48°51′30″N 2°17′40″E")

    assert "1 more worker pass" in message
    assert (
        misgraded_worker.refresh_state()["qualified"] and passed_worker.refresh_state()["qualified"]
    )


@pytest.mark.parametrize("raw_coordinates", ["", "Paris", "91, 0", "nan, nan"])
def test_fix_coordinates_rejects_invalid_coordinates(study, clip, raw_coordinates):
    add_clips(study, clip, 1)

    with pytest.raises(InputError, match="not a position"):
        item_edits.fix_coordinates(study, 1, raw_coordinates)


def test_list_map_points_clusters_all_items(study, clip):
    add_clips(study, {}, 120, lat=10, lon=10)
    add_clips(study, {}, 1, "training", lat=10, lon=10.001)
    add_clips(study, {}, 1, lat=10, lon=10.002)

    world_points = list_map_points(study, ItemFilter(), south=-90, west=-400, north=90, east=400)
    local_points = list_map_points(
        study, ItemFilter("main"), south=9.99, west=9.99, north=10.01, east=10.01
    )

    assert sorted(point["count"] for point in world_points) == [1, 121]
    assert {point["id"]: point["count"] for point in local_points} == {"main-0": 120, "main-120": 1}
    assert [
        len(list_items(study, ItemFilter(), page_number).rows) for page_number in (0, 2, 3, 9)
    ] == [50, 50, 22, 22]


EDIT_STRATEGY = st.tuples(
    st.sampled_from([*ROLES, "withdraw", "reinstate", "answer"]), st.integers(1, 6)
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EDIT_STRATEGY, min_size=6, max_size=15))
def test_random_edits_preserve_assignment_invariants(main_round_factory, edits):
    crowd = main_round_factory(clips=6, items=2, workers=2)
    study, workers = crowd.study, [crowd.create_worker(), crowd.create_worker()]
    for action, key in edits:
        if action == "answer" or key % 2:
            worker = workers[key // 4]
            worker.refresh_state()
            if worker.start_assignment():
                worker.submit_answer(0, 0)
        if action in ("withdraw", "reinstate"):
            item_edits.set_withdrawn(study, [key], action == "withdraw")
        elif action in ROLES:
            try:
                item_edits.change_role(study, [key], action)
            except InputError:
                assert find_item(study, key).role == "main"
        add_new_items(study)

    for worker in workers:
        while worker.refresh_state() and worker.start_assignment():
            worker.finish_assignment(crowd.get_ground_truth)

    assert_assignment_invariants(study)
    assignment_counts = status(study)["assignments"]
    assert assignment_counts["complete"] == assignment_counts["wanted"]


def test_reinstating_item_invalidates_cached_flags(main_round_factory):
    crowd = main_round_factory(2)
    crowd.complete_next_assignment(crowd.create_worker())
    keys = [get_item_key(crowd.study, "main-0")]
    item_edits.set_withdrawn(crowd.study, keys, True)
    cached_flags = flags.compute_flags(crowd.study)

    item_edits.set_withdrawn(crowd.study, keys, False)

    assert not flags.is_cache_current(crowd.study, cached_flags)
