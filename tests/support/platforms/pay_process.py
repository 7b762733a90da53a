"""Runs `pay` in a child process that can be killed.

The fork server preloads this module, so it also imports the slow libraries that `pay` loads lazily.
"""

import itertools
import os
import signal
from contextlib import contextmanager

import boto3  # noqa: F401
import pandas  # noqa: F401
import requests  # noqa: F401
import tenacity  # noqa: F401

from geobaseline.payments.execution import pay
from geobaseline.study import Study
from tests.support.platforms.prolific import TOKEN


def pay_in_process(study_directory, now, kill_at=None, start_event=None):
    """Run `pay` on `study_directory` at the fixed time `now`, once `start_event` is set.

    The process kills itself at checkpoint number `kill_at`, counted from 1. There is a checkpoint
    immediately before and after each commit.
    """
    os.environ["PROLIFIC_API_TOKEN"] = TOKEN
    study = Study(study_directory, lambda: now)
    begin_write, checkpoints = study.database.begin_write, itertools.count(1)

    def pass_checkpoint():
        if next(checkpoints) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def write_with_checkpoints():
        with begin_write() as connection:
            yield connection
            pass_checkpoint()
        pass_checkpoint()

    study.database.begin_write = write_with_checkpoints
    if start_event:
        start_event.wait()
    assert pay(study).failures == []
