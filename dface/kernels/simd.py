"""A vector of numbers as a Numba value, for loops that the auto-vectoriser can't find.

Vectors are LLVM's generic ones, which it lowers to AVX-512, AVX2, SSE or NEON. They take ``+ - * /`` with
each other, or with a number on the right. Positions count the elements of a C-contiguous array as if it
were flat, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

Vector: TypeAlias = Any

_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES
_FEATURES = (get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES).split(",")
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
LANES = 16  # of a float vector, on every processor, so that sums are taken in one order
# In a product of matrices, the sums of a team of rows with a panel of columns fill three quarters of the registers.
TEAM, PANEL = 6, {64: 64, 32: 16, 16: 8}[REGISTER_BYTES]

_INT16, _INT32, _INT64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))  # type: ignore[no-untyped-call]


class _Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values
        self.result = context.get_value_type(signature.return_type)

    def vector(self, argument: int, like: VectorType) -> Any:
        """An argument as a vector: a number goes into every lane."""
        if isinstance(self.types[argument], VectorType):
            return self.values[argument]
        number = self.context.cast(self.builder, self.values[argument], self.types[argument], like.dtype)
        single = self.builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INT32(0))
        return self.pick(single, single, [0] * like.lanes)

    def address(self, vector: Any) -> Any:
        """The place that the first two arguments, an array and a position, name."""
        data = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0]).data
        position = self.context.cast(self.builder, self.values[1], self.types[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [position]), vector.as_pointer())

    def pick(self, first: Any, second: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, arguments)

    def first_lanes(self, argument: int) -> Any:
        """A mask of as many of `LANES` lanes as an argument says."""
        counts = self.vector(argument, VectorType(types.int32, LANES))
        return self.builder.icmp_signed("<", counts.type(list(range(LANES))), counts)

    def compare(self, how: str, like: VectorType) -> Any:
        instruction = self.builder.fcmp_ordered if like.is_float else self.builder.icmp_signed
        return instruction(how, self.vector(0, like), self.vector(1, like))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic from a function that maps argument types to a signature."""
    return intrinsic(prefer_literal=True)(typer)


def _emits(signature: Any, emit: Callable[[_Emitter], Any]) -> Any:
    return signature, lambda *arguments: emit(_Emitter(*arguments))


def _suffix(vector: VectorType) -> str:
    return f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"


@_operation
def load(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """``lanes`` elements of an array from a position on."""
    signature = VectorType(array.dtype, lanes.literal_value)(array, position, lanes)
    return _emits(signature, lambda e: e.builder.load(e.address(e.result), typ=e.result, align=1))


@_operation
def load_some(_: Any, array: Any, position: Any, count: Any) -> Any:
    """Up to `LANES` elements of an array from a position on, but no more than ``count``; then zeros."""
    vector = VectorType(array.dtype, LANES)

    def emit(e: _Emitter) -> Any:
        name = f"masked.load.{_suffix(vector)}.p0"
        return e.call(name, e.result, e.address(e.result), _INT32(1), e.first_lanes(2), e.result(None))

    return _emits(vector(array, position, count), emit)


@_operation
def keep_first(_: Any, vector: Any, count: Any) -> Any:
    """A vector of `LANES` with zeros after the first ``count``."""
    return _emits(vector(vector, count), lambda e: e.builder.select(e.first_lanes(1), e.values[0], e.result(None)))


@_operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        e.builder.store(e.values[2], e.address(e.values[2].type), align=1)
        return e.context.get_dummy_value()

    return _emits(types.none(array, position, vector), emit) if array.dtype == vector.dtype else None


@_operation
def splat(_: Any, number: Any, lanes: Any) -> Any:
    """One number in every lane."""
    vector = VectorType(types.unliteral(number), lanes.literal_value)
    return _emits(vector(number, lanes), lambda e: e.vector(0, vector))


def _define_arithmetic(symbol: Any, on_integers: str, on_floats: str) -> None:
    @_operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        name = on_floats if left.is_float else on_integers
        return _emits(left(left, right), lambda e: getattr(e.builder, name)(e.values[0], e.vector(1, left)))

    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: apply(left, right)) if isinstance(left, VectorType) else None


_define_arithmetic(operator.add, "add", "fadd")
_define_arithmetic(operator.sub, "sub", "fsub")
_define_arithmetic(operator.mul, "mul", "fmul")
_define_arithmetic(operator.truediv, "sdiv", "fdiv")


def _lanewise(name: str, vector: VectorType, *others: Any) -> Any:
    def emit(e: _Emitter) -> Any:
        arguments = [e.vector(argument, vector) for argument in range(1 + len(others))]
        return e.call(f"{name}.{_suffix(vector)}", e.result, *arguments)

    return _emits(vector(vector, *others), emit)


@_operation
def multiply_add(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    return _lanewise("fmuladd", vector, factor, addend)


@_operation
def with_sign(_: Any, vector: Any, sign: Any) -> Any:
    return _lanewise("copysign", vector, sign)


@_operation
def maximum(_: Any, vector: Any, other: Any) -> Any:
    return _emits(
        vector(vector, other),
        lambda e: e.builder.select(e.compare(">", vector), e.values[0], e.vector(1, vector)),
    )


@_operation
def power_of_two(_: Any, exponents: Any) -> Any:
    """``2 ** n`` for float32 lanes that hold whole numbers from −126 to 127."""

    def emit(e: _Emitter) -> Any:
        integers = ir.VectorType(_INT32, exponents.lanes)
        biased = e.builder.add(e.builder.fptosi(e.values[0], integers), integers([127] * exponents.lanes))
        return e.builder.bitcast(e.builder.shl(biased, integers([23] * exponents.lanes)), e.result)

    return _emits(exponents(exponents), emit)


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes."""

    def emit(e: _Emitter) -> Any:
        sums = e.values[0]
        while (half := sums.type.count // 2) > 0:
            sums = e.builder.fadd(e.pick(sums, sums, range(half)), e.pick(sums, sums, range(half, 2 * half)))
        return e.builder.extract_element(sums, _INT32(0))

    return _emits(vector.dtype(vector), emit)


@_operation
def highest(_: Any, vector: Any) -> Any:
    """The highest of an integer vector's lanes."""
    name = f"vector.reduce.smax.{_suffix(vector)}"
    return _emits(vector.dtype(vector), lambda e: e.call(name, e.result, e.values[0]))


@_operation
def add_neighbours(_: Any, first: Any, second: Any) -> Any:
    """The sums of lanes 0 and 1, 2 and 3, … of one float vector, followed by those of the other."""
    evens, odds = range(0, 2 * first.lanes, 2), range(1, 2 * first.lanes, 2)
    return _emits(
        first(first, second),
        lambda e: e.builder.fadd(*(e.pick(e.values[0], e.values[1], half) for half in (evens, odds))),
    )


@_operation
def count_above(_: Any, vector: Any, bound: Any, counts: Any) -> Any:
    """``counts``, plus one in the lanes where the vector is above the bound."""

    def emit(e: _Emitter) -> Any:
        return e.builder.add(e.values[2], e.builder.zext(e.compare(">", vector), e.result))

    return _emits(counts(vector, bound, counts), emit)


@_operation
def lanes_reaching(_: Any, vector: Any, bound: Any) -> Any:
    """A bit for each lane that is at least the bound."""

    def emit(e: _Emitter) -> Any:
        return e.builder.zext(e.builder.bitcast(e.compare(">=", vector), ir.IntType(vector.lanes)), _INT64)

    return _emits(types.int64(vector, bound), emit)


@_operation
def count_bits(_: Any, bits: Any) -> Any:
    return _emits(bits(bits), lambda e: e.builder.ctpop(e.values[0]))


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return _emits(bits(bits), lambda e: e.builder.cttz(e.values[0], cgutils.true_bit))


@_operation
def multiply_pairs(_: Any, unsigned: Any, signed: Any) -> Any:
    """With both vectors read as pairs of bytes, the dot product of each two pairs, as int16.

    ``signed`` fills two registers. No dot product may leave the range of int16.
    """
    x86 = {64: "avx512.pmaddubs.w.512", 32: "avx2.pmadd.ub.sw", 16: "ssse3.pmadd.ub.sw.128"}[REGISTER_BYTES]

    def emit(e: _Emitter) -> Any:
        as_bytes = [e.builder.bitcast(v, ir.VectorType(ir.IntType(8), 2 * REGISTER_BYTES)) for v in e.values]
        if "+ssse3" in _FEATURES:  # LLVM does not find this instruction by itself
            register = ir.VectorType(_INT16, REGISTER_BYTES // 2)
            halves = range(REGISTER_BYTES), range(REGISTER_BYTES, 2 * REGISTER_BYTES)
            dots = [e.call(f"x86.{x86}", register, *(e.pick(v, v, half) for v in as_bytes)) for half in halves]
            return e.pick(dots[0], dots[1], range(REGISTER_BYTES))
        products = []
        for member in range(2):
            left, right = (e.pick(v, v, range(member, 2 * REGISTER_BYTES, 2)) for v in as_bytes)
            products.append(e.builder.mul(e.builder.zext(left, e.result), e.builder.sext(right, e.result)))
        return e.builder.add(*products)

    return _emits(VectorType(types.int16, REGISTER_BYTES)(unsigned, signed), emit)


@_operation
def add_pair_products(_: Any, first: Any, second: Any, sums: Any) -> Any:
    """``sums``, plus the dot product of each two int32 lanes, read as pairs of int16."""

    def emit(e: _Emitter) -> Any:
        wide = ir.VectorType(_INT32, 2 * sums.lanes)
        halves = (e.builder.bitcast(e.vector(k, sums), ir.VectorType(_INT16, 2 * sums.lanes)) for k in range(2))
        products = e.builder.mul(*(e.builder.sext(half, wide) for half in halves))
        dots = e.builder.add(*(e.pick(products, products, range(k, 2 * sums.lanes, 2)) for k in range(2)))
        return e.builder.add(e.values[2], dots)

    return _emits(sums(first, second, sums), emit)
