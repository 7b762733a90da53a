"""Builds `Results` for tests: from explicit errors, or simulated with random effects."""

import dataclasses
import math

import numpy as np
import pandas as pd

from geobaseline.analysis.results import Results, SystemMetadata
from geobaseline.corpus.sphere import EARTH_RADIUS_KM

MEDIAN_ERRORS_KM = {"audio": 3000, "av": 400, "avt": 15}
# The standard deviation of each random effect on the log error.
UPLOADER_SD, ITEM_SD, WORKER_SD, NOISE_SD = 1, 1, 0.8, 1.2
CUES = ["", "language", "signs", "landmark,signs", "tags"]
HIT_SIZE = 5
WORKERS_PER_HIT = 3


def offset_coordinates(lat, lon, distance_km, bearing=0.0):
    """Return the coordinates `distance_km` from `lat`, `lon`, towards `bearing` (radians)."""
    lat, lon, angle = np.radians(lat), np.radians(lon), np.asarray(distance_km) / EARTH_RADIUS_KM
    sine = np.sin(lat) * np.cos(angle) + np.cos(lat) * np.sin(angle) * np.cos(bearing)
    east = np.sin(bearing) * np.sin(angle) * np.cos(lat)
    lon = lon + np.arctan2(east, np.cos(angle) - np.sin(lat) * sine)
    return np.degrees(np.arcsin(sine)), (np.degrees(lon) + 180) % 360 - 180


def make_results(answers, predictions=(), **fields):
    """Build `Results`, with any other `fields`, for items whose ground truth is (0, 0).

    Each row of `answers` and `predictions` is (id, worker or system, condition, error in km).
    """

    def make_frame(rows, source_column):
        frame = pd.DataFrame(rows, columns=["id", source_column, "condition", "error_km"])
        lat, lon = offset_coordinates(0, 0, frame.pop("error_km").astype(float))
        return frame.assign(lat=lat, lon=lon)

    ids = sorted({row[0] for row in [*answers, *predictions]})
    items = pd.DataFrame({"id": ids, "lat": 0.0, "lon": 0.0})
    return Results(
        items, make_frame(answers, "worker"), make_frame(predictions, "system"), **fields
    )


def simulate_results(
    item_count=100,
    worker_count=12,
    uploader_count=25,
    system_count=1,
    conditions=tuple(MEDIAN_ERRORS_KM),
    seed=0,
):
    """Simulate a study of the given size under `conditions`, deterministically for each `seed`.

    Workers differ in skill, and uploaders in difficulty. Both have a Zipf distribution of activity.
    """
    rng = np.random.default_rng(seed)

    def get_zipf_weights(count):
        weights = 1 / np.arange(2, count + 2) ** 0.8
        return weights / weights.sum()

    def sample_coordinates(item_indices, log_km):
        errors_km = np.minimum(np.exp(log_km + rng.normal(0, NOISE_SD, item_indices.size)), 19_000)
        bearings = rng.uniform(0, 2 * np.pi, item_indices.size)
        true_rows = truth.iloc[item_indices]
        lat, lon = offset_coordinates(true_rows["lat"], true_rows["lon"], errors_km, bearings)
        return pd.DataFrame({"id": true_rows["id"], "lat": lat, "lon": lon})

    uploader_indices = rng.choice(uploader_count, item_count, p=get_zipf_weights(uploader_count))
    truth = pd.DataFrame(
        {
            "id": [f"{index:05}" for index in range(item_count)],
            "user": [f"u{index}" for index in uploader_indices],
            "lat": rng.uniform(-50, 60, item_count),
            "lon": rng.uniform(-180, 180, item_count),
            "tags": "holiday,harbour,2009",
        }
    )
    difficulty = rng.normal(0, UPLOADER_SD, uploader_count)[uploader_indices]
    difficulty += rng.normal(0, ITEM_SD, item_count)
    worker_effects = rng.normal(0, WORKER_SD, worker_count)
    hit_workers = np.array(
        [
            rng.choice(worker_count, WORKERS_PER_HIT, False, get_zipf_weights(worker_count))
            for _ in range(math.ceil(item_count / HIT_SIZE))
        ]
    )
    all_items = np.arange(item_count)
    answer_items = np.repeat(all_items, WORKERS_PER_HIT)
    answer_workers = hit_workers[all_items // HIT_SIZE].ravel()
    log_medians = {condition: np.log(MEDIAN_ERRORS_KM[condition]) for condition in conditions}
    answers = [
        sample_coordinates(
            answer_items, log_median + difficulty[answer_items] + worker_effects[answer_workers]
        ).assign(
            worker=[f"worker-{index}" for index in answer_workers],
            condition=condition,
            seconds=rng.lognormal(3.5, 0.6, answer_items.size),
            cues=rng.choice(CUES, answer_items.size),
        )
        for condition, log_median in log_medians.items()
    ]
    names = [f"system-{index}" for index in range(system_count)]
    predictions = [
        sample_coordinates(all_items, log_median + difficulty).assign(
            system=name, condition=condition, evidence="the tag harbour"
        )
        for name in names
        for condition, log_median in log_medians.items()
    ]
    fit_metadata = {"training_items": 10 * item_count}
    return Results(
        truth,
        pd.concat(answers),
        pd.concat(predictions),
        systems=tuple(SystemMetadata(name, ("sound",), fit_metadata) for name in names),
        required_answer_count=WORKERS_PER_HIT,
        simulated=True,
    )


def add_optional_tables(results, seed=0):
    """Add training items, a qualification test, an incident and an exclusion to `results`."""
    rng = np.random.default_rng(seed)
    training_size = 10 * len(results.items)
    sampled_items = results.items.sample(training_size, replace=True, random_state=seed)
    skewed_rows = (rng.random(training_size) ** 3 * training_size).astype(int)
    training = sampled_items[["lat", "lon"]].iloc[skewed_rows]
    worker_indices, item_indices = np.divmod(np.arange(2900), 10)
    skill = rng.normal(0, 1.5, 290)[worker_indices]
    attempts = pd.DataFrame(
        {
            "id": [f"q{index}" for index in item_indices],
            "worker": [f"worker-{index}" for index in worker_indices],
            "cohort": np.where(worker_indices % 8, "crowd", "experts"),
            "error_km": np.exp(item_indices / 4 - skill + rng.normal(0, 2, item_indices.size)),
            "seconds": np.exp(4 + skill / 4 + rng.normal(0, 0.8, item_indices.size)),
        }
    )
    correct_counts = (attempts["error_km"] <= 5).groupby(attempts["worker"]).transform("sum")
    incident = {"id": "00000", "worker": "worker-1", "condition": "av", "kind": "no picture"}
    return dataclasses.replace(
        results,
        training=training.assign(id=[f"t{index}" for index in range(training_size)]),
        qualification=attempts.assign(passed=correct_counts >= 8),
        incidents=pd.DataFrame([incident]),
        exclusions=pd.DataFrame([{"worker": "worker-289", "reason": "one point", "answers": 15}]),
    )
