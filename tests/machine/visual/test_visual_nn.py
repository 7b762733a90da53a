import av
import numpy as np
import pytest
from PIL import Image

from geobaseline.core.errors import InputError
from geobaseline.corpus.items import ItemView
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace
from tests.support.images import generate_scene, make_training_frame_at, write_photo

COORDINATES = [(index, -index) for index in range(6)]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "cache")


def fit_and_predict(training, files, workspace, **options):
    system = create_system("visual-nn", options)
    fit_metadata = system.fit(training, workspace)
    return fit_metadata, system.predict([ItemView(picture=str(file)) for file in files], workspace)


def write_video(path, seeds):
    """Write a video to `path` with four seconds of the scene of each of `seeds`."""
    with av.open(str(path), "w") as file:
        track = file.add_stream("libx264", 1, width=112, height=80)
        for seed in np.repeat(seeds, 4):
            file.mux(track.encode(av.VideoFrame.from_image(generate_scene(seed))))
        file.mux(track.encode())
    return str(path)


def test_visual_nn_returns_coordinates_of_nearest_photo(tmp_path, workspace):
    training = make_training_frame_at(
        COORDINATES, picture=["", *(write_photo(tmp_path, n) for n in range(1, 6))]
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    generate_scene(2, shot=1).rotate(90, expand=True).save(tmp_path / "rotated.jpg", exif=exif)
    generate_scene(3, shot=1).convert("L").save(tmp_path / "grey.png")
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    files = [
        write_photo(tmp_path, 4, 1),
        *(tmp_path / n for n in ("rotated.jpg", "grey.png", "dot.png")),
    ]

    fit_metadata, (plain, rotated, grey, dot, absent) = fit_and_predict(
        training, [*files, ""], workspace
    )

    assert fit_metadata["training_items"] == 5
    assert (plain.lat, plain.lon, plain.match) == (4, -4, "t4")
    assert "t4" in plain.evidence
    assert plain.radius_km > 100  # No two training photos have the same coordinates.
    assert rotated.match == "t2"
    assert grey.match and dot.match
    assert absent is None


def test_visual_nn_compares_middle_frame_with_all_keyframes(tmp_path, workspace):
    videos = [
        write_video(tmp_path / f"{n}.mp4", seeds) for n, seeds in enumerate([[0, 1], [2, 3, 4]])
    ]
    query = write_video(tmp_path / "query.mp4", [0, 4, 1])
    fit_metadata, (prediction,) = fit_and_predict(
        make_training_frame_at(COORDINATES[:2], picture=videos), [query], workspace
    )
    assert (fit_metadata["keyframes"], prediction.match) == (5, "t1")


def test_visual_nn_requires_one_training_photo(tmp_path, workspace):
    training = make_training_frame_at(COORDINATES[:1], picture=write_photo(tmp_path, 0))
    _, (prediction,) = fit_and_predict(training, [write_photo(tmp_path, 1)], workspace)
    assert (prediction.match, prediction.radius_km) == ("t0", None)
    for unusable in (training[:0], training.assign(picture="")):
        with pytest.raises(CannotTrain, match="training items with pictures"):
            fit_and_predict(unusable, [], workspace)


def test_visual_nn_reports_corrupt_photo(tmp_path, workspace):
    files = [write_photo(tmp_path, index) for index in range(6)]
    (tmp_path / "3-0.png").write_bytes((tmp_path / "3-0.png").read_bytes()[:200])
    with pytest.raises(InputError, match=r"3-0\.png"):
        fit_and_predict(make_training_frame_at(COORDINATES, picture=files), [], workspace)


@pytest.fixture
def features():
    """Descriptors for which `large` selects the wrong match unless both are scaled equally."""
    return {
        "files": ["a/0.jpg", "b/0.jpg", "2.mp4", "2.mp4", "q.mp4", "q.mp4", "q.mp4"],
        "small": np.array([[0, 1, 0.5, 0.6, 0, 1, 0]]).T / 1000,
        "large": np.array([[400, 500, 0, 1000, 0, 420, 0]]).T + 10**6,
    }


def predict_with_precomputed(path, workspace, query="/absent/q.mp4"):
    training = make_training_frame_at(
        COORDINATES[:3], picture=["/absent/a/0.jpg", "/absent/b/0.jpg", "2.mp4"]
    )
    return fit_and_predict(training, [query], workspace, features=str(path))


def test_precomputed_features_require_no_media_files(features, tmp_path, workspace):
    np.savez(tmp_path / "features.npz", **features)
    for name, values in features.items():
        np.save(tmp_path / name, values)
    for path in (tmp_path / "features.npz", tmp_path):
        fit_metadata, (prediction,) = predict_with_precomputed(path, workspace)
        assert (fit_metadata["keyframes"], fit_metadata["descriptors"]) == (4, "large, small")
        assert prediction.match == "t1"


@pytest.mark.parametrize(
    ("change", "query", "message"),
    [
        ({}, "other.jpg", "has no features for other.jpg"),
        ({}, "elsewhere/2.mp4", "could be 2.mp4 or elsewhere/2.mp4"),
        ({"files": range(7)}, "q.mp4", "needs an array 'files' of names"),
        ({"files": np.array(["a"] * 7, object)}, "q.mp4", "with names as text"),
        (
            {"large": np.ones((6, 2))},
            "q.mp4",
            "'large' must have a row of numbers for each of the 7",
        ),
        ({"large": np.c_[[0, np.nan, 0, 0, 0, 0, 0]]}, "q.mp4", "row 1 .* has NaN"),
    ],
)
def test_visual_nn_reports_invalid_features(features, change, query, message, tmp_path, workspace):
    np.savez(tmp_path / "features.npz", **features | change)
    with pytest.raises(InputError, match=message):
        predict_with_precomputed(tmp_path / "features.npz", workspace, query)


@pytest.mark.parametrize("name", ["absent.npz", "table.csv"])
def test_visual_nn_rejects_unreadable_features_file(name, tmp_path, workspace):
    (tmp_path / "table.csv").write_text("file,gist\n")
    with pytest.raises(InputError, match=f"{name} is not a readable"):
        predict_with_precomputed(tmp_path / name, workspace)
