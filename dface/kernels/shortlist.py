"""Step 4 of `nearest`: the listed words are measured in floats, and the nearest k are chosen without a sort."""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import step
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.masks import PACK, compress, count_bits, lanes_reaching, lowest_bit
from dface.kernels.simd import LANES, TEAM, Vector, add_neighbors, load, splat, store

_WIDE = 2 * LANES  # squares that are counted at once


class Shortlist(NamedTuple):
    """Room for one team of features."""

    n_listed: Integers  # (TEAM,): 0 until the words that reach the bar have been listed
    listed: Integers  # (TEAM, word)
    squares: Floats  # (TEAM, word): squared distances of the listed words
    lows: Floats  # (TEAM,): the k-th least square lies from here
    highs: Floats  # (TEAM,): to here
    chosen: Integers
    chosen_squares: Floats


def make_shortlist(n_words: int) -> Shortlist:
    room = round_up(n_words, _WIDE) + 2 * _WIDE  # whole vectors are read past the last word listed
    return Shortlist(
        n_listed=np.zeros(TEAM, np.int64),
        listed=aligned_zeros((TEAM, room), np.int32),
        squares=aligned_zeros((TEAM, room), np.float32),
        lows=np.zeros(TEAM, np.float32),
        highs=np.zeros(TEAM, np.float32),
        chosen=np.zeros(room, np.int32),
        chosen_squares=np.zeros(room, np.float32),
    )


@step
def measure(features: Floats, feature: int, words: Floats, shortlist: Shortlist, member: int) -> None:
    """The squared distances of the listed words. A tree of sums gives sixteen of them in one vector."""
    width, listed = words.shape[1], shortlist.listed[member]
    for first in range(0, shortlist.n_listed[member], LANES):
        squares = splat(np.float32(0), LANES)
        for column in range(0, width, LANES):
            part = load(features, feature * width + column, LANES)
            a = _square_four(part, words, column, listed, first)
            b = _square_four(part, words, column, listed, first + 4)
            c = _square_four(part, words, column, listed, first + 8)
            d = _square_four(part, words, column, listed, first + 12)
            squares = squares + add_neighbors(add_neighbors(a, b, 4), add_neighbors(c, d, 4), 4)
        store(shortlist.squares[member], first, squares)


@step
def _square_four(part: Vector, words: Floats, column: int, listed: Integers, first: int) -> Vector:
    width = words.shape[1]
    a = part - load(words, listed.flat[first] * width + column, LANES)
    b = part - load(words, listed.flat[first + 1] * width + column, LANES)
    c = part - load(words, listed.flat[first + 2] * width + column, LANES)
    d = part - load(words, listed.flat[first + 3] * width + column, LANES)
    return add_neighbors(add_neighbors(a * a, b * b, 1), add_neighbors(c * c, d * d, 1), 1)


@step
def bracket_kth(shortlist: Shortlist, members: int, k: int) -> None:
    """Bisect until k squares lie within a member's low, or, where the k-th ties with the next, the ends meet."""
    lows, highs, most = shortlist.lows, shortlist.highs, 0
    for member in range(members):
        most = max(most, shortlist.n_listed[member])
    for member in range(members):
        squares, listed = shortlist.squares[member], shortlist.listed[member]
        for place in range(shortlist.n_listed[member], most + _WIDE, _WIDE):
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
            low, high, squares, within = lows[member], highs[member], shortlist.squares[member], 0
            middle = (low + high) * np.float32(0.5)
            for first in range(0, most, _WIDE):
                within += count_bits(lanes_reaching(splat(middle, _WIDE), load(squares, first, _WIDE)))
            lows[member], highs[member] = middle if within <= k else low, middle if within >= k else high
            is_open |= (low < middle) & (middle < high) & (within != k)


@step
def choose(shortlist: Shortlist, member: int, k: int) -> None:
    """The listed words within the low, and then any that tie for the last places."""
    squares, listed, taken = shortlist.squares[member], shortlist.listed[member], 0
    for first in range(0, shortlist.n_listed[member], PACK):
        some = load(squares, first, PACK)
        lanes = lanes_reaching(splat(shortlist.lows[member], PACK), some)
        store(shortlist.chosen, taken, compress(load(listed, first, PACK), lanes))
        store(shortlist.chosen_squares, taken, compress(some, lanes))
        taken += count_bits(lanes)
    for place in range(shortlist.n_listed[member] if taken < k else 0):
        shortlist.chosen[taken], shortlist.chosen_squares[taken] = listed[place], squares[place]
        taken += squares[place] == shortlist.highs[member]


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
