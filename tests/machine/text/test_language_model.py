"""Tests of the `language-model` system and its cell partitions."""

import numpy as np
import pytest

from geobaseline.core.errors import InputError
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.text.indexing.training_records import TrainingRecords
from geobaseline.machine.text.language_model import (
    assign_grid_cells,
    assign_k_means_cells,
    assign_mean_shift_cells,
)
from tests.support.text_systems import (
    BERLIN,
    PARIS,
    TOKYO,
    compute_error_km,
    fit_system,
    make_training_table,
    make_uploads,
    predict_location,
)

TOWNS = {"paris": PARIS, "berlin": BERLIN, "tokyo": TOKYO}


@pytest.mark.parametrize("cells", ["grid", "k-means", "mean-shift"])
def test_model_selects_cell_then_nearest_record(cells):
    system = fit_system(
        "language-model",
        make_uploads((48.861, 2.336), "paris,museum,art", id="louvre"),
        make_uploads(PARIS, "paris,street", 5),
        make_uploads(BERLIN, "berlin,museum", 5),
        cells=cells,
        k=2,
    )
    prediction = predict_location(system, "paris,museum")
    assert (prediction.match, prediction.lat, prediction.lon) == ("louvre", 48.861, 2.336)


@pytest.mark.parametrize("mu", [0.1, 5, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_model_selects_cell_by_2012_report_formula(mu, seed):
    rng, tags = np.random.default_rng(seed), np.array(list("abcdef"))
    records = {
        town: [rng.choice(tags, 3, replace=False) for _ in range(rng.integers(3, 9))]
        for town in TOWNS
    }
    groups = [
        make_uploads(TOWNS[town], ",".join(tag_group))
        for town in TOWNS
        for tag_group in records[town]
    ]
    system = fit_system("language-model", *groups, mu=mu, least_share=0)
    tags_by_town = {town: np.concatenate(tag_group) for town, tag_group in records.items()}
    all_tags = np.concatenate(list(tags_by_town.values()))

    def compute_probability(town, query):
        smoothed = [
            ((tags_by_town[town] == tag).sum() + mu * (all_tags == tag).mean())
            / (len(tags_by_town[town]) + mu)
            for tag in query
        ]
        return len(records[town]) * np.prod(smoothed)

    for query in ("a", "bc", "def"):
        prediction = predict_location(system, ",".join(query))
        predicted_town = min(TOWNS, key=lambda town: compute_error_km(TOWNS[town], prediction))
        assert compute_probability(predicted_town, query) == pytest.approx(
            max(compute_probability(town, query) for town in TOWNS)
        )


def test_grid_cells_respect_size_at_any_latitude():
    rng = np.random.default_rng(0)
    points = zip(rng.uniform(-90, 90, 3000), rng.uniform(-180, 180, 3000), strict=True)
    records = TrainingRecords(make_training_table(*(make_uploads(point, "") for point in points)))
    cell = assign_grid_cells(records, 1000)
    distances_km = compute_distance_km(
        records.lat[:, None], records.lon[:, None], records.lat, records.lon
    )
    assert distances_km[cell[:, None] == cell].max() < 2000
    assert 450 < len(set(cell)) < 560  # The Earth's area is 511 million km².


@pytest.mark.parametrize(
    ("assign_cells", "setting"), [(assign_mean_shift_cells, 40), (assign_k_means_cells, 2)]
)
def test_clusters_span_antimeridian(assign_cells, setting):
    table = make_training_table(
        make_uploads((-17, 179.99), "", 3),
        make_uploads((-17, -179.99), "", 3),
        make_uploads(PARIS, "", 6),
    )
    records = TrainingRecords(table)
    cell = assign_cells(records, setting)
    assert len(set(cell[records.lat < 0])) == 1
    assert len(set(cell)) == 2


@pytest.mark.parametrize("option", [{"mu": 0}, {"cells": "hexagons"}, {"cell_km": 0}, {"k": 0}])
def test_model_rejects_invalid_options(option):
    with pytest.raises(InputError, match=next(iter(option))):
        fit_system("language-model", **option)


def test_model_ignores_nonlocal_tag():
    scattered_uploads = [make_uploads((lat, 0), "sunset") for lat in range(10)]
    default_system = fit_system("language-model", *scattered_uploads)
    unfiltered_system = fit_system("language-model", *scattered_uploads, least_share=0)
    assert "the prior" in predict_location(default_system, "sunset").evidence
    assert predict_location(unfiltered_system, "sunset").match
