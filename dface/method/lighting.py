"""Tan and Triggs' normalisation of lighting (IEEE Transactions on Image Processing, 2010), used on FERET."""

import numpy as np
import scipy  # loads its packages when they are first used

from dface.arrays import Floats, Pixels
from dface.errors import InputError

# The authors' defaults.
GAMMA = 0.2
INNER_SIGMA, OUTER_SIGMA = 1.0, 2.0
ALPHA = 0.1
TAU = 10.0


def tan_triggs(image: Pixels) -> Pixels:
    """Even out the light: gamma correction, a difference of Gaussians, contrast equalisation, and tanh.

    Parameters
    ----------
    image : (row, column), uint8

    Returns
    -------
    (row, column), uint8
        The method's range of −τ to τ laid over 0 to 255, alike for every image. A flat image gives 128.
    """
    if image.ndim != 2 or image.dtype != np.uint8:
        raise InputError(f"Tan–Triggs takes one grey uint8 image, not {image.dtype} of shape {image.shape}")
    if image.min() == image.max():
        # Equalising would blow the filters' rounding errors up to full contrast.
        return np.full_like(image, 128)
    compressed = image.astype(np.float64) ** GAMMA
    inner, outer = (scipy.ndimage.gaussian_filter(compressed, sigma) for sigma in (INNER_SIGMA, OUTER_SIGMA))
    detail = inner - outer
    detail /= _power_mean(np.abs(detail))
    detail /= _power_mean(np.minimum(np.abs(detail), TAU))
    levels: Floats = 127.5 * (1 + np.tanh(detail / TAU))
    return np.rint(levels).astype(np.uint8)


def _power_mean(magnitudes: Floats) -> float:
    """A typical magnitude, which highlights and deep shadows hardly move."""
    return float(np.mean(magnitudes**ALPHA) ** (1 / ALPHA))
