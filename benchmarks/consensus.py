"""Compares the consensus with simpler aggregation methods, on GeoGuessr players' answers.

python -m benchmarks.consensus [DIRECTORY with league-truth.csv and league-answers.csv]
"""

import argparse
from pathlib import Path

import pandas as pd

from geobaseline.analysis.comparison import compare_conditions
from geobaseline.analysis.normalization import normalize_results
from geobaseline.analysis.results import Results
from geobaseline.corpus.conditions import DEFAULT_CONDITION
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.corpus.tables import read_answers, read_items

DEFAULT_DATA_DIRECTORY = "../shared/data/human-guesses"


def compute_medoid_errors(answers: pd.DataFrame) -> pd.Series:
    """Return the error of each item's medoid: the one of `answers` nearest to the others in sum."""
    pairs = answers.reset_index().merge(answers[["item", "lat", "lon"]], on="item")
    pairs["km"] = compute_distance_km(
        pairs["lat_x"], pairs["lon_x"], pairs["lat_y"], pairs["lon_y"]
    )
    medoids = pairs.groupby("index")["km"].sum().groupby(answers["item"]).idxmin()
    return answers["error_km"][medoids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", nargs="?", type=Path, default=DEFAULT_DATA_DIRECTORY)
    data_directory = parser.parse_args().data_directory
    truth = read_items(data_directory / "league-truth.csv").strict()
    answers = read_answers(data_directory / "league-answers.csv").strict()

    parity = truth["id"].str[1:].astype(int) % 2
    subsets = {"even (tuned on)": truth[parity == 0], "odd": truth[parity == 1], "all": truth}
    medians = {}
    for name, items in subsets.items():
        results = Results(items, answers[answers["id"].isin(items["id"])], pd.DataFrame())
        comparison = compare_conditions(normalize_results(results))[DEFAULT_CONDITION.name]
        errors = {key: error_sample.errors_km for key, error_sample in comparison.humans.items()}
        errors["medoid"] = compute_medoid_errors(comparison.answers)
        medians[name] = {key: pd.Series(km).median() for key, km in errors.items()}
    print("Median error in km. Each column is analysed separately.")
    print(pd.DataFrame(medians).loc[["single", "medoid", "consensus", "best"]].round(1))


if __name__ == "__main__":
    main()
