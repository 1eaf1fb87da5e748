"""The baselines' filters, which owe nothing to faces."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from scipy.ndimage import gaussian_filter
lazy from sklearn.datasets import load_sample_images

from dface.arrays import Floats, Pixels

_LE_BLURS = (2.0, 4.0)  # the deviations of LE's difference of Gaussians, in pixels


def ring_weights(radius: float, count: int, size: int) -> Floats:
    """(point, row, column) weights that interpolate points on a ring around a patch's centre."""
    angles = 2 * np.pi * np.arange(count) / count
    offsets = np.arange(size) - size // 2
    rows, columns = (
        np.maximum(1 - np.abs(offsets - radius * along[:, None]), 0) for along in (-np.sin(angles), np.cos(angles))
    )
    return np.asarray(rows[:, :, None] * columns[:, None, :])


def ring_filters(size: int) -> Floats:
    """LE's (filter, pixel) filters: a difference of Gaussians, read at the centre and on two rings."""
    points = np.concatenate([ring_weights(radius, max(8 * radius, 1), size) for radius in range(3)])
    narrow, wide = (gaussian_filter(points, blur, axes=(1, 2)) for blur in _LE_BLURS)
    return np.reshape(narrow - wide, (len(points), -1))


def natural_patches(count: int, size: int, rng: np.random.Generator) -> Pixels:
    """(sample, row, column) patches of the two photographs, a temple and a flower, that scikit-learn ships."""
    windows = sliding_window_view(_photographs(), (size, size), axis=(1, 2))
    return windows[tuple(rng.integers(length, size=count) for length in windows.shape[:3])]


@cache
def _photographs() -> Pixels:
    return np.rint(np.stack(load_sample_images().images) @ [0.299, 0.587, 0.114]).astype(np.uint8)  # type: ignore[no-any-return]
