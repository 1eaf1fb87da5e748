"""Power normalisation, which keeps a pattern that repeats in a block from outweighing the rest."""

import numpy as np

from dface.arrays import Floats
from dface.kernels import simd
from dface.kernels.compiling import kernel
from dface.kernels.elementary import exp, log
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.simd import LANES, splat, store

_TINY = 1e-20


def signed_powers(rows: Floats, power: float, length: float, run: int) -> Floats:
    """``sign(x)·|x|^power`` of a matrix, each row scaled to a length, and each run of rows then averaged."""
    means = np.zeros((len(rows) // run, rows.shape[1]), np.float32)
    powers = aligned_zeros((round_up(rows.shape[1], LANES),), np.float32)
    _add(np.ascontiguousarray(rows, np.float32), power - 1, length / run, run, powers, means)
    return means


@kernel
def _add(rows: Floats, exponent: float, length: float, run: int, powers: Floats, means: Floats) -> None:
    for place, row in enumerate(rows):
        squares = splat(np.float32(0), LANES)
        for first in range(0, len(row), LANES):
            some = simd.load_some(row, first, len(row) - first)
            some = some * exp(log(simd.with_sign(some, 1.0) + _TINY) * exponent)
            store(powers, first, some)
            squares = simd.multiply_add(some, some, squares)
        scale, mean = np.float32(length / max(np.sqrt(simd.total(squares)), _TINY)), means[place // run]
        for column in range(len(mean)):
            mean[column] += powers[column] * scale
