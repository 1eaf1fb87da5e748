"""What a vector operation is made of: its Numba type, and a writer of its LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

INT8, INT16, INT32, INT64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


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


def name_type(value: Any) -> str:
    if isinstance(value, VectorType):
        return f"v{value.lanes}{name_type(value.dtype)}"
    return f"{'f' if isinstance(value, types.Float) else 'i'}{value.bitwidth}"


class Emitter:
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
        single = self.builder.insert_element(ir.VectorType(number.type, 1)(None), number, INT32(0))
        return self.pick(single, single, [0] * like.lanes)

    def address(self, vector: Any) -> Any:
        """The place that the first two arguments, an array and a position, name."""
        data = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0]).data
        position = self.context.cast(self.builder, self.values[1], self.types[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [position]), vector.as_pointer())

    def pick(self, first: Any, second: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, arguments)

    def compare(self, how: str, like: VectorType) -> Any:
        instruction = self.builder.fcmp_ordered if like.is_float else self.builder.icmp_signed
        return instruction(how, self.vector(0, like), self.vector(1, like))


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic from a function that maps argument types to a signature."""
    return intrinsic(prefer_literal=True)(typer)


def emits(signature: Any, emit: Callable[[Emitter], Any]) -> Any:
    return signature, lambda *arguments: emit(Emitter(*arguments))
