"""Helpers for small, fast studies: items are inserted directly, with copies of one clip."""

import secrets
import shutil
from functools import partial

import numpy as np
from sqlalchemy import func, insert, select

from geobaseline.hits.schema import items, metadata
from geobaseline.links import make_links
from geobaseline.records import open_snapshot
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from geobaseline.webapp.factory import create_app


class FakeClock:
    """A clock that changes only when the test advances it."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now

    def advance(self, *, seconds=0, minutes=0, hours=0):
        """Advance the time by the sum of `seconds`, `minutes` and `hours`."""
        self.now += seconds + 60 * minutes + 3600 * hours


def add_clips(study, clip, count, role="main", **fields):
    """Insert `count` items with `role` at pseudorandom coordinates, with ids such as "main-0".

    `clip` is the fixture of that name, and `fields` overrides column values.
    """
    with study.database.begin_write() as connection:
        first_index = connection.scalar(select(func.count()).where(items.c.role == role))
        for item_index in range(first_index, first_index + count):
            rng = np.random.default_rng([item_index, len(role)])
            lat, lon = rng.uniform((-60, -180), (70, 180))
            row = {"id": f"{role}-{item_index}", "role": role, "lat": float(lat), "lon": float(lon)}
            row |= {"user": f"uploader-{role}-{item_index}", "tags": f"holiday,place{item_index}"}
            for column, source_path in clip.items():
                row[column] = secrets.token_hex(16) + source_path.suffix
                shutil.copyfile(source_path, study.media_directory / row[column])
            connection.execute(insert(items), row | {"seconds": 1.0} | fields)


def read_study_answers(study):
    """Return the main round's answers in `study` as a data frame."""
    with open_snapshot(study) as records:
        return records.read_answers()


def dump_tables(study):
    """Return all rows of all tables in `study`, in a form that can be compared for equality."""
    with study.database.begin_read() as connection:
        return {
            name: sorted(map(repr, connection.execute(select(table))))
            for name, table in metadata.tables.items()
        }


class CrowdHarness:
    """A study with its web application, for creating workers who use the real HTTP routes."""

    def __init__(self, study):
        self.study, self.app = study, create_app(study)
        self.get_ground_truth = partial(get_ground_truth, study)

    def create_worker(self):
        """Create a personal link, and return a client for it."""
        (link,) = make_links(self.study, 1)
        return WorkerClient(self.app.test_client(), link.token)

    def complete_next_assignment(self, worker):
        """Claim an assignment for `worker`, and answer every step with the ground truth."""
        assert worker.start_assignment(), worker.state
        return worker.finish_assignment(self.get_ground_truth)
