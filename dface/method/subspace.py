"""Overcomplete features in as few dimensions as they really have."""

import numpy as np

from dface.arrays import Floats
from dface.recipe import Recipe


def reduce_filters(filters: Floats, recipe: Recipe) -> tuple[Floats, Floats]:
    """An orthonormal (filter, dimension) basis of all possible responses, and the filters in that basis.

    RICA's 32 filters are mixtures of 16 whitened dimensions, so its features and words lie in a subspace.
    In that subspace every length and distance is the same, and a search takes half the work.
    """
    if recipe.filters != "rica":
        return np.eye(len(filters)), filters
    flat = filters.reshape(len(filters), -1).astype(np.float64)
    basis = np.linalg.svd(flat, full_matrices=False).U[:, : recipe.dimensions]
    return basis, (basis.T @ flat).reshape(-1, *filters.shape[1:])
