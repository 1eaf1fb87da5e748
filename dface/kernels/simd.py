"""A vector of numbers as a Numba value, for loops that the auto-vectoriser can't find.

Vectors are LLVM's generic ones, which it lowers to AVX-512, AVX2, SSE or NEON. They take ``+ - * /`` with
each other, or with a number on the right. Positions count the elements of a C-contiguous array as if it
were flat, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.extending import overload

from dface.kernels.lowering import INT32, Emitter, VectorType, emits, name_type, operation

type Vector = Any

_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES
FEATURES = (get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES).split(",")
REGISTER_BYTES = 64 if "+avx512bw" in FEATURES else 32 if "+avx2" in FEATURES else 16
LANES = 16  # of a float vector, on every processor, so that sums are taken in one order
# In a product of matrices, the sums of a team of rows with a panel of columns fill three quarters of the registers.
TEAM, PANEL = 6, {64: 64, 32: 16, 16: 8}[REGISTER_BYTES]


def _first_lanes(e: Emitter, argument: int) -> Any:
    """A mask of as many of `LANES` lanes as an argument says."""
    counts = e.vector(argument, VectorType(types.int32, LANES))
    return e.builder.icmp_signed("<", counts.type(list(range(LANES))), counts)


@operation
def load(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """``lanes`` elements of an array from a position on."""
    signature = VectorType(array.dtype, lanes.literal_value)(array, position, lanes)
    return emits(signature, lambda e: e.builder.load(e.address(e.result), typ=e.result, align=1))


@operation
def load_some(_: Any, array: Any, position: Any, count: Any) -> Any:
    """Up to `LANES` elements of an array from a position on, but no more than ``count``; then zeros."""
    vector = VectorType(array.dtype, LANES)

    def emit(e: Emitter) -> Any:
        name = f"masked.load.{name_type(vector)}.p0"
        return e.call(name, e.result, e.address(e.result), INT32(1), _first_lanes(e, 2), e.result(None))

    return emits(vector(array, position, count), emit)


@operation
def keep_first(_: Any, vector: Any, count: Any) -> Any:
    """A vector of `LANES` with zeros after the first ``count``."""
    return emits(vector(vector, count), lambda e: e.builder.select(_first_lanes(e, 1), e.values[0], e.result(None)))


@operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(e: Emitter) -> Any:
        e.builder.store(e.values[2], e.address(e.values[2].type), align=1)
        return e.context.get_dummy_value()

    return emits(types.none(array, position, vector), emit) if array.dtype == vector.dtype else None


@operation
def splat(_: Any, number: Any, lanes: Any) -> Any:
    """One number in every lane."""
    vector = VectorType(types.unliteral(number), lanes.literal_value)
    return emits(vector(number, lanes), lambda e: e.vector(0, vector))


@operation
def as_type(_: Any, vector: Any, dtype: Any) -> Any:
    """Integers as floats, or whole floats as signed integers."""
    convert = ir.IRBuilder.fptosi if vector.is_float else ir.IRBuilder.sitofp
    signature = VectorType(dtype.instance_type, vector.lanes)(vector, dtype)
    return emits(signature, lambda e: convert(e.builder, e.values[0], e.result))


def _define_arithmetic(symbol: Any, on_integers: str, on_floats: str) -> None:
    @operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        name = on_floats if left.is_float else on_integers
        return emits(left(left, right), lambda e: getattr(e.builder, name)(e.values[0], e.vector(1, left)))

    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: apply(left, right)) if isinstance(left, VectorType) else None


_define_arithmetic(operator.add, "add", "fadd")
_define_arithmetic(operator.sub, "sub", "fsub")
_define_arithmetic(operator.mul, "mul", "fmul")
_define_arithmetic(operator.truediv, "sdiv", "fdiv")
_define_arithmetic(operator.and_, "and_", "and_")


def _lanewise(name: str, vector: VectorType, *others: Any) -> Any:
    def emit(e: Emitter) -> Any:
        arguments = [e.vector(argument, vector) for argument in range(1 + len(others))]
        return e.call(f"{name}.{name_type(vector)}", e.result, *arguments)

    return emits(vector(vector, *others), emit)


@operation
def multiply_add(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    return _lanewise("fmuladd", vector, factor, addend)


@operation
def root(_: Any, vector: Any) -> Any:
    return _lanewise("sqrt", vector)


@operation
def with_sign(_: Any, vector: Any, sign: Any) -> Any:
    return _lanewise("copysign", vector, sign)


def _either(how: str, vector: VectorType, other: Any) -> Any:
    return emits(
        vector(vector, other), lambda e: e.builder.select(e.compare(how, vector), e.values[0], e.vector(1, vector))
    )


@operation
def maximum(_: Any, vector: Any, other: Any) -> Any:
    return _either(">", vector, other)


@operation
def minimum(_: Any, vector: Any, other: Any) -> Any:
    return _either("<", vector, other)


@operation
def power_of_two(_: Any, exponents: Any) -> Any:
    """``2 ** n`` for float32 lanes that hold whole numbers from −126 to 127."""

    def emit(e: Emitter) -> Any:
        integers = ir.VectorType(INT32, exponents.lanes)
        biased = e.builder.add(e.builder.fptosi(e.values[0], integers), integers([127] * exponents.lanes))
        return e.builder.bitcast(e.builder.shl(biased, integers([23] * exponents.lanes)), e.result)

    return emits(exponents(exponents), emit)


@operation
def exponent_of(_: Any, numbers: Any) -> Any:
    """``floor(log2(x))`` for positive float32 lanes."""

    def emit(e: Emitter) -> Any:
        integers = ir.VectorType(INT32, numbers.lanes)
        biased = e.builder.lshr(e.builder.bitcast(e.values[0], integers), integers([23] * numbers.lanes))
        return e.builder.sitofp(e.builder.sub(biased, integers([127] * numbers.lanes)), e.result)

    return emits(numbers(numbers), emit)


def _fold(vector: VectorType, combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Combine a vector's halves until one lane is left."""

    def emit(e: Emitter) -> Any:
        rest = e.values[0]
        while (half := rest.type.count // 2) > 0:
            rest = combine(e.builder, e.pick(rest, rest, range(half)), e.pick(rest, rest, range(half, 2 * half)))
        return e.builder.extract_element(rest, INT32(0))

    return emits(vector.dtype(vector), emit)


@operation
def total(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes."""
    return _fold(vector, ir.IRBuilder.fadd)


@operation
def lowest(_: Any, vector: Any) -> Any:
    """The lowest of a float vector's lanes."""
    return _fold(vector, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@operation
def highest(_: Any, vector: Any) -> Any:
    """The highest of an integer vector's lanes."""
    name = f"vector.reduce.smax.{name_type(vector)}"
    return emits(vector.dtype(vector), lambda e: e.call(name, e.result, e.values[0]))


@operation
def add_neighbors(_: Any, first: Any, second: Any, size: Any) -> Any:
    """With two float vectors cut into fours of ``size`` lanes, each (a, b, c, d) and (e, f, g, h) become
    (a + b, c + d, e + f, g + h). Processors shuffle these patterns the fastest."""
    places = np.arange(2 * first.lanes).reshape(2, -1, 2, 2, size.literal_value)
    sides = places.transpose(3, 1, 0, 2, 4).reshape(2, -1).tolist()
    return emits(
        first(first, second, size),
        lambda e: e.builder.fadd(*(e.pick(e.values[0], e.values[1], side) for side in sides)),
    )
