"""One kind of BLAS kernel for all sides."""

import os

import numpy  # noqa: F401 (with its OpenBLAS)
from threadpoolctl import threadpool_info


def blas_kernels() -> set[str]:
    return {pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}


def share_numpys_kernels() -> None:
    """The old OpenBLAS in faiss and OpenCV takes a new processor for a slow one, which would flatter dface."""
    for kernels in blas_kernels():
        os.environ.setdefault("OPENBLAS_CORETYPE", kernels)
