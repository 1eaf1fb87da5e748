"""The leading eigenvectors of a large symmetric matrix, without the GIL.

`scipy.linalg.eigh` calls the same routine, but would stop every other thread, and a worker's heartbeat, for
the minute that 10,000 faces take.
"""

import ctypes

import numpy as np
import scipy.linalg  # noqa: F401 (now, so that a limit on threads reaches its BLAS)
from numba.extending import get_cython_function_address

from dface.arrays import Floats


def leading_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The ``count`` largest eigenvalues, falling, and their (count, n) vectors.

    Only the lower triangle is read, and a C-contiguous float32 matrix is destroyed.
    """
    matrix = np.ascontiguousarray(matrix, np.float32)
    n = len(matrix)
    values, vectors = np.empty(n, np.float32), np.empty((count, n), np.float32)
    work, integer_work, support = (
        np.empty(128 * n, np.float32),
        np.empty(10 * n, np.intc),
        np.empty(2 * n, np.intc),
    )
    found, failure, unused = np.zeros(1, np.intc), np.zeros(1, np.intc), np.zeros(1, np.float32)
    # Vectors, by their Index, of the triangle that is Fortran's Upper.
    arguments = [b"V", b"I", b"U", n, matrix, n, unused, unused, n - count + 1, n, unused, found, values]
    arguments += [vectors, n, support, work, len(work), integer_work, len(integer_work), failure]
    arrays = [np.asarray(value, np.intc if isinstance(value, int) else None) for value in arguments]
    address = get_cython_function_address("scipy.linalg.cython_lapack", "ssyevr")
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(address)(*(array.ctypes.data for array in arrays))
    if failure[0] or found[0] != count:
        raise np.linalg.LinAlgError(f"LAPACK's ssyevr failed with code {failure[0]}")
    return values[:count][::-1], vectors[::-1]
