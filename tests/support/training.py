"""Training data frames in the form that `System.fit` receives."""

import pandas as pd

from geobaseline.analysis.runs import build_training_set


def make_training_frame(rows=()):
    """Build a training frame from `rows`: dictionaries with `lat`, `lon` and any item fields."""
    rows = [{"id": f"t{index}"} | row for index, row in enumerate(rows)]
    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id", "lat", "lon"])
    text_columns = frame.columns.difference(["lat", "lon"])
    frame = frame.fillna(dict.fromkeys(text_columns, "")).astype({"lat": float, "lon": float})
    return build_training_set(frame, pd.DataFrame({"id": []}))
