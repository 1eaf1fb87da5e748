"""Local binary patterns of eight neighbors, counted in cells."""

import numpy as np

from dface.arrays import Floats, Integers, Pixels
from dface.kernels.compiling import kernel


@kernel
def count_patterns(
    regions: Pixels, radius: int, taps: Integers, weights: Integers, bins: Integers, codes: Integers, counts: Floats
) -> None:
    """Add to the (region, cell row, cell column, bin) counts.

    Each neighbor is interpolated from 4 pixels. ``taps`` are their (8, 4) offsets from a patch's corner in a flat
    region, and the (8, 4) ``weights`` are whole numbers, so that a flat patch ties exactly. ``codes`` is room for a
    flat region.
    """
    _, height, width = regions.shape
    cell_height, cell_width = (height - 2 * radius) // counts.shape[1], (width - 2 * radius) // counts.shape[2]
    flat = regions.reshape(len(regions), height * width)
    centre = radius * width + radius
    for region in range(len(regions)):
        # One row is too short to fill the vectors. The codes of patches that straddle two rows are never counted.
        pixels = flat[region]
        centres = pixels[centre:-centre]
        codes[:] = 0
        for bit, tap in enumerate(taps):
            a, b, c, d = pixels[tap[0] :], pixels[tap[1] :], pixels[tap[2] :], pixels[tap[3] :]
            p, q, r, s = weights[bit, 0], weights[bit, 1], weights[bit, 2], weights[bit, 3]
            for x in range(len(centres)):
                rise = np.int32(p * a[x] + q * b[x] + r * c[x] + s * d[x] - (p + q + r + s) * centres[x])
                codes[x] |= (rise >= 0) << bit
        for row in range(height - 2 * radius):
            for cell, cell_counts in enumerate(counts[region, row // cell_height]):
                own = codes[row * width + cell * cell_width :]
                for x in range(cell_width):
                    cell_counts[bins[own[x]]] += 1
