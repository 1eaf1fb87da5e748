"""Local binary patterns of eight neighbors, counted in cells."""

import numpy as np

from dface.arrays import Floats, Integers, Pixels
from dface.kernels.compiling import kernel


@kernel
def count_patterns(
    regions: Pixels, taps: Integers, weights: Integers, bins: Integers, codes: Integers, counts: Floats
) -> None:
    """Add to the (region, cell row, cell column, bin) counts.

    Each neighbor is interpolated from 4 pixels. ``taps`` are their (8, 4, 2) offsets from a patch's corner, and
    the (8, 4) ``weights`` are whole numbers, so that a flat patch ties exactly. ``codes`` is room for a row.
    """
    width, radius = len(codes), (regions.shape[2] - len(codes)) // 2
    height = regions.shape[1] - 2 * radius
    cell_height, cell_width = height // counts.shape[1], width // counts.shape[2]
    for region, pixels in enumerate(regions):
        for row in range(height):
            centres = pixels[row + radius, radius:]
            codes[:] = 0
            for bit, tap in enumerate(taps):
                a, b = pixels[row + tap[0, 0], tap[0, 1] :], pixels[row + tap[1, 0], tap[1, 1] :]
                c, d = pixels[row + tap[2, 0], tap[2, 1] :], pixels[row + tap[3, 0], tap[3, 1] :]
                p, q, r, s = weights[bit, 0], weights[bit, 1], weights[bit, 2], weights[bit, 3]
                for x in range(width):
                    rise = np.int32(p * a[x] + q * b[x] + r * c[x] + s * d[x] - (p + q + r + s) * centres[x])
                    codes[x] |= (rise >= 0) << bit
            for cell, cell_counts in enumerate(counts[region, row // cell_height]):
                for code in codes[cell * cell_width : (cell + 1) * cell_width]:
                    cell_counts[bins[code]] += 1
