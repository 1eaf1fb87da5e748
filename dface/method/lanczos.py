"""A few leading eigenvectors of a large matrix, by block Lanczos. LAPACK would first reduce the whole of it."""

from collections.abc import Callable

import numpy as np

from dface.arrays import Floats
from dface.kernels.eigen import leading_eigenvectors

_BLOCK = 32  # vectors a step: fewer converge sooner, and more multiply faster
_TOLERANCE = 1e-4  # of a residual, beside the least eigenvalue sought
_STRIP = 256


def eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """As `leading_eigenvectors`, which it leaves the work to where that is quicker."""
    return _solve(matrix, count, lambda small: leading_eigenvectors(small, count))


def eigenvectors_holding(matrix: Floats, total: float) -> tuple[Floats, Floats]:
    """The fewest leading eigenvalues whose sum reaches ``total``, and their vectors."""

    def fewest(small: Floats) -> tuple[Floats, Floats]:
        values, vectors = leading_eigenvectors(small, len(small))
        count = np.searchsorted(np.cumsum(values, dtype=np.float64), total) + 1
        return values[:count], vectors[:count].copy()

    return _solve(matrix, _BLOCK, fewest)


def _solve(
    matrix: Floats, count: int, solve_directly: Callable[[Floats], tuple[Floats, Floats]]
) -> tuple[Floats, Floats]:
    """``solve_directly`` decides how many vectors there are, and ``count`` is a first guess at that."""
    n = len(matrix)
    if not _pays(n, count):
        return solve_directly(matrix)
    _mirror(matrix)
    room, next_check = 2 * n // 3, _least_basis(count)
    # The rows of `basis` are orthonormal, and `reduced` is the matrix in that basis.
    basis, reduced = np.empty((room, n), np.float32), np.zeros((room, room), np.float32)
    remainder = np.random.default_rng(0).standard_normal((_BLOCK, n), np.float32)
    for size in range(_BLOCK, room, _BLOCK):
        new, recent = slice(size - _BLOCK, size), slice(max(size - 2 * _BLOCK, 0), size)
        # Rounding lets earlier directions back in, above all where little remains.
        block, earlier = _orthonormal(remainder), basis[: new.start]
        basis[new] = _orthonormal(block - (earlier @ block.T).T @ earlier)
        image = np.ascontiguousarray((matrix @ basis[new].T).T)
        reduced[new, recent] = image @ basis[recent].T
        remainder = image - reduced[new, recent] @ basis[recent]
        if size >= next_check:
            values, mixtures = solve_directly(reduced[:size, :size].copy())
            residuals = np.linalg.norm(mixtures[:, new] @ remainder, axis=1)
            if residuals.max() <= _TOLERANCE * max(values[-1], 1e-4 * values[0]):
                return values, mixtures @ basis[:size]
            if not _pays(n, len(values)):
                break
            next_check = size + size // 5
    return solve_directly(matrix)


def numbers_held(n: int, count: int) -> int:
    """About the most that `eigenvectors` has in memory, the matrix included."""
    size = 1.5 * _least_basis(count)
    return int(n * n + n * size + 4 * size**2 if _pays(n, count) else 3 * n * n) + n * count


def _least_basis(count: int) -> int:
    return 2 * count + 12 * _BLOCK


def _pays(n: int, count: int) -> bool:
    return 2 * _least_basis(count) <= n


def _orthonormal(rows: Floats) -> Floats:
    return np.linalg.qr(rows.T).Q.T


def _mirror(matrix: Floats) -> None:
    """Copy the lower triangle over the upper, a strip at a time, so that no second matrix is made."""
    for start in range(0, len(matrix), _STRIP):
        own, later = slice(start, start + _STRIP), slice(start + _STRIP, None)
        matrix[own, own] = np.tril(matrix[own, own]) + np.tril(matrix[own, own], -1).T
        matrix[own, later] = matrix[later, own].T
