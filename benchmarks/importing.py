"""Import speed on generated input, compared with a minimal baseline.

python -m benchmarks.importing [--rows 15000 1000000] [--photos 1000] [--videos DIRECTORY]

CPU time includes the decoder processes.
"""

import argparse
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pandas as pd
from numpy.random import default_rng

from benchmarks.tables import generate_items_csv
from geobaseline.core.errors import InputError
from geobaseline.corpus.media.prepare import prepare
from geobaseline.corpus.media.probe import is_media
from geobaseline.corpus.media.scenery import draw_scenery
from geobaseline.importing import import_items
from geobaseline.study import Study


def measure_time(job: Callable[[], object]) -> tuple[float, float]:
    """Return the CPU and wall-clock seconds of one call of `job`."""
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    job()
    return sum(os.times()[:4]) - cpu, time.perf_counter() - wall


def load_with_pandas(table: Path, output_directory: Path) -> None:
    """Copy `table` into a SQLite database in `output_directory`, without validation."""
    with closing(sqlite3.connect(output_directory / "bare.sqlite")) as database:
        pd.read_csv(table, dtype={"id": str}, index_col="id").to_sql("items", database)


def prepare_serially(files: Sequence[Path], output_directory: Path) -> None:
    """Prepare `files` into `output_directory` in this process, skipping invalid ones."""
    for file in files:
        with suppress(InputError):
            prepare(file, output_directory)


def generate_photos(output_directory: Path, photo_count: int) -> Path:
    """Write `photo_count` photos into `output_directory`, and return the table that lists them."""
    files = [f"{index}.jpg" for index in range(photo_count)]
    for seed, name in enumerate(files):
        draw_scenery((640, 480), "", *default_rng(seed).spawn(2)).save(output_directory / name)
    pd.DataFrame({"file": files, "lat": 48.85, "lon": 2.35}).to_csv(
        output_directory / "a.csv", index=False
    )
    return output_directory / "a.csv"


def compare_with_baseline(
    title: str, source: Path, baseline_name: str, baseline_job: Callable[[Path], None]
) -> None:
    """Print the times of `baseline_job`, of importing `source`, and of importing it again."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Study.create(Path(temporary_directory, "s")) as study,
    ):
        import_job = partial(import_items, study, source)
        jobs: dict[str, Callable[[], object]] = {
            baseline_name: partial(baseline_job, Path(temporary_directory)),
            "import": import_job,
            "import again": import_job,
        }
        times = {name: measure_time(job) for name, job in jobs.items()}
    print(title)
    for name, (cpu, wall) in times.items():
        ratio = cpu / times[baseline_name][0]
        print(f"  {name:24} {cpu:6.2f} s CPU ({ratio:.2f}x) {wall:6.2f} s wall")


def main() -> None:
    """Run the comparisons that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[15_000, 1_000_000])
    parser.add_argument("--photos", type=int, default=1000)
    parser.add_argument("--videos", type=Path, help="a directory of videos with GPS metadata")
    arguments = parser.parse_args()
    baseline_name = "prepare, one by one"
    with tempfile.TemporaryDirectory() as temporary_directory:
        for row_count in arguments.rows:
            generate_items_csv(table := Path(temporary_directory, "rows.csv"), row_count)
            compare_with_baseline(
                f"{row_count:,} rows", table, "pandas, unchecked", partial(load_with_pandas, table)
            )
        if arguments.photos:
            table = generate_photos(Path(temporary_directory), arguments.photos)
            files = list(Path(temporary_directory).glob("*.jpg"))
            compare_with_baseline(
                f"{len(files):,} photos", table, baseline_name, partial(prepare_serially, files)
            )
    if arguments.videos:
        files = list(filter(is_media, arguments.videos.iterdir()))
        compare_with_baseline(
            f"{len(files)} videos",
            arguments.videos,
            baseline_name,
            partial(prepare_serially, files),
        )


if __name__ == "__main__":
    main()
