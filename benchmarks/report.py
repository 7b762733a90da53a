"""Times the report for a simulated study of the paper's size, and for one ten times as large.

python -m benchmarks.report [--items 1000] [--systems 3]
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.support.results import add_optional_tables, simulate_results


def time_report(item_count: int, system_count: int) -> float:
    """Print the time of a report on `item_count` items and `system_count` systems.

    Returns the CPU time in seconds.
    """
    results = add_optional_tables(simulate_results(item_count, 84, item_count // 3, system_count))
    with tempfile.TemporaryDirectory() as output_directory:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        # Imported here, so that the first timing includes the import, as a user's does.
        from geobaseline.analysis.report import write_report

        write_report(results, Path(output_directory))
        wall_seconds = time.perf_counter() - wall_start
        cpu_seconds = time.process_time() - cpu_start
    print(
        f"{item_count:,} items, {len(results.answers):,} answers: "
        f"{wall_seconds:.1f} s, {cpu_seconds:.1f} s of CPU"
    )
    return cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--systems", type=int, default=3)
    options = parser.parse_args()
    small_seconds = time_report(options.items, options.systems)
    large_seconds = time_report(10 * options.items, options.systems)
    print(f"Ten times the study takes {large_seconds / small_seconds:.1f} times the CPU.")


if __name__ == "__main__":
    main()
