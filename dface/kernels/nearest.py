"""The exact nearest words of many features.

For one feature, the nearest words are those with the highest score ``f·w − |w|²/2``. The search

1. scores every word roughly, in bytes, which takes a quarter of the work that floats would, and keeps the high
   byte of each score as its grade;
2. finds a bar that at least k grades reach, from the best grade in each of a few groups of words;
3. lowers the bar by what rounding to bytes can have cost, and lists the words that reach it;
4. measures those few in float32, and chooses the nearest k;
5. checks that no word under the bar can beat the k-th, or else lowers the bar and goes back to 3.

A team of features goes through each step together. `grading` has steps 1 to 3, and `shortlist` step 4.
"""

import math
from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels.compiling import kernel, step
from dface.kernels.grading import (
    GRADE,
    NO_GRADE,
    Grading,
    WordIndex,
    find_bars,
    list_words,
    make_grading,
    round_feature,
    score_roughly,
)
from dface.kernels.layout import pad_columns
from dface.kernels.shortlist import Shortlist, bracket_kth, choose, make_shortlist, measure
from dface.kernels.simd import LANES, TEAM


class Neighbors(NamedTuple):
    """Each feature's nearest words, the nearest first and the rest in no order. Both arrays are (feature, k)."""

    words: Integers
    distances: Floats

    def in_order(self) -> Neighbors:
        order = np.argsort(self.distances, axis=1)
        return Neighbors(np.take_along_axis(self.words, order, 1), np.take_along_axis(self.distances, order, 1))


def nearest_words(features: Floats, index: WordIndex, k: int) -> Neighbors:
    """The k nearest words of each row of a finite (feature, dimension) array, by Euclidean distance."""
    is_padded = features.dtype == np.float32 and features.flags.c_contiguous and not features.shape[1] % LANES
    features = features if is_padded else pad_columns(features)
    if not 1 <= k <= len(index.words) or features.shape[1] != index.words.shape[1]:
        raise ValueError(f"no {k} nearest of {index.words.shape} words for {features.shape} features")
    found = Neighbors(np.empty((len(features), k), np.int32), np.empty((len(features), k), np.float32))
    if not _search(features, index, make_grading(index, k), make_shortlist(len(index.words)), found):
        raise ValueError("a feature is not finite, or is longer than the index's radius")
    return found


@kernel
def _search(features: Floats, index: WordIndex, grading: Grading, shortlist: Shortlist, found: Neighbors) -> bool:
    n_features, k = found.words.shape
    for first in range(0, n_features, TEAM):
        members = min(TEAM, n_features - first)
        for member in range(members):
            round_feature(features, first + member, index, grading, member)
            if not grading.square[member] < (index.radius + 0.25) ** 2:
                return False
        score_roughly(index, grading)
        find_bars(grading, k)
        _settle(features, first, members, index, grading, shortlist, k)
        for member in range(members):
            choose(shortlist, member, k)
            for rank in range(k):
                found.words[first + member, rank] = shortlist.chosen[rank]
            for rank in range(k):
                found.distances[first + member, rank] = np.sqrt(shortlist.chosen_squares[rank])
    return True


@step
def _settle(
    features: Floats, first: int, members: int, index: WordIndex, grading: Grading, shortlist: Shortlist, k: int
) -> None:
    """List and measure words until the team's nearest are sure to be among them.

    Each stage takes the whole team, so that one member's work fills the time that another's waits for memory.
    """
    bars, slack, n_listed, to_rough = grading.bars, grading.slack, shortlist.n_listed, index.scale**2
    for member in range(members):
        shortlist.highs[member] = (grading.square[member] - 2 * (bars[member] * GRADE - slack[member])) / to_rough
        # Twice the slack is always enough. Real errors are far below their bound, so less nearly always is.
        bars[member] -= int(slack[member] / GRADE + min(20 / k, 1))
        n_listed[member] = 0
    is_sure = False
    while not is_sure:
        fresh = 0
        for member in range(members):
            if not n_listed[member]:
                n_listed[member] = list_words(
                    grading, member, max(bars[member], NO_GRADE + 1), shortlist.listed[member]
                )
                fresh |= 1 << member
        for member in range(members):
            if fresh >> member & 1:
                measure(features, first + member, index.words, shortlist, member)
        bracket_kth(shortlist, members, k)
        is_sure = True
        for member in range(members):
            kth_score = (grading.square[member] - shortlist.highs[member] * to_rough) / 2
            safe_bar = max((kth_score - slack[member]) / GRADE, NO_GRADE)
            if bars[member] > safe_bar:
                bars[member], n_listed[member], is_sure = math.floor(safe_bar), 0, False
