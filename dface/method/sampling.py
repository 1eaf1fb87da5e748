"""The faces and patches that a fit sees. Only pixels and the seed choose them: no name, and no file order."""

import hashlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dface.arrays import Integers, Pixels
from dface.recipe import Recipe


def digest_faces(canvases: Pixels) -> Integers:
    """A 64-bit hash of each canvas."""
    digests = b"".join(hashlib.sha256(canvas.tobytes()).digest()[:8] for canvas in canvases)
    return np.frombuffer(digests, "<u8")


def choose_sample(digests: Integers, recipe: Recipe) -> Integers:
    """The places, in a random order, of at most ``recipe.sample`` different faces."""
    _, distinct = np.unique(digests, return_index=True)
    rng = np.random.default_rng(recipe.seed)
    return rng.choice(distinct, min(recipe.sample, len(distinct)), replace=False)


def other_faces(digests: Integers, sample: Integers, recipe: Recipe) -> Integers:
    """The places of the different faces outside the sample, among which self-training looks for its neighbors."""
    return np.setdiff1d(np.unique(digests, return_index=True)[1], sample) if recipe.is_self_trained else sample[:0]


def count_patches(regions_shape: tuple[int, ...], recipe: Recipe) -> int:
    """How many patches `sample_patches` takes from (face, row, column) regions: at most all there are."""
    n_faces, height, width = regions_shape
    if recipe.filters == "lbp":
        return 0
    return min(recipe.patches, n_faces * (height - recipe.patch_size + 1) * (width - recipe.patch_size + 1))


def sample_patches(regions: Pixels, block: int, recipe: Recipe) -> Pixels:
    """(sample, row, column) patches of one block, spread evenly over the faces, none taken twice."""
    windows = sliding_window_view(regions, (recipe.patch_size,) * 2, axis=(1, 2))
    return windows[place_patches(regions.shape, block, recipe)]


def place_patches(
    regions_shape: tuple[int, ...], block: int, recipe: Recipe
) -> tuple[Integers, Integers, Integers]:
    """The face, row and column at which each of `sample_patches` starts."""
    n_faces, height, width = regions_shape[0], *(side - recipe.patch_size + 1 for side in regions_shape[1:])
    turn, face = np.divmod(np.arange(count_patches(regions_shape, recipe)), n_faces)
    # Every face walks the same shuffled ring of places, from a start of its own.
    rng = np.random.default_rng([recipe.seed, block, 0])
    ring, starts = rng.permutation(height * width), rng.integers(height * width, size=n_faces)
    row, column = np.divmod(ring[(starts[face] + turn) % len(ring)], width)
    return face, row, column
