import numpy as np
import pytest

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual.edges import EdgePotential
from geobaseline.machine.workspace import Workspace
from tests.support.images import make_training_frame_at, write_photo
from tests.support.soundscapes import generate_soundscape, write_wav

parametrize_systems = pytest.mark.parametrize("name", ["hierarchical", "multimodal"])

# Each town has two sites, 6 km apart. Taveuni's are on opposite sides of the antimeridian.
SITES = {
    "taveuni": [(-16.8, 179.97), (-16.8, -179.97)],
    "oslo": [(59.89, 10.7), (59.95, 10.7)],
    "lima": [(-12.0, -77.0), (-12.06, -77.0)],
}
UPLOADS_PER_SITE = 6


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("media")


@pytest.fixture(scope="module")
def workspace(media_directory):
    return Workspace(media_directory / "cache")


def write_audio(directory, site_index, upload):
    return write_wav(
        directory / f"{site_index}-{upload}.wav",
        generate_soundscape(site_index, 0, upload, seconds=1),
    )


@pytest.fixture(scope="module")
def training(media_directory):
    """Training items in which each site has a distinct image and soundscape."""
    sites = [
        (town, coordinates) for town, town_sites in SITES.items() for coordinates in town_sites
    ]
    uploads = list(np.ndindex(len(sites), UPLOADS_PER_SITE))
    return make_training_frame_at(
        [sites[site_index][1] for site_index, _ in uploads],
        tags=[sites[site_index][0] for site_index, _ in uploads],
        picture=[write_photo(media_directory, *upload) for upload in uploads],
        sound=[write_audio(media_directory, *upload) for upload in uploads],
    )


def fit_and_predict(name, training, queries, workspace, **options):
    system = create_system(name, options)
    system.fit(training, workspace)
    return system.predict(queries, workspace)


def get_coordinates(prediction):
    return prediction.lat, prediction.lon


@parametrize_systems
def test_system_selects_town_by_tags_and_site_by_image(name, training, media_directory, workspace):
    queries = [
        ItemView(picture=write_photo(media_directory, 1, 99), tags=("taveuni",)),
        ItemView(picture=write_photo(media_directory, 1, 99), tags=("oslo",)),
        ItemView(picture=write_photo(media_directory, 5, 99), tags=("unheardof",)),
        ItemView(tags=("lima",)),
        ItemView(),
    ]
    consistent, conflicting, untagged, text_only, blank = fit_and_predict(
        name, training, queries, workspace
    )

    assert get_coordinates(consistent) == SITES["taveuni"][1]
    assert "taveuni" in consistent.evidence
    assert consistent.match in consistent.evidence
    assert get_coordinates(conflicting) in SITES["oslo"]
    assert get_coordinates(untagged) == SITES["lima"][1]
    assert compute_distance_km(*get_coordinates(text_only), *SITES["lima"][0]) < 10
    assert not text_only.match
    assert "prior" in blank.evidence


@parametrize_systems
def test_system_falls_back_to_tags_without_nearby_image(name, training, media_directory, workspace):
    training = training.assign(picture=training["picture"].where(training["tags"] != "oslo", ""))
    query = ItemView(picture=write_photo(media_directory, 0, 99), tags=("oslo",))
    (prediction,) = fit_and_predict(name, training, [query], workspace)
    assert compute_distance_km(*get_coordinates(prediction), *SITES["oslo"][0]) < 10
    assert not prediction.match


@parametrize_systems
@pytest.mark.parametrize("empty_column", ["tags", "picture"])
def test_fit_requires_tags_and_images(name, empty_column, training, workspace):
    with pytest.raises(CannotTrain, match=f"training items with {empty_column}"):
        fit_and_predict(name, training.assign(**{empty_column: ""}), [], workspace)


def test_multimodal_scales_search_radius_with_variance(training, media_directory, workspace):
    training = training.assign(tags=["holiday" if n in (12, 24) else "x" for n in training.index])
    query = ItemView(picture=write_photo(media_directory, 0, 99), tags=("holiday",))
    (narrow,) = fit_and_predict("multimodal", training, [query], workspace, spreads=0.01)
    (wide,) = fit_and_predict("multimodal", training, [query], workspace, spreads=1000)
    assert get_coordinates(narrow) not in SITES["taveuni"]
    assert get_coordinates(wide) == SITES["taveuni"][0]


@pytest.mark.parametrize("edges", ["visual", "acoustic", "both"])
def test_edges_move_estimate_to_similar_items(edges, training, media_directory, workspace):
    queries = [
        ItemView(
            write_audio(media_directory, site_index, 99),
            write_photo(media_directory, site_index, 99),
            tags=("oslo",),
        )
        for site_index in (2, 3)
    ]
    *predictions, blank = fit_and_predict(
        "multimodal", training, [*queries, ItemView()], workspace, edges=edges
    )
    assert [get_coordinates(prediction) for prediction in predictions] == SITES["oslo"]
    assert "Drawn by" in predictions[0].evidence
    assert "prior" in blank.evidence
    assert fit_and_predict("multimodal", training, [], workspace, edges=edges) == []
    assert ("sound" in create_system("multimodal", {"edges": edges}).uses) == (edges != "visual")


def test_acoustic_edges_require_audio(training, workspace):
    with pytest.raises(CannotTrain, match="more training items with sound"):
        fit_and_predict("multimodal", training.assign(sound=""), [], workspace, edges="acoustic")


def test_edge_potential_recovers_exponential_mixture():
    rng = np.random.default_rng(0)
    dissimilarities = rng.random(20_000)
    is_near = rng.random(len(dissimilarities)) < np.where(dissimilarities < 0.15, 0.9, 0.1)
    potential = EdgePotential.fit(dissimilarities, rng.exponential(np.where(is_near, 2, 500)))
    np.testing.assert_allclose(potential.scales_km, [2, 500], rtol=0.1)
    np.testing.assert_allclose(potential.weights[:, 0], [0.9] * 3 + [0.1] * 3, atol=0.06)
