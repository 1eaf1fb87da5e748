"""The log cosh term of ICA and RICA, with its derivatives, in one pass over the samples."""

import math
from typing import NamedTuple

import numpy as np

from dface.arrays import Floats
from dface.kernels import simd
from dface.kernels.compiling import kernel
from dface.kernels.elementary import exp, log1p
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.simd import load, splat, store

_TILE = 512  # samples that stay in the first cache while every filter sees them
_WIDE = 4 * simd.LANES  # enough independent sums to hide their latency
_LOG_2 = math.log(2)


class TiledSamples(NamedTuple):
    tiles: Floats  # (tile, dimension, sample); the zeros after the last sample add nothing to any sum
    n_samples: int


class Sparsity(NamedTuple):
    """Means over the samples z, for each filter u."""

    cost: Floats  # (filter,): log cosh(u·z)
    gradient: Floats  # (filter, dimension): tanh(u·z) z
    curvature: Floats  # (filter,): 1 − tanh²(u·z)


def tile_samples(samples: Floats) -> TiledSamples:
    """Lay out (sample, dimension) samples for `sparsity`."""
    padded = np.zeros((round_up(len(samples), _TILE), samples.shape[1]), np.float32)
    padded[: len(samples)] = samples
    tiles = aligned_zeros((len(padded) // _TILE, samples.shape[1], _TILE), np.float32)
    tiles[:] = padded.reshape(len(tiles), _TILE, -1).swapaxes(1, 2)
    return TiledSamples(tiles, len(samples))


def sparsity(filters: Floats, samples: TiledSamples) -> Sparsity:
    """How sparse the responses of (filter, dimension) filters are."""
    cost, gradient, squares = np.zeros(len(filters)), np.zeros(filters.shape), np.zeros(len(filters))
    slopes = aligned_zeros((_TILE,), np.float32)
    _accumulate(np.ascontiguousarray(filters, np.float32), samples.tiles, slopes, cost, gradient, squares)
    count = samples.n_samples
    return Sparsity(cost / count, gradient / count, 1 - squares / count)


@kernel
def _accumulate(
    filters: Floats, tiles: Floats, slopes: Floats, cost: Floats, gradient: Floats, squares: Floats
) -> None:
    zeros = splat(np.float32(0), _WIDE)
    for tile in tiles:
        for row in range(len(filters)):
            costs = slope_squares = zeros
            for first in range(0, _TILE, _WIDE):
                response = zeros
                for dimension in range(len(tile)):
                    part = load(tile, dimension * _TILE + first, _WIDE)
                    response = simd.multiply_add(part, filters[row, dimension], response)
                size = simd.with_sign(response, 1.0)
                decay = exp(size * -2.0)
                slope = simd.with_sign((decay - 1.0) / (decay + 1.0), response)
                store(slopes, first, slope)
                costs = costs + (size + (log1p(decay) - _LOG_2))
                slope_squares = simd.multiply_add(slope, slope, slope_squares)
            cost[row] += simd.total(costs)
            squares[row] += simd.total(slope_squares)
            for dimension in range(len(tile)):
                sums = zeros
                for first in range(0, _TILE, _WIDE):
                    part = load(tile, dimension * _TILE + first, _WIDE)
                    sums = simd.multiply_add(part, load(slopes, first, _WIDE), sums)
                gradient[row, dimension] += simd.total(sums)
