"""Section 4 of the paper: from one block's pixels to its histogram of words."""

import math
from collections.abc import Sequence

import numpy as np

from dface.arrays import Floats, Pixels, spans
from dface.kernels.grading import index_words
from dface.kernels.nearest import Neighbors, nearest_words
from dface.kernels.pooling import smooth, soft_weights, sum_pool
from dface.kernels.powers import signed_powers
from dface.kernels.residuals import index_residual_words, sum_residuals
from dface.method.blocks import count_blocks
from dface.method.features import Extractor
from dface.method.lbp import PatternCoder
from dface.method.subspace import reduce_filters
from dface.recipe import Coding, Recipe

_BATCH = 4  # regions whose neighbors stay in the processor's cache between the search and the pooling
_RESIDUAL_BATCH = 64


class BlockCoder:
    """One block's (filter, row, column) filters and (word, filter) codebook, ready to encode."""

    def __init__(self, filters: Floats, codebook: Floats, recipe: Recipe, block: int) -> None:
        basis, reduced = reduce_filters(filters, recipe)
        self._features = Extractor(reduced, recipe, block)
        self._index = index_words(codebook @ basis, self._features.radius)
        self._neighbors_of_words: dict[int, Neighbors] = {}

    def histograms(self, regions: Pixels, codings: Sequence[Coding]) -> Floats:
        """The (coding, face, word) histograms of (face, row, column) regions. One search serves all codings."""
        histograms = np.zeros((len(codings), len(regions), len(self._index.words)), np.float32)
        ks = {coding.neighbors for coding in codings if coding.kind == "soft"} or {1}
        for batch in spans(len(regions), _BATCH):
            neighbors = nearest_words(self._features.of_regions(regions[batch]), self._index, max(ks))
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


class ResidualCoder:
    """Takes a `BlockCoder`'s place. A word's bin holds not how many features are near it, but where they lie."""

    def __init__(self, filters: Floats, codebook: Floats, recipe: Recipe, block: int) -> None:
        self._features, self._shape = Extractor(filters, recipe, block), codebook.shape
        self._index = index_residual_words(codebook)

    def histograms(self, regions: Pixels, codings: Sequence[Coding]) -> Floats:
        """The (coding, face, word × filter) sums of residuals."""
        sums = np.empty((len(codings), len(regions), *self._shape), np.float32)
        for batch in spans(len(regions), _RESIDUAL_BATCH):
            features = self._features.of_regions(regions[batch])
            for coding, own in zip(codings, sums[:, batch], strict=True):
                padded = sum_residuals(features, self._index, coding.neighbors, coding.beta, len(own))
                own[:] = padded[..., : own.shape[-1]]
        return sums.reshape(len(codings), len(regions), math.prod(self._shape))


type Coder = BlockCoder | ResidualCoder | PatternCoder


def make_coder(filters: Floats, codebook: Floats, recipe: Recipe, block: int) -> Coder:
    if recipe.filters == "lbp":
        return PatternCoder(recipe)
    return (ResidualCoder if recipe.coding == "residual" else BlockCoder)(filters, codebook, recipe, block)


def _weights(neighbors: Neighbors, coding: Coding) -> Floats:
    if coding.kind == "soft":
        return soft_weights(neighbors, coding.neighbors, coding.beta)
    return np.ones((len(neighbors.words), 1), np.float32)


def normalise(histograms: Floats, coding: Coding, recipe: Recipe) -> Floats:
    """One block's part of each view's descriptor, from its (view × cut, bin) histograms."""
    n_blocks, n_cuts = count_blocks(recipe), recipe.cuts_per_view
    if coding.kind == "residual":
        return signed_powers(histograms, coding.power, n_blocks**-0.5, n_cuts)
    roots = hellinger(histograms, n_blocks)
    return roots.reshape(-1, n_cuts, roots.shape[1]).mean(axis=1) if n_cuts > 1 else roots


def hellinger(histograms: Floats, n_blocks: int) -> Floats:
    """One block's part of the square root of the L1-normalised descriptor, for (..., word) histograms.

    All blocks hold the same mass, so none needs the others to be normalised.
    """
    shares = histograms / (histograms.sum(axis=-1, keepdims=True) * np.float32(n_blocks))
    return np.sqrt(shares, out=shares)
