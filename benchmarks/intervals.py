"""Measures the coverage of the 95% intervals, in simulations with worker and uploader effects.

python -m benchmarks.intervals [--studies 500]
"""

import argparse

import pandas as pd

from tests.support.interval_coverage import measure_coverage

# The numbers of items, workers and uploaders.
STUDY_SIZES = [(1000, 84, 200), (300, 20, 40), (100, 8, 15), (200, 3, 30)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    study_count = parser.parse_args().studies
    print("Columns are items, workers and uploaders. The last row ignores both effects.")
    coverage = {str(size): measure_coverage(study_count, *size) for size in STUDY_SIZES}
    print(pd.DataFrame(coverage).round(3))


if __name__ == "__main__":
    main()
