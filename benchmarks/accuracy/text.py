"""Accuracy of the text systems on the Flickr split, and three experiments of the 2012 report."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import BenchmarkRun, print_heading, print_row, read_split, run_benchmark
from geobaseline.analysis.accuracy import compute_prediction_errors_km
from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.items import TextField
from geobaseline.corpus.tables import read_predictions

SYSTEMS = (
    *("random", "prior", "spatial-variance", "graphical-model", "language-model", "gazetteer"),
    "text",
)
REFERENCE_RUNS = {"CERTH placer": "flickr-certh.csv", "Ghent placer": "flickr-ghent.csv"}
RADIUS_BANDS_KM = (0, 1, 10, 100, 1000, np.inf)
TAGS_ONLY: tuple[TextField, ...] = ("tags",)


def main(data_directory: Path) -> None:
    """Print every table of docs/text-systems.md, from the data sets in `data_directory`."""
    training, queries = read_split(data_directory / "flickr")
    load_gazetteer()  # Excludes the one-time build from the timings.
    print_calibration(benchmark_systems(data_directory, training, queries))
    benchmark_photo_collection(data_directory, training)
    benchmark_training_size(training, queries)
    benchmark_shared_uploaders(training)
    benchmark_graph_gain(training, queries)


def benchmark_systems(
    data_directory: Path, training: pd.DataFrame, queries: pd.DataFrame
) -> BenchmarkRun:
    """Compare all systems and the reference runs on `queries`; return the run of `text`."""
    title = f"Flickr: {len(training):,} training records, {len(queries):,} queries"
    print_heading(title, "System", "Seconds")
    for label, file_name in REFERENCE_RUNS.items():
        predictions = read_predictions(data_directory / "machine-runs" / file_name).strict()
        print_row(label, compute_prediction_errors_km(queries, predictions), "")
    runs = {name: run_benchmark(name, training, queries) for name in SYSTEMS}
    for cells in ("grid", "k-means"):
        runs[f"language-model, {cells}"] = run_benchmark(
            "language-model", training, queries, {"cells": cells}
        )
    runs["text, tags only"] = run_benchmark("text", training, queries, text=TAGS_ONLY)
    runs["text, no training items"] = run_benchmark("text", training.head(0), queries)
    for label, result in runs.items():
        print_row(label, result.errors, f"{result.seconds:.1f}")
    print("\nCERTH's and Ghent's placers use no gazetteer, and were built for millions of records.")
    return runs["text"]


def print_calibration(result: BenchmarkRun) -> None:
    """Print the fraction of errors in `result` within the predicted radius, by radius bin."""
    radius_km = result.predictions.set_index("id")["radius_km"]
    is_within = result.errors <= radius_km.reindex(result.errors.index)
    print("\nErrors within the radius of `text`. A calibrated radius gives 50%.\n")
    print("| Radius, km | Queries | Within |\n|---|---|---|")
    for band, group in is_within.groupby(pd.cut(radius_km, RADIUS_BANDS_KM), observed=True):
        print(f"| {band.left:,.0f} to {band.right:,.0f} | {len(group):,} | {group.mean():.1%} |")
    print(f"| All | {len(is_within):,} | {is_within.mean():.1%} |")


def benchmark_photo_collection(data_directory: Path, flickr_items: pd.DataFrame) -> None:
    """Evaluate on the photos in `data_directory`, also after training on `flickr_items`."""
    training, queries = read_split(data_directory / "photos")
    print_heading(f"The text of {len(queries)} photos, on which nothing was tuned")
    for name in ("spatial-variance", "graphical-model", "language-model", "gazetteer"):
        print_row(name, run_benchmark(name, training, queries).errors)
    for label, items in {"": training, ", no training items": training.head(0)}.items():
        print_row(f"text{label}", run_benchmark("text", items, queries).errors)
    print_row("text, trained on Flickr", run_benchmark("text", flickr_items, queries).errors)


def benchmark_training_size(training: pd.DataFrame, queries: pd.DataFrame) -> None:
    """Evaluate on the tags of `queries`, with increasingly large samples of `training`."""
    print_heading("The gazetteer against the size of the training set (5.3), on tags alone")
    print_row("gazetteer", run_benchmark("gazetteer", training, queries, text=TAGS_ONLY).errors)
    for name in ("spatial-variance", "text"):
        for size in (100, 1000, 5000, len(training)):
            result = run_benchmark(name, _sample_items(training, size), queries, text=TAGS_ONLY)
            print_row(f"{name}, {size:,} records", result.errors)


def benchmark_shared_uploaders(items: pd.DataFrame) -> None:
    """Measure the effect of uploader overlap, with queries sampled from the training `items`."""
    eligible_items = items[items.duplicated("user", keep=False)]
    shuffled_items = _sample_items(eligible_items, len(eligible_items))
    queries = _sample_items(shuffled_items.drop_duplicates("user"), 500)
    print_heading(f"Shared uploaders (5.6): {len(queries)} queries by uploaders of several records")
    for name in ("spatial-variance", "language-model", "text"):
        print_row(f"{name}, uploaders disjoint", run_benchmark(name, items, queries).errors)
        print_row(
            f"{name}, uploaders shared", run_benchmark(name, items, queries.assign(user="")).errors
        )
        if name != "language-model":
            print_row(
                f"{name}, uploader known",
                run_benchmark(name, items, queries, use_uploader=True).errors,
            )


def benchmark_graph_gain(training: pd.DataFrame, queries: pd.DataFrame) -> None:
    """Compare graphs over `queries` with independent predictions, on samples of `training`."""
    print_heading("The graph's gain on sparse data (5.7)", "Training records, and system")
    for size in (100, 500, 2000, len(training)):
        sample = _sample_items(training, size)
        print_row(
            f"{size:,}, spatial-variance", run_benchmark("spatial-variance", sample, queries).errors
        )
        print_row(
            f"{size:,}, no edges",
            run_benchmark("graphical-model", sample, queries, {"passes": 0}).errors,
        )
        for graph_count in (16, 4, 1) if size == 500 else (1,):
            parts = [queries.iloc[offset::graph_count] for offset in range(graph_count)]
            errors = pd.concat(
                [run_benchmark("graphical-model", sample, part).errors for part in parts]
            )
            print_row(f"{size:,}, graph of {len(parts[0]):,} queries", errors)


def _sample_items(items: pd.DataFrame, size: int) -> pd.DataFrame:
    return items.sample(min(size, len(items)), random_state=0)
