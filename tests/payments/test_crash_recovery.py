"""Kills `pay` at every step and runs it concurrently, then checks the fake server's records."""

import copy
import itertools
import multiprocessing
import os
import shutil
import signal

import pytest

from geobaseline.payments import account
from geobaseline.study import Study
from tests.support.platforms.fake_platform import FakeRequestError
from tests.support.platforms.pay_process import pay_in_process

pytestmark = pytest.mark.money

process_context = multiprocessing.get_context("forkserver")
process_context.set_forkserver_preload(["tests.support.platforms.pay_process"])


@pytest.fixture
def unpaid_harness(make_harness, clock):
    """A harness whose study owes every kind of payment, and has no budget remaining."""
    harness = make_harness(pay={"bonus": "0.10"})
    harness.launch()
    harness.complete_task("ANN")
    harness.complete_task("BOB", accurate=False)
    if harness.fake_server:
        harness.extend(places=1)
        harness.return_submission(harness.finish_work(harness.accept_task("BOB"), accurate=False))
    else:
        harness.complete_task("BOB", accurate=False)
    account.compensate(
        harness.study, harness.get_worker_id("ANN"), "0.30", "The same amount as the bonus"
    )
    account_status = harness.account_status
    harness.budget = account_status["budget_cents"] - account_status["left_cents"]
    account.set_budget(harness.study, f"{harness.budget / 100:.2f}")
    clock.advance(hours=3)
    return harness


def start_pay_process(harness, clock, **options):
    """Start `pay_in_process` with `options` on the study of `harness`, and return the process."""
    arguments = harness.study.folder, clock.now
    process = process_context.Process(target=pay_in_process, args=arguments, kwargs=options)
    process.start()
    return process


def assert_payments_settle(harness, clock):
    """Assert that repeated `pay` runs on `harness` pay the exact amounts owed, and never more."""
    owed = {"ANN": 660, "BOB": 1200}
    for minutes in (0, 10, 24 * 60, 10, 10):
        clock.advance(minutes=minutes)
        assert harness.pay().failures == []
        assert all(harness.paid[name] <= cents for name, cents in owed.items())
        assert harness.spent <= harness.budget
    assert harness.paid == owed
    account_status = harness.account_status
    assert account_status["spent_cents"] == harness.spent
    assert account_status["owed_cents"] == account_status["unconfirmed_cents"] == 0


def iterate_study_copies(harness, clock):
    """Yield 1, 2, 3 and so on, giving `harness` a new copy of its study and state each time."""
    original, now = harness.study, clock.now
    original.close()
    platform_state = harness.fake_server and harness.fake_server.state
    for step in itertools.count(1):
        study_directory = original.folder.with_name(f"copy-{step}")
        shutil.copytree(original.folder, study_directory)
        clock.now = now
        if platform_state:
            harness.fake_server.state = copy.deepcopy(platform_state)
        with Study(study_directory, clock) as harness.study:
            yield step


def test_pay_recovers_from_kill_around_every_commit(unpaid_harness, clock):
    for step in iterate_study_copies(unpaid_harness, clock):
        process = start_pay_process(unpaid_harness, clock, kill_at=step)
        process.join()
        assert_payments_settle(unpaid_harness, clock)
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and step > 6


@pytest.mark.parametrize("recruiter", ["prolific", "mturk"])
def test_pay_recovers_from_kill_around_every_platform_request(unpaid_harness, clock):
    for step in iterate_study_copies(unpaid_harness, clock):
        checkpoints, start_event = itertools.count(1), process_context.Event()
        process = start_pay_process(unpaid_harness, clock, start_event=start_event)

        def kill_at_checkpoint(
            operation, phase, step=step, checkpoints=checkpoints, process=process
        ):
            if next(checkpoints) == step:
                os.kill(process.pid, signal.SIGKILL)
                raise FakeRequestError("The request was interrupted", 500)

        unpaid_harness.fake_server.request_hook = kill_at_checkpoint
        start_event.set()
        process.join()
        unpaid_harness.fake_server.request_hook = lambda operation, phase: None
        assert_payments_settle(unpaid_harness, clock)
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and step > 20


@pytest.mark.parametrize("first_kill_at", [None, 9, 14])
def test_concurrent_pay_processes_pay_once(unpaid_harness, clock, database_backend, first_kill_at):
    start_event = process_context.Event()
    processes = [
        start_pay_process(unpaid_harness, clock, start_event=start_event, kill_at=step)
        for step in (first_kill_at, None, None)
    ]
    start_event.set()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes[1:]] == [0, 0]
    assert_payments_settle(unpaid_harness, clock)
