"""Each query's highest dot products with a stream of faces.

A BLAS library rounds a product by where it lies in the matrix, so two copies of a face would not tie. Here each
lane of a vector is one query, and every sum takes the components in their own order.
"""

from collections.abc import Iterable

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels.compiling import kernel, step
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.masks import lanes_reaching, lowest_bit
from dface.kernels.panels import team_multiplier
from dface.kernels.simd import PANEL, TEAM, load, multiply_add

_multiply = team_multiplier(multiply_add, np.float32(0))


def top_products(queries: Floats, blocks: Iterable[Floats], top: int) -> tuple[Floats, Integers]:
    """The (query, top) scores and rows, in no order, of the best faces in a run of (face, component) blocks.

    Of equal scores the earlier row stays. NaN never gets in, and a place that nothing took has the row −1.
    """
    n_queries, width = queries.shape
    padded = np.full((round_up(n_queries, PANEL), width), np.nan, np.float32)
    padded[:n_queries] = queries
    panels = aligned_zeros((len(padded) // PANEL, width, PANEL), np.float32)
    panels[:] = padded.reshape(-1, PANEL, width).mT
    floors = np.full(len(padded), -np.inf, np.float32)
    scores, rows = np.full((n_queries, top), -np.inf, np.float32), np.full((n_queries, top), -1, np.int64)
    products, first_row = aligned_zeros((TEAM, PANEL), np.float32), 0
    for block in blocks:
        _scan(np.ascontiguousarray(block, np.float32), first_row, panels, products, floors, scores, rows)
        first_row += len(block)
    return scores, rows


@kernel
def _scan(
    faces: Floats, first_row: int, panels: Floats, products: Floats, floors: Floats, scores: Floats, rows: Integers
) -> None:
    """Offer faces to each query's heap. ``floors`` has the heaps' worst scores side by side, for one load."""
    for panel in range(len(panels)):
        for first in range(0, len(faces), TEAM):
            _multiply(faces, first, panels[panel], products)
            for member in range(min(TEAM, len(faces) - first)):
                floor = load(floors, panel * PANEL, PANEL)
                lanes = lanes_reaching(load(products, member * PANEL, PANEL), floor)
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - 1
                    query, score = panel * PANEL + lane, products[member, lane]
                    if score > floors[query]:
                        _replace_worst(scores[query], rows[query], score, first_row + first + member)
                        floors[query] = scores[query, 0]


@step
def _replace_worst(scores: Floats, rows: Integers, score: float, row: int) -> None:
    """Put a match in place of a heap's root, which is its worst, and sift it down."""
    place = 0
    while 2 * place + 1 < len(scores):
        left, right = 2 * place + 1, min(2 * place + 2, len(scores) - 1)
        is_left_worse = rows[left] > rows[right] if scores[left] == scores[right] else scores[left] < scores[right]
        child = left if is_left_worse else right
        if score <= scores[child]:  # the newest row loses every tie
            break
        scores[place], rows[place] = scores[child], rows[child]
        place = child
    scores[place], rows[place] = score, row
