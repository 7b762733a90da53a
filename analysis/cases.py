"""Classifies items by whether the workers and a system succeeded (2013 paper, section 7)."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from geobaseline.analysis.comparison import Comparison
from geobaseline.analysis.summary_types import AgreedFailure, Case
from geobaseline.corpus.sphere import compute_distance_km

CASES: tuple[Case, ...] = get_args(Case.__value__)

AGREEMENT_KM = 50  # Answers within this distance of each other count as the same city.
# Failed answers per item that are tried as a cluster's centre. A random sample of this size almost
# certainly includes a member of any cluster that has half of the answers.
MAX_AGREEMENT_CANDIDATES = 50


def classify_items(comparison: Comparison, system: str) -> np.ndarray:
    """Return each answered item's case in `comparison`, as an index into `CASES`.

    The item's best answer is compared with the prediction of `system`. A missing prediction is a
    failure.
    """
    best_answers = comparison.humans["best"]
    human_km = best_answers.errors_km
    machine_km = comparison.get_machine_errors(system).errors_km[best_answers.item_indices]
    success_km, failure_km = comparison.success_km, comparison.failure_km
    # The first matching case applies.
    case_masks: dict[Case, np.ndarray] = {
        "already_solved": comparison.already_solved[best_answers.item_indices],
        "human_better": (human_km <= success_km) & (machine_km > failure_km),
        "machine_better": (machine_km <= success_km) & (human_km > failure_km),
        "both_succeed": (human_km <= success_km) & (machine_km <= success_km),
        "both_fail": (human_km > failure_km) & (machine_km > failure_km),
    }
    case_indices = [CASES.index(case) for case in case_masks]
    return np.select([*case_masks.values()], case_indices, CASES.index("undecided"))


def count_cases(comparison: Comparison, system: str) -> dict[Case, int]:
    """Count the items of `comparison` in each case, for the predictions of `system`."""
    counts = np.bincount(classify_items(comparison, system), minlength=len(CASES))
    return dict(zip(CASES, counts.tolist(), strict=True))


def count_cues(comparison: Comparison) -> dict[Case | Literal["all"], dict[str, int]]:
    """Count the answers in `comparison` that report each cue, in total and by their item's case.

    The cases are those of the primary system. Without one, the result has only the key `all`.
    """
    answers = comparison.answers
    cues = answers["cues"][answers["cues"] != ""].str.split(",").explode().str.strip()
    cues = cues[cues != ""]
    cues_by_case: dict[Case | Literal["all"], pd.Series] = {"all": cues}
    if system := comparison.primary_system:
        case_indices = classify_items(comparison, system)[answers["item"][cues.index]]
        for case_index, case in enumerate(CASES):
            cues_by_case[case] = cues[case_indices == case_index]
    return {case: case_cues.value_counts().to_dict() for case, case_cues in cues_by_case.items()}


def find_agreed_failures(comparison: Comparison) -> list[AgreedFailure]:
    """Find the items of `comparison` where workers agreed on the same wrong location.

    At least two answers, and at least half, must be failures within `AGREEMENT_KM` of one of them.
    """
    answers = comparison.answers
    failure_mask = answers["error_km"] > comparison.failure_km
    failures = answers.loc[failure_mask, ["item", "lat", "lon", "error_km"]]
    centres = failures.sample(frac=1, random_state=0).groupby("item").head(MAX_AGREEMENT_CANDIDATES)
    pairs = (
        centres.sort_index()
        .reset_index(names="answer")
        .merge(failures[["item", "lat", "lon"]], on="item", suffixes=("", "_other"))
    )
    pair_km = compute_distance_km(
        pairs["lat"], pairs["lon"], pairs["lat_other"], pairs["lon_other"]
    )
    pairs = pairs[pair_km <= AGREEMENT_KM]
    pairs["agreeing"] = pairs.groupby("answer")["item"].transform("size")
    clusters = pairs.sort_values("agreeing", ascending=False, kind="stable").drop_duplicates("item")
    clusters["answers"] = np.bincount(answers["item"])[clusters["item"]]
    clusters["id"] = comparison.items["id"].to_numpy()[clusters["item"]]
    clusters = clusters[clusters["agreeing"] >= np.maximum(2, clusters["answers"] / 2)]
    return clusters[["id", "agreeing", "answers", "lat", "lon", "error_km"]].to_dict("records")
