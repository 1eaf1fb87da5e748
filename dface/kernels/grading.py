"""Steps 1 to 3 of `nearest`: every word is graded in bytes, and those that reach a bar are listed."""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import step
from dface.kernels.elementary import rint
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.masks import PACK, compress, count_bits, lanes_other_than, lanes_reaching, lowest_bit
from dface.kernels.narrow import DEPTH, Lane, add_byte_products, high_bytes, to_lanes
from dface.kernels.simd import LANES, TEAM, load, splat, store

TILE = simd.REGISTER_BYTES  # words scored at once, for a team of features: their grades fill a register
_PARTS = LANES // DEPTH  # of a vector of dimensions
GRADE = 256  # scores to a grade
NO_GRADE = -128  # of the padding after the last word
# Features and words are scaled to at most this length, and features are shifted by it to be unsigned.
# It is the most at which a pair of products stays within int16.
_BYTE_RADIUS = 115


class WordIndex(NamedTuple):
    """A codebook laid out for the search. `index_words` makes it."""

    words: Floats  # (word, dimension), padded to whole vectors
    rough: Integers  # (tile, part, word): each `Lane` holds the bytes of a few dimensions
    start: Integers  # (word,): the part of a rough score that no feature changes
    radius: float  # that no scaled feature or word exceeds
    scale: float  # from a feature's units to a byte's
    worst_rounding: float  # the farthest that rounding has moved a scaled word


class Grading(NamedTuple):
    """Room for one team of features."""

    rounded: Integers  # (TEAM, part): the features' bytes
    square: Floats  # (TEAM,): squared length of the scaled feature
    slack: Floats  # (TEAM,): how far a rough score can be from the true one
    grades: Integers  # (tile, TEAM, TILE)
    bests: Integers  # (stripe, TEAM, TILE): each lane of each stripe of tiles is a group
    bars: Integers  # (TEAM,)
    masks: Integers  # each has a bit for each of 32 words, set if it is still to be listed
    tile_masks: Integers  # the same memory, in pieces of a tile's width
    firsts: Integers  # the first word of each mask


def index_words(codebook: Floats, radius: float = 1.0) -> WordIndex:
    """Lay out a (word, dimension) codebook for features that are no longer than ``radius``."""
    words = pad_columns(codebook)
    n_words, width = words.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", words, words, dtype=np.float64))
    # In thousands of dimensions rounding lengthens a vector, so that whole scores need more room.
    byte_radius = np.clip(160 - np.sqrt(width) / 2, 84, _BYTE_RADIUS)
    scale = byte_radius / max(radius, lengths.max(), 1e-30)
    scaled = words * scale
    rounded = np.rint(scaled)

    padded = np.zeros((round_up(n_words, TILE), width), np.int8)
    padded[:n_words] = rounded
    rough = aligned_zeros((len(padded) // TILE, width // DEPTH, TILE), Lane)
    rough[:] = padded.view(Lane).reshape(len(rough), TILE, -1).swapaxes(1, 2)
    start = aligned_zeros((len(padded),), Lane)
    start[n_words:] = NO_GRADE * GRADE
    # This may wrap around, as may the partial sums. A whole score fits, so it comes out right.
    start[:n_words] = np.rint(-((scale * lengths) ** 2) / 2 - _BYTE_RADIUS * rounded.sum(axis=1)).astype(int)
    worst_rounding = np.linalg.norm(scaled - rounded, axis=1).max()
    return WordIndex(words, rough, start, float(byte_radius), float(scale), float(worst_rounding))


def make_grading(index: WordIndex, k: int) -> Grading:
    n_tiles = len(index.rough)
    # With three groups or more for each word sought, few of those words share a group.
    n_stripes = min(round_up(3 * k, TILE) // TILE, n_tiles)
    masks = aligned_zeros((n_tiles * TILE + 40 * PACK,), np.int32)  # each round starts a new vector
    return Grading(
        rounded=np.zeros((TEAM, index.words.shape[1] // DEPTH), np.int32),
        square=np.zeros(TEAM),
        slack=np.zeros(TEAM),
        grades=aligned_zeros((n_tiles, TEAM, TILE), np.int8),
        bests=aligned_zeros((n_stripes, TEAM, TILE), np.int8),
        bars=np.zeros(TEAM, np.int64),
        masks=masks,
        tile_masks=masks.view(f"i{TILE // 8}"),
        firsts=32 * np.arange(len(masks), dtype=np.int32),
    )


@step
def round_feature(features: Floats, feature: int, index: WordIndex, grading: Grading, member: int) -> None:
    """Turn a feature into bytes, and bound the error of its rough scores by Cauchy–Schwarz."""
    width = features.shape[1]
    squares = roundings = splat(np.float32(0), LANES)
    for column in range(0, width, LANES):
        scaled = load(features, feature * width + column, LANES) * index.scale
        rounded = rint(scaled)
        store(grading.rounded, (member * width + column) // DEPTH, to_lanes(rounded + _BYTE_RADIUS))
        squares = simd.multiply_add(scaled, scaled, squares)
        roundings = simd.multiply_add(scaled - rounded, scaled - rounded, roundings)
    square, moved = simd.total(squares), np.sqrt(simd.total(roundings))
    grading.square[member] = square
    # The 1 covers the rounding of `index.start` and of float32.
    grading.slack[member] = moved * index.radius + (np.sqrt(square) + moved) * index.worst_rounding + 1


@step
def score_roughly(index: WordIndex, grading: Grading) -> None:
    """Score every word for the whole team. This is where the multiplications are."""
    n_tiles, n_parts, _ = index.rough.shape
    p, q, r = grading.rounded[0], grading.rounded[1], grading.rounded[2]
    s, t, u = grading.rounded[3], grading.rounded[4], grading.rounded[5]
    for position in range(0, grading.bests.size, TILE):
        store(grading.bests, position, splat(np.int8(NO_GRADE), TILE))
    stripe = 0
    for tile in range(n_tiles):
        a = b = c = d = e = f = load(index.start, tile * TILE, TILE)
        # LLVM unrolls the inner loop, and copies no sums for an outer one that is sure to run.
        for run in range(max(n_parts // _PARTS, 1)):
            for offset in range(_PARTS):
                part = np.uint64(run * _PARTS + offset)
                words = load(index.rough, (tile * n_parts + np.int64(part)) * TILE, TILE)
                a = add_byte_products(words, p[part], a)
                b = add_byte_products(words, q[part], b)
                c = add_byte_products(words, r[part], c)
                d = add_byte_products(words, s[part], d)
                e = add_byte_products(words, t[part], e)
                f = add_byte_products(words, u[part], f)
        for member, grades in enumerate(
            (high_bytes(a), high_bytes(b), high_bytes(c), high_bytes(d), high_bytes(e), high_bytes(f))
        ):
            store(grading.grades, (tile * TEAM + member) * TILE, grades)
            position = (stripe * TEAM + member) * TILE
            store(grading.bests, position, simd.maximum(grades, load(grading.bests, position, TILE)))
        stripe = stripe + 1 if stripe + 1 < len(grading.bests) else 0


@step
def find_bars(grading: Grading, k: int) -> None:
    """For each of the team, the highest grade that the bests of k groups reach."""
    for member in range(TEAM):
        grading.bars[member] = simd.highest(load(grading.bests, member * TILE, TILE)) if k == 1 else NO_GRADE
    # Bisect, a bit at a time. The team hides each step's latency.
    for bit in range(7 if k > 1 else -1, -1, -1):
        for member in range(TEAM):
            trial, reached = grading.bars[member] + (1 << bit), 0
            for stripe in range(len(grading.bests)):
                bests = load(grading.bests, (stripe * TEAM + member) * TILE, TILE)
                reached += count_bits(lanes_reaching(bests, trial))
            grading.bars[member] += (reached >= k) << bit


@step
def list_words(grading: Grading, member: int, bar: int, listed: Integers) -> int:
    """List the words whose grade reaches the bar, with no branch that depends on a grade.

    In each round every mask in a queue gives up its lowest bit, and joins again unless that empties it.
    """
    masks, firsts = grading.masks, grading.firsts
    n_listed, head, tail = 0, 0, (len(grading.grades) * TILE + 31) // 32
    store(masks, tail - 1, splat(np.int32(0), PACK))  # the tiles may not fill the last mask, or its vector
    for tile in range(len(grading.grades)):
        grading.tile_masks[tile] = lanes_reaching(load(grading.grades, (tile * TEAM + member) * TILE, TILE), bar)
    while head < tail:
        end = start = (tail + PACK - 1) & -PACK
        for place in range(head, tail, PACK):
            some, first = load(masks, place, PACK), load(firsts, place, PACK)
            lanes = lanes_other_than(some, 0)
            store(listed, n_listed, compress(first + lowest_bit(some), lanes))
            n_listed += count_bits(lanes)
            some = some & (some - 1)
            lanes = lanes_other_than(some, 0)
            store(masks, end, compress(some, lanes))
            store(firsts, end, compress(first, lanes))
            end += count_bits(lanes)
        head, tail = start, end
        store(masks, tail, splat(np.int32(0), PACK))
    store(listed, n_listed, splat(np.int32(0), LANES))  # whole vectors of words are measured
    return n_listed
