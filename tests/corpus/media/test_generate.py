"""Generating synthetic clips."""

import numpy as np
import pytest
from scipy.signal import welch

from geobaseline.corpus.media.decode import keyframes, middle_frame, read_sound
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.media.probe import MediaInfo, probe


@pytest.fixture
def clip_factory(tmp_path):
    def make_clip(**settings):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mp4"
        generate_clip(path, **{"sign": "", "seed": 1, "seconds": 2} | settings)
        return path

    return make_clip


def test_generate_clip_writes_audio_and_moving_video(clip_factory):
    path = clip_factory(size=(320, 180))
    assert probe(path) == MediaInfo(True, True, pytest.approx(2, abs=0.1), None)
    first, second = keyframes(path, 1)
    assert first.size == (320, 180) and first != second
    assert 0.05 < np.abs(read_sound(path, 16000)).max() < 1


def test_generate_clip_depends_on_seed_and_sign(clip_factory):
    default_frame = middle_frame(clip_factory())
    assert middle_frame(clip_factory()) == default_frame
    assert middle_frame(clip_factory(seed=2)) != default_frame
    assert middle_frame(clip_factory(sign="Łódź")) != default_frame


def test_generate_clip_produces_similar_clips_for_same_location_seed(clip_factory):
    paths = [
        clip_factory(seed=seed, location_seed=location_seed)
        for seed, location_seed in enumerate([7, 7, 8])
    ]
    colours = [np.mean(middle_frame(path), axis=(0, 1)) for path in paths]
    spectra = [np.log(welch(read_sound(path, 16000))[1][:80]) for path in paths]
    for first, same_location, other_location in (colours, spectra):
        assert np.linalg.norm(first - same_location) < np.linalg.norm(first - other_location) / 2
