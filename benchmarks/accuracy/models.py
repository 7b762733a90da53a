"""Accuracy of the pretrained systems and `fusion` on real photos and audio, and generated clips."""

import random
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from benchmarks.accuracy import read_split, run_benchmark
from geobaseline.analysis.accuracy import fill_missing_errors
from geobaseline.analysis.runs import build_training_set
from geobaseline.corpus.conditions import AUDIO_VIDEO
from geobaseline.corpus.gazetteer import GazetteerEntry, load_gazetteer
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.tables import read_items
from geobaseline.machine.audio.languages import get_language_name
from geobaseline.machine.audio.speech import Speech
from geobaseline.machine.visual import embedding
from geobaseline.machine.workspace import Workspace
from tests.support.toponym_clips import write_sign_clip, write_speech_clip

THRESHOLDS_KM = np.array([1, 25, 200, 750, 2500])
UNCERTAIN_RADIUS_KM = 100  # A `text` prediction with a larger radius counts as uncertain.
TIMED_IMAGE_COUNT = 40
TOWNS = (
    *("Amsterdam", "Atlanta", "Berlin", "Boston", "Budapest", "Cairo", "Copenhagen", "Dublin"),
    *("Houston", "Jakarta", "Liverpool", "Madrid", "Manila", "Moscow", "Munich", "Oslo"),
    *("Singapore", "Stockholm", "Sydney", "Toronto"),
)
OTHER_TOWNS = ("Lima", "Osaka", "Perth", "Dakar", "Mumbai", "Havana")


def main(data_directory: Path) -> None:
    """Print the accuracy and speed tables for the data sets in `data_directory`."""
    train, test = (
        part.assign(picture=part["file"]) for part in read_split(data_directory / "photos")
    )
    _benchmark_embedding(train, test)
    _benchmark_fusion(train, test)
    _benchmark_speed(train)
    _benchmark_speech(data_directory, train)
    _benchmark_generated_clips(train)


def _benchmark_embedding(train: pd.DataFrame, test: pd.DataFrame) -> None:
    _print_heading(f"Images only: {len(train)} for training, {len(test)} queries")
    for model in embedding.DEFAULT_MODELS:
        _print_accuracy(model, run_benchmark("embedding", train, test, {"model": model}).errors)
    _print_accuracy("No training images", run_benchmark("embedding", train[:0], test).errors)
    with patch.object(embedding, "LANDMARK_BONUS", -1000):
        _print_accuracy("No landmarks", run_benchmark("embedding", train, test).errors)


def _benchmark_fusion(train: pd.DataFrame, test: pd.DataFrame) -> None:
    runs = {
        name: run_benchmark(name, train, test, text=["tags"])
        for name in ("ocr", "embedding", "text", "fusion")
    }
    errors = {name: result.errors for name, result in runs.items()}
    untagged_errors = run_benchmark("fusion", train, test, condition=AUDIO_VIDEO.name).errors
    _print_heading(f"Photos and their tags: {len(train)} for training, {len(test)} queries")
    for name, system_errors in (errors | {"fusion, without the tags": untagged_errors}).items():
        _print_accuracy(name, system_errors)

    radius = runs["text"].predictions.set_index("id")["radius_km"].reindex(test["id"])
    is_uncertain = ~(radius <= UNCERTAIN_RADIUS_KM).to_numpy()
    _print_heading(
        "Fusion's gain over its best component, in points, with paired 95% intervals", "Mean"
    )
    _print_gain("Over text", errors["fusion"], errors["text"])
    _print_gain(
        f"Over text, where uncertain ({is_uncertain.sum()})",
        errors["fusion"][is_uncertain],
        errors["text"][is_uncertain],
    )
    _print_gain("Over embedding, without the tags", untagged_errors, errors["embedding"])


def _print_gain(label: str, errors: pd.Series, baseline_errors: pd.Series) -> None:
    gains = 100 * (_compute_success_matrix(errors) - _compute_success_matrix(baseline_errors))
    gains = np.c_[gains, gains.mean(axis=1)]
    bounds = bootstrap([gains], np.mean, method="percentile", rng=0).confidence_interval
    cells = zip(gains.mean(axis=0), *bounds, strict=True)
    _print_row(label, [f"{mean:+.1f} ({low:+.1f} to {high:+.1f})" for mean, low, high in cells])


def _benchmark_speed(train: pd.DataFrame) -> None:
    system = embedding.Embedding()
    system.fit(build_training_set(train, train[:0]), Workspace())
    queries = [ItemView(picture=file) for file in train["picture"][:TIMED_IMAGE_COUNT]]
    with tempfile.TemporaryDirectory() as empty_cache:
        wall, cpu = time.perf_counter(), time.process_time()
        system.predict(queries, Workspace(Path(empty_cache)))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    wall, cpu = wall / len(queries), cpu / len(queries)
    print(f"\nembedding: {wall:.2f} s per new image ({cpu:.2f} s of CPU)")


def _benchmark_speech(data_directory: Path, train: pd.DataFrame) -> None:
    system, workspace = Speech(), Workspace()
    system.fit(build_training_set(train[:0], train[:0]), workspace)
    clips = pd.read_csv(data_directory / "speech/labels.csv")
    transcripts = system.transcribe_files(
        [str(data_directory / "speech" / file) for file in clips["file"]], workspace
    )
    languages = [speech and get_language_name(speech.language) for speech in transcripts]
    correct_count = (clips["language"] == languages).sum()
    print(f"\nspeech identifies the language of {correct_count} of {len(clips)} clips")
    birds = read_items(data_directory / "birds/recordings.csv").strict()["file"].tolist()
    no_speech_count = system.transcribe_files(birds, workspace).count(None)
    print(f"speech detects no language in {no_speech_count} of {len(birds)} bird recordings")


def _benchmark_generated_clips(photos: pd.DataFrame) -> None:
    famous_towns = [_find_town(name) for name in TOWNS]
    largest = [town for town in load_gazetteer().get_largest_towns(1000) if town.name.isascii()]
    sampled_towns = random.Random(0).sample(largest, len(TOWNS))
    print(f"\nfusion within 50 km, on generated clips of {len(TOWNS)} towns\n")
    print("| Towns | Training | On a sign | In capitals | Spoken |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as output_directory:
        similar_clips = _generate_clips(
            output_directory, _generate_similar_clip, 4 * [_find_town(name) for name in OTHER_TOWNS]
        )
        for label, towns, training in (
            ("Well known | None", famous_towns, photos[:0]),
            ("Well known | The photos", famous_towns, photos),
            ("Well known | Clips of other towns", famous_towns, similar_clips),
            ("Drawn from the 1,000 largest | None", sampled_towns, photos[:0]),
        ):
            clip_sets = (
                _generate_clips(output_directory, generate, towns)
                for generate in (write_sign_clip, _generate_uppercase_clip, write_speech_clip)
            )
            runs = (
                run_benchmark("fusion", training, clips, condition=AUDIO_VIDEO.name)
                for clips in clip_sets
            )
            _print_row(label, [str((result.errors <= 50).sum()) for result in runs])


def _find_town(name: str) -> GazetteerEntry:
    return next(entry for entry in load_gazetteer().find_entries(name) if entry.kind == "town")


def _generate_clips(
    output_directory: str, generate: Callable[..., str], towns: Sequence[GazetteerEntry]
) -> pd.DataFrame:
    rows = []
    for seed, town in enumerate(towns):
        file = generate(
            Path(output_directory, f"{generate.__name__}-{town.id}-{seed}.mp4"), town.name, seed
        )
        rows.append((Path(file).stem, town.lat, town.lon, file, file))
    return pd.DataFrame(rows, columns=["id", "lat", "lon", "sound", "picture"])


def _generate_uppercase_clip(path: Path, town: str, seed: int) -> str:
    return write_sign_clip(path, town.upper(), seed)


def _generate_similar_clip(path: Path, town: str, seed: int) -> str:
    """Write a clip to `path` that resembles the other clips of `town`.

    Training on such clips makes `fusion` give more weight to similarity.
    """
    generate_clip(path, sign="", seed=seed, location_seed=1000 + OTHER_TOWNS.index(town))
    return str(path)


def _compute_success_matrix(errors: pd.Series) -> np.ndarray:
    return (fill_missing_errors(errors)[:, None] <= THRESHOLDS_KM).astype(float)


def _print_heading(title: str, *extra_columns: str) -> None:
    columns = [*(f"{km:,} km" for km in THRESHOLDS_KM), *extra_columns]
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")


def _print_accuracy(label: str, errors: pd.Series) -> None:
    _print_row(
        label, [f"{fraction:.1%}" for fraction in _compute_success_matrix(errors).mean(axis=0)]
    )


def _print_row(label: str, cells: Sequence[str]) -> None:
    print(f"| {label} | {' | '.join(cells)} |", flush=True)
