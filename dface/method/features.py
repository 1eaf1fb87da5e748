"""A block's features: each patch's filter responses at unit length, and perhaps where in the block it lies."""

import numpy as np

from dface.arrays import Floats, Integers, Pixels
from dface.kernels.filtering import step_weights, strided, unit_responses
from dface.method.blocks import region_shape, trim
from dface.recipe import Recipe


class Extractor:
    """With ``position``, the last two filters are zero, and a patch's row and column take their place."""

    def __init__(self, filters: Floats, recipe: Recipe, block: int) -> None:
        self._weights, self._recipe, self._block = step_weights(trim(filters, recipe, block)), recipe, block
        self._extent = np.subtract(region_shape(recipe), recipe.patch_size - 1)
        places = np.indices(self._extent.tolist())[:, *(strided(count, recipe.stride) for count in self._extent)]
        self._grid = self._positions(*places.reshape(2, -1))
        self.radius = float(np.sqrt(1 + recipe.position**2 / 2))  # that no feature's length exceeds

    def of_regions(self, regions: Pixels) -> Floats:
        """The (region × patch, filter) features, padded to whole vectors."""
        return self._extract(regions, self._recipe.stride, self._grid)

    def of_patches(self, patches: Pixels, rows: Integers, columns: Integers) -> Floats:
        return self._extract(patches, 1, self._positions(rows, columns))

    def _positions(self, rows: Integers, columns: Integers) -> Floats:
        return np.asarray((np.c_[rows, columns] / (self._extent - 1) - 0.5) * self._recipe.position, np.float32)

    def _extract(self, images: Pixels, stride: int, positions: Floats) -> Floats:
        features, last = (
            unit_responses(trim(images, self._recipe, self._block), self._weights, stride),
            self._recipe.n_filters,
        )
        if self._recipe.position:
            features.reshape(-1, len(positions), features.shape[1])[..., last - 2 : last] = positions
        return features
