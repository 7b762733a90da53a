"""Measures how often the report's intervals contain the true value, in simulated studies."""

import numpy as np
import pandas as pd

from geobaseline.analysis.comparison import compare_conditions
from geobaseline.analysis.intervals import ClusteredSample
from geobaseline.analysis.normalization import normalize_results
from tests.support.results import (
    ITEM_SD,
    MEDIAN_ERRORS_KM,
    NOISE_SD,
    UPLOADER_SD,
    WORKER_SD,
    simulate_results,
)

SUCCESS_KM = 50


def simulate_population(size=1_000_000):
    """Simulate the errors on `size` items, each with a distinct uploader and distinct workers."""
    rng = np.random.default_rng(0)
    difficulty = rng.normal(np.log(MEDIAN_ERRORS_KM["av"]), np.hypot(UPLOADER_SD, ITEM_SD), size)
    worker_km = np.exp(difficulty + rng.normal(0, np.hypot(WORKER_SD, NOISE_SD), (3, size)))
    machine_km = np.exp(difficulty + rng.normal(0, NOISE_SD, size))
    return {"best": worker_km.min(axis=0), "single": worker_km[0], "machine": machine_km}


def contains_value(interval, value):
    return (interval[0] or 0) <= value <= (interval[1] or np.inf)


def measure_coverage(study_count, item_count, worker_count, uploader_count):
    """Return each statistic's coverage rate over `study_count` studies of the given size."""
    population = simulate_population()
    true_medians = {name: np.median(km) for name, km in population.items()}
    true_success_rates = {name: np.mean(km <= SUCCESS_KM) for name, km in population.items()}
    true_beats_best = np.mean(population["machine"] < population["best"])

    rows = []
    for seed in range(study_count):
        results = simulate_results(
            item_count, worker_count, uploader_count, conditions=["av"], seed=seed
        )
        comparison = compare_conditions(normalize_results(results))["av"]
        best, single = comparison.humans["best"], comparison.humans["single"]
        machine = comparison.get_machine_errors("system-0")
        row = {}
        for name, errors in {"best": best, "single": single, "machine": machine}.items():
            interval = errors.sample.compute_median_interval(errors.errors_km)
            row[f"{name}: median"] = contains_value(interval, true_medians[name])
            interval = errors.sample.compute_proportion_interval(errors.errors_km <= SUCCESS_KM)
            row[f"{name}: successes"] = contains_value(interval, true_success_rates[name])
        interval = best.sample.compute_proportion_interval(machine.errors_km < best.errors_km)
        row["beats best"] = contains_value(interval, true_beats_best)
        # The system is as accurate as the average worker, so any significant result is false.
        signs = np.sign(single.errors_km - machine.errors_km[single.item_indices])
        row["no false positive"] = single.sample.run_sign_test(signs) >= 0.05
        interval = ClusteredSample(item_count).compute_median_interval(best.errors_km)
        row["ignoring effects"] = contains_value(interval, true_medians["best"])
        rows.append(row)
    return pd.DataFrame(rows).mean()
