import numpy as np
import pytest
from matplotlib.path import Path

from geobaseline.corpus.outlines import load_country_rings


def test_country_rings_do_not_cross_antimeridian():
    for ring in load_country_rings():
        jumps = np.abs(np.diff(ring[:, 0])) > 180
        assert (ring[1:, 1][jumps] == -90).all()  # Antarctica closes along the pole.
        assert (np.abs(ring) <= [180, 90]).all()


@pytest.mark.parametrize(
    ("lon", "lat", "is_land"),
    [(2.35, 48.86, True), (178, -17.8, True), (-176, 67, True), (0, 66, False), (-30, -17, False)],
)
def test_country_rings_contain_only_land_points(lon, lat, is_land):
    assert any(Path(ring).contains_point((lon, lat)) for ring in load_country_rings()) == is_land
