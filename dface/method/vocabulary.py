"""What is learnt for one block: its filters and its codebook."""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Pixels
from dface.kernels.filtering import step_weights, unit_responses
from dface.method.codebook import learn_codebook
from dface.method.fixed_filters import natural_patches, ring_filters
from dface.method.ica import solve_ica, solve_rica, whiten
from dface.method.subspace import reduce_filters
from dface.recipe import Recipe


class Vocabulary(NamedTuple):
    filters: Floats  # (filter, row, column), applied as a dot product with the raw patch
    codebook: Floats  # (word, filter)


def learn_vocabulary(patches: Pixels, block: int, recipe: Recipe) -> Vocabulary:
    """Learn from one block's (sample, row, column) patches."""
    if recipe.filters == "lbp":  # has nothing to learn
        return Vocabulary(np.empty((0, *patches.shape[1:]), np.float32), np.empty((recipe.words, 0), np.float32))
    rng = np.random.default_rng([recipe.seed, block, 1])
    filters = _learn_filters(patches, recipe, rng).reshape(-1, *patches.shape[1:]).astype(np.float32)
    basis, reduced = reduce_filters(filters, recipe)
    words = learn_codebook(unit_responses(patches, step_weights(reduced))[:, : len(reduced)], recipe.words, rng)
    return Vocabulary(filters, (words @ basis.T).astype(np.float32))


def _learn_filters(patches: Pixels, recipe: Recipe, rng: np.random.Generator) -> Floats:
    """The paper's W = UV, as (filter, pixel). Every row sums to zero, which removes a patch's mean."""
    n_pixels = recipe.patch_size**2
    if recipe.filters == "pixels":
        return np.eye(n_pixels) - 1 / n_pixels
    if recipe.filters == "ring":
        return ring_filters(recipe.patch_size)
    if recipe.filters == "ica-natural":
        rng = np.random.default_rng(recipe.seed)  # without the block, so that all blocks get the same filters
        patches = natural_patches(recipe.patches, recipe.patch_size, rng)
    samples = patches.reshape(-1, n_pixels)
    whitening, whitened = whiten(samples - samples.mean(axis=1, keepdims=True), recipe.dimensions)
    if recipe.filters != "rica":
        return solve_ica(whitened, rng) @ whitening
    basis, _ = solve_rica(whitened, recipe.n_filters, recipe.reconstruction, rng)
    return basis @ whitening
