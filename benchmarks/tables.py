"""Compares reading a large generated table with pandas, and times the scrubbing of its text.

python -m benchmarks.tables [--rows 3200000]

Each reader runs in a new process, which reports its CPU time and peak memory.
"""

import argparse
import random
import resource
import string
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from geobaseline.corpus.scrub import scrub_tags, scrub_text
from geobaseline.corpus.tables import read_items

SCRUBBED_ROWS = 200_000


def generate_items_csv(path: Path, row_count: int) -> None:
    """Write `row_count` Flickr-like rows to `path`.

    Each has ten tags. A tenth of the words contain digits, and 2% of rows have coordinate tags.
    """
    rng = random.Random(0)
    words = [
        "".join(rng.choices(string.ascii_lowercase + "é", k=rng.randint(4, 11)))
        + (str(rng.randint(1, 2013)) if rng.random() < 0.1 else "")
        for _ in range(50_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))
    with path.open("w", encoding="utf-8") as file:
        file.write("id,user,lat,lon,title,tags\n")
        for row in range(row_count):
            lat, lon = f"{rng.uniform(-60, 70):.6f}", f"{rng.uniform(-180, 180):.6f}"
            row_words = rng.choices(words, cum_weights=weights, k=13)
            if row % 50 == 0:
                row_words += [f"geo:lat={lat}", f"geo:lon={lon}"]
            title, tags = " ".join(row_words[:3]), ",".join(row_words[3:])
            file.write(f'{10**9 + row},u{row // 40},{lat},{lon},{title},"{tags}"\n')


def read_with_geobaseline(path: Path) -> int:
    """Read and validate the table at `path`, and return its row count."""
    return len(read_items(path).strict())


def read_with_pandas(path: Path) -> int:
    """Read the table at `path` with pandas' default engine, and return its row count."""
    return len(pd.read_csv(path, dtype={"id": str}, keep_default_na=False))


def read_with_pandas_arrow(path: Path) -> int:
    """Read the table at `path` with pandas' Arrow engine, and return its row count."""
    return len(pd.read_csv(path, dtype={"id": str}, keep_default_na=False, engine="pyarrow"))


def measure_reader(read: Callable[[Path], int], path: Path) -> tuple[float, float]:
    """Return the CPU seconds of `read(path)`, and the process's peak memory in MB (on Linux)."""
    start = time.process_time()
    read(path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    """Generate the table, and print the time of each reader and scrubber."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_200_000)
    row_count = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "items.csv"
        generate_items_csv(path, row_count)
        megabytes = path.stat().st_size / 1e6
        print(f"{row_count:,} generated rows, {megabytes:,.0f} MB. pandas does no validation.")
        results = {}
        for read in (read_with_geobaseline, read_with_pandas, read_with_pandas_arrow):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak_mb = results[read] = pool.submit(measure_reader, read, path).result()
            baseline_seconds, baseline_mb = results[read_with_geobaseline]
            print(
                f"{read.__name__:22} {seconds:6.2f} s CPU ({seconds / baseline_seconds:.2f}x)"
                f" {peak_mb:7,.0f} MB ({peak_mb / baseline_mb:.2f}x)"
            )
        sample = pd.read_csv(path, nrows=SCRUBBED_ROWS, keep_default_na=False)
    for scrub, column in ((scrub_tags, "tags"), (scrub_text, "title")):
        texts = sample[column].tolist()
        start = time.process_time()
        for text in texts:
            scrub(text)
        microseconds = (time.process_time() - start) / len(texts) * 1e6
        print(f"{scrub.__name__:22} {microseconds:6.2f} µs per row")


if __name__ == "__main__":
    main()
