"""The exact nearest words of many features.

For one feature, the nearest words are those with the highest score ``f·w − |w|²/2``. The search

1. scores every word roughly, in bytes, which takes a quarter of the work that floats would, and keeps the high
   byte of each score as its grade;
2. finds a bar that at least k grades reach, from the best grade in each of a few groups of words;
3. lowers the bar by what rounding to bytes can have cost, and lists the words that reach it;
4. measures those few in float32, and chooses the nearest k;
5. checks that no word under the bar can beat the k-th, or else lowers the bar and goes back to 3.
"""

import math
from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.elementary import rint
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.masks import PACK, compress, count_bits, lanes_other_than, lanes_reaching, lowest_bit
from dface.kernels.narrow import DEPTH, Lane, add_byte_products, high_bytes, to_lanes
from dface.kernels.simd import LANES, TEAM, Vector, add_neighbors, load, splat, store

TILE = simd.REGISTER_BYTES  # words scored at once, for a team of features: their grades fill a register
_PARTS = LANES // DEPTH  # of a vector of dimensions
_WIDE = 2 * LANES  # squares that are counted at once
_GRADE = 256  # scores to a grade
_NO_GRADE = -128  # of the padding after the last word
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


class Neighbors(NamedTuple):
    """Each feature's nearest words, the nearest first and the rest in no order. Both arrays are (feature, k)."""

    words: Integers
    distances: Floats

    def in_order(self) -> "Neighbors":
        order = np.argsort(self.distances, axis=1)
        return Neighbors(np.take_along_axis(self.words, order, 1), np.take_along_axis(self.distances, order, 1))


class _Scratch(NamedTuple):
    rounded: Integers  # (TEAM, part): the features' bytes
    square: Floats  # (TEAM,): squared length of the scaled feature
    slack: Floats  # (TEAM,): how far a rough score can be from the true one
    grades: Integers  # (tile, TEAM, TILE)
    bests: Integers  # (stripe, TEAM, TILE): each lane of each stripe of tiles is a group
    bars: Integers  # (TEAM,)
    masks: Integers  # each has a bit for each of 32 words, set if it is still to be listed
    tile_masks: Integers  # the same memory, in pieces of a tile's width
    firsts: Integers  # the first word of each mask
    n_listed: Integers  # (TEAM,): 0 until the words that reach the bar have been listed
    listed: Integers  # (TEAM, word)
    squares: Floats  # (TEAM, word): squared distances of the listed words
    lows: Floats  # (TEAM,): the k-th least square lies from here
    highs: Floats  # (TEAM,): to here
    chosen: Integers
    chosen_squares: Floats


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
    start[n_words:] = _NO_GRADE * _GRADE
    # This may wrap around, as may the partial sums. A whole score fits, so it comes out right.
    start[:n_words] = np.rint(-((scale * lengths) ** 2) / 2 - _BYTE_RADIUS * rounded.sum(axis=1)).astype(int)
    worst_rounding = np.linalg.norm(scaled - rounded, axis=1).max()
    return WordIndex(words, rough, start, float(byte_radius), float(scale), float(worst_rounding))


def nearest_words(features: Floats, index: WordIndex, k: int) -> Neighbors:
    """The k nearest words of each row of a finite (feature, dimension) array, by Euclidean distance."""
    is_padded = features.dtype == np.float32 and features.flags.c_contiguous and not features.shape[1] % LANES
    features = features if is_padded else pad_columns(features)
    if not 1 <= k <= len(index.words) or features.shape[1] != index.words.shape[1]:
        raise ValueError(f"no {k} nearest of {index.words.shape} words for {features.shape} features")
    found = Neighbors(np.empty((len(features), k), np.int32), np.empty((len(features), k), np.float32))
    if not _search(features, index, _make_scratch(index, k), found):
        raise ValueError("a feature is not finite, or is longer than the index's radius")
    return found


def _make_scratch(index: WordIndex, k: int) -> _Scratch:
    n_tiles = len(index.rough)
    room = n_tiles * TILE + 2 * _WIDE  # whole vectors are read past the last word listed
    # With three groups or more for each word sought, few of those words share a group.
    n_stripes = min(round_up(3 * k, TILE) // TILE, n_tiles)
    masks = aligned_zeros((room + 33 * PACK,), np.int32)  # each round starts a new vector
    return _Scratch(
        rounded=np.zeros((TEAM, index.words.shape[1] // DEPTH), np.int32),
        square=np.zeros(TEAM),
        slack=np.zeros(TEAM),
        grades=aligned_zeros((n_tiles, TEAM, TILE), np.int8),
        bests=aligned_zeros((n_stripes, TEAM, TILE), np.int8),
        bars=np.zeros(TEAM, np.int64),
        masks=masks,
        tile_masks=masks.view(f"i{TILE // 8}"),
        firsts=32 * np.arange(len(masks), dtype=np.int32),
        n_listed=np.zeros(TEAM, np.int64),
        listed=aligned_zeros((TEAM, room), np.int32),
        squares=aligned_zeros((TEAM, room), np.float32),
        lows=np.zeros(TEAM, np.float32),
        highs=np.zeros(TEAM, np.float32),
        chosen=np.zeros(room, np.int32),
        chosen_squares=np.zeros(room, np.float32),
    )


@kernel
def _search(features: Floats, index: WordIndex, scratch: _Scratch, found: Neighbors) -> bool:
    n_features, k = found.words.shape
    for first in range(0, n_features, TEAM):
        members = min(TEAM, n_features - first)
        for member in range(members):
            _round_feature(features, first + member, index, scratch, member)
            if not scratch.square[member] < (index.radius + 0.25) ** 2:
                return False
        _score_roughly(index, scratch)
        _find_bars(scratch, k)
        _settle(features, first, members, index, scratch, k)
        for member in range(members):
            _choose(scratch, member, k)
            for rank in range(k):
                found.words[first + member, rank] = scratch.chosen[rank]
            for rank in range(k):
                found.distances[first + member, rank] = np.sqrt(scratch.chosen_squares[rank])
    return True


@step
def _round_feature(features: Floats, feature: int, index: WordIndex, scratch: _Scratch, member: int) -> None:
    """Turn a feature into bytes, and bound the error of its rough scores by Cauchy–Schwarz."""
    width = features.shape[1]
    squares = roundings = splat(np.float32(0), LANES)
    for column in range(0, width, LANES):
        scaled = load(features, feature * width + column, LANES) * index.scale
        rounded = rint(scaled)
        store(scratch.rounded, (member * width + column) // DEPTH, to_lanes(rounded + _BYTE_RADIUS))
        squares = simd.multiply_add(scaled, scaled, squares)
        roundings = simd.multiply_add(scaled - rounded, scaled - rounded, roundings)
    square, moved = simd.total(squares), np.sqrt(simd.total(roundings))
    scratch.square[member] = square
    # The 1 covers the rounding of `index.start` and of float32.
    scratch.slack[member] = moved * index.radius + (np.sqrt(square) + moved) * index.worst_rounding + 1


@step
def _score_roughly(index: WordIndex, scratch: _Scratch) -> None:
    """Score every word for the whole team. This is where the multiplications are."""
    n_tiles, n_parts, _ = index.rough.shape
    p, q, r = scratch.rounded[0], scratch.rounded[1], scratch.rounded[2]
    s, t, u = scratch.rounded[3], scratch.rounded[4], scratch.rounded[5]
    for position in range(0, scratch.bests.size, TILE):
        store(scratch.bests, position, splat(np.int8(_NO_GRADE), TILE))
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
            store(scratch.grades, (tile * TEAM + member) * TILE, grades)
            position = (stripe * TEAM + member) * TILE
            store(scratch.bests, position, simd.maximum(grades, load(scratch.bests, position, TILE)))
        stripe = stripe + 1 if stripe + 1 < len(scratch.bests) else 0


@step
def _find_bars(scratch: _Scratch, k: int) -> None:
    """For each of the team, the highest grade that the bests of k groups reach."""
    for member in range(TEAM):
        scratch.bars[member] = simd.highest(load(scratch.bests, member * TILE, TILE)) if k == 1 else _NO_GRADE
    # Bisect, a bit at a time. The team hides each step's latency.
    for bit in range(7 if k > 1 else -1, -1, -1):
        for member in range(TEAM):
            trial, reached = scratch.bars[member] + (1 << bit), 0
            for stripe in range(len(scratch.bests)):
                bests = load(scratch.bests, (stripe * TEAM + member) * TILE, TILE)
                reached += count_bits(lanes_reaching(bests, trial))
            scratch.bars[member] += (reached >= k) << bit


@step
def _settle(features: Floats, first: int, members: int, index: WordIndex, scratch: _Scratch, k: int) -> None:
    """List and measure words until the team's nearest are sure to be among them.

    Each stage takes the whole team, so that one member's work fills the time that another's waits for memory.
    """
    bars, slack, n_listed, to_rough = scratch.bars, scratch.slack, scratch.n_listed, index.scale**2
    for member in range(members):
        scratch.highs[member] = (scratch.square[member] - 2 * (bars[member] * _GRADE - slack[member])) / to_rough
        # Twice the slack is always enough. Real errors are far below their bound, so less nearly always is.
        bars[member] -= int(slack[member] / _GRADE + min(20 / k, 1))
        n_listed[member] = 0
    is_sure = False
    while not is_sure:
        fresh = 0
        for member in range(members):
            if not n_listed[member]:
                n_listed[member] = _list_words(scratch, member, max(bars[member], _NO_GRADE + 1))
                fresh |= 1 << member
        for member in range(members):
            if fresh >> member & 1:
                _measure(features, first + member, index.words, scratch, member)
        _bracket_kth(scratch, members, k)
        is_sure = True
        for member in range(members):
            kth_score = (scratch.square[member] - scratch.highs[member] * to_rough) / 2
            safe_bar = max((kth_score - slack[member]) / _GRADE, _NO_GRADE)
            if bars[member] > safe_bar:
                bars[member], n_listed[member], is_sure = math.floor(safe_bar), 0, False


@step
def _list_words(scratch: _Scratch, member: int, bar: int) -> int:
    """List the words whose grade reaches the bar, with no branch that depends on a grade.

    In each round every mask in a queue gives up its lowest bit, and joins again unless that empties it.
    """
    masks, firsts, listed = scratch.masks, scratch.firsts, scratch.listed[member]
    n_listed, head, tail = 0, 0, (len(scratch.grades) * TILE + 31) // 32
    store(masks, tail - 1, splat(np.int32(0), PACK))  # the tiles may not fill the last mask, or its vector
    for tile in range(len(scratch.grades)):
        scratch.tile_masks[tile] = lanes_reaching(load(scratch.grades, (tile * TEAM + member) * TILE, TILE), bar)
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


@step
def _measure(features: Floats, feature: int, words: Floats, scratch: _Scratch, member: int) -> None:
    """The squared distances of the listed words. A tree of sums gives sixteen of them in one vector."""
    width, listed = words.shape[1], scratch.listed[member]
    for first in range(0, scratch.n_listed[member], LANES):
        squares = splat(np.float32(0), LANES)
        for column in range(0, width, LANES):
            part = load(features, feature * width + column, LANES)
            a = _square_four(part, words, column, listed, first)
            b = _square_four(part, words, column, listed, first + 4)
            c = _square_four(part, words, column, listed, first + 8)
            d = _square_four(part, words, column, listed, first + 12)
            squares = squares + add_neighbors(add_neighbors(a, b, 4), add_neighbors(c, d, 4), 4)
        store(scratch.squares[member], first, squares)


@step
def _square_four(part: Vector, words: Floats, column: int, listed: Integers, first: int) -> Vector:
    width = words.shape[1]
    a = part - load(words, listed.flat[first] * width + column, LANES)
    b = part - load(words, listed.flat[first + 1] * width + column, LANES)
    c = part - load(words, listed.flat[first + 2] * width + column, LANES)
    d = part - load(words, listed.flat[first + 3] * width + column, LANES)
    return add_neighbors(add_neighbors(a * a, b * b, 1), add_neighbors(c * c, d * d, 1), 1)


@step
def _bracket_kth(scratch: _Scratch, members: int, k: int) -> None:
    """Bisect until k squares lie within a member's low, or, where the k-th ties with the next, the ends meet."""
    lows, highs, most = scratch.lows, scratch.highs, 0
    for member in range(members):
        most = max(most, scratch.n_listed[member])
    for member in range(members):
        squares, listed = scratch.squares[member], scratch.listed[member]
        for place in range(scratch.n_listed[member], most + _WIDE, _WIDE):
            store(squares, place, splat(np.float32(np.inf), _WIDE))
        nearest = _find_least(squares, most)
        squares[0], squares[nearest] = squares[nearest], squares[0]
        listed[0], listed[nearest] = listed[nearest], listed[0]
        lows[member] = squares[0]
        highs[member] = squares[0] if k == 1 else highs[member]
    is_open = k > 1
    while is_open:
        is_open = False
        for member in range(members):
            low, high, squares, within = lows[member], highs[member], scratch.squares[member], 0
            middle = (low + high) * np.float32(0.5)
            for first in range(0, most, _WIDE):
                within += count_bits(lanes_reaching(splat(middle, _WIDE), load(squares, first, _WIDE)))
            lows[member], highs[member] = middle if within <= k else low, middle if within >= k else high
            is_open |= (low < middle) & (middle < high) & (within != k)


@step
def _choose(scratch: _Scratch, member: int, k: int) -> None:
    """The listed words within the low, and then any that tie for the last places."""
    squares, listed, taken = scratch.squares[member], scratch.listed[member], 0
    for first in range(0, scratch.n_listed[member], PACK):
        some = load(squares, first, PACK)
        lanes = lanes_reaching(splat(scratch.lows[member], PACK), some)
        store(scratch.chosen, taken, compress(load(listed, first, PACK), lanes))
        store(scratch.chosen_squares, taken, compress(some, lanes))
        taken += count_bits(lanes)
    for place in range(scratch.n_listed[member] if taken < k else 0):
        scratch.chosen[taken], scratch.chosen_squares[taken] = listed[place], squares[place]
        taken += squares[place] == scratch.highs[member]


@step
def _find_least(squares: Floats, count: int) -> int:
    lows = load(squares, 0, LANES)
    for first in range(LANES, count, LANES):
        lows = simd.minimum(lows, load(squares, first, LANES))
    least, place = splat(simd.lowest(lows), LANES), 0
    for first in range(0, count, LANES):
        lanes = lanes_reaching(least, load(squares, first, LANES))
        place = first + lowest_bit(lanes) if lanes else place
    return place
