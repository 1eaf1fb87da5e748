"""What is learnt for one block: its filters and its codebook."""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Pixels
from dface.method.blocks import region_shape, trim
from dface.method.codebook import learn_codebook
from dface.method.features import Extractor
from dface.method.fixed_filters import natural_patches, ring_filters
from dface.method.ica import solve_ica, solve_rica, whiten
from dface.method.sampling import place_patches
from dface.method.subspace import reduce_filters
from dface.method.wpca import to_unit
from dface.recipe import Recipe


class Vocabulary(NamedTuple):
    filters: Floats  # (filter, row, column), applied as a dot product with the raw patch
    codebook: Floats  # (word, filter)


def learn_vocabulary(patches: Pixels, n_regions: int, block: int, recipe: Recipe) -> Vocabulary:
    """Learn from the (sample, row, column) patches that `sample_patches` took from so many of a block's regions."""
    if recipe.filters == "lbp":  # has nothing to learn
        return Vocabulary(np.empty((0, *patches.shape[1:]), np.float32), np.empty((recipe.words, 0), np.float32))
    rng = np.random.default_rng([recipe.seed, block, 1])
    filters, own = np.zeros((recipe.n_filters, *patches.shape[1:]), np.float32), trim(patches, recipe, block)
    learnt = _learn_filters(own, recipe, rng)
    trim(filters, recipe, block)[: len(learnt)] = learnt.reshape(-1, *own.shape[1:])
    basis, reduced = reduce_filters(filters, recipe)
    _, rows, columns = place_patches((n_regions, *region_shape(recipe)), block, recipe)
    features = Extractor(reduced, recipe, block).of_patches(patches, rows, columns)
    words = learn_codebook(features[:, : len(reduced)], recipe.words, rng)
    return Vocabulary(filters, (words @ basis.T).astype(np.float32))


def _learn_filters(patches: Pixels, recipe: Recipe, rng: np.random.Generator) -> Floats:
    """The paper's W = UV, as (filter, pixel). Every row sums to zero, which removes a patch's mean."""
    size = int(patches.shape[1])
    if recipe.filters == "pixels":
        return np.eye(size**2) - 1 / size**2
    if recipe.filters == "ring":
        return ring_filters(size)
    if recipe.filters == "ica-natural":
        rng = np.random.default_rng(recipe.seed)  # without the block, so that all blocks get the same filters
        patches = natural_patches(recipe.patches, size, rng)
    flat = patches.reshape(-1, size**2)
    samples = flat - flat.mean(axis=1, keepdims=True)
    if recipe.filters == "pca":  # features lose their contrast, so here too faint patches count as much as strong
        return whiten(to_unit(samples), recipe.dimensions)[0]
    whitening, whitened = whiten(samples, recipe.dimensions)
    if recipe.filters != "rica":
        return solve_ica(whitened, rng) @ whitening
    basis, _ = solve_rica(whitened, recipe.n_filters, recipe.reconstruction, rng)
    return basis @ whitening
