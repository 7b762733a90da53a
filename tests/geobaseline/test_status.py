"""Tests of the status and the pre-launch checklist."""

import json
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from geobaseline import moderation
from geobaseline.checklist import run_checklist
from geobaseline.launching import change_caps, launch, set_round_state
from geobaseline.monitoring import flags
from geobaseline.payments import account
from geobaseline.status import Status, status
from tests.support.studies import CrowdHarness, add_clips


def list_blocker_messages(study):
    return [f"{blocker['why']} {blocker['remedy']}" for blocker in status(study)["obstacles"]]


def get_failed_checks(study, kind="main"):
    return {check.text: check.blocking for check in run_checklist(study, kind) if not check.passed}


def get_validated_status(study):
    """Return the status of `study`, asserting that it has exactly the types of `Status`."""
    study_status = status(study)
    validated = TypeAdapter(Status).validate_python(study_status, strict=True, extra="forbid")
    assert validated == study_status == json.loads(json.dumps(study_status))
    return study_status


def test_status_reports_next_step_at_every_stage(database_backend, study_factory, clip):
    study = study_factory(qualification={"items": 1, "pass_count": 1}, hits={"workers": 1})
    crowd, workers = CrowdHarness(study), []
    actions = [
        ("import", lambda: add_clips(study, clip, 1)),
        ("import", lambda: add_clips(study, clip, 1, "qualification")),
        ("qualification", lambda: launch(study, "qualification")),
        ("invite", lambda: workers.append(crowd.create_worker()) or workers[0].start_assignment()),
        ("wait", lambda: crowd.complete_next_assignment(workers[0])),
        ("main", lambda: launch(study, "main") and workers[0].refresh_state()),
        ("wait", lambda: crowd.complete_next_assignment(workers[0])),
        ("close", lambda: set_round_state(study, "main", "closed")),
        ("report", lambda: None),
    ]

    for expected, action in actions:
        assert get_validated_status(study)["next"]["step"] == expected
        action()


def test_status_reports_missing_third_worker(study_factory, clip):
    study = study_factory(qualification={"items": 1, "pass_count": 1}, hits={"items": 1})
    add_clips(study, clip, 1, "qualification")
    add_clips(study, clip, 2)
    launch(study, "qualification")
    launch(study, "main")
    crowd = CrowdHarness(study)
    for worker in (crowd.create_worker(), crowd.create_worker()):
        while worker.start_assignment():
            worker.finish_assignment(crowd.get_ground_truth)
    set_round_state(study, "qualification", "closed")

    assert list_blocker_messages(study) == [
        "The last 2 HITs need a third worker, and all qualified workers have seen them. "
        "Launch the qualification, and have at least 1 more worker pass it."
    ]
    assert status(study)["expected_finish"] is None

    crowd.create_worker()
    moderation.apply_decision(study, 3, "qualify", "A colleague")
    assert list_blocker_messages(study) == []
    moderation.apply_decision(study, 3, "block", "Not any more")
    assert len(list_blocker_messages(study)) == 1


def test_status_reports_worker_shortage_after_lease_expiry(main_round_factory, clock):
    crowd = main_round_factory(workers=1)
    crowd.create_worker().start_assignment()
    assert list_blocker_messages(crowd.study) == []

    clock.advance(hours=3)

    assert "Invite at least 1 more worker" in list_blocker_messages(crowd.study)[0]


def test_status_reports_cap_and_budget_blockers(main_round_factory):
    crowd = main_round_factory(clips=3, items=1, workers=1, max_per_worker=2, max_per_day=1)
    study = crowd.study
    crowd.complete_next_assignment(crowd.create_worker())
    assert "at most 1 of the 2 that are left. Raise the cap." in list_blocker_messages(study)[0]

    change_caps(study, max_per_worker=3, max_per_day=1)
    assert [(blocker["kind"], blocker["blocks"]) for blocker in status(study)["obstacles"]] == [
        ("daily_cap", False)
    ]

    change_caps(study, max_per_worker=3, max_per_day=3)
    account.set_budget(study, "4")
    assert list_blocker_messages(study) == [
        "The budget covers 1 of the 2 remaining assignments. Raise it by at least USD 0.50."
    ]


@pytest.mark.parametrize(("max_per_day", "expected_hours"), [(10, 3), (3, 48)])
def test_status_forecasts_finish_from_throughput_or_daily_cap(
    main_round_factory, clock, max_per_day, expected_hours
):
    crowd = main_round_factory(clips=9, items=1, workers=1, max_per_day=max_per_day)
    worker = crowd.create_worker()
    for _ in range(3):
        assert status(crowd.study)["hours_left"] is None
        worker.start_assignment()
        clock.advance(minutes=30)
        worker.finish_assignment(crowd.get_ground_truth)

    study_status = status(crowd.study)

    assert (study_status["pace"]["per_hour"], study_status["pace"]["median_minutes"]) == (2, 30)
    assert study_status["hours_left"] == expected_hours


def test_status_matches_declared_types(database_backend, main_round_factory, clock):
    crowd = main_round_factory(clips=4, items=1, workers=1, max_per_day=3)
    worker = crowd.create_worker()
    for _ in range(3):
        clock.advance(minutes=30)
        crowd.complete_next_assignment(worker)
    account.set_budget(crowd.study, "100")

    study_status = get_validated_status(crowd.study)

    assert study_status["expected_finish"] and study_status["money"]["budget_cents"] == 10_000
    assert [blocker["kind"] for blocker in study_status["obstacles"]] == ["daily_cap"]


def test_status_and_server_do_not_import_pandas(study):
    code = (
        "import sys; from geobaseline.status import status; from geobaseline.study import Study;"
        "from geobaseline.webapp.factory import create_app;"
        "study = Study(sys.argv[1]); status(study); create_app(study);"
        "sys.exit('pandas' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", code, study.folder]).returncode == 0


def test_checklist_passes_for_ready_study(database_backend, study_factory, clip):
    study = study_factory(
        study={"researcher": "The lab", "contact": "lab@example.org"},
        server={"public_url": "https://study.example.org"},
        qualification={"required": False},
    )
    add_clips(study, clip, 2, user="ann")
    add_clips(study, clip, 1, "training", user="ann")
    assert [text[:11] for text in get_failed_checks(study)] == [
        "Under audio",
        "Under av, t",
        "Under avt, ",
    ]

    add_clips(study, clip, 1, "training")

    assert get_failed_checks(study) == {}


@pytest.mark.parametrize(
    ("retained_fraction", "expected_message"),
    [(None, "no file"), (0.6, "is truncated"), (0, "empty")],
)
def test_checklist_blocks_launch_on_unplayable_media(
    study, clip, retained_fraction, expected_message
):
    add_clips(study, clip, 1)
    (video_path,) = study.media_directory.glob("*.mp4")
    content = video_path.read_bytes()
    video_path.unlink()
    if retained_fraction is not None:
        video_path.write_bytes(content[: int(retained_fraction * len(content))])

    (blocking_message,) = [
        text for text, is_blocking in get_failed_checks(study).items() if is_blocking
    ]

    assert "main-0" in blocking_message and expected_message in blocking_message


def test_status_requests_more_links_after_all_workers_fail(study_factory, clip, clock):
    study = study_factory(qualification={"items": 1, "pass_count": 1})
    for role in ("main", "qualification", "tutorial"):
        add_clips(study, clip, 1, role)
    launch(study, "qualification")
    worker = CrowdHarness(study).create_worker()
    worker.start_assignment()
    worker.submit_answer(-89, 0)
    assert flags.compute_flags(study).workers == {}  # Practice answers are excluded.
    worker.submit_answer(-89, 0)

    clock.advance(hours=1)

    assert status(study)["next"]["text"].endswith(
        "at least 3 more qualified workers. Send more links."
    )
    assert not flags.is_cache_current(study, flags.load_cached_flags(study))
    assert flags.compute_flags(study).workers["W001"]["answers"] == 1
