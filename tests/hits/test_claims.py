"""Tests of HIT assignment: batching, caps, leases and concurrent claims."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from geobaseline import launching
from geobaseline.core.errors import InputError
from geobaseline.hits import claims
from geobaseline.hits.schema import assignments, items
from geobaseline.study import Study
from tests.support.invariants import assert_assignment_invariants
from tests.support.studies import CrowdHarness, add_clips, read_study_answers

pytestmark = pytest.mark.usefixtures("database_backend")


def get_no_work_reason(worker):
    worker.refresh_state()
    assert not worker.start_assignment()
    return worker.state["reason"]


def test_hits_have_up_to_five_items_with_three_steps(main_round_factory):
    crowd = main_round_factory(7)
    worker = crowd.create_worker()

    crowd.complete_next_assignment(worker)
    crowd.complete_next_assignment(worker)

    answers = read_study_answers(crowd.study)
    assert answers["condition"].tolist() == ["audio", "av", "avt"] * 7
    assert answers.groupby("hit")["id"].nunique().tolist() == [5, 2]
    assert get_no_work_reason(worker) == "all_seen"


def test_hit_skips_steps_for_missing_modalities(study_factory, clip):
    study = study_factory(qualification={"required": False})
    add_clips(study, clip, 1, sound="")
    add_clips(study, clip, 1, picture="")
    launching.launch(study, "main")
    crowd = CrowdHarness(study)

    crowd.complete_next_assignment(crowd.create_worker())

    assert read_study_answers(study)["condition"].tolist() == ["av", "avt", "audio", "avt"]


def test_launch_spreads_uploader_items_across_hits(study_factory, clip):
    study = study_factory()
    for uploader in "abcde":
        add_clips(study, clip, 3, user=uploader)

    launching.launch(study, "main")

    with study.database.begin_read() as connection:
        pairs = connection.execute(select(items.c.hit_id, items.c.user)).all()
    assert len(set(pairs)) == 15


def test_repeated_claim_returns_same_assignment(main_round_factory):
    worker = main_round_factory(10).create_worker()
    worker.start_assignment()

    assert worker.state["assignment"] == worker.post("claim")["assignment"]


def test_claim_enforces_daily_and_total_caps(main_round_factory, clock):
    crowd = main_round_factory(5, items=1, max_per_day=2, max_per_worker=3)
    worker = crowd.create_worker()
    crowd.complete_next_assignment(worker)
    clock.advance(hours=12)
    crowd.complete_next_assignment(worker)

    clock.advance(hours=11)
    assert get_no_work_reason(worker) == "daily_cap"
    clock.advance(hours=1, seconds=1)
    worker.refresh_state()
    crowd.complete_next_assignment(worker)
    clock.advance(hours=48)
    assert get_no_work_reason(worker) == "total_cap"


def test_claim_never_reassigns_abandoned_hit_to_same_worker(main_round_factory, clock):
    worker = main_round_factory(1).create_worker()
    worker.start_assignment()

    clock.advance(hours=2, seconds=claims.GRACE_PERIOD_SECONDS + 1)

    assert get_no_work_reason(worker) == "all_seen"


def test_paused_round_accepts_answers_and_rejects_claims(main_round_factory):
    crowd = main_round_factory(10)
    worker = crowd.create_worker()
    worker.start_assignment()

    launching.set_round_state(crowd.study, "main", "paused")
    worker.finish_assignment(crowd.get_ground_truth)

    assert read_study_answers(crowd.study)["counted"].sum() == 15
    assert get_no_work_reason(worker) == "paused"


def test_running_round_ignores_changed_settings(main_round_factory):
    crowd = main_round_factory(1)
    with crowd.study.database.begin_write() as connection:
        connection.execute(update(items).values(title="A title"))
    worker = crowd.create_worker()
    worker.start_assignment()
    with pytest.raises(InputError, match=r"hits\.text.*alter what their answers mean"):
        crowd.study.change_settings({"hits": {"text": ["title"]}})

    settings_path = crowd.study.folder / "study.toml"
    settings_path.write_text(
        settings_path.read_text().replace('text = ["tags"]', 'text = ["title"]')
    )
    worker.submit_answer(0, 0)

    assert crowd.study.settings.hits.text == ("title",)
    assert worker.submit_answer(0, 0)["step"]["title"] == ""


def test_concurrent_claims_on_two_servers_fill_slots_once(main_round_factory, clock):
    crowd = main_round_factory(4, items=1)
    with Study(crowd.study.folder, clock) as same_study:
        servers = [crowd, CrowdHarness(same_study)]
        workers = [servers[worker_index % 2].create_worker() for worker_index in range(12)]

        def complete_all_assignments(worker):
            while worker.start_assignment():
                worker.finish_assignment(lambda state: (0, 0))

        with ThreadPoolExecutor(len(workers)) as pool:
            list(pool.map(complete_all_assignments, workers))

    with crowd.study.database.begin_read() as connection:
        claim_counts = Counter(connection.scalars(select(assignments.c.hit_id)))
    assert list(claim_counts.values()) == [3] * 4
    assert_assignment_invariants(crowd.study)


def test_concurrent_duplicate_requests_store_one_assignment_and_answer(main_round_factory):
    crowd = main_round_factory(20)
    worker = crowd.create_worker()
    worker.post("consent")
    worker.post("background")

    def post_concurrently(route, **body):
        def post_request(tab_index):
            return crowd.app.test_client().post(f"/w/{worker.token}/{route}", json=body).json

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(post_request, range(8)))

    (assignment,) = {state["assignment"] for state in post_concurrently("claim")}
    states = post_concurrently("answer", assignment=assignment, step=0, lat=1.0, lon=2.0)

    assert {state["step"]["number"] for state in states} == {1}
    assert len(read_study_answers(crowd.study)) == 1
