import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geobaseline.machine.visual.cedd_fcth import compute_cedd_and_fcth
from geobaseline.machine.visual.descriptors import DESCRIPTOR_WIDTHS, compute_descriptors
from geobaseline.machine.visual.texture import compute_gist, compute_tamura


def compute_cosine(first, second):
    return np.dot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def generate_stripes(period):
    """Return vertical stripes with `period` in pixels."""
    return np.tile(127 + 100 * np.sin(2 * np.pi * np.arange(128) / period), (128, 1))


def generate_checkerboard(side):
    return 255.0 * ((np.indices((128, 128)) // side).sum(axis=0) % 2)


def test_cedd_and_fcth_match_lire(shared):
    data_directory = shared / "data/descriptors"
    for name, vectors in json.loads((data_directory / "lire-vectors.json").read_text()).items():
        cedd, fcth = compute_cedd_and_fcth(
            Image.open(data_directory / f"{name}.png").convert("RGB")
        )
        assert compute_cosine(cedd, vectors["CEDD"]) > 0.9, name
        assert compute_cosine(fcth, vectors["FCTH"]) > 0.9, name


@pytest.mark.parametrize(
    ("colour", "expected_bin"),
    [("white", 0), ("grey", 1), ("black", 2), ("red", 4), ("lime", 13), ("blue", 19)],
)
def test_uniform_colour_fills_one_smooth_bin(colour, expected_bin):
    for values in compute_cedd_and_fcth(Image.new("RGB", (90, 60), colour)):
        assert values.nonzero()[0].tolist() == [expected_bin]
        assert values[expected_bin] == 7


@pytest.mark.parametrize(("period", "scale"), [(3.3, 0), (6.2, 1), (11.4, 2), (21, 3)])
def test_gist_finds_the_scale_and_orientation_of_stripes(period, scale):
    for image, orientation in [(generate_stripes(period), 0), (generate_stripes(period).T, 3)]:
        energy = compute_gist(image).reshape(4, 6, 25).mean(axis=2)
        assert np.unravel_index(energy.argmax(), energy.shape) == (scale, orientation)


def test_gist_localizes_texture():
    image = np.full((128, 128), 127.0)
    image[:25, -25:] = generate_stripes(6)[:25, :25]
    assert compute_gist(image).reshape(24, 25).sum(axis=0).argmax() == 4


def test_tamura_measures_coarseness_contrast_and_direction():
    noise = np.random.default_rng(0).integers(256, size=(128, 128))
    grains = [noise.repeat(side, 0).repeat(side, 1)[:128, :128] for side in (2, 8, 32)]
    coarseness = [compute_tamura(grain)[0] for grain in grains]
    assert coarseness[0] < coarseness[1] < coarseness[2]
    assert compute_tamura(generate_checkerboard(8))[1] == pytest.approx(1)
    assert compute_tamura(generate_checkerboard(8) / 4)[1] == pytest.approx(0.25)
    assert (
        compute_tamura(generate_stripes(8))[2 + 0]
        == compute_tamura(generate_stripes(8).T)[2 + 8]
        == 1
    )


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from(["RGB", "L", "1", "RGBA"]))
def test_compute_descriptors_returns_finite_vector_for_any_image(width, height, mode):
    pixels = np.random.default_rng(width).integers(256, size=(height, width, 3), dtype=np.uint8)
    vector = compute_descriptors(Image.fromarray(pixels).convert(mode))
    assert vector.shape == (sum(DESCRIPTOR_WIDTHS.values()),)
    assert np.isfinite(vector).all()
