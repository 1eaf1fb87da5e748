"""Verification over all pairs and open-set identification, by BLUFR's rules, a tile of scores at a time.

At a false accept rate `far`, the threshold is the k-th largest of the N impostor scores, where k is `far × N`
rounded half away from zero. A score equal to the threshold is accepted. Where k is 0, there are too few
impostors to measure that rate: the threshold is then just above the largest, so that none is accepted.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dface.arrays import Floats, Integers, spans
from dface.errors import InputError, SettingError
from dface.method.metrics import each_pair, require_finite

type Similarity = Callable[[slice, slice], Floats]

# Scores in a tile: enough for an efficient matrix product, and few enough to stay near the cache.
TILE_SCORES = 2**20


class Ranking(NamedTuple):
    """How each probe fared against a gallery. All four are (probe,).

    Attributes
    ----------
    rank
        The true subject's place among the gallery's subjects, from 1, behind any that tie with it.
        0 for an impostor: a probe whose subject is not in the gallery.
    genuine
        The true subject's best score. NaN for an impostor.
    best, best_row
        The best score of all, and the first gallery row that has it.
    """

    rank: Integers
    genuine: Floats
    best: Floats
    best_row: Integers


def verification_rates(similarity: Similarity, subjects: ArrayLike, fars: Sequence[float]) -> Floats:
    """The fraction of matching pairs accepted at each false accept rate, over all unordered pairs.

    Memory holds one tile, the matching pairs' scores, and a few times as many impostor scores as the
    largest rate accepts.

    Parameters
    ----------
    similarity
        Takes a slice of the faces for the rows and one for the columns, and gives that tile of scores.
    subjects : (face,)
    fars : (rate,)

    Returns
    -------
    (rate,)
    """
    _, labels, sizes = np.unique(np.asarray(subjects), return_inverse=True, return_counts=True)
    n_genuine = int(np.sum(sizes * (sizes - 1) // 2))
    n_impostors = math.comb(len(labels), 2) - n_genuine
    if not n_genuine or not n_impostors:
        raise InputError("verification needs at least two subjects, and two faces of one of them")
    counts = _false_accept_counts(fars, n_impostors)

    genuine, impostors = [], _Largest(max([1, *counts]))
    for rows, columns in combinations_with_replacement(spans(len(labels), math.isqrt(TILE_SCORES)), 2):
        tile = _tile(similarity, rows, columns)
        same = labels[rows, None] == labels[columns]
        if rows == columns:
            tile, same = each_pair(tile.T), each_pair(same)
        genuine.append(tile[same])
        impostors.add(tile[~same])
    return _accepted(np.concatenate(genuine), impostors.values(), counts) / n_genuine


def rank_probes(similarity: Similarity, probe_subjects: ArrayLike, gallery_subjects: ArrayLike) -> Ranking:
    """Rank the gallery's subjects for each probe, a subject by the best of its faces.

    Parameters
    ----------
    similarity
        Takes a slice of the probes and one of the gallery, and gives that tile of scores.
    probe_subjects : (probe,)
    gallery_subjects : (gallery face,)
    """
    probes, gallery = np.asarray(probe_subjects), np.asarray(gallery_subjects)
    if not len(probes) or not len(gallery):
        raise InputError(f"identification needs probes and a gallery, not {len(probes)} and {len(gallery)}")
    by_subject = np.argsort(gallery)
    subjects, starts = np.unique(gallery[by_subject], return_index=True)
    place = {subject: index for index, subject in enumerate(subjects.tolist())}
    truth = np.array([place.get(subject, -1) for subject in probes.tolist()])

    def rank_tile(rows: slice) -> Ranking:
        tile = _tile(similarity, rows, slice(0, len(gallery)))
        subject_scores = np.maximum.reduceat(tile[:, by_subject], starts, axis=1)
        genuine = np.where(truth[rows] >= 0, subject_scores[np.arange(len(tile)), truth[rows]], np.nan)
        # No score reaches NaN, which gives an impostor its rank of 0.
        rank = np.count_nonzero(subject_scores >= genuine[:, None], axis=1)
        return Ranking(rank, genuine, tile.max(axis=1), tile.argmax(axis=1))

    parts = map(rank_tile, spans(len(probes), max(1, TILE_SCORES // len(gallery))))
    return Ranking(*map(np.concatenate, zip(*parts, strict=True)))


def cmc(ranking: Ranking, ranks: ArrayLike) -> Floats:
    """The cumulative match characteristic: the fraction of probes found by each rank, impostors aside.

    Parameters
    ----------
    ranking
    ranks : (rank,)

    Returns
    -------
    (rank,)
    """
    found_at = np.sort(_genuine_ranks(ranking))
    return np.searchsorted(found_at, np.asarray(ranks), side="right") / len(found_at)


def detection_identification_rates(ranking: Ranking, fars: Sequence[float]) -> Floats:
    """The fraction of genuine probes that are ranked first and accepted, at each false accept rate.

    An impostor's score is its best against the gallery.

    Parameters
    ----------
    ranking
    fars : (rate,)

    Returns
    -------
    (rate,)
    """
    n_genuine = len(_genuine_ranks(ranking))
    impostors = ranking.best[ranking.rank == 0]
    if not len(impostors):
        raise InputError("open-set rates need probes whose subject is not in the gallery, and there are none")
    counts = _false_accept_counts(fars, len(impostors))
    return _accepted(ranking.genuine[ranking.rank == 1], impostors, counts) / n_genuine


class _Largest:
    """The `count` largest of a stream of scores."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._parts: list[Floats] = []
        self._floor = -np.inf

    def add(self, scores: Floats) -> None:
        self._parts.append(scores[scores > self._floor])
        # Pruning only once the store has doubled keeps the whole selection linear.
        if sum(map(len, self._parts)) >= 2 * self._count:
            self._parts = [self.values()]
            self._floor = float(self._parts[0].min())

    def values(self) -> Floats:
        scores = np.concatenate(self._parts)
        scores.partition(-self._count)
        return scores[-self._count :].copy()


def _false_accept_counts(fars: Sequence[float], n_impostors: int) -> list[int]:
    for far in fars:
        if not 0 <= far <= 1:
            raise SettingError(f"a false accept rate is a fraction from 0 to 1, not {far}")
    # Each rate is taken as the decimal that it prints as: in binary, 0.29 × 50 falls short of 14.5.
    return [math.floor(Fraction(str(far)) * n_impostors + Fraction(1, 2)) for far in fars]


def _accepted(genuine: Floats, impostors: Floats, counts: list[int]) -> Floats:
    """How many genuine scores reach the threshold that each count of false accepts sets."""
    falling = np.sort(impostors)[::-1]
    passes = (genuine >= falling[count - 1] if count else genuine > falling[0] for count in counts)
    return np.fromiter(map(np.count_nonzero, passes), dtype=np.float64)


def _genuine_ranks(ranking: Ranking) -> Integers:
    if not ranking.rank.any():
        raise InputError("no probe's subject is in the gallery")
    return ranking.rank[ranking.rank > 0]


def _tile(similarity: Similarity, rows: slice, columns: slice) -> Floats:
    tile = np.asarray(similarity(rows, columns))
    shape = (rows.stop - rows.start, columns.stop - columns.start)
    if tile.shape != shape:
        raise InputError(f"a tile of {shape} scores was asked for, and {tile.shape} came back")
    require_finite(tile)
    return tile
