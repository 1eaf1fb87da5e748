"""Arrays shaped and placed for vector loads."""

import math

import numpy as np
from numpy.typing import DTypeLike

from dface.arrays import Array, Floats
from dface.kernels.simd import LANES

_CACHE_LINE = 64


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line: a vector that straddles two lines costs two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(shape)


def pad_columns(matrix: Array) -> Floats:
    """An aligned float32 copy of a matrix, with zeros that make its rows whole vectors."""
    padded = aligned_zeros((len(matrix), round_up(matrix.shape[1], LANES)), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded
