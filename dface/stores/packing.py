"""Descriptors in 8 bits, as the CF conventions pack them, so that xarray too reads floats. Nothing else is int8."""

import numpy as np
from numpy.typing import DTypeLike

from dface.arrays import Array

FAILED = -128
_STEPS = 127  # in 1, which no component of a unit vector exceeds
ATTRIBUTES = {"scale_factor": 1 / _STEPS, "_FillValue": FAILED}


def pack(values: Array, dtype: DTypeLike) -> Array:
    """Values as an array of this type stores them."""
    return np.nan_to_num(np.rint(values * _STEPS), nan=FAILED).astype(np.int8) if dtype == np.int8 else values


def unpack(stored: Array) -> Array:
    if stored.dtype != np.int8:
        return stored
    values = stored * np.float32(1 / _STEPS)
    values[stored == FAILED] = np.nan
    return values
