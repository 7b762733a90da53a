"""Flags workers whose answers should be reviewed. The researcher decides on any exclusion.

An indicator is one answer or item that matches a flag. A flag needs several indicators, so a single
unusual answer raises none.
"""

import numpy as np
import pandas as pd

from geobaseline.analysis.accuracy import compute_answer_errors_km
from geobaseline.corpus.conditions import CONDITIONS, ConditionName

MIN_ANSWER_SECONDS = 5  # Less is too short to play the media and find a location on the map.
MIN_PLAYED_FRACTION = 0.05  # A clip that was played less than this counts as unplayed.
SAME_POINT_DECIMALS = 3  # Of a degree, which is about 100 m.
EXACT_KM = 0.005  # Below the error of the GPS receiver that recorded the ground truth.

# A flag needs this many indicators, and this proportion of the worker's eligible answers or items.
MIN_INDICATOR_COUNT = 3
FLAG_THRESHOLDS = {"haste": 0.5, "unplayed": 0.5, "repeated": 0.5, "exact": 0.1}

FLAG_DESCRIPTIONS = {
    "haste": f"half or more of the answers took under {MIN_ANSWER_SECONDS} seconds",
    "unplayed": (
        f"half or more of the clips were played less than {MIN_PLAYED_FRACTION:.0%} through"
    ),
    "repeated": "one point was given for half or more of the items",
    "exact": f"a tenth or more of the items were placed within {EXACT_KM * 1000:g} m of the truth",
}


def compute_worker_flags(items: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """Return one row per worker, with the columns of `WorkerQuality`.

    `items` and `answers` have the columns described in `Results`. A flag's proportion is NaN if
    none of the worker's answers is eligible for it.
    """
    missing_columns = {name: np.nan for name in ("seconds", "played") if name not in answers}
    answers = answers.assign(error_km=compute_answer_errors_km(items, answers), **missing_columns)
    by_worker = answers.groupby("worker")
    workers = pd.DataFrame(
        {
            "answers": by_worker.size(),
            "median_km": by_worker["error_km"].median(),
            "median_seconds": by_worker["seconds"].median(),
        }
    )
    flags = pd.Series("", index=workers.index, dtype="str")
    for flag, indicators in _compute_indicators(answers).items():
        totals = indicators.groupby("worker").agg(["sum", "mean"]).reindex(workers.index)
        workers[flag] = totals["mean"].astype(float)
        has_min_count = totals["sum"] >= MIN_INDICATOR_COUNT
        flags[has_min_count & (workers[flag] >= FLAG_THRESHOLDS[flag])] += f",{flag}"
    return workers.assign(flags=flags.str.lstrip(",")).reset_index()


def _compute_indicators(answers: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each flag, a boolean per eligible row or item of `answers`, indexed by worker."""
    # It is legitimate to keep the previous step's marker quickly, and not to replay a clip.
    changed_answers = answers
    if "same_as_before" in answers:
        changed_answers = answers[~answers["same_as_before"].fillna(False).astype(bool)]
    first_exposures = answers
    if "condition" in answers:
        has_other_steps = answers.duplicated(["worker", "id"], keep=False)
        repeats_media = answers["condition"].isin(_list_conditions_with_repeated_media())
        first_exposures = answers[~(has_other_steps & repeats_media)]
    return {
        "haste": changed_answers.set_index("worker")["seconds"].dropna() < MIN_ANSWER_SECONDS,
        "unplayed": first_exposures.set_index("worker")["played"].dropna() < MIN_PLAYED_FRACTION,
        "repeated": _is_at_modal_point(answers),
        "exact": answers.groupby(["worker", "id"])["error_km"].min() <= EXACT_KM,
    }


def _list_conditions_with_repeated_media() -> list[ConditionName]:
    """List the conditions that show the same media as an earlier one, and differ only in text."""
    media_inputs = [condition.inputs - {"text"} for condition in CONDITIONS.values()]
    return [
        name for index, name in enumerate(CONDITIONS) if media_inputs[index] in media_inputs[:index]
    ]


def _is_at_modal_point(answers: pd.DataFrame) -> pd.Series:
    """Return whether each worker's last of `answers` to each item is at their most frequent point.

    Earlier steps are ignored, because a default answer to uninformative audio is legitimate.
    """
    if "condition" in answers:
        step_indices = pd.Index(CONDITIONS).get_indexer(answers["condition"])
        answers = answers.iloc[np.argsort(step_indices, kind="stable")]
    last_answers = answers.drop_duplicates(["worker", "id"], keep="last")
    points = last_answers[["worker", "lat", "lon"]].round(SAME_POINT_DECIMALS).set_index("worker")
    point_ids = points.groupby(["worker", "lat", "lon"]).ngroup()
    use_counts = point_ids.groupby(point_ids.to_numpy()).transform("size")
    has_max_count = use_counts == use_counts.groupby("worker").transform("max")
    modal_point_ids = point_ids.where(has_max_count).groupby("worker").transform("min")
    return (point_ids == modal_point_ids) & (use_counts > 1)
