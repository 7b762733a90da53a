"""Tests of the qualification round: grading, reserves and preconditions."""

import pytest

from geobaseline.core.errors import InputError
from geobaseline.launching import launch
from tests.support.studies import CrowdHarness, add_clips

pytestmark = pytest.mark.usefixtures("database_backend")
DEGREES_PER_KM = 1 / 111.3195


@pytest.fixture
def crowd(study, clip):
    add_clips(study, clip, 11, "qualification")
    add_clips(study, clip, 1)
    launch(study, "qualification")
    launch(study, "main")
    return CrowdHarness(study)


def submit_attempt(crowd, worker, errors_km):
    """Submit a qualification attempt for `worker` whose answers have the errors `errors_km`."""
    worker.start_assignment()
    for error_km in errors_km:
        assert (worker.state["kind"], worker.state["step"]["condition"]) == ("qualification", "av")
        lat, lon = crowd.get_ground_truth(worker.state)
        worker.submit_answer(lat + error_km * DEGREES_PER_KM, lon)
    return worker.submit_comment()


def test_qualification_passes_eight_of_ten_within_five_km(crowd):
    worker = crowd.create_worker()

    assert submit_attempt(crowd, worker, [4.99] * 8 + [900] * 2)["qualified"] is True

    assert worker.start_assignment()
    assert worker.state["kind"] == "main"


def test_qualification_fails_seven_of_ten_without_retry(crowd):
    worker = crowd.create_worker()

    assert submit_attempt(crowd, worker, [0] * 7 + [5.01] * 3)["qualified"] is False

    assert worker.post("claim")["reason"] == "failed_qualification"


def test_qualification_resumes_after_lease_expiry(crowd, clock):
    worker = crowd.create_worker()
    worker.start_assignment()
    worker.submit_answer(0, 0)

    clock.advance(hours=500)
    crowd.create_worker().start_assignment()  # Any claim expires the overdue leases.

    assert worker.post("claim")["step"]["number"] == 1


def test_qualification_replaces_unplayable_item_with_reserve(crowd):
    worker = crowd.create_worker()
    worker.start_assignment()

    worker.report_incident("unplayable")

    assert submit_attempt(crowd, worker, [0] * 8 + [900] * 2)["qualified"] is True


def test_qualification_requires_consent_and_tutorial(crowd):
    worker = crowd.create_worker()
    with pytest.raises(RuntimeError, match="409"):
        worker.post("claim")
    worker.post("consent")
    assignment = worker.post("claim")["assignment"]
    with pytest.raises(RuntimeError, match="tutorial is not finished"):
        worker.post("answer", assignment=assignment, step=0, lat=0, lon=0)


def test_launch_rejects_qualification_with_too_few_items(study_factory, clip):
    study = study_factory()
    add_clips(study, clip, 9, "qualification")
    with pytest.raises(InputError, match="10"):
        launch(study, "qualification")
