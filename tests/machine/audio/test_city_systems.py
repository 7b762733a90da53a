import json

import numpy as np
import pytest
from scipy.signal import resample_poly

from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.audio.cities import CITIES_OF_2012
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace
from tests.support.soundscapes import (
    SAMPLE_RATE,
    generate_soundscape,
    get_city_coordinates,
    write_recordings,
    write_wav,
)

parametrize_systems = pytest.mark.parametrize("name", ["gmm-ubm", "gmm-svm", "i-vector"])


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return write_recordings(
        tmp_path_factory.mktemp("sound"), cities=6, uploaders=8, takes=2, seconds=1.5
    )


@pytest.fixture(scope="module")
def small_training(training):
    return training[training["id"].str.match("[0-2]-")].iloc[::2]


def fit_system(name, training, workspace, **options):
    system = create_system(name, options)
    return system, system.fit(training, workspace)


def measure_error_km(prediction, city):
    return compute_distance_km(prediction.lat, prediction.lon, *get_city_coordinates(city))


@parametrize_systems
def test_system_recognises_synthetic_cities_for_unseen_uploaders(
    name, training, workspace, tmp_path
):
    system, fit_metadata = fit_system(name, training, workspace)
    assert fit_metadata["eer"] < 0.1
    assert fit_metadata["eer_shared_uploaders"] < 0.1
    assert [fit_metadata[key] for key in ("training_items", "cities", "mixtures")] == [96, 6, 16]
    json.dumps(fit_metadata, allow_nan=False)

    queries = write_recordings(tmp_path, cities=6, uploaders=2, takes=1, first_uploader=1000)
    predictions = system.predict([ItemView(sound=file) for file in queries["sound"]], workspace)
    errors_km = [measure_error_km(prediction, i // 2) for i, prediction in enumerate(predictions)]
    assert sum(error_km < 50 for error_km in errors_km) >= 11
    assert predictions[0].evidence.startswith("City scores: ")
    assert predictions[0].radius_km < 50


@parametrize_systems
def test_fit_reports_random_level_eer_for_shuffled_labels(name, training, workspace):
    shuffled = training[["lat", "lon"]].sample(frac=1, random_state=0).reset_index(drop=True)
    _, fit_metadata = fit_system(name, training.assign(**shuffled), workspace)
    assert fit_metadata["eer"] == pytest.approx(0.5, abs=0.12)


@parametrize_systems
def test_system_is_deterministic_with_and_without_cache(name, small_training, workspace, tmp_path):
    queries = [ItemView(sound=file) for file in small_training["sound"][:5]]
    runs = []
    for run_workspace in (workspace, workspace, Workspace(tmp_path)):
        system, fit_metadata = fit_system(name, small_training, run_workspace)
        runs.append((fit_metadata, system.predict(queries, run_workspace)))
    assert runs[0] == runs[1] == runs[2]


@parametrize_systems
def test_system_handles_silent_short_stereo_and_resampled_audio(
    name, small_training, workspace, tmp_path
):
    waveform = generate_soundscape(city=1, uploader=999, take=0)
    files = [
        write_wav(tmp_path / "odd.wav", resample_poly(waveform, 189, 80), SAMPLE_RATE * 189 // 80),
        write_wav(tmp_path / "stereo.wav", np.column_stack([waveform, waveform / 2])),
        write_wav(tmp_path / "pause.wav", np.r_[np.zeros(5 * SAMPLE_RATE), waveform]),
        write_wav(tmp_path / "click.wav", waveform[:80]),
        write_wav(tmp_path / "silent.wav", np.zeros(SAMPLE_RATE)),
        "",
    ]
    training = small_training.assign(sound=[*files[3:], *small_training["sound"][3:]])
    system, fit_metadata = fit_system(name, training, workspace)
    *equivalent, click, silent, absent = system.predict(
        [ItemView(sound=file) for file in files], workspace
    )

    assert fit_metadata["training_items"] == len(small_training) - 2
    assert all(measure_error_km(prediction, 1) < 50 for prediction in equivalent)
    assert "nan" not in click.evidence
    assert silent.evidence.startswith("Silent")
    assert absent is None
    assert system.predict([], workspace) == []


@parametrize_systems
def test_fit_accepts_two_cities_with_two_tracks(name, training, workspace):
    minimal_training = training.iloc[[0, 1, 16, 17]]
    system, fit_metadata = fit_system(name, minimal_training, workspace)
    (prediction,) = system.predict([ItemView(sound=minimal_training["sound"].iloc[2])], workspace)
    assert measure_error_km(prediction, 1) < 50
    assert "eer" not in fit_metadata  # Each city has one uploader, so none can be held out.


@parametrize_systems
@pytest.mark.parametrize("rows", [[], [0], [0, 1, 2, 16]])
def test_fit_rejects_insufficient_training_before_decoding(name, rows, training, workspace):
    with pytest.raises(CannotTrain, match="two cities or more, at least 2 within 50 km"):
        fit_system(name, training.iloc[rows].assign(sound="absent.wav"), workspace)


def test_paper_option_selects_2012_cities(small_training, workspace):
    coordinates = np.repeat([city[1:] for city in CITIES_OF_2012[:3]], 8, axis=0)
    coordinates[-8:, 0] += 0.1  # 11 km from Beijing is outside its 5 km radius.
    training = small_training.assign(lat=coordinates[:, 0], lon=coordinates[:, 1])
    system, fit_metadata = fit_system("gmm-svm", training, workspace, cities="paper")
    (prediction,) = system.predict([ItemView(sound=small_training["sound"].iloc[8])], workspace)
    assert [fit_metadata[key] for key in ("cities", "city_km", "items_in_cities")] == [2, 5, 16]
    assert (prediction.lat, prediction.lon) == CITIES_OF_2012[1][1:]
    assert prediction.evidence.startswith("City scores: Barcelona")


def test_fit_treats_size_options_as_upper_limits(small_training, workspace):
    _, fit_metadata = fit_system(
        "i-vector", small_training, workspace, mixtures="3", rank="4", lda="1", most_items="20"
    )
    sizes = [fit_metadata[key] for key in ("mixtures", "rank", "lda", "training_items")]
    assert sizes == [3, 4, 1, 20]
