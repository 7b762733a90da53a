"""Texture descriptors of a greyscale image: GIST and Tamura.

GIST (Oliva and Torralba) is the energy of Gabor filters, averaged over a grid of cells.

The Tamura features (Tamura, Mori and Yamawaki, 1978) are coarseness, contrast and directionality.
Each is scaled to the range 0 to 1, so that none dominates a distance.
"""

from functools import cache

import numpy as np
from scipy import fft

IMAGE_SIDE = 128

GIST_CELLS_PER_SIDE = 5
GIST_ORIENTATION_COUNT = 6
GIST_SCALE_COUNT = 4
GIST_PADDING = 16  # Pixels of mirror padding, because the Fourier transform is periodic.
MAX_CYCLES_PER_PIXEL = 0.3
SCALE_STEP = 1.85
ILLUMINATION_CYCLES_PER_IMAGE = 4

TAMURA_WINDOW_SIZES = (1, 2, 4, 8, 16, 32)
TAMURA_DIRECTION_COUNT = 16
MIN_GRADIENT_MAGNITUDE = 12


def compute_gist(grey: np.ndarray) -> np.ndarray:
    """Return the 600 GIST values of `grey`, ordered by scale, orientation, row and column.

    `grey` has 128 x 128 values from 0 to 255.
    """
    low_pass, gabors, cells = _build_gist_filters()

    def apply_low_pass(values: np.ndarray) -> np.ndarray:
        return fft.ifft2(fft.fft2(values) * low_pass).real

    # Remove low-frequency illumination, then normalize the local contrast.
    detail = np.log1p(np.pad(grey.astype(np.float32), GIST_PADDING, "symmetric"))
    detail -= apply_low_pass(detail)
    detail /= 0.2 + np.sqrt(np.abs(apply_low_pass(detail**2)))

    energy = np.abs(fft.ifft2(fft.fft2(detail) * gabors, overwrite_x=True))
    return (cells @ energy @ cells.T).ravel()


@cache
def _build_gist_filters() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the low-pass and Gabor transfer functions, and the matrix that averages cells."""
    frequencies = fft.fftfreq(IMAGE_SIDE + 2 * GIST_PADDING)
    plane = frequencies + 1j * frequencies[:, None]
    radius = np.abs(plane)
    low_pass = 0.5 ** ((radius * IMAGE_SIDE / ILLUMINATION_CYCLES_PER_IMAGE) ** 2)

    peaks = MAX_CYCLES_PER_PIXEL / SCALE_STEP ** np.arange(GIST_SCALE_COUNT)
    rotations = np.exp(-1j * np.pi * np.arange(GIST_ORIENTATION_COUNT) / GIST_ORIENTATION_COUNT)
    radial_responses = np.exp(-3.5 * (radius / peaks[:, None, None] - 1) ** 2)
    angular_responses = np.exp(
        -np.pi * (GIST_ORIENTATION_COUNT * np.angle(plane * rotations[:, None, None])) ** 2 / 32
    )
    gabors = (radial_responses[:, None] * angular_responses).reshape(-1, *radius.shape)
    gabors[gabors < 1e-9] = 0  # Denormal floats are slow.

    pixel_centres = np.arange(-GIST_PADDING, IMAGE_SIDE + GIST_PADDING) + 0.5
    cell_of_pixel = np.floor(pixel_centres * GIST_CELLS_PER_SIDE / IMAGE_SIDE)
    cell_mask = cell_of_pixel == np.arange(GIST_CELLS_PER_SIDE)[:, None]
    cells = cell_mask / cell_mask.sum(axis=1, keepdims=True)
    return low_pass.astype(np.float32), gabors.astype(np.float32), cells.astype(np.float32)


def compute_tamura(grey: np.ndarray) -> np.ndarray:
    """Return the coarseness, contrast and 16 direction bins of `grey` (values from 0 to 255)."""
    grey = grey.astype(float)
    return np.hstack(
        [_compute_coarseness(grey), _compute_contrast(grey), _compute_direction_histogram(grey)]
    )


def _compute_coarseness(grey: np.ndarray) -> float:
    """Return the mean size of the window that differs most from an adjacent one in `grey`."""
    margin = TAMURA_WINDOW_SIZES[-1]
    sums = np.pad(grey, margin, "edge")
    height, width = grey.shape

    def get_window_sums(row_offset: int, column_offset: int) -> np.ndarray:
        return sums[margin + row_offset :, margin + column_offset :][:height, :width]

    differences = []
    for size in TAMURA_WINDOW_SIZES:
        if half := size // 2:
            sums = sums[:-half] + sums[half:]
            sums = sums[:, :-half] + sums[:, half:]
        horizontal = np.abs(get_window_sums(-half, 0) - get_window_sums(-half, -size))
        vertical = np.abs(get_window_sums(0, -half) - get_window_sums(-size, -half))
        differences.append(np.maximum(horizontal, vertical) / size**2)
    # Ties go to the largest window, so that a uniform area is coarse.
    return np.take(TAMURA_WINDOW_SIZES[::-1], np.argmax(differences[::-1], axis=0)).mean() / margin


def _compute_contrast(grey: np.ndarray) -> float:
    """Return the standard deviation of `grey` over the fourth root of its kurtosis."""
    squares = (grey - grey.mean()) ** 2
    variance = squares.mean()
    return variance / np.mean(squares**2) ** 0.25 / 127.5 if variance else 0.0


def _compute_direction_histogram(grey: np.ndarray) -> np.ndarray:
    """Return the fraction of strong Prewitt gradients of `grey` by direction, from horizontal."""
    horizontal, vertical = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
    horizontal = horizontal[:-2] + horizontal[1:-1] + horizontal[2:]
    vertical = vertical[:, :-2] + vertical[:, 1:-1] + vertical[:, 2:]
    gradient_mask = (np.abs(horizontal) + np.abs(vertical)) / 2 >= MIN_GRADIENT_MAGNITUDE
    angles = np.arctan2(vertical[gradient_mask], horizontal[gradient_mask])
    bins = np.rint(angles * (TAMURA_DIRECTION_COUNT / np.pi)).astype(int) % TAMURA_DIRECTION_COUNT
    return np.bincount(bins, minlength=TAMURA_DIRECTION_COUNT) / max(1, len(bins))
