"""The exact nearest words of many features.

For one feature, the nearest words are those with the highest score ``f·w − |w|²/2``. The search

1. scores every word roughly, in bytes, which takes a quarter of the work that floats would;
2. finds a bar that at least k rough scores reach, from the best score in each of a few groups of words;
3. lowers the bar by what rounding to bytes can have cost, and lists the words that reach it;
4. measures and ranks those few in float32;
5. checks that no word under the bar can beat the k-th, or else lowers the bar and goes back to 3.
"""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.layout import aligned_zeros, pad_columns, round_up
from dface.kernels.simd import LANES, Vector, load, splat, store

TILE = simd.REGISTER_BYTES  # words scored at once: two registers of int16
_TILE_PAIRS = TILE // 2  # int32 lanes of the same width
TEAM = 4  # features that share each load of words
_RANK_LANES = 2 * LANES
_NO_SCORE = -32768  # of the padding after the last word
# Features and words are scaled to at most this length, and features are shifted by it to be unsigned.
# It is the most at which a pair of products stays within int16.
_BYTE_RADIUS = 115


class WordIndex(NamedTuple):
    """A codebook laid out for the search. `index_words` makes it."""

    words: Floats  # (word, dimension), padded to whole vectors
    rough: Integers  # (tile, pair of dimensions, word, 2), int8
    start: Integers  # (word,), int16: the part of a rough score that no feature changes
    radius: float  # that no scaled feature or word exceeds
    scale: float  # from a feature's units to a byte's
    worst_rounding: float  # the farthest that rounding has moved a scaled word


class Neighbors(NamedTuple):
    """Each feature's nearest words, the nearest first. Both arrays are (feature, k)."""

    words: Integers
    distances: Floats


class _Scratch(NamedTuple):
    pairs: Integers  # (pair, TEAM), int32: each pair of a feature's bytes twice, as 32 bits broadcast fastest
    square: Floats  # (TEAM,): squared length of the scaled feature
    slack: Floats  # (TEAM,): how far a rough score can be from the true one
    scores: Integers  # (TEAM, word)
    bests: Integers  # (stripe, TEAM, TILE): each lane of each stripe of tiles is a group
    bars: Integers  # (TEAM,)
    masks: Integers  # of the words in a tile that are still to be listed
    firsts: Integers  # the first word of each mask's tile
    listed: Integers
    squares: Floats  # squared distances of the listed words
    ranks: Integers
    ties: Integers
    ranked_words: Integers
    ranked_squares: Floats


def index_words(codebook: Floats, radius: float = 1.0) -> WordIndex:
    """Lay out a (word, dimension) codebook for features that are no longer than ``radius``."""
    words = pad_columns(codebook)
    n_words, n_pairs = len(words), (codebook.shape[1] + 1) // 2
    lengths = np.sqrt(np.einsum("ij,ij->i", words, words, dtype=np.float64))
    # In thousands of dimensions rounding lengthens a vector, so that whole scores need more room.
    byte_radius = np.clip(160 - np.sqrt(words.shape[1]) / 2, 84, _BYTE_RADIUS)
    scale = byte_radius / max(radius, lengths.max(), 1e-30)
    scaled = words[:, : 2 * n_pairs] * scale
    rounded = np.rint(scaled)

    padded = np.zeros((round_up(n_words, TILE), 2 * n_pairs), np.int8)
    padded[:n_words] = rounded
    rough = aligned_zeros((len(padded) // TILE, n_pairs, TILE), np.int16)
    rough[:] = padded.view(np.int16).reshape(-1, TILE, n_pairs).swapaxes(1, 2)
    start = np.full(len(padded), _NO_SCORE, np.int16)
    # This may wrap around, as may the partial sums. A whole score fits, so it comes out right.
    start[:n_words] = np.rint(-((scale * lengths) ** 2) / 2 - _BYTE_RADIUS * rounded.sum(axis=1)).astype(int)
    worst_rounding = np.linalg.norm(scaled - rounded, axis=1).max()
    return WordIndex(words, rough, start, float(byte_radius), float(scale), float(worst_rounding))


def nearest_words(features: Floats, index: WordIndex, k: int) -> Neighbors:
    """The k nearest words of each row of a finite (feature, dimension) array, by Euclidean distance."""
    features = pad_columns(features)
    if not 1 <= k <= len(index.words) or features.shape[1] != index.words.shape[1]:
        raise ValueError(f"no {k} nearest of {index.words.shape} words for {features.shape} features")
    found = Neighbors(np.empty((len(features), k), np.int32), np.empty((len(features), k), np.float32))
    if not _search(features, index, _make_scratch(index, k), found):
        raise ValueError("a feature is not finite, or is longer than the index's radius")
    return found


def _make_scratch(index: WordIndex, k: int) -> _Scratch:
    n_tiles, n_pairs, _ = index.rough.shape
    room = n_tiles * TILE + _RANK_LANES  # whole vectors are read past the last word listed
    # With three groups or more for each word sought, few of those words share a group.
    n_stripes = min(round_up(3 * k, TILE) // TILE, n_tiles)
    return _Scratch(
        pairs=np.zeros((n_pairs, TEAM), np.int32),
        square=np.zeros(TEAM),
        slack=np.zeros(TEAM),
        scores=aligned_zeros((TEAM, n_tiles * TILE), np.int16),
        bests=aligned_zeros((n_stripes, TEAM, TILE), np.int16),
        bars=np.zeros(TEAM, np.int64),
        masks=np.zeros(room, np.int64),
        firsts=np.zeros(room, np.int32),
        listed=np.zeros(room, np.int32),
        squares=aligned_zeros((room,), np.float32),
        ranks=aligned_zeros((room,), np.int32),
        ties=aligned_zeros((room,), np.int32),
        ranked_words=np.zeros(room, np.int32),
        ranked_squares=np.zeros(room, np.float32),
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
        for member in range(members):
            _settle(features, first + member, index, scratch, member, k)
            for rank in range(k):
                found.words[first + member, rank] = scratch.ranked_words[rank]
            for rank in range(k):
                found.distances[first + member, rank] = np.sqrt(scratch.ranked_squares[rank])
    return True


@step
def _round_feature(features: Floats, feature: int, index: WordIndex, scratch: _Scratch, member: int) -> None:
    """Turn a feature into bytes, and bound the error of its rough scores by Cauchy–Schwarz."""
    square = rounding = 0.0
    for pair in range(len(scratch.pairs)):
        x, y = features[feature, 2 * pair] * index.scale, features[feature, 2 * pair + 1] * index.scale
        low, high = int(x + (_BYTE_RADIUS + 0.5)), int(y + (_BYTE_RADIUS + 0.5))
        scratch.pairs[pair, member] = (low + (high << 8)) * 0x10001
        square += x * x + y * y
        rounding += (x + _BYTE_RADIUS - low) ** 2 + (y + _BYTE_RADIUS - high) ** 2
    moved = np.sqrt(rounding)
    scratch.square[member] = square
    # The 1 covers the rounding of `index.start` and of the float32 distances.
    scratch.slack[member] = moved * index.radius + (np.sqrt(square) + moved) * index.worst_rounding + 1


@step
def _score_roughly(index: WordIndex, scratch: _Scratch) -> None:
    """Score every word for the whole team. This is where the multiplications are."""
    n_tiles, n_pairs, _ = index.rough.shape
    for position in range(0, scratch.bests.size, TILE):
        store(scratch.bests, position, splat(np.int16(_NO_SCORE), TILE))
    stripe = 0
    for tile in range(n_tiles):
        a = b = c = d = load(index.start, tile * TILE, TILE)
        for pair in range(n_pairs):
            words = load(index.rough, (tile * n_pairs + pair) * TILE, TILE)
            a = a + simd.multiply_pairs(splat(scratch.pairs.flat[pair * TEAM], _TILE_PAIRS), words)
            b = b + simd.multiply_pairs(splat(scratch.pairs.flat[pair * TEAM + 1], _TILE_PAIRS), words)
            c = c + simd.multiply_pairs(splat(scratch.pairs.flat[pair * TEAM + 2], _TILE_PAIRS), words)
            d = d + simd.multiply_pairs(splat(scratch.pairs.flat[pair * TEAM + 3], _TILE_PAIRS), words)
        _keep_scores(scratch, tile, stripe, 0, a)
        _keep_scores(scratch, tile, stripe, 1, b)
        _keep_scores(scratch, tile, stripe, 2, c)
        _keep_scores(scratch, tile, stripe, 3, d)
        stripe = stripe + 1 if stripe + 1 < len(scratch.bests) else 0


@step
def _keep_scores(scratch: _Scratch, tile: int, stripe: int, member: int, scores: Vector) -> None:
    store(scratch.scores, member * scratch.scores.shape[1] + tile * TILE, scores)
    position = (stripe * TEAM + member) * TILE
    store(scratch.bests, position, simd.maximum(scores, load(scratch.bests, position, TILE)))


@step
def _find_bars(scratch: _Scratch, k: int) -> None:
    """For each of the team, a high score that the bests of k groups reach."""
    for member in range(TEAM):
        scratch.bars[member] = simd.highest(load(scratch.bests, member * TILE, TILE)) if k == 1 else _NO_SCORE
    # Bisect, from the highest bit to one that is small beside the slack. The team hides each step's latency.
    for bit in range(15, 4 if k > 1 else 15, -1):
        for member in range(TEAM):
            trial, reached = scratch.bars[member] + (1 << bit), 0
            for stripe in range(len(scratch.bests)):
                bests = load(scratch.bests, (stripe * TEAM + member) * TILE, TILE)
                reached += simd.count_bits(simd.lanes_reaching(bests, trial))
            scratch.bars[member] += (reached >= k) << bit


@step
def _settle(features: Floats, feature: int, index: WordIndex, scratch: _Scratch, member: int, k: int) -> None:
    """Rank words for one feature until the first k are certain."""
    slack = scratch.slack[member]
    # Twice the slack is always enough. Real errors are far below their bound, so less nearly always is.
    bar = scratch.bars[member] - int((1.25 if k == 1 else 1.0) * slack)
    while True:
        n_listed = _list_words(scratch, member, max(bar, _NO_SCORE + 1))
        _measure(features, feature, index.words, scratch, n_listed)
        _rank(scratch, n_listed)
        kth_score = (scratch.square[member] - scratch.ranked_squares[k - 1] * index.scale**2) / 2
        if not bar > max(kth_score - slack, _NO_SCORE):
            return
        bar = int(max(kth_score - slack, _NO_SCORE)) - 1


@step
def _list_words(scratch: _Scratch, member: int, bar: int) -> int:
    """List the words whose rough score reaches the bar, with no branch that depends on a score.

    Each tile's mask joins a queue, gives up its lowest bit, and joins again. An empty one is written over.
    """
    n_words = scratch.scores.shape[1]
    n_listed = queued = np.uint64(0)  # unsigned, or Numba tests each index for being negative
    for first in range(0, n_words, TILE):
        mask = simd.lanes_reaching(load(scratch.scores, member * n_words + first, TILE), bar)
        scratch.masks[queued], scratch.firsts[queued] = mask, first
        queued += np.uint64(mask != 0)
    while n_listed < queued:
        mask, first = scratch.masks[n_listed], scratch.firsts[n_listed]
        scratch.listed[n_listed] = first + simd.lowest_bit(mask)
        n_listed += np.uint64(1)
        mask &= mask - 1
        scratch.masks[queued], scratch.firsts[queued] = mask, first
        queued += np.uint64(mask != 0)
    return np.int64(n_listed)  # type: ignore[return-value]


@step
def _measure(features: Floats, feature: int, words: Floats, scratch: _Scratch, n_listed: int) -> None:
    """The squared distances of the listed words. A tree of sums gives sixteen of them in one vector."""
    width = words.shape[1]
    for first in range(0, n_listed, LANES):
        squares = splat(np.float32(0), LANES)
        for column in range(0, width, LANES):
            part = load(features, feature * width + column, LANES)
            a = _square_four(part, words, column, scratch.listed, first)
            b = _square_four(part, words, column, scratch.listed, first + 4)
            c = _square_four(part, words, column, scratch.listed, first + 8)
            d = _square_four(part, words, column, scratch.listed, first + 12)
            squares = squares + simd.add_neighbours(simd.add_neighbours(a, b), simd.add_neighbours(c, d))
        store(scratch.squares, first, squares)


@step
def _square_four(part: Vector, words: Floats, column: int, listed: Integers, first: int) -> Vector:
    width = words.shape[1]
    a = part - load(words, listed.flat[first] * width + column, LANES)
    b = part - load(words, listed.flat[first + 1] * width + column, LANES)
    c = part - load(words, listed.flat[first + 2] * width + column, LANES)
    d = part - load(words, listed.flat[first + 3] * width + column, LANES)
    return simd.add_neighbours(simd.add_neighbours(a * a, b * b), simd.add_neighbours(c * c, d * d))


@step
def _rank(scratch: _Scratch, n_listed: int) -> None:
    """Sort the listed words by counting, for each, those that are nearer."""
    for first in range(0, n_listed, _RANK_LANES):
        squares = load(scratch.squares, first, _RANK_LANES)
        ranks = zeros = splat(np.int32(0), _RANK_LANES)
        for other in range(n_listed):
            ranks = simd.count_above(squares, scratch.squares[other], ranks)
        store(scratch.ranks, first, ranks)
        store(scratch.ties, first, zeros)
    for place in range(n_listed):
        rank = np.uint32(scratch.ranks[place])
        slot = np.uint32(rank + scratch.ties[rank])
        scratch.ties[rank] += 1
        scratch.ranked_words[slot] = scratch.listed[place]
        scratch.ranked_squares[slot] = scratch.squares[place]
