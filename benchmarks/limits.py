"""The least time that the hardware allows: its peak rates of multiplying and of reading, measured here."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.clock import timed
from dface.kernels.layout import aligned_zeros
from dface.kernels.narrow import add_byte_products, add_pair_products
from dface.kernels.panels import team_multiplier
from dface.kernels.simd import PANEL, TEAM, multiply_add
from dface.method.blocks import count_blocks
from dface.recipe import Recipe

# By the bytes of a number: the instruction, and the type of its operands.
_MULTIPLIERS = {1: (add_byte_products, np.int32), 2: (add_pair_products, np.int32), 4: (multiply_add, np.float32)}
_DEPTH, _ROUNDS = 96, 100_000  # a panel stays in the first cache


def multiplying(count: float, number_bytes: int) -> float:
    """One core's seconds for so many multiply-adds."""
    return count / _multiply_rate(number_bytes)


def reading(n_bytes: float, n_cores: int) -> float:
    return n_bytes / _read_rate(n_cores)


def describing(recipe: Recipe, n_components: int = 0) -> float:
    """One core's seconds for a view: its filters and projection in floats, and a scan of all words in bytes."""
    n_patches = count_blocks(recipe) * recipe.block_height * recipe.block_width
    floats = (
        n_patches * recipe.patch_size**2 * recipe.dimensions + count_blocks(recipe) * recipe.words * n_components
    )
    return multiplying(floats, 4) + multiplying(n_patches * recipe.words * recipe.dimensions, 1)


@cache
def _multiply_rate(number_bytes: int) -> float:
    operation, dtype = _MULTIPLIERS[number_bytes]
    multiply = team_multiplier(operation, dtype(0))

    @numba.njit
    def repeat(rows, panel, products):
        for _ in range(_ROUNDS):
            multiply(rows, 0, panel, products)

    arrays = [aligned_zeros(shape, dtype) for shape in [(TEAM, _DEPTH), (_DEPTH, PANEL), (TEAM, PANEL)]]
    repeat(*arrays)
    return _ROUNDS * TEAM * PANEL * _DEPTH * 4 / number_bytes / timed(lambda: repeat(*arrays))[0]


@cache
def _read_rate(n_cores: int) -> float:
    parts = np.ones((n_cores, 2**27), np.float32)
    with threadpool_limits(1), ThreadPoolExecutor(n_cores) as pool:
        return parts.nbytes / timed(lambda: list(pool.map(np.dot, parts, parts)))[0]
