"""Mel-frequency cepstral coefficients C0 to C19, computed as Kaldi does without dither.

Windows are 25 ms long and 10 ms apart, and cover 60 to 16,000 Hz (2013 paper, section 5.1).
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

SAMPLE_RATE = 32_000
WINDOW_LENGTH = 800
HOP_LENGTH = 320
FFT_SIZE = 1024
MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ = 60, 16_000
MEL_BAND_COUNT = 40
COEFFICIENT_COUNT = 20
PRE_EMPHASIS = 0.97
LIFTER = 22
FULL_SCALE = 32_768  # Kaldi and HTK take 16-bit samples.
FRAMES_PER_BLOCK = 256


def compute_mfcc(samples: np.ndarray) -> np.ndarray:
    """Return one row of MFCCs per window of `samples` (mono, -1 to 1, at `SAMPLE_RATE`)."""
    frames = split_frames(samples)
    blocks = np.split(frames, range(FRAMES_PER_BLOCK, len(frames), FRAMES_PER_BLOCK))
    return np.vstack([_compute_cepstra(block) for block in blocks], dtype=np.float32)


def split_frames(samples: np.ndarray) -> np.ndarray:
    """Return a view of each complete window of `samples`, padded to at least one window."""
    if len(samples) < WINDOW_LENGTH:
        samples = np.pad(samples, (0, WINDOW_LENGTH - len(samples)))
    return sliding_window_view(samples, WINDOW_LENGTH)[::HOP_LENGTH]


def append_deltas(cepstra: np.ndarray) -> np.ndarray:
    """Append deltas and double deltas to `cepstra`: slopes over five frames, as in HTK."""

    def compute_slopes(rows: np.ndarray) -> np.ndarray:
        padded = rows[np.clip(np.arange(-2, len(rows) + 2), 0, len(rows) - 1)]
        return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10

    deltas = compute_slopes(cepstra)
    return np.hstack([cepstra, deltas, compute_slopes(deltas)])


def _compute_cepstra(frames: np.ndarray) -> np.ndarray:
    """Return the MFCCs of `frames`, which has one window of samples per row."""
    hamming, mel_bank, dct_matrix = _build_transforms()
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= PRE_EMPHASIS * frames[:, :-1]
    frames[:, 0] *= 1 - PRE_EMPHASIS
    power = np.abs(fft.rfft(frames * hamming, FFT_SIZE)) ** 2
    return np.log(np.maximum(power @ mel_bank, np.finfo(np.float32).eps)) @ dct_matrix


@cache
def _build_transforms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the Hamming window, the triangular mel filters and the liftered DCT matrix."""

    def convert_to_mel(hertz: np.ndarray) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    min_mel, max_mel = convert_to_mel(np.array([MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ]))
    peaks, spacing = np.linspace(min_mel, max_mel, MEL_BAND_COUNT + 2, retstep=True)
    offsets = convert_to_mel(fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE))[:, None] - peaks[1:-1]
    mel_bank = np.maximum(0, 1 - np.abs(offsets) / spacing)

    lifter = 1 + LIFTER / 2 * np.sin(np.pi * np.arange(COEFFICIENT_COUNT) / LIFTER)
    dct_matrix = fft.dct(np.eye(MEL_BAND_COUNT), norm="ortho")[:, :COEFFICIENT_COUNT] * lifter
    hamming = FULL_SCALE * np.hamming(WINDOW_LENGTH)
    return hamming.astype(np.float32), mel_bank.astype(np.float32), dct_matrix
