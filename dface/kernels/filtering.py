"""Unit-length filter responses of the patches of small images.

A filter that sums to zero sees only the steps between neighboring pixels: those along each row of a patch, and
those down its last column. It is applied to these, so that a flat patch's response is exactly zero.
"""

import math
from functools import lru_cache

import numpy as np

from dface.arrays import Floats, Integers, Pixels
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.simd import LANES, TEAM, load, splat, store


def step_weights(filters: Floats) -> Floats:
    """Zero-sum (filter, row, column) filters as (step, filter) weights, padded to whole vectors."""
    # Summing by parts, a step weighs as much as all the pixels that lie before it.
    along = filters.cumsum(axis=2, dtype=np.float64)
    return pad_columns(np.hstack([along[:, :, :-1].reshape(len(filters), -1), along[:, :-1, -1].cumsum(axis=1)]).T)


def unit_responses(images: Pixels, weights: Floats, stride: int = 1) -> Floats:
    """The responses of filters, as `step_weights`, to the patches of (image, row, column) images.

    The result is (patch, filter), image by image and row by row. Each row has unit length, except that a flat
    patch gives zeros.
    """
    pixels = images.ravel()
    steps = np.empty((2, len(pixels)), np.float32)  # to the right, and downwards
    for direction, apart in zip(steps, (1, images.shape[2]), strict=True):
        np.subtract(pixels[:-apart], pixels[apart:], out=direction[:-apart], dtype=np.float32)
    corners, taps, n_patches = _places(*images.shape, math.isqrt(len(weights) + 1), stride)
    responses = aligned_zeros((len(corners), weights.shape[1]), np.float32)
    _respond(steps.ravel(), corners, taps, weights, responses)
    return responses[:n_patches]


def strided(count: int, stride: int) -> slice:
    """Evenly spaced places among so many, with what is left over shared by the two ends."""
    return slice((count - 1) % stride // 2, count, stride)


@lru_cache(maxsize=8)
def _places(n_images: int, height: int, width: int, size: int, stride: int) -> tuple[Integers, Integers, int]:
    """Where each patch starts, in whole teams; where its steps lie from there; and the number of patches."""
    places = np.arange(height * width, dtype=np.uint64).reshape(height, width)
    taps = np.append(places[:size, : size - 1], n_images * places.size + places[: size - 1, size - 1])
    corners = np.arange(n_images, dtype=np.uint64)[:, None, None] * places.size
    corners = (corners + places[strided(height - size + 1, stride), strided(width - size + 1, stride)]).ravel()
    return np.resize(corners, round_up(len(corners), TEAM)), taps, len(corners)


@kernel
def _respond(steps: Floats, corners: Integers, taps: Integers, weights: Floats, responses: Floats) -> None:
    width = weights.shape[1]
    for first in range(0, len(corners), TEAM):
        p, q, r = steps[corners[first] :], steps[corners[first + 1] :], steps[corners[first + 2] :]
        s, t, u = steps[corners[first + 3] :], steps[corners[first + 4] :], steps[corners[first + 5] :]
        for column in range(0, width, LANES):
            a = b = c = d = e = f = splat(np.float32(0), LANES)
            for place, tap in enumerate(taps):
                weight = load(weights, place * width + column, LANES)
                a = simd.multiply_add(weight, p[tap], a)
                b = simd.multiply_add(weight, q[tap], b)
                c = simd.multiply_add(weight, r[tap], c)
                d = simd.multiply_add(weight, s[tap], d)
                e = simd.multiply_add(weight, t[tap], e)
                f = simd.multiply_add(weight, u[tap], f)
            for member, sums in enumerate((a, b, c, d, e, f)):
                store(responses, (first + member) * width + column, sums)
        for row in range(first, first + TEAM):
            _scale_to_unit(responses, row * width, (row + 1) * width)


@step
def _scale_to_unit(responses: Floats, start: int, stop: int) -> None:
    squares = splat(np.float32(0), LANES)
    for position in range(start, stop, LANES):
        part = load(responses, position, LANES)
        squares = simd.multiply_add(part, part, squares)
    length = max(np.sqrt(simd.total(squares)), np.float32(1e-15))
    for position in range(start, stop, LANES):
        store(responses, position, load(responses, position, LANES) / length)
