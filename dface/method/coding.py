"""Section 4 of the paper: from one block's pixels to its histogram of words."""

from collections.abc import Sequence

import numpy as np

from dface.arrays import Floats, Pixels
from dface.kernels.filtering import step_weights, unit_responses
from dface.kernels.nearest import Neighbors, index_words, nearest_words
from dface.kernels.pooling import smooth, soft_weights, sum_pool
from dface.method.lbp import PatternCoder
from dface.method.subspace import reduce_filters
from dface.recipe import Coding, Recipe

_BATCH = 4  # regions whose neighbors stay in the processor's cache between the search and the pooling


class BlockCoder:
    """One block's (filter, row, column) filters and (word, filter) codebook, ready to encode."""

    def __init__(self, filters: Floats, codebook: Floats, recipe: Recipe) -> None:
        basis, reduced = reduce_filters(filters, recipe)
        self._filters, self._index = step_weights(reduced), index_words(codebook @ basis)
        self._neighbors_of_words: dict[int, Neighbors] = {}

    def histograms(self, regions: Pixels, codings: Sequence[Coding]) -> Floats:
        """The (coding, face, word) histograms of (face, row, column) regions. One search serves all codings."""
        histograms = np.zeros((len(codings), len(regions), len(self._index.words)), np.float32)
        ks = {coding.neighbors for coding in codings if coding.kind == "soft"} or {1}
        for start in range(0, len(regions), _BATCH):
            batch = slice(start, start + _BATCH)
            neighbors = nearest_words(unit_responses(regions[batch], self._filters), self._index, max(ks))
            neighbors = neighbors.in_order() if len(ks) > 1 else neighbors
            for coding, pooled in zip(codings, histograms, strict=True):
                sum_pool(neighbors.words, _weights(neighbors, coding), pooled[batch])
        for coding, pooled in zip(codings, histograms, strict=True):
            if coding.kind == "fasa":
                self._smooth(pooled, coding)
        return histograms

    def _smooth(self, histograms: Floats, coding: Coding) -> None:
        """Equation 4: each word hands its count to its own nearest words. That is Sᵀh, which keeps the mass."""
        k = coding.neighbors
        if k not in self._neighbors_of_words:
            self._neighbors_of_words[k] = nearest_words(self._index.words, self._index, k)
        neighbors = self._neighbors_of_words[k]
        counts = np.empty(histograms.shape[1], np.float32)
        smooth(histograms, neighbors.words, soft_weights(neighbors, k, coding.beta), counts)


def make_coder(filters: Floats, codebook: Floats, recipe: Recipe) -> BlockCoder | PatternCoder:
    return PatternCoder(recipe) if recipe.filters == "lbp" else BlockCoder(filters, codebook, recipe)


def _weights(neighbors: Neighbors, coding: Coding) -> Floats:
    if coding.kind == "soft":
        return soft_weights(neighbors, coding.neighbors, coding.beta)
    return np.ones((len(neighbors.words), 1), np.float32)


def hellinger(histograms: Floats, n_blocks: int, out: Floats | None = None) -> Floats:
    """One block's part of the square root of the L1-normalised descriptor, for (..., word) histograms.

    All blocks hold the same mass, so none needs the others to be normalised.
    """
    shares = np.divide(histograms, histograms.sum(axis=-1, keepdims=True) * np.float32(n_blocks), out=out)
    return np.sqrt(shares, out=shares)  # type: ignore[no-any-return]
