"""Speed of the image descriptors, EM and nearest-neighbour search, on generated input.

python -m benchmarks.features [descriptors] [em] [search] [--references N] [--frames N]
"""

import argparse
import resource
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.media.scenery import draw_scenery
from geobaseline.machine.audio.mixture import Mixture
from geobaseline.machine.visual.cedd_fcth import compute_cedd_and_fcth
from geobaseline.machine.visual.descriptors import DESCRIPTOR_WIDTHS, resize_to_greyscale
from geobaseline.machine.visual.texture import compute_gist, compute_tamura
from geobaseline.machine.visual.visual_nn import VisualNearestNeighbour
from geobaseline.machine.workspace import Workspace

QUERY_COUNT = 1000
BLOCK_SIZE = 20_000


def measure_time(function: Callable[[], object], repeats: int = 3) -> tuple[float, float]:
    """Return the minimum wall-clock and CPU seconds of `repeats` calls of `function`."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(np.min(runs, axis=0))


def benchmark_descriptors(options: argparse.Namespace) -> None:
    """Print the time per image of each descriptor at two image sizes. `options` is unused."""
    for size in [(500, 375), (1280, 720)]:
        rng = np.random.default_rng(0)
        images = [draw_scenery(size, "Oslo", rng, rng).convert("RGB") for _ in range(20)]
        for name, describe in {
            "CEDD, FCTH and Tamura": lambda image: (
                compute_cedd_and_fcth(image),
                compute_tamura(resize_to_greyscale(image)),
            ),
            "GIST": lambda image: compute_gist(resize_to_greyscale(image)),
        }.items():
            wall, cpu = measure_time(lambda: list(map(describe, images)))  # noqa: B023
            wall_ms, cpu_ms = 1000 * wall / len(images), 1000 * cpu / len(images)
            print(f"{name}, {size[0]} x {size[1]}: {wall_ms:.1f} ms ({cpu_ms:.1f} ms CPU)")


def benchmark_em(options: argparse.Namespace) -> None:
    """Compare an EM iteration on `options.frames` frames with scikit-learn's."""
    rng = np.random.default_rng(0)
    for component_count, frame_count in [(128, options.frames), (1024, options.frames // 4)]:
        means = rng.standard_normal((component_count, 60), np.float32)
        frames = rng.standard_normal((frame_count, 60), np.float32)
        frames += means[rng.integers(component_count, size=frame_count)]
        initial_mixture = Mixture(
            np.full(component_count, 1 / component_count), means, np.ones_like(means)
        )
        actual_time = measure_time(partial(initial_mixture.run_em_step, frames, 0))
        # The difference excludes scikit-learn's input validation and its final E step.
        one_step_time, four_step_time = (
            measure_time(partial(_fit_reference_mixture, initial_mixture, frames, steps))
            for steps in (1, 4)
        )
        reference_time = np.subtract(four_step_time, one_step_time) / 3
        wall_speedup, cpu_speedup = reference_time / actual_time
        peaks = [
            _measure_peak_mb(partial(initial_mixture.run_em_step, frame_subset, 0))
            for frame_subset in (frames[::4], frames)
        ]
        print(
            f"EM, {component_count} mixtures, {frame_count:,} frames: "
            f"{actual_time[0]:.3f} s per iteration, "
            f"{wall_speedup:.1f} times scikit-learn's speed ({cpu_speedup:.1f} by CPU time); "
            f"{peaks[1]:.1f} MB, and {peaks[0]:.1f} MB for a quarter of the frames"
        )


def benchmark_search(options: argparse.Namespace) -> None:
    """Time `visual-nn` on `options.references` precomputed features (8 kB of disk each)."""
    reference_count, width = options.references, sum(DESCRIPTOR_WIDTHS.values())
    names = [f"{index}.jpg" for index in range(reference_count + QUERY_COUNT)]
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform((-60, -180), (60, 180), (reference_count, 2)).T
    training = pd.DataFrame(
        {"id": names[:reference_count], "user": "", "picture": names[:reference_count]}
    )
    with tempfile.TemporaryDirectory() as feature_directory:
        _write_features(Path(feature_directory), names)
        workspace = Workspace(Path(feature_directory, "cache"))
        system = VisualNearestNeighbour(features=Path(feature_directory))
        fit_time = measure_time(
            lambda: system.fit(training.assign(lat=lat, lon=lon), workspace), repeats=1
        )
        queries = [ItemView(picture=name) for name in names[reference_count:]]
        search_time = measure_time(lambda: system.predict(queries, workspace), repeats=2)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    query_block, block = (
        rng.random((rows, width), np.float32) for rows in (QUERY_COUNT, BLOCK_SIZE)
    )
    scores = np.empty((QUERY_COUNT, BLOCK_SIZE), np.float32)
    matmul_time = np.multiply(
        measure_time(lambda: np.matmul(query_block, block.T, out=scores), 10),
        reference_count / BLOCK_SIZE,
    )
    wall_ratio, cpu_ratio = matmul_time / search_time
    print(
        f"Search, {QUERY_COUNT:,} queries by {reference_count:,} references of {width} values: "
        f"{search_time[0]:.1f} s, "
        f"{wall_ratio:.0%} of the matrix product's speed ({cpu_ratio:.0%} by CPU time); "
        f"training {fit_time[0]:.0f} s ({fit_time[1]:.0f} s CPU); peak {peak_gb:.1f} GB"
    )


def _fit_reference_mixture(initial_mixture: Mixture, frames: np.ndarray, steps: int) -> None:
    with warnings.catch_warnings(action="ignore"):  # Suppresses ConvergenceWarning.
        GaussianMixture(
            len(initial_mixture.weights),
            covariance_type="diag",
            tol=0,
            max_iter=steps,
            init_params="random_from_data",
            weights_init=initial_mixture.weights.astype(np.float32),
            means_init=initial_mixture.means,
            precisions_init=1 / initial_mixture.variances,
        ).fit(frames)


def _measure_peak_mb(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _write_features(feature_directory: Path, names: list[str]) -> None:
    np.save(feature_directory / "files.npy", names)
    rng = np.random.default_rng(1)
    for name, width in DESCRIPTOR_WIDTHS.items():
        path = feature_directory / f"{name}.npy"
        np.lib.format.open_memmap(path, "w+", np.float32, (len(names), width))
        for start in range(0, len(names), BLOCK_SIZE):
            rng.random(dtype=np.float32, out=np.load(path, "r+")[start : start + BLOCK_SIZE])


def main() -> None:
    """Run the benchmarks that the command line selects."""
    # The search runs first, so that the other parts do not affect its peak memory.
    parts = {"search": benchmark_search, "descriptors": benchmark_descriptors, "em": benchmark_em}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--references", type=int, default=1_000_000)
    parser.add_argument("--frames", type=int, default=200_000)
    options = parser.parse_args()
    if invalid_parts := set(options.parts) - set(parts):
        parser.error(f"parts must be among {', '.join(parts)}, got {', '.join(invalid_parts)}")
    for name, part in parts.items():
        if name in options.parts or not options.parts:
            part(options)


if __name__ == "__main__":
    main()
