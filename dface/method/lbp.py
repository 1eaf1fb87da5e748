"""Uniform local binary patterns: the baseline whose words are fixed by hand."""

from collections.abc import Sequence

import numpy as np

from dface.arrays import Floats, Pixels
from dface.kernels.patterns import count_patterns
from dface.method.fixed_filters import ring_weights
from dface.recipe import LBP_CELLS, LBP_CODES, Coding, Recipe

# A pattern is uniform if it changes at most twice on the way round. The others share the last bin.
_IS_UNIFORM = np.array([(code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 for code in range(256)])
_BINS = np.where(_IS_UNIFORM, np.cumsum(_IS_UNIFORM) - 1, LBP_CODES - 1).astype(np.uint8)


class PatternCoder:
    """Takes a `BlockCoder`'s place. A word is one pattern in one cell of the block."""

    def __init__(self, recipe: Recipe) -> None:
        self._cells, self._size = LBP_CELLS[recipe.blocks], recipe.patch_size
        ring = ring_weights(self._size // 2, 8, self._size).reshape(8, -1)
        places = np.argsort(-ring, axis=1)[:, :4]
        self._tap_rows, self._tap_columns = np.divmod(places, self._size)
        self._weights = np.rint(np.take_along_axis(ring, places, axis=1) * 2**20).astype(np.int32)

    def histograms(self, regions: Pixels, codings: Sequence[Coding]) -> Floats:
        """The (coding, face, word) histograms of (face, row, column) regions. The one coding is hard."""
        counts = np.zeros((len(regions), self._cells, self._cells, LBP_CODES), np.float32)
        taps, codes = (
            self._tap_rows * regions.shape[2] + self._tap_columns,
            np.empty(regions.shape[1] * regions.shape[2], np.uint8),
        )
        count_patterns(np.ascontiguousarray(regions), self._size // 2, taps, self._weights, _BINS, codes, counts)
        return counts.reshape(len(codings), len(regions), self._cells**2 * LBP_CODES)
