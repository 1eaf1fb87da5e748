"""The dot products of long rows, in 16-bit integers, which processors multiply twice as fast as floats.

Each strip of a row is scaled to the greatest length at which no sum can overflow, and rounded. A strip's
product is then off by about 1e-5 of its rows' lengths, and the errors of a descriptor's many strips average out.
"""

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.narrow import add_pair_products
from dface.kernels.panels import team_multiplier
from dface.kernels.simd import LANES, PANEL, TEAM, splat

_STRIP = 2048  # numbers of a row, so that a panel stays in a core's own cache
_LENGTH = 32_767 - np.sqrt(_STRIP) / 2  # which leaves room for rounding
_multiply = team_multiplier(add_pair_products, np.int32(0))


def add_products(rows: Floats, columns: Floats, sums: Floats) -> None:
    """Add ``rows @ columns.T`` to a float32 matrix. If both are one array, only its lower triangle is sure."""
    is_lower, rows = columns is rows, np.ascontiguousarray(rows, np.float32)
    columns = rows if is_lower else np.ascontiguousarray(columns, np.float32)
    width = min(round_up(rows.shape[1], 2), _STRIP)
    left, left_units = _room(round_up(len(rows), PANEL), width)
    right, right_units = (left, left_units) if is_lower else _room(round_up(len(columns), PANEL), width)
    panel, products = aligned_zeros((width // 2, PANEL), np.int32), aligned_zeros((TEAM, PANEL), np.int32)
    for start in range(0, rows.shape[1], _STRIP):
        _round(rows, start, left, left_units)
        if not is_lower:
            _round(columns, start, right, right_units)
        pairs = left.view(np.int32), right.view(np.int32)
        _add(*pairs, left_units, right_units, is_lower, panel, products, sums)


def _room(n_rows: int, width: int) -> tuple[Integers, Floats]:
    return np.zeros((n_rows, width), np.int16), np.zeros(n_rows, np.float32)


@kernel
def _round(rows: Floats, start: int, rounded: Integers, units: Floats) -> None:
    """A row that is not finite gets the unit NaN, which all its products then are."""
    for row in range(len(rows)):
        strip, squares = rows[row, start : start + _STRIP], splat(np.float32(0), LANES)
        for first in range(0, len(strip), LANES):
            some = simd.load_some(strip, first, len(strip) - first)
            squares = simd.multiply_add(some, some, squares)
        units[row] = np.sqrt(simd.total(squares)) / _LENGTH + 1e-30
        scale, target = np.float32(1) / units[row], rounded[row]
        for place in range(len(strip)):
            target[place] = np.int32(np.rint(strip[place] * scale))
        for place in range(len(strip), len(target)):
            target[place] = 0


@kernel
def _add(
    left: Integers,
    right: Integers,
    left_units: Floats,
    right_units: Floats,
    is_lower: bool,
    panel: Integers,
    products: Integers,
    sums: Floats,
) -> None:
    n_rows, n_columns = sums.shape
    for column in range(0, n_columns, PANEL):
        for pair in range(len(panel)):
            for lane in range(PANEL):
                panel[pair, lane] = right[column + lane, pair]
        units = right_units[column : min(column + PANEL, n_columns)]
        for row in range(column if is_lower else 0, n_rows, TEAM):
            _multiply(left, row, panel, products)
            for member in range(min(TEAM, n_rows - row)):
                unit, found, target = left_units[row + member], products[member], sums[row + member, column:]
                for lane in range(len(units)):
                    target[lane] += np.float32(found[lane]) * unit * units[lane]
