"""Unit-length filter responses of the patches of small images."""

import numpy as np

from dface.arrays import Floats, Integers, Pixels
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.simd import LANES, load, splat, store

_TEAM = 4  # patches that share each load of weights


def unit_responses(images: Pixels, filters: Floats) -> Floats:
    """The responses of zero-sum (filter, row, column) filters to every patch of (image, row, column) images.

    The result is (patch, filter), image by image and row by row, with zeros that pad each row to whole
    vectors. Each row has unit length, except that a flat patch gives zeros.
    """
    n_images, height, width = images.shape
    size = filters.shape[-1]
    places = np.arange(height * width, dtype=np.uint64).reshape(height, width)
    taps = places[:size, :size].ravel()
    corners = np.arange(n_images, dtype=np.uint64)[:, None, None] * places.size
    corners = (corners + places[: height - size + 1, : width - size + 1]).ravel()
    weights = pad_columns(filters.reshape(len(filters), -1).T)
    whole_teams = np.resize(corners, round_up(len(corners), _TEAM))
    responses = aligned_zeros((len(whole_teams), weights.shape[1]), np.float32)
    _respond(images.astype(np.float32).ravel(), whole_teams, taps, weights, responses)
    return responses[: len(corners)]


@kernel
def _respond(pixels: Floats, corners: Integers, taps: Integers, weights: Floats, responses: Floats) -> None:
    width = weights.shape[1]
    centre = taps[len(taps) // 2]
    for first in range(0, len(corners), _TEAM):
        p, q, r, s = corners[first], corners[first + 1], corners[first + 2], corners[first + 3]
        for column in range(0, width, LANES):
            a = b = c = d = splat(np.float32(0), LANES)
            for place, tap in enumerate(taps):
                weight = load(weights, place * width + column, LANES)
                # Taking the centre pixel off changes no response, but makes a flat patch's exactly zero.
                a = simd.multiply_add(splat(pixels[p + tap], LANES) - pixels[p + centre], weight, a)
                b = simd.multiply_add(splat(pixels[q + tap], LANES) - pixels[q + centre], weight, b)
                c = simd.multiply_add(splat(pixels[r + tap], LANES) - pixels[r + centre], weight, c)
                d = simd.multiply_add(splat(pixels[s + tap], LANES) - pixels[s + centre], weight, d)
            store(responses, first * width + column, a)
            store(responses, (first + 1) * width + column, b)
            store(responses, (first + 2) * width + column, c)
            store(responses, (first + 3) * width + column, d)
        for row in range(first, first + _TEAM):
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
