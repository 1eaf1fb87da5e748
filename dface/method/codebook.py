"""Codebooks, by mini-batch k-means."""

import numpy as np

from dface.arrays import Floats, spans
from dface.errors import InputError
from dface.kernels.clusters import reassign
from dface.kernels.grading import index_words
from dface.kernels.nearest import nearest_words

_BATCHES = 8  # to a pass over the features
_MAX_PASSES = 12
_SETTLED = 0.005  # the share of features that may still change word in the last pass


def learn_codebook(features: Floats, n_words: int, rng: np.random.Generator) -> Floats:
    """A (word, dimension) codebook in which every word is the nearest of some (feature, dimension) feature.

    The words move after every batch. A feature that is seen again takes back what it gave its old word, so
    the early, poor assignments leave no trace, and the result is a fixed point of ordinary k-means.
    """
    features = np.ascontiguousarray(features[rng.permutation(len(features))], np.float32)
    radius = float(np.linalg.norm(features, axis=1).max())
    words = _first_distinct(features, n_words)
    members = np.full(len(features), -1, np.int32)
    sums, counts = np.zeros(words.shape), np.zeros(n_words, np.int64)
    batch_size = max(-(-len(features) // _BATCHES), 2 * n_words)
    for _ in range(_MAX_PASSES):
        moves = 0
        for batch in spans(len(features), batch_size):
            chosen = nearest_words(features[batch], index_words(words, radius), 1).words.ravel()
            moves += reassign(features[batch], chosen, members[batch], sums, counts)
            np.divide(sums, counts[:, None], out=words, where=counts[:, None] > 0, casting="same_kind")
        if moves <= _SETTLED * len(features):
            break
    return _revive_unused(words, features, radius)


def _first_distinct(features: Floats, count: int) -> Floats:
    """The first rows that differ from all before them."""
    for candidates in (features[: 2 * count], features):
        rows = (candidates + np.float32(0)).view(f"V{features[0].nbytes}")  # the sum turns −0 into 0
        firsts = np.sort(np.unique(rows, return_index=True)[1])
        if len(firsts) >= count:
            return candidates[firsts[:count]]
    raise InputError(
        f"the faces give only {len(firsts):,} different patches in a block, too few for {count:,} words: "
        "add faces, or lower the setting 'words'"
    )


def _revive_unused(words: Floats, features: Floats, radius: float) -> Floats:
    """Move the words that no feature is nearest to onto the worst-served features."""
    while True:  # each round lowers the distortion, so this ends
        nearest = nearest_words(features, index_words(words, radius), 1)
        unused = np.flatnonzero(np.bincount(nearest.words.ravel(), minlength=len(words)) == 0)
        if len(unused) == 0 or not nearest.distances.any():
            return words
        worst_first = np.argsort(-nearest.distances.ravel(), kind="stable")
        words[unused] = _first_distinct(features[worst_first], len(unused))
