"""Vectors rounded to bytes, with what it takes to bound the error of their dot products."""

from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel
from dface.kernels.elementary import rint
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.narrow import MAX_UNSIGNED
from dface.kernels.simd import LANES, PANEL, load_some, splat, store

SHIFT = MAX_UNSIGNED // 2  # that makes a query's bytes unsigned
_FLOAT_ERROR = 1e-4  # of a vector's length: more than float32's own sums can be off


class Sketch(NamedTuple):
    """Rows are padded to whole panels. A row that is padding, or is not finite, has the length NaN."""

    vectors: Floats  # (row, component), as they were
    quads: Integers  # int32 of four bytes each
    units: Floats  # (row,): what a byte's 1 stands for. The rest are in these units
    lengths: Floats
    errors: Floats  # how far rounding has moved the row
    totals: Integers  # of its bytes


def sketch_faces(vectors: Floats) -> Sketch:
    """With signed bytes, as (panel, quad, row) quads."""
    # In very long vectors, smaller bytes keep every dot product within int32.
    sketch = _sketch(vectors, min(127, 2**23 / vectors.shape[1]))
    panels = aligned_zeros((len(sketch.quads) // PANEL, sketch.quads.shape[1], PANEL), np.int32)
    panels[:] = sketch.quads.reshape(len(panels), PANEL, panels.shape[1]).mT
    return sketch._replace(quads=panels)


def sketch_queries(vectors: Floats) -> Sketch:
    """With bytes that are raised by `SHIFT`, as (row, quad) quads."""
    sketch = _sketch(vectors, SHIFT)
    return sketch._replace(quads=(sketch.quads[: len(vectors)].view(np.uint8) + np.uint8(SHIFT)).view(np.int32))


def _sketch(vectors: Floats, reach: float) -> Sketch:
    n_rows = round_up(len(vectors), PANEL)
    rounded = np.zeros((n_rows, round_up(vectors.shape[1], LANES)), np.int8)
    units, lengths, errors = np.full((3, n_rows), np.nan, np.float32)
    vectors, totals = np.require(vectors, np.float32, ["C", "W"]), np.zeros(n_rows, np.int32)
    sketch = Sketch(vectors, rounded.view(np.int32), units, lengths, errors, totals)
    _round(sketch, float(reach), rounded)
    return sketch


@kernel
def _round(sketch: Sketch, reach: float, rounded: Integers) -> None:
    """Scale each row so that its largest number is ``reach``."""
    width = sketch.vectors.shape[1]
    for row, numbers in enumerate(sketch.vectors):
        lows = squares = errors = totals = splat(np.float32(0), LANES)
        for first in range(0, width, LANES):
            lows = simd.minimum(lows, simd.with_sign(load_some(numbers, first, width - first), -1.0))
        sketch.units[row] = max(-simd.lowest(lows), 1e-30) / reach
        scale = np.float32(1) / sketch.units[row]
        for first in range(0, width, LANES):
            scaled = load_some(numbers, first, width - first) * scale
            whole = rint(scaled)
            store(rounded[row], first, simd.as_type(whole, np.int8))
            squares = simd.multiply_add(scaled, scaled, squares)
            errors = simd.multiply_add(scaled - whole, scaled - whole, errors)
            totals = totals + whole
        sketch.lengths[row], sketch.totals[row] = np.sqrt(simd.total(squares)), simd.total(totals)
        sketch.errors[row] = np.sqrt(simd.total(errors)) + _FLOAT_ERROR * sketch.lengths[row]
