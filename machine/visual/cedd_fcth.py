"""The CEDD and FCTH descriptors (Chatzichristofis and Boutalis, 2008).

Both are joint histograms of fuzzy colour and texture class over 1,600 image blocks. Each bin is
quantized to an integer from 0 to 7.

They share a palette of 24 colours. In order, these are white, grey and black, then the light, plain
and dark shades of red, orange, yellow, green, cyan, blue and magenta. Hue is in degrees, and
saturation and value range from 0 to 255.
"""

import numpy as np
from PIL import Image

COLOUR_COUNT = 24

# Each pair of values is the interval in which two adjacent fuzzy sets overlap.
HUE_CROSSINGS = (5, 10, 35, 50, 70, 85, 150, 165, 195, 205, 265, 280, 315, 330)
SATURATION_CROSSING = (10, 75)
VALUE_CROSSINGS = (10, 75, 180, 220)
SHADE_CROSSING = (68, 188)

BLOCKS_PER_SIDE = 40

# MPEG-7 filters over a block's quadrants: non-directional, horizontal, vertical, 45° and 135°.
EDGE_FILTERS = np.array(
    [
        [2, -2, -2, 2],
        [1, 1, -1, -1],
        [1, -1, 1, -1],
        [2**0.5, 0, 0, -(2**0.5)],
        [0, 2**0.5, -(2**0.5), 0],
    ]
)
MIN_EDGE_STRENGTH = 14
RELATIVE_EDGE_THRESHOLDS = np.array([0.68, 0.98, 0.98, 0.98, 0.98])[:, None]

# Haar detail bands over 2 x 2 pixels (diagonal, vertical, horizontal), and their fuzzy crossings.
HAAR_FILTERS = np.array([[1, -1, -1, 1], [1, -1, 1, -1], [1, 1, -1, -1]])
HAAR_CROSSINGS = ((20, 80), (20, 90), (20, 90))

# For each texture class, the histogram fractions that the eight quantization levels represent.
CEDD_LEVELS = np.array(
    [
        [0.0002, 0.0237, 0.0614, 0.1139, 0.1791, 0.2609, 0.3417, 0.5547],
        [0.0002, 0.0225, 0.0602, 0.1207, 0.1811, 0.2341, 0.3257, 0.5207],
        [0.0004, 0.0049, 0.0109, 0.0182, 0.0270, 0.0381, 0.0527, 0.0796],
        [0.0010, 0.0108, 0.0242, 0.0416, 0.0629, 0.0931, 0.1370, 0.2629],
    ]
)[[0, 1, 2, 2, 3, 3]]
FCTH_LEVELS = np.array(
    [
        [0.0001, 0.0093, 0.0224, 0.0431, 0.0832, 0.1014, 0.1748, 0.2245],
        [0.0002, 0.0173, 0.0391, 0.0693, 0.0791, 0.0910, 0.1618, 0.1847],
        [0.0002, 0.0273, 0.0414, 0.0539, 0.0691, 0.0820, 0.0918, 0.1247],
    ]
)[[0, 1, 1, 2, 1, 2, 2, 2]]


def compute_cedd_and_fcth(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Return the 144 CEDD values and the 192 FCTH values of an RGB `image` of any size."""
    resized = image.resize((4 * BLOCKS_PER_SIDE, 4 * BLOCKS_PER_SIDE), Image.Resampling.BOX)
    colours = _compute_fuzzy_colours(resized.reduce(4))
    grey = np.asarray(resized.convert("F")).reshape(BLOCKS_PER_SIDE, 2, 2, BLOCKS_PER_SIDE, 2, 2)
    pixels = grey.transpose(2, 5, 1, 4, 0, 3).reshape(4, 4, -1)  # Pixel, quadrant, block.
    return (
        _quantize_histogram(_classify_edges(pixels) @ colours.T, CEDD_LEVELS),
        _quantize_histogram(_classify_wavelet_textures(pixels) @ colours.T, FCTH_LEVELS),
    )


def _classify_edges(pixels: np.ndarray) -> np.ndarray:
    """Return whether each block of `pixels` is smooth, and which of five edge types it has."""
    responses = np.abs(EDGE_FILTERS @ pixels.mean(axis=0))
    max_responses = responses.max(axis=0)
    is_smooth = max_responses < MIN_EDGE_STRENGTH
    return np.vstack(
        [is_smooth, ~is_smooth & (responses > RELATIVE_EDGE_THRESHOLDS * max_responses)]
    )


def _classify_wavelet_textures(pixels: np.ndarray) -> np.ndarray:
    """Return the membership of each block of `pixels` in eight texture classes.

    The classes are the combinations of low and high energy in the three Haar bands.
    """
    energies = np.sqrt(np.mean(np.tensordot(HAAR_FILTERS, pixels, 1) ** 2, axis=1))
    diagonal, vertical, horizontal = map(
        _compute_memberships, energies, HAAR_CROSSINGS, strict=True
    )
    memberships = np.minimum(diagonal[:, None, None], np.minimum(vertical[:, None], horizontal))
    return memberships.reshape(8, -1)


def _quantize_histogram(histogram: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Normalize `histogram`, and replace each bin with the index of the nearest of `levels`."""
    fractions = histogram / histogram.sum()
    return np.abs(fractions[:, :, None] - levels[:, None]).argmin(axis=2).ravel()


def _compute_memberships(values: np.ndarray, crossings: tuple[int, ...]) -> np.ndarray:
    """Return the membership of `values` in the trapezoidal sets that `crossings` defines.

    The result has one row per set and one column per value.
    """
    starts, ends = np.array(crossings, np.float32).reshape(-1, 2).T[..., None]
    ramps = np.clip((values - starts) / (ends - starts), 0, 1)
    return -np.diff(ramps, axis=0, prepend=1, append=0)


def _compute_fuzzy_colours(blocks: Image.Image) -> np.ndarray:
    """Return the membership of each pixel of `blocks` in each colour, as colours by pixels.

    The activations of all fuzzy rules are summed.
    """
    hue, saturation, value = np.asarray(blocks.convert("HSV"), np.float32).reshape(-1, 3).T
    hues = _compute_memberships(hue * (360 / 255), HUE_CROSSINGS)
    hues = np.vstack([hues[0] + hues[-1], hues[1:-1]])  # Red wraps around the hue circle.
    pale, colourful = _compute_memberships(saturation, SATURATION_CROSSING)
    black, middle, bright = _compute_memberships(value, VALUE_CROSSINGS)

    def apply_rule(*antecedents: np.ndarray) -> np.ndarray:
        return np.minimum.reduce(np.broadcast_arrays(*antecedents))

    neutrals = [
        apply_rule(hues, pale, bright).sum(axis=0),
        apply_rule(hues, pale, middle).sum(axis=0),
        (apply_rule(hues, pale, black) + apply_rule(hues, colourful, black)).sum(axis=0),
    ]
    coloured = apply_rule(hues, colourful, middle) + apply_rule(hues, colourful, bright)

    weak, strong = _compute_memberships(saturation, SHADE_CROSSING)
    dark, light = _compute_memberships(value, SHADE_CROSSING)
    shades = np.stack(
        [
            apply_rule(weak, light),
            apply_rule(strong, light),
            apply_rule(weak, dark) + apply_rule(strong, dark),
        ]
    )
    return np.vstack([neutrals, (coloured[:, None] * shades).reshape(COLOUR_COUNT - 3, -1)])
