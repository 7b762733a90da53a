"""Measures the CPU time of console pages and `status`, from the paper's study size upwards.

python -m benchmarks.console
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, insert, select, update

from benchmarks.studies import create_serving_study
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.hits.schema import answers, assignments, items, sightings, slots, workers
from geobaseline.hits.steps import Step
from geobaseline.launching import launch
from geobaseline.links import make_links
from geobaseline.monitoring.flags import compute_flags
from geobaseline.study import Study
from geobaseline.webapp.console import build_sign_in_url
from geobaseline.webapp.factory import create_app

# Video count, worker count, and completed HITs per worker.
SIZES = [(1_000, 50, 11), (10_000, 500, 11), (100_000, 500, 50)]
PAGES = [
    "",
    "items/",
    "items/?search=word499",
    "items/points",
    "items/1",
    "ideal10/",
    "rounds/",
    "rounds/links",
    "workers/",
    "workers/1",
    "workers/comments",
    "money/",
    "reports/",
]
REPEAT_COUNT = 5


def insert_assignments(study: Study, worker_count: int, hits_per_worker: int) -> None:
    """Insert `hits_per_worker` completed assignments for `worker_count` workers into `study`."""
    make_links(study, worker_count)
    rng, now = np.random.default_rng(0), study.database.clock()
    with study.database.begin_write() as connection:
        connection.execute(update(workers).values(consented_at=now))
        item_keys_by_hit: dict[int, list[int]] = {}
        for key, hit in connection.execute(select(items.c.key, items.c.hit_id)):
            item_keys_by_hit.setdefault(hit, []).append(key)
        slot_query = (
            select(slots.c.id, slots.c.hit_id)
            .order_by(slots.c.id)
            .limit(worker_count * hits_per_worker)
        )
        for slot_id, hit_id in connection.execute(slot_query).all():
            worker_id, finished_at = slot_id % worker_count + 1, now - rng.uniform(0, 200_000)
            item_keys = item_keys_by_hit[hit_id]
            insert_assignment(connection, slot_id, hit_id, worker_id, item_keys, finished_at)
        is_assigned = slots.c.id.in_(select(assignments.c.id))
        connection.execute(update(slots).where(is_assigned).values(assignment_id=slots.c.id))


def insert_assignment(
    connection: Connection,
    assignment_id: int,
    hit_id: int,
    worker_id: int,
    item_keys: list[int],
    finished_at: float,
) -> None:
    """Insert one completed assignment, with its exposures and answers for `item_keys`."""
    steps = [Step(key, condition) for key in item_keys for condition in CONDITIONS]
    assignment_row = {
        "id": assignment_id,
        "round_id": 1,
        "worker_id": worker_id,
        "hit_id": hit_id,
        "steps": steps,
        "state": "complete",
        "position": len(steps),
        "finish_order": assignment_id,
        "claimed_at": finished_at - 900,
        "expires_at": finished_at,
        "step_shown_at": finished_at,
        "completed_at": finished_at,
        "comment": "a",
    }
    connection.execute(insert(assignments), assignment_row)
    exposure_rows = [{"worker_id": worker_id, "item_key": key} for key in item_keys]
    connection.execute(insert(sightings), exposure_rows)
    shared_fields = {
        "assignment_id": assignment_id,
        "received_at": finished_at,
        "lat": 0,
        "lon": 0,
        "seconds": 60,
        "same_as_before": False,
        "cues": "",
        "searches": [],
    }
    answer_rows = [
        shared_fields | step._asdict() | {"step": index} for index, step in enumerate(steps)
    ]
    connection.execute(insert(answers), answer_rows)


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its children, which other load barely affects."""
    return time.process_time() + os.times().children_user + os.times().children_system


def measure_median_ms(action: Callable[[], object]) -> float:
    """Return the median CPU time of `action` in milliseconds, over `REPEAT_COUNT` calls."""
    times = []
    for _ in range(REPEAT_COUNT):
        start = get_cpu_seconds()
        action()
        times.append(1000 * (get_cpu_seconds() - start))
    return statistics.median(times)


def measure_pages(study: Study) -> dict[str, float]:
    """Return the CPU milliseconds of each console page of `study`, and of `status`."""
    http = create_app(study).test_client()
    http.get(build_sign_in_url(study, ""))

    def load_page(page: str) -> None:
        assert http.get(f"/console/{page}").status_code == 200

    page_ms = {
        f"/console/{page}": measure_median_ms(lambda page=page: load_page(page)) for page in PAGES
    }
    command = [Path(sys.executable).with_name("geobaseline"), "status", study.folder]
    status_ms = measure_median_ms(lambda: subprocess.run(command, check=True, capture_output=True))
    return page_ms | {"geobaseline status": status_ms}


def main() -> None:
    """Print a table with a column for each of `SIZES`."""
    columns = []
    for video_count, worker_count, hits_per_worker in SIZES:
        with (
            tempfile.TemporaryDirectory() as study_directory,
            create_serving_study(Path(study_directory), video_count) as study,
        ):
            launch(study, "main")
            insert_assignments(study, worker_count, hits_per_worker)
            compute_flags(study)
            columns.append(measure_pages(study))
    print(
        f"{'CPU ms, with videos:':<32}" + "".join(f"{size[0]:>9,}" for size in SIZES) + "   growth"
    )
    for name in columns[0]:
        times = [column[name] for column in columns]
        cells = "".join(f"{ms:>9.0f}" for ms in times)
        print(f"{name:<32}{cells}{times[-1] / times[0]:>8.1f}x")


if __name__ == "__main__":
    main()
