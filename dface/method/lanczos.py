"""A few leading eigenvectors of a large matrix, by block Lanczos. LAPACK would first reduce the whole of it."""

import numpy as np

from dface.arrays import Floats
from dface.kernels.eigen import leading_eigenvectors

_BLOCK = 32  # vectors a step: fewer converge sooner, and more multiply faster
_TOLERANCE = 1e-4  # of a residual, beside the least eigenvalue sought
_STRIP = 256


def eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """As `leading_eigenvectors`, which it leaves the work to where that is quicker."""
    n = len(matrix)
    if not _pays(n, count):
        return leading_eigenvectors(matrix, count)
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
            values, mixtures = leading_eigenvectors(reduced[:size, :size].copy(), count)
            residuals = np.linalg.norm(mixtures[:, new] @ remainder, axis=1)
            if residuals.max() <= _TOLERANCE * max(values[-1], 1e-4 * values[0]):
                return values, mixtures @ basis[:size]
            next_check = size + size // 5
    return leading_eigenvectors(matrix, count)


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
