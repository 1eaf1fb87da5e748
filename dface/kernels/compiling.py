"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

# Kernels allocate nothing, so they can do without reference counts, which cost more than a short loop.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
_SOURCES_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that Python calls. It runs without the GIL, and is cached on disk where that can be."""
    # Numba watches only the kernel's own file. Its cache files go by this name, so any edit renews them.
    function.__qualname__ += f"_{_SOURCES_DIGEST}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the home folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel into its callers."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
