"""Tests of the `spatial-variance` system."""

from tests.support.text_systems import (
    BERLIN,
    LIMA,
    PARIS,
    TOKYO,
    compute_error_km,
    fit_system,
    make_query,
    make_uploads,
    measure_error_km,
)


def test_find_centroids_returns_three_lowest_variance_tags_in_order():
    system = fit_system(
        "spatial-variance",
        make_uploads(PARIS, "tower,city,europe,photo", 8),
        make_uploads((48.9, 3.5), "city,europe,photo", 8),
        make_uploads(BERLIN, "europe,photo", 8),
        make_uploads(TOKYO, "photo", 8),
    )
    (centroids,) = system.find_centroids([make_query("photo,europe,unseen,city,tower")])
    assert [centroid.tag for centroid in centroids] == ["tower", "city", "europe"]
    assert compute_error_km(PARIS, centroids[0]) < 1


def test_smoothing_penalizes_single_occurrence_tag():
    system = fit_system(
        "spatial-variance", make_uploads(PARIS, "paris", 5), make_uploads(LIMA, "mydog")
    )
    assert measure_error_km(PARIS, system, "mydog,paris") < 1


def test_smoothing_penalizes_single_uploader_tag():
    prolific_uploads = make_uploads(LIMA, "mydog", 100, user="prolific")
    system = fit_system("spatial-variance", make_uploads(PARIS, "paris", 5), prolific_uploads)
    assert measure_error_km(PARIS, system, "mydog,paris") < 1


def test_system_prefers_uploads_of_query_uploader():
    groups = make_uploads(PARIS, "garden,paris", 9), make_uploads(LIMA, "garden", 2, user="ana")
    system = fit_system("spatial-variance", *groups)
    assert measure_error_km(LIMA, system, "garden,paris", user="ana") < 1
    assert measure_error_km(PARIS, system, "paris", user="ana") < 1
    assert measure_error_km(PARIS, system, "garden,paris", user="stranger") < 1

    baseline_system = fit_system("spatial-variance", *groups, same_uploader=False)
    assert measure_error_km(PARIS, baseline_system, "garden,paris", user="ana") < 1
