"""Integer uploader ids, for splitting training items into folds with disjoint uploaders."""

import numpy as np
import pandas as pd


def encode_uploaders(users: pd.Series) -> np.ndarray:
    """Return an integer id for each of `users`. Each empty user gets a unique negative id."""
    return np.where(users == "", -1 - np.arange(len(users)), pd.factorize(users)[0])
