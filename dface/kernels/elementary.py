"""Elementary functions of float32 vectors, good to about 1e-7. LLVM would call libm lane by lane."""

import math

from dface.kernels import simd
from dface.kernels.compiling import step
from dface.kernels.simd import Vector

_LOG2_E = math.log2(math.e)
_WHOLE = 1.5 * 2**23  # adding this to a float32 rounds its fraction away
_EXP2_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(6, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(13, 0, -2))


@step
def rint(x: Vector) -> Vector:
    """The nearest whole numbers, for |x| < 2²²."""
    return (x + _WHOLE) - _WHOLE


@step
def exp(x: Vector) -> Vector:
    """``exp(x)`` for x < 88."""
    exponent = simd.maximum(x * _LOG2_E, -100.0)
    whole = rint(exponent)
    return _polynomial(exponent - whole, _EXP2_SERIES) * simd.power_of_two(whole)


@step
def log1p(x: Vector) -> Vector:
    """``log(1 + x)`` for 0 ≤ x ≤ 1, as ``2 atanh(x / (2 + x))``."""
    ratio = x / (x + 2.0)
    return _polynomial(ratio * ratio, _ATANH_SERIES) * ratio * 2.0


@step
def log(x: Vector) -> Vector:
    """``log(x)`` for 1e-37 < x < 1e37."""
    exponent = simd.exponent_of(x)
    return log1p(x * simd.power_of_two(exponent * -1.0) - 1.0) + exponent / _LOG2_E


@step
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    value = x * coefficients[0] + coefficients[1]
    for place in range(2, len(coefficients)):
        value = simd.multiply_add(value, x, coefficients[place])
    return value
