"""Measures the throughput and latency of `geobaseline serve` under concurrent workers.

python -m benchmarks.serving
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from sqlalchemy import func, select

from benchmarks.load import commit_rows, complete_hits, make_deadline, run_load
from benchmarks.servers import ServerProcess
from benchmarks.studies import create_serving_study
from geobaseline.hits.schema import answers
from geobaseline.launching import launch
from geobaseline.links import make_links
from geobaseline.simulation.client import WorkerClient
from geobaseline.study import Study
from geobaseline.webapp.factory import create_app

WARM_UP_SECONDS = 3
SLOW_VIDEO_BYTES = 50_000_000


@click.command()
@click.option("--workers", default=32, show_default=True)
@click.option("--videos", default=10_000, show_default=True)
@click.option("--seconds", default=10.0, show_default=True)
@click.option(
    "--slow-downloads", default=0, show_default=True, help="Concurrent slow video downloads."
)
@click.option("--database", default="", help="An empty PostgreSQL database, in place of SQLite.")
@click.option("--json", "as_json", is_flag=True)
def main(
    workers: int, videos: int, seconds: float, slow_downloads: int, database: str, as_json: bool
) -> None:
    """Measure answers per second, and compare them with a route that only commits one row."""
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        with create_serving_study(temporary_directory / "study", videos, database) as study:
            launch(study, "main")
            tokens = [link.token for link in make_links(study, workers)]
            download_paths = list(_create_large_downloads(study, slow_downloads))
            with ServerProcess.serve_study(study.folder) as server:
                warm_up_result = run_load(
                    complete_hits, [server.port], tokens[:4], make_deadline(WARM_UP_SECONDS)
                )
                cpu_seconds = server.get_cpu_seconds()
                serving_result = run_load(
                    complete_hits, [server.port], tokens, make_deadline(seconds), download_paths
                )
                cpu_seconds = server.get_cpu_seconds() - cpu_seconds
            with study.database.begin_read() as connection:
                stored_count = connection.scalar(select(func.count()).select_from(answers))
        with ServerProcess(
            sys.executable, "-m", "benchmarks.floor", temporary_directory / "floor.sqlite"
        ) as server:
            floor_result = run_load(commit_rows, [server.port], tokens, make_deadline(seconds / 2))

    answer_count = len(serving_result.latencies)
    answers_per_second = answer_count / serving_result.elapsed_seconds
    floor_per_second = len(floor_result.latencies) / floor_result.elapsed_seconds
    mismatch_count = abs(stored_count - len(warm_up_result.latencies) - answer_count)
    metrics = {
        "answers_per_s": answers_per_second,
        "floor_per_s": floor_per_second,
        "share_of_floor": answers_per_second / floor_per_second,
        "cpu_ms_per_answer": 1000 * cpu_seconds / answer_count,
        "p95_ms": 1000 * float(np.percentile(serving_result.latencies, 95)),
        "answers": answer_count,
        "errors": len(warm_up_result.errors + serving_result.errors) + mismatch_count,
    }
    if as_json:
        print(json.dumps(metrics))
    else:
        for name, value in metrics.items():
            print(f"{name:<20}{round(value, 2):>10,}")


def _create_large_downloads(study: Study, count: int) -> Iterator[str]:
    """Yield `count` URL paths of large media files in `study`, each assigned to a new worker."""
    app = create_app(study)
    for link in make_links(study, count):
        worker = WorkerClient(app.test_client(), link.token)
        worker.start_assignment()
        media = worker.state["step"]["media"]
        video = study.media_directory / Path(media).name
        video.unlink()  # It is a hard link to a file that other items share.
        with video.open("wb") as file:
            file.truncate(SLOW_VIDEO_BYTES)
        yield f"/w/{link.token}/{media}"


if __name__ == "__main__":
    main()
