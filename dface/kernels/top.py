"""Each query's highest dot products with a stream of faces, exactly.

Every pair is multiplied in bytes, which takes a quarter of the work and of the reading that floats would. Only a
pair that could be among the best, whatever rounding has cost it, is multiplied in floats. That sum has one order,
so copies of a face tie. A BLAS library would round each by where it lies in the matrix.
"""

from collections.abc import Iterable

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel, step
from dface.kernels.layout import aligned_zeros
from dface.kernels.masks import lanes_reaching, lowest_bit
from dface.kernels.narrow import add_byte_products
from dface.kernels.panels import team_multiplier
from dface.kernels.simd import LANES, PANEL, TEAM, Vector, load, load_some, splat
from dface.kernels.sketches import SHIFT, Sketch, sketch_queries

_WIDE = 4 * LANES  # enough independent sums to hide their latency
_multiply = team_multiplier(add_byte_products, np.int32(0))


def top_products(queries: Floats, blocks: Iterable[Sketch], top: int) -> tuple[Floats, Integers]:
    """The (query, top) scores and rows, in no order, of the best faces in a run of blocks from `sketch_faces`.

    Of equal scores the earlier row stays. NaN never gets in, and a place that nothing took has the row −1.
    """
    scores, rows = np.full((len(queries), top), -np.inf, np.float32), np.full((len(queries), top), -1, np.int64)
    asked, products, first_row = sketch_queries(queries), aligned_zeros((TEAM, PANEL), np.int32), 0
    for block in blocks:
        if block.vectors.shape[1] != queries.shape[1]:
            raise ValueError(f"{queries.shape} queries can't be compared with {block.vectors.shape} faces")
        _scan(asked, block, first_row, products, scores, rows)
        first_row += len(block.vectors)
    return scores, rows


@kernel
def _scan(
    queries: Sketch, faces: Sketch, first_row: int, products: Integers, scores: Floats, rows: Integers
) -> None:
    """Offer faces to each query's heap, whose root is its worst score."""
    for panel in range(len(faces.quads)):
        for first in range(0, len(scores), TEAM):
            _multiply(queries.quads, first, faces.quads[panel], products)
            for query in range(first, min(first + TEAM, len(scores))):
                rough = load(products, (query - first) * PANEL, PANEL)
                lanes = lanes_reaching(_ceilings(rough, queries, query, faces, panel * PANEL), scores[query, 0])
                while lanes:
                    face = panel * PANEL + lowest_bit(lanes)
                    lanes &= lanes - 1
                    score = _dot(queries.vectors[query], faces.vectors[face])
                    if score > scores[query, 0]:
                        _replace_worst(scores[query], rows[query], score, first_row + face)


@step
def _ceilings(products: Vector, queries: Sketch, query: int, faces: Sketch, first: int) -> Vector:
    """The most that a query can score with each of a panel's faces, by Cauchy–Schwarz."""
    most = simd.as_type(products - load(faces.totals, first, PANEL) * SHIFT, np.float32)
    most = simd.multiply_add(load(faces.lengths, first, PANEL), queries.errors[query], most)
    most = simd.multiply_add(load(faces.errors, first, PANEL), queries.lengths[query] + queries.errors[query], most)
    return most * load(faces.units, first, PANEL) * queries.units[query]


@step
def _dot(query: Floats, face: Floats) -> float:
    width = len(query)
    whole, sums = width - width % _WIDE, splat(np.float32(0), _WIDE)
    for first in range(0, whole, _WIDE):
        sums = simd.multiply_add(load(query, first, _WIDE), load(face, first, _WIDE), sums)
    rest = splat(np.float32(0), LANES)
    for first in range(whole, width, LANES):
        rest = simd.multiply_add(
            load_some(query, first, width - first), load_some(face, first, width - first), rest
        )
    return simd.total(sums) + simd.total(rest)  # type: ignore[no-any-return]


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
