"""Runs of floats as values in compiled code, held in vector registers.

Numba's own loops test lengths and overlap before each pass, and keep no sum in a register from one
pass to the next. A `_Block` has its length in its type, so arithmetic on blocks and numbers becomes
straight vector instructions. LLVM fits them to whatever processor it runs on.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_ALIGNMENT = 64
_INT = ir.IntType(32)
_FUSE = ("contract",)


def aligned(*shape: int) -> np.ndarray:
    """Returns an empty float32 array that starts a cache line, which TensorFlow takes uncopied."""
    size = math.prod(shape)
    memory = np.empty(size + _ALIGNMENT, np.float32)
    start = -memory.ctypes.data % _ALIGNMENT // memory.itemsize
    return memory[start : start + size].reshape(shape)


class _Block(types.Type):
    def __init__(self, lanes: int) -> None:
        self.vector = ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"Block{lanes}")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        super().__init__(manager, block, block.vector)


@intrinsic(prefer_literal=True)
def load(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Returns `table[row, column : column + lanes]`, for a constant `lanes`."""
    block = _Block(lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_place(context, builder, table, args, block), align=4)

    return block(table, types.intp, types.intp, lanes), build


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, block: Any) -> Any:
    """Writes a block into a row, from `column` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _place(context, builder, table, args, block), align=4)

    return types.none(table, types.intp, types.intp, block), build


@intrinsic
def prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Starts to bring the cache line of `table[row, column]` near, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for_reading, second_level, as_data = _INT(0), _INT(2), _INT(1)
        place = _place(context, builder, table, args, _Block(1))
        arguments = [place, for_reading, second_level, as_data]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments
        )

    return types.none(table, types.intp, types.intp), build


def _place(context: Any, builder: Any, table: Any, args: Any, block: _Block) -> Any:
    array = context.make_array(table)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, table, array, args[1:3])
    return builder.bitcast(first, block.vector.as_pointer())


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Lets a function of two numbers take a block for either, lane by lane."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        block = left if isinstance(left, _Block) else right

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *(_spread(builder, arg, block.vector) for arg in args))

        return block(*(x if isinstance(x, _Block) else types.float32 for x in (left, right))), build

    @overload(function, strict=False, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        takes_block = isinstance(left, _Block) or isinstance(right, _Block)
        return (lambda left, right: apply(left, right)) if takes_block else None


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


_define(operator.add, lambda code, a, b: code.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda code, a, b: code.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda code, a, b: code.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda code, a, b: code.fdiv(a, b))
# Like Python's own, these two give back their first argument if that is NaN.
_define(min, lambda code, a, b: code.select(code.fcmp_ordered("<", b, a), b, a))
_define(max, lambda code, a, b: code.select(code.fcmp_ordered(">", b, a), b, a))
