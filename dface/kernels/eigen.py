"""The leading eigenvectors of a large symmetric matrix, without the GIL.

`scipy.linalg.eigh` would stop every other thread, and a worker's heartbeat, for the minute that 10,000 faces
take. For some of the vectors it also uses inverse iteration, which is slow for thousands that lie close.
"""

import ctypes

import numpy as np
import scipy.linalg  # noqa: F401 (now, so that a limit on threads reaches its BLAS)
from numba.extending import get_cython_function_address

from dface.arrays import Array, Floats


def leading_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The ``count`` largest eigenvalues, falling, and their (count, n) vectors. It takes two more such matrices.

    Only the lower triangle is read, which is Fortran's upper, and a C-contiguous float32 matrix is destroyed.
    """
    matrix = np.ascontiguousarray(matrix, np.float32)
    n = len(matrix)
    values, off_diagonal, reflections = np.empty((3, n), np.float32)
    vectors = np.empty((n, n), np.float32)
    work, integer_work = np.empty(n * n + 128 * n + 8192, np.float32), np.empty(5 * n + 3, np.intc)
    # Reduce to a tridiagonal matrix, solve that by divide and conquer, and turn the wanted vectors back.
    _lapack("ssytrd", b"U", n, matrix, n, values, off_diagonal, reflections, work, len(work))
    _lapack("sstedc", b"I", n, values, off_diagonal, vectors, n, work, len(work), integer_work, len(integer_work))
    wanted = vectors[: -count - 1 : -1].copy()
    _lapack("sormtr", b"L", b"U", b"N", n, count, matrix, n, reflections, wanted, n, work, len(work))
    return values[: -count - 1 : -1], wanted


def _lapack(routine: str, *arguments: bytes | int | Array) -> None:
    failure = np.zeros(1, np.intc)
    arrays = [np.asarray(value, np.intc if isinstance(value, int) else None) for value in (*arguments, failure)]
    address = get_cython_function_address("scipy.linalg.cython_lapack", routine)
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(address)(*(array.ctypes.data for array in arrays))
    if failure[0]:
        raise np.linalg.LinAlgError(f"LAPACK's {routine} failed with code {failure[0]}")
