"""Short names for the array types in signatures, whose shapes are in docstrings, and runs of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Pixels = NDArray[np.uint8]
type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def length(span: slice) -> int:
    return int(span.stop - span.start)
