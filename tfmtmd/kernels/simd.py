"""SIMD values for compiled code: runs of numbers that are held in vector registers.

Numba's own loops test lengths and overlap before each pass, which for 50 dimensions costs more than
the arithmetic, and keep no sum in a register from one pass to the next. A `Block` has its length
in its type, so arithmetic on blocks and numbers becomes straight vector instructions. LLVM fits
them to whatever processor it runs on.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

from tfmtmd.kernels.compiling import has_feature

LANES = 16 if has_feature("avx512f") else 8
"""Floats in a register of this processor, or in two of NEON's."""

ROW_LANES = 8
"""A `padded` row is a whole number of these on any processor, since checkpoints hold such rows."""

Width = tuple[int, ...]
"""An entry for every `ROW_LANES` floats of a row: Numba compiles anew for each tuple's length."""

_CACHE_LINE = 64
_INT = ir.IntType(32)
_FUSE = ("contract",)
_ANY_ORDER = ("contract", "reassoc")


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Returns an empty array that starts a cache line, which TensorFlow takes uncopied."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(shape)


def padded(matrix: np.ndarray) -> np.ndarray:
    """Returns an aligned copy, padded with zeros so that `load` can take whole rows."""
    height, dim = matrix.shape
    table = aligned(height, dim + -dim % ROW_LANES)
    table[:, :dim], table[:, dim:] = matrix, 0
    return table


def width_of(table: np.ndarray) -> Width:
    return (0,) * (table.shape[1] // ROW_LANES)


class Block(types.Type):
    """`count` LLVM vectors of `lanes` floats, or of integers where `kind` is one."""

    def __init__(self, lanes: int, count: int, kind: Any = types.float32) -> None:
        number = ir.FloatType() if kind == types.float32 else ir.IntType(kind.bitwidth)
        self.layout = ir.ArrayType(ir.VectorType(number, lanes), count)
        super().__init__(f"Block{count}x{lanes}x{kind}")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, block.layout)


@intrinsic(prefer_literal=True)
def load(_: Any, table: Any, row: Any, column: Any, size: Any) -> Any:
    """Returns the numbers from `table[row, column]` on. `size` is a constant, or a `Width`."""
    is_width = isinstance(size, types.BaseTuple)
    lanes, count = (ROW_LANES, len(size)) if is_width else (size.literal_value, 1)
    block = Block(lanes, count, table.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = places(context, builder, table, args, block)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in pointers])

    return block(table, types.intp, types.intp, size), build


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, block: Any) -> Any:
    """Writes a block into a row, from `column` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = places(context, builder, table, args, block)
        for place, vector in zip(pointers, vectors(builder, args[3], block), strict=True):
            builder.store(vector, place, align=1)

    return types.none(table, types.intp, types.intp, block), build


@intrinsic(prefer_literal=True)
def prefetch(_: Any, table: Any, row: Any, size: Any, for_writing: Any) -> Any:
    """Starts to bring a row's first `size` floats near: to write, into L1; to read, into L2."""
    writes = int(for_writing.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array, row, size, _ = args
        hints = _INT(writes), _INT(2 + writes), _INT(1)  # Access, locality, data cache.
        start, step = size.type(0), size.type(_CACHE_LINE // 4)
        with cgutils.for_range_slice(builder, start, size, step) as (column, _):
            (place,) = places(context, builder, table, (array, row, column), Block(1, 1))
            call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *hints)

    return types.none(table, types.intp, types.intp, for_writing), build


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        multiply = functools.partial(builder.fmul, flags=_ANY_ORDER)
        products = list(map(multiply, *(vectors(builder, arg, left) for arg in args)))
        sums = functools.reduce(functools.partial(builder.fadd, flags=_ANY_ORDER), products)
        name = f"llvm.vector.reduce.fadd.v{sums.type.count}f32"
        return call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), sums, fastmath=_ANY_ORDER)

    return types.float32(left, right), build


def places(context: Any, builder: Any, table: Any, args: Any, block: Block) -> list[Any]:
    """Returns a pointer to each vector of the block at `args`: an array, a row and a column."""
    array = context.make_array(table)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, table, array, args[1:3])
    first = builder.bitcast(first, block.layout.element.as_pointer())
    return [builder.gep(first, [_INT(n)], inbounds=True) for n in range(block.layout.count)]


def vectors(builder: Any, value: Any, block: Block) -> list[Any]:
    """Takes a block apart, or broadcasts a number to the shape of one."""
    if value.type == block.layout:
        return cgutils.unpack_tuple(builder, value)
    vector = block.layout.element
    first = builder.insert_element(vector(None), value, _INT(0))
    every = builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))
    return [every] * block.layout.count


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Lets a function of two numbers take a block for either, lane by lane."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        block = left if isinstance(left, Block) else right

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(*(vectors(builder, arg, block) for arg in args), strict=True)
            return cgutils.pack_array(builder, [emit(builder, *pair) for pair in pairs])

        return block(*(x if isinstance(x, Block) else types.float32 for x in (left, right))), build

    @overload(function, strict=False, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        takes_block = isinstance(left, Block) or isinstance(right, Block)
        return (lambda left, right: apply(left, right)) if takes_block else None


_define(operator.add, lambda code, a, b: code.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda code, a, b: code.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda code, a, b: code.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda code, a, b: code.fdiv(a, b))
# Like Python's own, these two give back their first argument if that is NaN.
_define(min, lambda code, a, b: code.select(code.fcmp_ordered("<", b, a), b, a))
_define(max, lambda code, a, b: code.select(code.fcmp_ordered(">", b, a), b, a))
