"""Generated photos, and training data frames for them."""

import numpy as np
import pandas as pd
from PIL import Image

from geobaseline.corpus.items import Item


def generate_scene(seed, shot=0):
    """Return an image of colour patches set by `seed`. Each `shot` adds different noise."""
    patches = np.random.default_rng(seed).integers(20, 236, (5, 7, 3)).repeat(16, 0).repeat(16, 1)
    noise = np.random.default_rng([seed, shot]).integers(-6, 7, patches.shape)
    return Image.fromarray((patches + noise).astype(np.uint8))


def write_photo(directory, seed, shot=0):
    """Save `generate_scene(seed, shot)` in `directory`, and return its path."""
    path = directory / f"{seed}-{shot}.png"
    generate_scene(seed, shot).save(path)
    return str(path)


def make_training_frame_at(coordinates, **columns):
    """Return one item at each of `coordinates`, with a unique uploader and `columns`."""
    lat, lon = np.reshape(coordinates, (-1, 2)).astype(float).T
    items = [Item(f"t{index}", f"u{index}") for index in range(len(lat))]
    frame = pd.DataFrame(items, columns=list(Item.__slots__), dtype="str")
    return frame.assign(lat=lat, lon=lon, **columns)
