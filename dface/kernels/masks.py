"""Sets of a vector's lanes, as the bits of an integer."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dface.kernels.lowering import INT32, INT64, Emitter, emits, name_type, operation
from dface.kernels.simd import REGISTER_BYTES

PACK = 16 if REGISTER_BYTES == 64 else 8  # the lanes that `compress` takes
# For each set of eight lanes, its members and then the rest.
_ORDERS = np.argsort((~np.arange(256)[:, None] >> np.arange(8)) & 1, kind="stable").astype(np.int32)


def _lanes_that(how: str, vector: Any, bound: Any) -> Any:
    def emit(e: Emitter) -> Any:
        return e.builder.zext(e.builder.bitcast(e.compare(how, vector), ir.IntType(vector.lanes)), INT64)

    return emits(types.int64(vector, bound), emit)


@operation
def lanes_reaching(_: Any, vector: Any, bound: Any) -> Any:
    """A bit for each lane that is at least the bound."""
    return _lanes_that(">=", vector, bound)


@operation
def lanes_other_than(_: Any, vector: Any, number: Any) -> Any:
    return _lanes_that("!=", vector, number)


@operation
def count_bits(_: Any, bits: Any) -> Any:
    return emits(bits(bits), lambda e: e.builder.ctpop(e.values[0]))


@operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, in an integer or in each lane of a vector."""
    return emits(bits(bits), lambda e: e.call(f"cttz.{name_type(bits)}", e.result, e.values[0], cgutils.false_bit))


@operation
def compress(_: Any, vector: Any, lanes: Any) -> Any:
    """Some of a vector's `PACK` lanes, moved to its front. What follows them may be anything."""

    def by_instruction(e: Emitter) -> Any:
        mask = e.builder.bitcast(e.builder.trunc(e.values[1], ir.IntType(PACK)), ir.VectorType(ir.IntType(1), PACK))
        return e.call(
            f"experimental.vector.compress.{name_type(vector)}", e.result, e.values[0], mask, e.result(ir.Undefined)
        )

    def by_table(e: Emitter) -> Any:  # without the instruction, LLVM would move each lane through memory
        table = cgutils.make_bytearray(_ORDERS.tobytes())
        rows = e.context.insert_unique_const(e.builder.module, "orders", table)
        row = ir.VectorType(INT32, PACK)
        address = e.builder.gep(e.builder.bitcast(rows, row.as_pointer()), [e.values[1]])
        order, packed = e.builder.load(address, typ=row, align=1), e.result(None)
        if REGISTER_BYTES == 32:
            return e.builder.bitcast(
                e.call("x86.avx2.permd", row, e.builder.bitcast(e.values[0], row), order), e.result
            )
        for lane in map(INT32, range(PACK)):
            chosen = e.builder.extract_element(e.values[0], e.builder.extract_element(order, lane))
            packed = e.builder.insert_element(packed, chosen, lane)
        return packed

    return emits(vector(vector, lanes), by_instruction if PACK == 16 else by_table)
