"""Accuracy benchmarks of the machine systems on real items, and their shared helpers."""

import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from geobaseline.analysis.accuracy import compute_accuracy, compute_prediction_errors_km
from geobaseline.analysis.runs import build_training_set, run_system
from geobaseline.corpus.conditions import AUDIO_VIDEO_TEXT, ConditionName
from geobaseline.corpus.items import TEXT_FIELDS, TextField
from geobaseline.corpus.tables import read_items
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace

THRESHOLDS_KM = (1, 10, 100, 1000)


class BenchmarkRun(NamedTuple):
    """The predictions, errors in kilometres and duration of one system's run."""

    predictions: pd.DataFrame
    errors: pd.Series  # By id, in the order of the queries; NaN where there is no prediction.
    seconds: float


def read_split(data_directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the items of train.csv and test.csv in `data_directory`."""
    return read_items(data_directory / "train.csv").strict(), read_items(
        data_directory / "test.csv"
    ).strict()


def run_benchmark(
    system_name: str,
    training: pd.DataFrame,
    queries: pd.DataFrame,
    options: Mapping[str, object] | None = None,
    *,
    condition: ConditionName = AUDIO_VIDEO_TEXT.name,
    text: Collection[TextField] = TEXT_FIELDS,
    use_uploader: bool = False,
) -> BenchmarkRun:
    """Fit `system_name` on `training` and locate `queries`, as `geobaseline locate` does."""
    start_time = time.perf_counter()
    system = create_system(system_name, options)
    filtered_training = build_training_set(training, queries, use_uploader=use_uploader)
    query_ids = {condition: queries["id"].tolist()}
    predictions, _ = run_system(
        system_name,
        system,
        queries,
        filtered_training,
        Workspace(),
        query_ids,
        text=text,
        use_uploader=use_uploader,
    )
    return BenchmarkRun(
        predictions,
        compute_prediction_errors_km(queries, predictions),
        time.perf_counter() - start_time,
    )


def print_heading(title: str, first_column: str = "System", *extra_columns: str) -> None:
    """Print `title` and a Markdown table header, with `extra_columns` after the median."""
    columns = [first_column, *(f"{km:,} km" for km in THRESHOLDS_KM), "Median", *extra_columns]
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def print_row(label: str, errors: ArrayLike, *extra_cells: str) -> None:
    """Print a table row with `label`, the accuracy of `errors` in kilometres, and `extra_cells`."""
    metrics = compute_accuracy(errors)
    fractions = [f"{metrics['within_km'][str(km)]:.1%}" for km in THRESHOLDS_KM]
    median = "none" if metrics["median_km"] is None else f"{metrics['median_km']:,.0f} km"
    print(f"| {' | '.join([label, *fractions, median, *extra_cells])} |", flush=True)
