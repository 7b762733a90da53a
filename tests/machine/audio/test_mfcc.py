import kaldi_native_fbank as kaldi
import numpy as np
import pytest

from geobaseline.corpus.media.decode import read_sound
from geobaseline.machine.audio.mfcc import SAMPLE_RATE, append_deltas, compute_mfcc


def compute_kaldi_mfcc(samples):
    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = SAMPLE_RATE, 0
    options.frame_opts.window_type = "hamming"
    options.mel_opts.num_bins, options.mel_opts.low_freq = 40, 60
    options.mel_opts.high_freq = 16_000
    options.num_ceps, options.use_energy = 20, False
    extractor = kaldi.OnlineMfcc(options)
    extractor.accept_waveform(SAMPLE_RATE, (samples * 32_768).tolist())
    extractor.input_finished()
    return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])


@pytest.mark.parametrize("amplitude", [0, 1e-3, 0.5])
def test_mfcc_matches_kaldi(amplitude):
    noise = np.random.default_rng(0).uniform(-1, 1, 3 * SAMPLE_RATE + 123)
    chirp = np.sin(2000 * (np.arange(len(noise)) / SAMPLE_RATE) ** 2)
    samples = (amplitude * (noise + chirp)).astype(np.float32)
    np.testing.assert_allclose(
        compute_mfcc(samples), compute_kaldi_mfcc(samples), rtol=0, atol=1e-3
    )


def test_mfcc_matches_kaldi_on_field_recordings(shared):
    files = sorted((shared / "data/birds/audio").iterdir())[::20]
    waveforms = [read_sound(file, SAMPLE_RATE)[:SAMPLE_RATE] for file in files]
    max_errors = [
        np.abs(compute_mfcc(waveform) - compute_kaldi_mfcc(waveform)).max()
        for waveform in waveforms
    ]
    assert np.median(max_errors) < 1e-3
    # In a band that a codec has emptied, only rounding noise remains.
    assert max(max_errors) < 2e-2


@pytest.mark.parametrize("length", [0, 1, 799, 800])
def test_mfcc_returns_one_frame_for_short_waveform(length):
    features = append_deltas(compute_mfcc(np.linspace(0, 1, length, dtype=np.float32)))
    assert features.shape == (1, 60)
    assert np.isfinite(features).all()


def test_deltas_are_first_and_second_derivatives():
    time = np.arange(20.0)
    rows = append_deltas(time[:, None] ** 2)[4:-4]
    np.testing.assert_allclose(rows[:, 1], 2 * time[4:-4])
    np.testing.assert_allclose(rows[:, 2], 2)
