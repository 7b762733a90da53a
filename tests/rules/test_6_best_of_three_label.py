"""Invariant 6: reports state that "best of three" is selected using the ground truth."""

import pytest

from geobaseline.reporting import report

KM_PER_DEGREE = 111.3195


def test_report_labels_best_of_three_and_includes_unbiased_baselines(
    main_round_factory, without_figures
):
    crowd = main_round_factory(1)
    for offset_degrees in (1, 2, 9):
        worker = crowd.create_worker()
        worker.start_assignment()
        lat, lon = crowd.get_ground_truth(worker.state)
        worker.finish_assignment(lambda state, north=lat + offset_degrees, east=lon: (north, east))

    summary = report(crowd.study, systems=["random"])

    humans = summary["conditions"]["av"]["humans"]
    assert humans["best"]["median_km"] == pytest.approx(KM_PER_DEGREE, rel=1e-4)
    assert humans["single"]["median_km"] == pytest.approx(2 * KM_PER_DEGREE, rel=1e-4)
    assert humans["consensus"]["median_km"] > 1.01 * KM_PER_DEGREE
    page = (crowd.study.folder / "report/index.html").read_text()
    assert "best of 3 answers, which is chosen with the truth in hand" in page
    assert "single worker" in page and "truth-blind consensus" in page
