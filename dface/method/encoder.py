"""A whole model, applied to faces."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dface.arrays import Floats, Pixels
from dface.method.blocks import cut_regions
from dface.method.coding import Coder, make_coder, normalise
from dface.method.wpca import to_unit
from dface.recipe import Recipe

_FEW_VIEWS = 4  # for which a product of matrices would spend most of its time on copying the projection


@dataclass(frozen=True, eq=False)
class Encoder:
    """With residual coding, each word of `mean` and `projection` has a further axis of filters."""

    recipe: Recipe
    filters: Floats  # (block, filter, row, column)
    codebook: Floats  # (block, word, filter)
    mean: Floats  # (block, word)
    projection: Floats  # (block, word, component), or a list of its blocks; a raw descriptor has no components
    straightening: Floats | None = None

    @classmethod
    def load(cls, recipe: Recipe, read: Callable[[str], Floats]) -> Self:
        """From a model's variables, by name."""
        return cls(
            recipe,
            *map(read, ["filters", "codebook", "mean", "projection"] + ["straightening"] * recipe.straighten),
        )

    @cached_property
    def _coders(self) -> list[Coder]:
        return [make_coder(self.filters[b], self.codebook[b], self.recipe, b) for b in range(len(self.filters))]

    def histograms(self, canvases: Pixels, landmarks: Floats | None = None) -> Iterator[Floats]:
        """Each block's (face, cut, word) histograms of (face, row, column) canvases, one block at a time."""
        recipe = self.recipe
        blocks = cut_regions(canvases, recipe, recipe.n_views, landmarks, self.straightening)
        for coder, regions in zip(self._coders, blocks, strict=True):
            [histograms] = coder.histograms(regions, [recipe.word_coding])
            yield histograms.reshape(len(canvases), recipe.n_cuts, *recipe.histogram_shape)

    def components(self, histograms: Iterable[Floats]) -> Floats:
        """The (face, view, component) projections of the blocks' histograms."""
        parts = self._parts(histograms)
        joined = np.hstack(list(parts)) if self.recipe.components == "raw" else np.asarray(sum(parts))
        return joined.reshape(-1, self.recipe.n_views, joined.shape[1])

    def project(self, histograms: Iterable[Floats]) -> Floats:
        """The components at unit length."""
        return to_unit(self.components(histograms))

    def score_by_block(self, pair: Pixels) -> Floats:
        """Two canvases' score, as a sum over (block, view)."""
        histograms, n_views = list(self.histograms(pair)), self.recipe.n_views
        parts = np.array([part.reshape(2, n_views, -1) for part in self._parts(histograms)])
        views = self.components(histograms)
        others = flip_free(to_unit(views))[::-1, None]
        if self.recipe.components == "raw":
            others = np.array(np.split(others, len(parts), axis=-1))
        shares = np.vecdot(parts, others) / np.linalg.norm(views, axis=-1)
        return np.asarray(shares.mean(axis=1) / n_views)

    def _parts(self, histograms: Iterable[Floats]) -> Iterator[Floats]:
        """What each block adds to the (face × view, component) components."""
        recipe, size = self.recipe, self.recipe.histogram_size
        for block, mean, projection in zip(histograms, self.mean, self.projection, strict=True):
            part = normalise(block.reshape(-1, size), recipe.word_coding, recipe)
            if recipe.components != "raw":
                part -= mean.ravel()
                part = (np.vecmat if len(part) <= _FEW_VIEWS else np.matmul)(part, projection.reshape(size, -1))
            yield part


def flip_free(views: Floats) -> Floats:
    """One vector a face, such that a dot product is the mean similarity of all pairs of views."""
    return views.mean(axis=1)
