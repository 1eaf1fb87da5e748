"""How well scores tell matching pairs from the rest: the ROC, its summaries, and LFW's rules for folds.

Everywhere `scores` is (pair,), higher for faces that are more alike, and `same` is (pair,), true for a
matching pair. A pair is accepted when its score is at or above the threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dface.arrays import Array, Flags, Floats, Integers, spans
from dface.errors import InputError

_BATCH_NUMBERS = 2**15  # of descriptors that are copied at a time, and stay in the processor's cache


class Roc(NamedTuple):
    """False and true accept rates, rising from 0 to 1, at infinity and then at each distinct score."""

    far: Floats
    tar: Floats
    thresholds: Floats


def roc(scores: ArrayLike, same: ArrayLike) -> Roc:
    """The receiver operating characteristic. Tied scores are accepted together, and make one point.

    Parameters
    ----------
    scores, same : (pair,)

    Returns
    -------
    Roc
        Three arrays of shape (distinct score + 1,).

    Raises
    ------
    InputError
        If a score is not finite, or the pairs are all of one kind.
    """
    scores, same = _checked(scores, same)
    order = np.argsort(scores)[::-1]
    falling = scores[order]
    last_of_ties = np.flatnonzero(np.r_[falling[1:] != falling[:-1], True])
    true_accepts = np.cumsum(same[order])[last_of_ties]
    false_accepts = last_of_ties + 1 - true_accepts
    return Roc(
        far=np.r_[0, false_accepts / false_accepts[-1]],
        tar=np.r_[0, true_accepts / true_accepts[-1]],
        thresholds=np.r_[np.inf, falling[last_of_ties]],
    )


def auc(scores: ArrayLike, same: ArrayLike) -> float:
    """The area under the ROC: the chance that a match outscores a mismatch, a tie counting a half."""
    curve = roc(scores, same)
    return float(np.trapezoid(curve.tar, curve.far))


def equal_error_rate(scores: ArrayLike, same: ArrayLike) -> float:
    """The rate at which false accepts equal false rejects, interpolated between the ROC's points."""
    curve = roc(scores, same)
    return float(np.interp(1, curve.far + curve.tar, curve.far))


def best_threshold(scores: ArrayLike, same: ArrayLike) -> float:
    """A finite threshold with the highest accuracy; the strictest, if several are as good.

    It lies midway between the scores on either side of it, which leaves room for pairs not yet seen.
    """
    scores, same = _checked(scores, same)
    far, tar, thresholds = roc(scores, same)
    best = int(np.argmax(np.rint(tar * same.sum() - far * (~same).sum())))
    if best == len(thresholds) - 1:
        return float(thresholds[best])
    accepted, rejected = thresholds[best : best + 2]
    midway = accepted / 2 + rejected / 2
    return float(midway if rejected < midway < np.inf else np.nextafter(rejected, np.inf))


def accuracy(scores: ArrayLike, same: ArrayLike, threshold: float) -> float:
    """The fraction of pairs that the threshold decides rightly."""
    scores, same = _checked(scores, same)
    return float(np.mean((scores >= threshold) == same))


def fold_accuracies(scores: ArrayLike, same: ArrayLike, folds: ArrayLike) -> Floats:
    """Each fold's accuracy at the threshold that is best on all the other folds.

    Parameters
    ----------
    scores, same, folds : (pair,)

    Returns
    -------
    (fold,)
        In the sorted order of the folds' labels.
    """
    scores, same = _checked(scores, same)
    members = _fold_members(folds, len(scores))
    if len(members) < 2:
        raise InputError("a threshold from the other folds needs at least two folds")
    return np.array([accuracy(scores[own], same[own], best_threshold(scores[~own], same[~own])) for own in members])


def mean_roc_auc(scores: ArrayLike, same: ArrayLike, folds: ArrayLike) -> float:
    """The area under the mean of the folds' ROCs, averaged at each false accept rate.

    Area is linear in the curve, so this is exactly the mean of the folds' areas, and needs no grid.

    Parameters
    ----------
    scores, same, folds : (pair,)
    """
    scores, same = _checked(scores, same)
    return float(np.mean([auc(scores[own], same[own]) for own in _fold_members(folds, len(scores))]))


def standard_error(values: ArrayLike) -> float:
    """The standard error of the mean of (fold,) values, from their sample deviation."""
    values = np.asarray(values, dtype=np.float64)
    return float(_sample_deviation(values) / np.sqrt(len(values)))


def mean_less_deviation(values: ArrayLike) -> Floats:
    """BLUFR's μ − σ over trials, with the sample deviation.

    Parameters
    ----------
    values : (trial, ...)

    Returns
    -------
    (...)
    """
    values = np.asarray(values, dtype=np.float64)
    deviation = _sample_deviation(values)
    lowered: Floats = values.mean(axis=0) - deviation
    return lowered


def pair_products(vectors: Floats, pairs: Integers) -> Floats:
    """The dot products of (pair, 2) rows of (face, component) vectors."""
    batches = spans(len(pairs), max(_BATCH_NUMBERS // vectors.shape[1], 1))
    return np.concatenate([np.vecdot(vectors[pairs[some, 0]], vectors[pairs[some, 1]]) for some in batches])


def each_pair(square: Array) -> Array:
    """The (pair,) entries of a symmetric (face, face) matrix: one for each two faces."""
    return np.asarray(square[np.tri(len(square), k=-1, dtype=bool)])


def all_pairs(vectors: Floats, people: Integers) -> tuple[Floats, Flags]:
    """`scores` and `same` for each two of some (face, component) descriptors, given each face's person."""
    return each_pair(vectors @ vectors.T), each_pair(people[:, None] == people)


def require_finite(scores: Floats) -> None:
    """Refuse NaN and infinite scores, which would sort to one end and bend every rate in silence."""
    if not np.isfinite(scores).all():
        raise InputError("some scores are not finite; leave out the faces that have no descriptor")


def _checked(scores: ArrayLike, same: ArrayLike) -> tuple[Floats, Flags]:
    scores, labels = np.asarray(scores, dtype=np.float64), np.asarray(same)
    if scores.ndim != 1 or scores.shape != labels.shape:
        raise InputError(f"each pair needs one score and one label, not {scores.shape} and {labels.shape}")
    require_finite(scores)
    matching: Flags = labels == 1
    if not (matching | (labels == 0)).all():
        raise InputError("a pair's label must be true or false, 1 or 0")
    if matching.all() or not matching.any():
        raise InputError(f"pairs of both kinds are needed, but {matching.sum()} of {len(matching)} match")
    return scores, matching


def _fold_members(folds: ArrayLike, n_pairs: int) -> list[Flags]:
    folds = np.asarray(folds)
    if folds.shape != (n_pairs,):
        raise InputError(f"each of the {n_pairs} pairs needs one fold, not {folds.shape}")
    return [folds == fold for fold in np.unique(folds)]


def _sample_deviation(values: Floats) -> Floats:
    if values.ndim == 0 or len(values) < 2:
        raise InputError("a sample deviation needs at least two values")
    deviation: Floats = values.std(axis=0, ddof=1)
    return deviation
