"""A whole model, applied to faces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dface.arrays import Floats, Pixels
from dface.method.blocks import MIRRORED_BLOCKS, cut_regions
from dface.method.coding import BlockCoder, hellinger, make_coder
from dface.method.lbp import PatternCoder
from dface.method.wpca import to_unit
from dface.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Encoder:
    recipe: Recipe
    filters: Floats  # (block, filter, row, column)
    codebook: Floats  # (block, word, filter)
    mean: Floats  # (block, word)
    projection: Floats  # (block, word, component); no components if the descriptor is raw

    @cached_property
    def _coders(self) -> list[BlockCoder | PatternCoder]:
        return [make_coder(*block, self.recipe) for block in zip(self.filters, self.codebook, strict=True)]

    def histograms(self, canvases: Pixels, landmarks: Floats | None = None) -> Iterator[Floats]:
        """Each block's (face, view, word) histograms of (face, row, column) canvases, one block at a time."""
        blocks = cut_regions(canvases, self.recipe, self.recipe.n_views, landmarks)
        for coder, regions in zip(self._coders, blocks, strict=True):
            [histograms] = coder.histograms(regions, [self.recipe.word_coding])
            yield histograms.reshape(len(canvases), self.recipe.n_views, self.recipe.words)

    def project(self, histograms: Iterable[Floats]) -> Floats:
        """The (face, view, component) unit vectors of the blocks' histograms."""
        parts = (hellinger(block, len(self.mean)) for block in histograms)
        if self.recipe.components == "raw":
            return np.concatenate(list(parts), axis=-1)
        whitened = sum(
            np.tensordot(part - mean, projection, axes=1)
            for part, mean, projection in zip(parts, self.mean, self.projection, strict=True)
        )
        return to_unit(np.asarray(whitened))

    def score_by_block(self, pair: Pixels) -> Floats:
        """Two canvases' score, as a sum over the grid's blocks. A mirrored block counts where it came from."""
        parts = np.array([hellinger(block, len(self.mean)) for block in self.histograms(pair)])
        if self.recipe.components == "raw":
            others = flip_free(parts.transpose(1, 2, 0, 3))[::-1].swapaxes(0, 1)[:, :, None]
        else:
            parts = (parts - self.mean[:, None, None]) @ self.projection[:, None]
            views = parts.sum(axis=0)
            parts /= np.linalg.norm(views, axis=-1, keepdims=True)
            others = flip_free(to_unit(views))[::-1, None]
        shares = np.vecdot(parts, others).mean(axis=1)  # (block, view)
        shares[:, 1:] = shares[MIRRORED_BLOCKS, 1:]
        return np.asarray(shares.mean(axis=1))


def flip_free(views: Floats) -> Floats:
    """One vector a face, such that a dot product is the mean similarity of all pairs of views."""
    return views.mean(axis=1)  # type: ignore[no-any-return]
