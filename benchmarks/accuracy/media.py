"""Accuracy of the visual and audio systems on real photos, bird recordings and generated audio."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.model_selection import GroupKFold

from benchmarks.accuracy import print_heading, print_row, read_split, run_benchmark
from geobaseline.analysis.runs import build_training_set
from geobaseline.corpus.conditions import AUDIO
from geobaseline.corpus.tables import read_items
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace
from tests.support.soundscapes import write_recordings

AUDIO_SYSTEMS = ("gmm-ubm", "gmm-svm", "i-vector")
PHOTO_SYSTEMS = ("visual-nn", "spatial-variance", "hierarchical", "graphical-model", "multimodal")


def main(data_directory: Path) -> None:
    """Print the accuracy tables for the photos and bird recordings in `data_directory`."""
    train, test = (
        part.assign(picture=part["file"]) for part in read_split(data_directory / "photos")
    )
    print_heading(f"Photos and their tags: {len(train)} for training, {len(test)} queries")
    for name in ("prior", *PHOTO_SYSTEMS):
        print_row(name, run_benchmark(name, train, test, text=["tags"]).errors)
    with_edges = run_benchmark("multimodal", train, test, {"edges": "visual"}, text=["tags"])
    print_row("multimodal, edges=visual", with_edges.errors)

    birds = (
        read_items(data_directory / "birds/recordings.csv")
        .strict()
        .rename(columns={"file": "sound"})
    )
    folds = list(GroupKFold(5).split(birds, groups=birds["user"]))
    print_heading(f"Birds: {len(birds)} recordings, in five folds by uploader")
    for name in ("prior", *AUDIO_SYSTEMS):
        runs = [
            run_benchmark(
                name, birds.iloc[train_indices], birds.iloc[test_indices], condition=AUDIO.name
            )
            for train_indices, test_indices in folds
        ]
        print_row(name, pd.concat([fold.errors for fold in runs]))
    _print_error_rates("the birds", build_training_set(birds, birds[:0]), Workspace())

    with tempfile.TemporaryDirectory() as temporary_directory:
        synthetic_recordings = write_recordings(
            Path(temporary_directory), cities=8, uploaders=12, takes=3, seconds=3
        )
        _print_error_rates(
            "generated audio", synthetic_recordings, Workspace(Path(temporary_directory))
        )


def _print_error_rates(title: str, training: pd.DataFrame, workspace: Workspace) -> None:
    shuffled = training[["lat", "lon"]].sample(frac=1, random_state=0).reset_index(drop=True)
    print(f"\nEqual error rates on {title}: {len(training)} recordings\n")
    print("| System | Disjoint uploaders | Shared uploaders | Shuffled labels | Cities |")
    print("|---|---|---|---|---|")
    for name in AUDIO_SYSTEMS:
        fit_metadata = create_system(name).fit(training, workspace)
        shuffled_metadata = create_system(name).fit(training.assign(**shuffled), workspace)
        rates = (
            fit_metadata["eer"],
            fit_metadata["eer_shared_uploaders"],
            shuffled_metadata["eer"],
        )
        print(
            f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} | {fit_metadata['cities']} |"
        )
