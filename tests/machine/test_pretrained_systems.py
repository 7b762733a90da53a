"""Tests of the systems in the `models` extra, with their real weights.

Tests have no network access, so download the weights first, as docs/model-systems.md describes.
"""

import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.media.decode import read_sound
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.media.scenery import load_font
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine import pretrained
from geobaseline.machine.audio.languages import get_language_name
from geobaseline.machine.pretrained import is_installed, load_pretrained_model
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual import ocr
from geobaseline.machine.workspace import Workspace
from tests.support.fake_chat_server import make_error_response
from tests.support.loopback import serve_wsgi_app
from tests.support.soundscapes import SAMPLE_RATE, write_wav
from tests.support.toponym_clips import synthesize_speech, write_sign_clip, write_speech_clip
from tests.support.training import make_training_frame

pytestmark = pytest.mark.models
requires_ocr = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not is_installed("onnxruntime"), reason="needs onnxruntime"
)

TOWNS = {
    "Helsinki": (60.17, 24.94),
    "Barcelona": (41.39, 2.16),
    "Chicago": (41.85, -87.65),
    "Nairobi": (-1.28, 36.82),
    "Hamburg": (53.55, 9.99),
}
EMPTY_TRAINING = make_training_frame()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def fit_system(workspace):
    def fit_with_options(name, training=EMPTY_TRAINING, **options):
        system = create_system(name, options)
        assert system.fit(training, workspace)["training_items"] == len(training)
        return system

    return fit_with_options


def measure_error_km(town, prediction):
    return compute_distance_km(prediction.lat, prediction.lon, *TOWNS[town])


def write_text_image(path, text, size=(640, 360)):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((30, 100), text, "black", load_font(44))
    image.save(path)
    return ItemView(picture=str(path))


@pytest.mark.parametrize(
    ("write_clip", "component"),
    [pytest.param(write_sign_clip, "ocr", marks=requires_ocr), (write_speech_clip, "speech")],
)
def test_fusion_locates_town_from_sign_or_speech(
    fit_system, workspace, tmp_path, write_clip, component
):
    towns = list(TOWNS)[:3]
    clips = [write_clip(tmp_path / f"{n}.mp4", town, n) for n, town in enumerate(towns)]
    fusion = fit_system("fusion")
    audiovisual_predictions = fusion.predict(
        [ItemView(sound=clip, picture=clip) for clip in clips], workspace
    )
    audio_predictions = fusion.predict([ItemView(sound=clip) for clip in clips], workspace)
    for town, audiovisual_prediction, audio_prediction in zip(
        towns, audiovisual_predictions, audio_predictions, strict=True
    ):
        assert measure_error_km(town, audiovisual_prediction) < 50
        assert f"{component}: " in audiovisual_prediction.evidence
        assert town in audiovisual_prediction.evidence
        if component == "speech":
            assert measure_error_km(town, audio_prediction) < 50
        else:
            assert audio_prediction is None


@requires_ocr
def test_ocr_uses_toponyms_and_ignores_coordinates_and_blank_images(
    fit_system, workspace, tmp_path
):
    queries = [
        write_text_image(tmp_path / "town.png", "Welcome to Nairobi\n-1.28333, 36.81667"),
        write_text_image(tmp_path / "numbers.png", "N 48.85837 E 2.29448"),
        write_text_image(tmp_path / "sliver.png", "", size=(2, 1900)),
        ItemView(),
    ]
    town, *other_predictions = fit_system("ocr").predict(queries, workspace)
    assert measure_error_km("Nairobi", town) < 20
    assert "Welcome to Nairobi" in town.evidence
    assert "8333" not in town.evidence
    assert other_predictions == [None] * 3


@requires_ocr
def test_ocr_locates_small_town_in_uppercase(fit_system, workspace, tmp_path):
    (prediction,) = fit_system("ocr").predict(
        [write_text_image(tmp_path / "sign.png", "NOTTINGHAM")], workspace
    )
    assert compute_distance_km(prediction.lat, prediction.lon, 52.95, -1.15) < 20


def test_speech_uses_language_without_toponym(fit_system, workspace, tmp_path):
    text = "Guten Morgen. Ich habe heute keine Zeit, weil ich noch sehr viel arbeiten muss."
    audio_path = synthesize_speech(tmp_path / "german.wav", text, voice="de")
    (prediction,) = fit_system("speech").predict([ItemView(sound=audio_path)], workspace)
    assert prediction.evidence.startswith("Heard German")
    assert measure_error_km("Hamburg", prediction) < 750
    assert prediction.radius_km > 100


def test_speech_finds_toponym_at_end_of_long_recording(fit_system, workspace, tmp_path):
    voice = read_sound(
        synthesize_speech(tmp_path / "voice.wav", "This is our first day in Chicago."), SAMPLE_RATE
    )
    audio_path = write_wav(
        tmp_path / "long.wav", np.r_[np.zeros(200 * SAMPLE_RATE), voice.clip(-1, 1)]
    )
    (prediction,) = fit_system("speech").predict([ItemView(sound=audio_path)], workspace)
    assert measure_error_km("Chicago", prediction) < 50


def test_speech_returns_none_for_wind_music_and_silence(fit_system, workspace, tmp_path):
    rng, time = np.random.default_rng(0), np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE
    gusts = np.convolve(rng.standard_normal(len(time)), np.hanning(80), "same") / 40
    hertz = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9], 24)[(3 * time).astype(int)] / 12)
    phase = 2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE
    tune = sum(np.sin(n * phase) / n for n in range(1, 6)) * np.exp(-3 * (3 * time % 1)) / 4
    waveforms = [gusts * (1 + np.sin(time) / 2) / 2, tune, 0 * time, tune[:100]]
    queries = [ItemView(sound=write_wav(tmp_path / f"{n}.wav", s)) for n, s in enumerate(waveforms)]
    assert fit_system("speech").predict(queries, workspace) == [None] * 4


def test_speech_detects_language_in_real_speech_but_not_birdsong(fit_system, workspace, shared):
    speech, data_directory = fit_system("speech"), shared / "data"
    clips = pd.read_csv(data_directory / "speech/labels.csv")
    transcripts = speech.transcribe_files(
        [str(data_directory / "speech" / file) for file in clips["file"]], workspace
    )
    languages = [
        transcript and get_language_name(transcript.language) for transcript in transcripts
    ]
    assert (clips["language"] == languages).sum() >= 8
    birds = [str(path) for path in sorted((data_directory / "birds/audio").iterdir())[::12]]
    assert speech.transcribe_files(birds, workspace).count(None) >= 0.9 * len(birds)


def test_embedding_locates_real_photos_without_training(fit_system, workspace, shared):
    photos = pd.read_csv(shared / "data/photos/train.csv")[::15]
    queries = [ItemView(picture=str(shared / "data/photos" / file)) for file in photos["file"]]
    predicted = pd.DataFrame(
        [(p.lat, p.lon) for p in fit_system("embedding").predict(queries, workspace)]
    )
    errors = compute_distance_km(predicted[0], predicted[1], photos["lat"], photos["lon"])
    assert np.mean(errors <= 25) >= 0.1
    assert np.mean(errors <= 750) >= 0.35


def test_embedding_learns_similarity_weight_from_training(fit_system, workspace, tmp_path):
    scene_seeds = (0, 2, 3)  # Three different landscapes.

    def write_clip(location_index, take):
        path = tmp_path / f"{location_index}-{take}.mp4"
        generate_clip(
            path,
            sign="",
            seed=10 * location_index + take,
            location_seed=scene_seeds[location_index],
            seconds=1,
        )
        return str(path)

    coordinates = [(64.5, 26.0), (-23.0, 134.0), (47.0, -110.0)]  # All far from any town.
    rows = [
        {
            "id": f"{location_index}-{take}",
            "lat": lat,
            "lon": lon,
            "picture": write_clip(location_index, take),
        }
        for location_index, (lat, lon) in enumerate(coordinates)
        for take in range(3)
    ]
    queries = [ItemView(picture=write_clip(location_index, 9)) for location_index in range(3)]
    predictions = fit_system("embedding", make_training_frame(rows)).predict(queries, workspace)
    assert [(p.lat, p.lon) for p in predictions] == coordinates
    assert [p.match[0] for p in predictions] == ["0", "1", "2"]
    assert all(p.match in p.evidence for p in predictions)


@requires_ocr
def test_pretrained_systems_share_content_addressed_cache(fit_system, workspace, tmp_path):
    clip = write_speech_clip(tmp_path / "first.mp4", "Hamburg", 4)
    fit_system("fusion").predict([ItemView(sound=clip, picture=clip)], workspace)
    copy, tasks = str(shutil.copy(clip, tmp_path / "second.mp4")), []
    recording_workspace = Workspace(
        workspace.cache_directory, lambda task, *counts: tasks.append(task)
    )
    for name in ("ocr", "speech", "embedding"):
        fit_system(name).predict([ItemView(sound=copy, picture=copy)], recording_workspace)
    assert tasks
    assert not [task for task in tasks if task.startswith("Extracting")]


def test_speech_loads_weights_from_directory(fit_system, workspace, tmp_path):
    whisper = load_pretrained_model(
        "openai/whisper-base", "WhisperForConditionalGeneration", ignore_progress
    )
    whisper.network.save_pretrained(tmp_path / "weights")
    whisper.processor.feature_extractor.save_pretrained(tmp_path / "weights")
    with pytest.raises(CannotTrain, match="tokenizer's files are missing"):
        fit_system("speech", model=str(tmp_path / "weights"))
    whisper.processor.save_pretrained(tmp_path / "weights")
    audio_path = synthesize_speech(tmp_path / "voice.wav", "We have just arrived in Nairobi.")
    speech = fit_system("speech", model=str(tmp_path / "weights"))
    (prediction,) = speech.predict([ItemView(sound=audio_path)], workspace)
    assert measure_error_km("Nairobi", prediction) < 50


@pytest.mark.parametrize("name", ["speech", "embedding"])
def test_fit_reports_directory_without_weights(fit_system, tmp_path, name):
    with pytest.raises(CannotTrain, match=f"{tmp_path.name}' cannot be loaded"):
        fit_system(name, model=str(tmp_path))
    with pytest.raises(CannotTrain, match="no such directory"):
        fit_system(name, model=str(tmp_path / "absent"))


@requires_ocr
def test_fusion_skips_models_after_one_failed_hub_request(tmp_path):
    requested_paths = []

    def serve_unavailable_hub(environ, start_response):
        requested_paths.append(environ["PATH_INFO"])
        return make_error_response(503)(environ, start_response)

    write_sign_clip(tmp_path / "clip.mp4", "Hamburg", 0)
    (tmp_path / "queries.csv").write_text("id,file\nq,clip.mp4\n")
    program = "from geobaseline.cli.main import main; main()"
    command = [sys.executable, "-c", program, "locate", "queries.csv", "--system=fusion", "-oq.csv"]
    with serve_wsgi_app(serve_unavailable_hub) as hub_url:
        environment = os.environ | {"HF_ENDPOINT": hub_url, "HF_HUB_CACHE": str(tmp_path / "hub")}
        environment.pop("HF_HUB_DISABLE_TELEMETRY", None)
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
        )
    assert len(requested_paths) == 3
    assert "'openai/whisper-base' cannot be loaded" in process.stderr
    assert measure_error_km("Hamburg", pd.read_csv(tmp_path / "q.csv").iloc[0]) < 50


@requires_ocr
def test_ocr_disables_onnxruntime_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = "from geobaseline.machine.visual import ocr; ocr._load_engine()"

    subprocess.run([sys.executable, "-c", program], check=True)

    assert list(tmp_path.rglob("deviceid")) == []


def test_fusion_uses_speech_and_embedding_without_ocr_libraries(tmp_path):
    write_speech_clip(tmp_path / "clip.mp4", "Chicago", 2)
    (tmp_path / "queries.csv").write_text("id,file\nq,clip.mp4\n")
    program = (
        "import sys; sys.modules.update(onnxruntime=None, rapidocr=None)\n"
        "from geobaseline.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "locate", "queries.csv", "--system=fusion", "-oq.csv"]
    process = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "cues: text, speech, embedding;" in process.stderr
    assert "ocr (It needs" in process.stderr
    assert measure_error_km("Chicago", pd.read_csv(tmp_path / "q.csv").iloc[0]) < 50


def test_fit_reports_corrupt_weights(fit_system, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    (tmp_path / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(CannotTrain, match=f"{tmp_path.name}' cannot be loaded"):
        fit_system("speech", model=str(tmp_path))


@pytest.mark.parametrize("name", ["speech", "embedding"])
def test_fit_propagates_bug_in_model_loading(fit_system, monkeypatch, name):
    monkeypatch.setattr(pretrained, "_load_local_model", Mock(side_effect=TypeError("a bug")))
    with pytest.raises(TypeError, match="a bug"):
        fit_system(name)


@requires_ocr
@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(FileNotFoundError("det.onnx"), CannotTrain), (TypeError("a bug"), TypeError)],
)
def test_ocr_reports_missing_weights_but_propagates_bug(
    fit_system, monkeypatch, error, expected_type
):
    ocr._load_engine.cache_clear()
    monkeypatch.setattr("rapidocr.RapidOCR", Mock(side_effect=error))
    with pytest.raises(expected_type, match=str(error)):
        fit_system("ocr")


def test_embedding_rejects_wrong_model_type(fit_system):
    with pytest.raises(CannotTrain, match="must be an image-text model"):
        fit_system("embedding", model="openai/whisper-base")


def test_create_system_imports_no_model_libraries():
    program = (
        "import sys; from geobaseline.machine.registry import create_system\n"
        "for name in ('ocr', 'speech', 'embedding', 'vlm', 'fusion'): create_system(name)\n"
        "sys.exit(any(name in sys.modules for name in ('torch', 'transformers', 'rapidocr')))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
