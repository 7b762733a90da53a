"""Time and memory of the text systems through `geobaseline locate`, from table to predictions.

    python -m benchmarks.text_speed [--records 3200000] [SYSTEM...]

It measures the Flickr split if it is present, then synthetic records at the scale of the papers.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.accuracy.text import SYSTEMS
from geobaseline.analysis.accuracy import compute_prediction_errors_km
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.tables import read_items, read_predictions

FLICKR_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "flickr"
QUERY_COUNT = 5347
RECORDS_PER_UPLOADER = 45
TOWN_COUNT = 60_000
SYNTHETIC_WORD_COUNT = 1_500_000
RECORDS_PER_BLOCK = 200_000


class RecordGenerator:
    """A source of Flickr-like records: about ten Zipf-distributed tags and a short title each."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        gazetteer = load_gazetteer()
        self._towns = gazetteer.entries.filter(gazetteer.is_kind("town"))[:TOWN_COUNT]
        letters = self._rng.integers(97, 123, (SYNTHETIC_WORD_COUNT, 9), np.uint8)
        synthetic_words = pa.array(letters.view("S9").ravel()).cast(pa.large_string())
        common_words = gazetteer.words.sort_by([("zipf", "descending")])["key"][:50_000]
        self._words = pa.concat_arrays([self._towns["name"], common_words, synthetic_words])
        self._common_offset, self._synthetic_offset = TOWN_COUNT, TOWN_COUNT + len(common_words)

    def generate_records(self, count: int, prefix: str) -> pa.Table:
        """Return `count` records whose ids and uploader names start with `prefix`."""
        rng, uploader_count = self._rng, count // RECORDS_PER_UPLOADER + 1
        uploader = (uploader_count * rng.random(count) ** 2).astype(int)
        home = self._sample_zipf(TOWN_COUNT, uploader_count)[uploader]
        town = np.where(rng.random(count) < 0.6, home, self._sample_zipf(TOWN_COUNT, count))
        lat, lon = (
            self._towns[axis].to_numpy()[town] + rng.normal(0, 0.03, count)
            for axis in ("lat", "lon")
        )
        return pa.table(
            {
                "id": [f"{prefix}{row}" for row in range(count)],
                "user": [f"{prefix}{uploader_index}" for uploader_index in uploader],
                "lat": lat.round(6),
                "lon": ((lon + 180) % 360 - 180).round(6),
                "title": self._generate_text(town, 4, " "),
                "tags": self._generate_text(town, 10, ","),
            }
        )

    def _generate_text(self, town: np.ndarray, mean_words: float, separator: str) -> pa.Array:
        """Mix common words, rare words, words specific to each `town`, and its name."""
        lengths = self._rng.geometric(1 / (mean_words + 1), len(town)) - 1
        town, total = np.repeat(town, lengths), int(lengths.sum())
        word_choices = [
            self._common_offset
            + self._sample_zipf(self._synthetic_offset - self._common_offset, total),
            self._synthetic_offset + self._sample_zipf(SYNTHETIC_WORD_COUNT, total),
            self._synthetic_offset + 25 * town + self._sample_zipf(25, total),
            town,
        ]
        word = np.choose(self._rng.choice(4, total, p=[0.6, 0.22, 0.1, 0.08]), word_choices)
        lists = pa.LargeListArray.from_arrays(np.r_[0, np.cumsum(lengths)], self._words.take(word))
        return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))

    def _sample_zipf(self, size: int, count: int) -> np.ndarray:
        """Sample `count` integers below `size` from a Zipf distribution."""
        return ((size + 1) ** self._rng.random(count)).astype(int) - 1


def write_synthetic_split(data_directory: Path, record_count: int) -> None:
    """Write test.csv, and train.csv with `record_count` records, to `data_directory`."""
    generator = RecordGenerator()
    queries = generator.generate_records(QUERY_COUNT, "q")
    csv.write_csv(queries, data_directory / "test.csv")
    with csv.CSVWriter(data_directory / "train.csv", queries.schema) as writer:
        for start in range(0, record_count, RECORDS_PER_BLOCK):
            block_size = min(RECORDS_PER_BLOCK, record_count - start)
            writer.write(generator.generate_records(block_size, f"{start}-"))


def benchmark_systems(
    title: str, data_directory: Path, systems: tuple[str, ...], temporary_directory: Path
) -> None:
    """Run each of `systems` in a subprocess on the split in `data_directory`, and print a table."""
    print(f"\n{title}\n\n| System | Seconds | CPU seconds | Peak GB | Within 100 km |")
    print("|---|---|---|---|---|", flush=True)
    query_path, training_path = data_directory / "test.csv", data_directory / "train.csv"
    output_path, log_path = temporary_directory / "predictions.csv", temporary_directory / "log"
    ground_truth = read_items(query_path).strict()
    for system in systems:
        command: list[str | Path] = [Path(sys.executable).with_name("geobaseline"), "locate"]
        command += [query_path, "--system", system, "--train", training_path, "-o", output_path]
        start_time = time.perf_counter()
        with (
            log_path.open("w") as log,
            subprocess.Popen(command, stdout=log, stderr=log) as process,
        ):
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise click.ClickException(log_path.read_text())
        seconds = time.perf_counter() - start_time
        cpu_seconds, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
        predictions = read_predictions(output_path).strict()
        accuracy = (compute_prediction_errors_km(ground_truth, predictions) <= 100).mean()
        print(
            f"| {system} | {seconds:.1f} | {cpu_seconds:.1f} | {peak_gb:.2f} | {accuracy:.1%} |",
            flush=True,
        )
        output_path.unlink()


@click.command()
@click.argument("systems", nargs=-1, type=click.Choice(SYSTEMS))
@click.option("--records", default=3_200_000, help="Generated training records; 0 for none.")
def main(systems: tuple[str, ...], records: int) -> None:
    """Measure the time and memory of SYSTEMS, by default all text systems."""
    load_gazetteer()  # Excludes the one-time build from the timings.
    with tempfile.TemporaryDirectory() as directory_name:
        temporary_directory = Path(directory_name)
        if FLICKR_DIRECTORY.is_dir():
            benchmark_systems(
                "The Flickr split", FLICKR_DIRECTORY, systems or SYSTEMS, temporary_directory
            )
        if records:
            write_synthetic_split(temporary_directory, records)
            title = f"{records:,} generated records, {QUERY_COUNT:,} generated queries"
            benchmark_systems(title, temporary_directory, systems or SYSTEMS, temporary_directory)


if __name__ == "__main__":
    main()
