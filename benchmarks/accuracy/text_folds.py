"""Cross-validates a system on one table, grouped by uploader, to tune the text systems.

python -m benchmarks.accuracy.text_folds ../shared/data/flickr/train.csv text [OPTION=VALUE...]
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.model_selection import GroupKFold

from benchmarks.accuracy import print_heading, print_row, run_benchmark
from geobaseline.corpus.tables import read_items
from geobaseline.machine.uploaders import encode_uploaders

FOLD_COUNT = 5
QUERIES_PER_UPLOADER = 2  # Keeps uploaders with thousands of photos from dominating.


def main(table_path: str, system_name: str, *settings: str) -> None:
    """Cross-validate `system_name` on `table_path`, with `settings` of the form OPTION=VALUE."""
    items = read_items(Path(table_path)).strict().sample(frac=1, random_state=0)
    options = dict(setting.split("=", 1) for setting in settings)
    uploaders = encode_uploaders(items["user"])
    splitter = GroupKFold(FOLD_COUNT, shuffle=True, random_state=0)
    errors = []
    for training_rows, holdout_rows in splitter.split(items, groups=uploaders):
        training, holdout = items.iloc[training_rows], items.iloc[holdout_rows]
        queries = holdout.groupby(uploaders[holdout_rows]).head(QUERIES_PER_UPLOADER)
        errors.append(run_benchmark(system_name, training, queries, options).errors)
    print_heading(f"{FOLD_COUNT} folds of {table_path}")
    print_row(" ".join([system_name, *settings]), pd.concat(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
