"""Builders of small training tables and queries for the text systems."""

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace
from tests.support.training import make_training_frame

PARIS, BERLIN, TOKYO = (48.857, 2.352), (52.520, 13.405), (35.690, 139.692)
SYDNEY, LIMA = (-33.868, 151.209), (-12.046, -77.043)


def make_uploads(coordinates, tags, count=1, **fields):
    """Return `count` rows near `coordinates`, with distinct uploaders unless `user` is set."""
    lat, lon = coordinates
    return [
        {"lat": lat - index % 7 / 1000, "lon": lon, "tags": tags} | fields for index in range(count)
    ]


def make_training_table(*groups):
    """Concatenate `groups`, each a result of `make_uploads`, into a training table."""
    rows = [row for group in groups for row in group]
    return make_training_frame({"user": f"u{index}"} | row for index, row in enumerate(rows))


def fit_system(name, *groups, **options):
    """Create the system `name` with `options`, and fit it to the uploads in `groups`."""
    system = create_system(name, options)
    system.fit(make_training_table(*groups), Workspace())
    return system


def make_query(tags, **fields):
    """Return a query with the comma-separated `tags` and other `fields`."""
    return ItemView(tags=tuple(filter(None, tags.split(","))), **fields)


def predict_location(system, tags="", **fields):
    """Return the prediction of `system` for one query with `tags` and `fields`."""
    return system.predict([make_query(tags, **fields)], Workspace())[0]


def compute_error_km(coordinates, prediction):
    """Return the distance from `coordinates` to `prediction`."""
    return float(compute_distance_km(*coordinates, prediction.lat, prediction.lon))


def measure_error_km(coordinates, system, tags="", **fields):
    """Return the distance from `coordinates` to the prediction of `system` for `tags`."""
    return compute_error_km(coordinates, predict_location(system, tags, **fields))
