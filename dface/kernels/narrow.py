"""Dot products of vectors of 8- and 16-bit integers: the one place where processors are told apart by name."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from dface.kernels.lowering import INT8, INT16, INT32, Emitter, VectorType, emits, operation
from dface.kernels.simd import FEATURES, REGISTER_BYTES

# How many products of bytes one instruction sums into a lane, which is as wide as those bytes.
DEPTH = 4 if REGISTER_BYTES == 64 and "+avx512vnni" in FEATURES else 2
Lane = np.int32 if DEPTH == 4 else np.int16
# The largest unsigned byte that any signed one can be multiplied by. Some processors first sum pairs in int16.
MAX_UNSIGNED = 255 if DEPTH == 4 else 127
_BYTE_PAIRS, _SHORT_PAIRS = {
    64: ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512"),
    32: ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd"),
    16: ("x86.ssse3.pmadd.ub.sw.128", "x86.sse2.pmadd.wd"),
}[REGISTER_BYTES]


def _as_bytes(e: Emitter, vector: Any) -> Any:
    return e.builder.bitcast(vector, ir.VectorType(INT8, vector.type.count * vector.type.element.width // 8))


@operation
def to_lanes(_: Any, numbers: Any) -> Any:
    """Floats that hold unsigned bytes, as int32 of `DEPTH` bytes each. Two are repeated, to fill the four."""
    order = [first + byte % DEPTH for first in range(0, numbers.lanes, DEPTH) for byte in range(4)]

    def emit(e: Emitter) -> Any:
        whole = e.builder.fptosi(e.values[0], ir.VectorType(INT32, numbers.lanes))
        narrow = e.builder.trunc(whole, ir.VectorType(INT8, numbers.lanes))
        return e.builder.bitcast(e.pick(narrow, narrow, order), e.result)

    return emits(VectorType(types.int32, numbers.lanes // DEPTH)(numbers), emit)


@operation
def add_byte_products(_: Any, signed: Any, unsigned: Any, sums: Any) -> Any:
    """``sums``, plus the dot product of each lane's signed bytes with the unsigned bytes of one int32.

    A lane is a `Lane` or an int32. No pair of products may leave the range of a `Lane`. The sums may wrap around.
    """
    depth = sums.dtype.bitwidth // 8
    lanes, shorts = REGISTER_BYTES // depth, ir.VectorType(INT16, REGISTER_BYTES // 2)

    def in_register(e: Emitter, left: Any, right: Any, total: Any) -> Any:
        # LLVM does not find these instructions by itself.
        if DEPTH == 4:
            return e.call("x86.avx512.vpdpbusd.512", total.type, total, left, right)
        left, right = _as_bytes(e, left), _as_bytes(e, right)
        if "+ssse3" in FEATURES:
            pairs = e.call(_BYTE_PAIRS, shorts, left, right)
            dots = pairs if depth == 2 else e.call(_SHORT_PAIRS, total.type, pairs, shorts([1] * shorts.count))
            return e.builder.add(total, dots)
        for byte in range(depth):
            x, y = (e.pick(side, side, range(byte, REGISTER_BYTES, depth)) for side in (left, right))
            total = e.builder.add(
                total, e.builder.mul(e.builder.zext(x, total.type), e.builder.sext(y, total.type))
            )
        return total

    def emit(e: Emitter) -> Any:
        left, parts = e.vector(1, VectorType(types.int32, REGISTER_BYTES // 4)), []
        for first in range(0, sums.lanes, lanes):
            right, total = (e.pick(e.values[k], e.values[k], range(first, first + lanes)) for k in (0, 2))
            parts.append(in_register(e, left, right, total))
        while len(parts) > 1:
            parts = [e.pick(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return emits(sums(signed, unsigned, sums), emit)


@operation
def high_bytes(_: Any, sums: Any) -> Any:
    """``sums // 256`` as int8, for a vector of `Lane` that int16 could hold."""

    def emit(e: Emitter) -> Any:
        shorts, order = e.values[0], np.arange(sums.lanes)
        if DEPTH == 4:  # two registers are packed into one, four lanes of each in turn
            quarters = [e.pick(shorts, shorts, part.tolist()) for part in np.split(order, 4)]
            packed = ir.VectorType(INT16, sums.lanes // 2)
            first, second = (e.call("x86.avx512.packssdw.512", packed, *quarters[k : k + 2]) for k in (0, 2))
            shorts = e.pick(first, second, range(sums.lanes))
            order = order.reshape(2, 4, 2, 4).swapaxes(1, 2).ravel()
        every = _as_bytes(e, shorts)
        return e.pick(every, every, (2 * order + 1).tolist())

    return emits(VectorType(types.int8, sums.lanes)(sums), emit)


@operation
def add_pair_products(_: Any, first: Any, second: Any, sums: Any) -> Any:
    """``sums``, plus the dot product of each two int32 lanes, read as pairs of int16."""

    def emit(e: Emitter) -> Any:
        wide = ir.VectorType(INT32, 2 * sums.lanes)
        halves = (e.builder.bitcast(e.vector(k, sums), ir.VectorType(INT16, 2 * sums.lanes)) for k in range(2))
        products = e.builder.mul(*(e.builder.sext(half, wide) for half in halves))
        dots = e.builder.add(*(e.pick(products, products, range(k, 2 * sums.lanes, 2)) for k in range(2)))
        return e.builder.add(e.values[2], dots)

    return emits(sums(first, second, sums), emit)
