"""Soft VLAD: how far features lie from their nearest words, summed word by word.

Its codebooks are so small that the bounds of `nearest` would cost more than they save. Here each lane of a vector
is one feature, every word is measured, and the nearest are kept by minima and maxima, without a branch.
"""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.elementary import exp
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.panels import team_multiplier
from dface.kernels.simd import LANES, PANEL, TEAM, load, maximum, minimum, splat, store

_FAR = 1e30  # the squared distance of the padding after the last word
_multiply = team_multiplier(simd.multiply_add, np.float32(0))


class ResidualIndex(NamedTuple):
    """A codebook laid out for `sum_residuals`. `index_residual_words` makes it."""

    words: Floats  # (word, dimension), padded to whole vectors
    rows: Floats  # each word w as (−2w, |w|², 1), so that a dot product is a squared distance


class _Scratch(NamedTuple):
    panel: Floats  # (dimension + 2, feature): each feature f as (f, 1, |f|²)
    squares: Floats  # (TEAM, feature): squared distances
    square_bits: Integers  # the same memory. Positive floats are in the order of their bits
    keys: Integers  # (k, feature): the least squares, with the word's number in place of their last bits
    key_squares: Floats  # the same memory
    weights: Floats  # (k, feature)


def index_residual_words(codebook: Floats) -> ResidualIndex:
    words = pad_columns(codebook)
    rows = np.zeros((round_up(len(words), TEAM), words.shape[1] + 2), np.float32)
    rows[:, -2:] = _FAR, 1
    rows[: len(words), :-2], rows[: len(words), -2] = -2 * words, np.vecdot(words, words)
    return ResidualIndex(words, rows)


def sum_residuals(features: Floats, index: ResidualIndex, k: int, beta: float, n_regions: int) -> Floats:
    """The (region, word, dimension) sums of ``weight × (feature − word)`` over each feature's k nearest words.

    The weights are the paper's equation 3. Each region takes an equal run of the (feature, dimension) features,
    which are padded to whole vectors, as the result is.
    """
    words, rows = index
    n_words, width = words.shape
    if not 1 <= k <= n_words or features.shape[1] != width:
        raise ValueError(f"no {k} nearest of {words.shape} words for {features.shape} features")
    panel, squares, keys, weights = (aligned_zeros((n, PANEL), np.float32) for n in (width + 2, TEAM, k, k))
    scratch = _Scratch(panel, squares, squares.view(np.int32), keys.view(np.int32), keys, weights)
    sums = aligned_zeros((n_regions, n_words, width), np.float32)
    if n_regions:
        _add(features, words, rows, beta, (1 << (len(rows) - 1).bit_length()) - 1, scratch, sums)
    return sums


@kernel
def _add(
    features: Floats, words: Floats, rows: Floats, beta: float, word_bits: int, scratch: _Scratch, sums: Floats
) -> None:
    n_words, width = words.shape
    per_region, region, room = len(features) // len(sums), -1, 0
    for first in range(0, len(features), PANEL):
        count = min(PANEL, len(features) - first)
        _fill_panel(features[first : first + count], scratch.panel)
        _keep_nearest(rows, word_bits, scratch)
        _weigh(beta, scratch)
        for lane in range(count):
            region, room = (region, room - 1) if room else (region + 1, per_region - 1)
            for column in range(0, width, LANES):
                feature = load(features, (first + lane) * width + column, LANES)
                for rank in range(len(scratch.keys)):
                    place = min(scratch.keys[rank, lane] & word_bits, n_words - 1) * width + column
                    residual, weight = feature - load(words, place, LANES), scratch.weights[rank, lane]
                    place += region * n_words * width
                    store(sums, place, simd.multiply_add(residual, weight, load(sums, place, LANES)))


@step
def _fill_panel(features: Floats, panel: Floats) -> None:
    width, squares = features.shape[1], splat(np.float32(0), PANEL)
    for lane in range(len(features)):
        for column in range(0, width, LANES):
            for dimension in range(LANES):
                panel.flat[(column + dimension) * PANEL + lane] = features.flat[lane * width + column + dimension]
    for dimension in range(width):
        values = load(panel, dimension * PANEL, PANEL)
        squares = simd.multiply_add(values, values, squares)
    store(panel, width * PANEL, splat(np.float32(1), PANEL))
    store(panel, (width + 1) * PANEL, squares)


@step
def _keep_nearest(rows: Floats, word_bits: int, scratch: _Scratch) -> None:
    """Each word sinks through the ranks, leaving the nearer of itself and the word that it meets."""
    keys = scratch.keys
    for rank in range(len(keys)):
        store(keys, rank * PANEL, splat(np.int32(2**31 - 1), PANEL))
    for first in range(0, len(rows), TEAM):
        _multiply(rows, first, scratch.panel, scratch.squares)
        for member in range(TEAM):
            key = (load(scratch.square_bits, member * PANEL, PANEL) & ~word_bits) + (first + member)
            for rank in range(len(keys)):
                held = load(keys, rank * PANEL, PANEL)
                store(keys, rank * PANEL, minimum(held, key))
                key = maximum(held, key)


@step
def _weigh(beta: float, scratch: _Scratch) -> None:
    weights, total = scratch.weights, splat(np.float32(0), PANEL)
    nearest = simd.root(maximum(load(scratch.key_squares, 0, PANEL), 0.0))
    for place in range(0, weights.size, PANEL):
        weight = exp((simd.root(maximum(load(scratch.key_squares, place, PANEL), 0.0)) - nearest) * -beta)
        store(weights, place, weight)
        total = total + weight
    for place in range(0, weights.size, PANEL):
        store(weights, place, load(weights, place, PANEL) / total)
