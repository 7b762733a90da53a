from geobaseline.corpus.items import ItemView
from geobaseline.machine.workspace import Workspace
from tests.support.text_systems import (
    LIMA,
    PARIS,
    TOKYO,
    compute_error_km,
    fit_system,
    make_uploads,
    predict_location,
)


def test_prior_counts_uploaders_not_items():
    system = fit_system(
        "prior", make_uploads(LIMA, "", 50, user="keen"), make_uploads(PARIS, "", 3)
    )
    assert compute_error_km(PARIS, predict_location(system)) < 1


def test_random_samples_training_items_deterministically():
    def sample_predictions(seed):
        system = fit_system("random", make_uploads(PARIS, ""), make_uploads(TOKYO, ""), seed=seed)
        return [(p.match, p.lat, p.lon) for p in system.predict([ItemView()] * 40, Workspace())]

    assert set(sample_predictions(1)) == {("t0", *PARIS), ("t1", *TOKYO)}
    assert sample_predictions(1) == sample_predictions(1) != sample_predictions(2)
