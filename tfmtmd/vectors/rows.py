"""Whole rows of a matrix as values in compiled code, held in vector registers.

Numba's own loops would test lengths and overlap before each product, which for 50 dimensions costs
more than the product. Here a row's width is part of its type, so `a + scale * b` and `dot(a, b)`
become straight runs of vector instructions. LLVM fits them to whatever processor it runs on.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
"""Floats in a block. A row is a whole number of blocks."""

Width = tuple[int, ...]
"""An entry for each block of a row: Numba compiles a function anew for each length of a tuple."""

_CACHE_LINE = 64
_BLOCK = ir.VectorType(ir.FloatType(), LANES)
_BLOCK_BYTES = 4 * LANES
_INT = ir.IntType(32)
# Lets LLVM fuse a product with a sum, and add up lanes in any order.
_FREELY = ("contract", "reassoc")


def padded(matrix: np.ndarray) -> np.ndarray:
    """Returns a copy that `load` and `store` can use: aligned, and filled up with zeros."""
    height, dim = matrix.shape
    size = height * (dim + -dim % LANES)
    memory = np.zeros(size + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    table = memory[start : start + size].reshape(height, -1)
    table[:, :dim] = matrix
    return table


def width_of(table: np.ndarray) -> Width:
    return (0,) * (table.shape[1] // LANES)


class _Row(types.Type):
    def __init__(self, blocks: int) -> None:
        self.blocks = blocks
        super().__init__(f"Row{blocks}")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_BLOCK, row.blocks))


@intrinsic
def load(_: Any, table: Any, index: Any, width: Any) -> Any:
    """Returns row `index` of a `padded` table."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _places(context, builder, table, args, len(width))
        return _join(builder, (builder.load(place, align=_BLOCK_BYTES) for place in places))

    return _Row(len(width))(table, types.intp, width), build


@intrinsic
def store(_: Any, table: Any, index: Any, row: Any) -> Any:
    """Writes row `index` of a `padded` table."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = _places(context, builder, table, args, row.blocks)
        for place, block in zip(places, _split(builder, args[2]), strict=True):
            builder.store(block, place, align=_BLOCK_BYTES)

    return types.none(table, types.intp, row), build


@intrinsic
def prefetch(_: Any, table: Any, index: Any, width: Any) -> Any:
    """Starts to bring a row into the cache, to be written soon."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for_writing, keep_close, as_data = _INT(1), _INT(3), _INT(1)
        places = _places(context, builder, table, args, len(width))
        for place in [*places[: -1 : _CACHE_LINE // _BLOCK_BYTES], places[-1]]:
            arguments = [place, for_writing, keep_close, as_data]
            builder.call(_declare(builder, "llvm.prefetch.p0", ir.VoidType(), arguments), arguments)

    return types.none(table, types.intp, width), build


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        products = _blockwise(builder, builder.fmul, *args)
        lanes = functools.reduce(functools.partial(builder.fadd, flags=_FREELY), products)
        arguments = [ir.FloatType()(-0.0), lanes]
        add_up = _declare(
            builder, f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType(), arguments
        )
        return builder.call(add_up, arguments, fastmath=_FREELY)

    return types.float32(left, right), build


@intrinsic
def _add(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _join(builder, _blockwise(builder, builder.fadd, *args))

    return left(left, right), build


@intrinsic
def _scale(_: Any, scale: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_BLOCK(None), args[0], _INT(0))
        every = builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
        scales = _join(builder, [every] * row.blocks)
        return _join(builder, _blockwise(builder, builder.fmul, scales, args[1]))

    return row(types.float32, row), build


@overload(operator.add, strict=False)
def _row_plus_row(left: Any, right: Any) -> Any:
    return (lambda left, right: _add(left, right)) if isinstance(left, _Row) else None


@overload(operator.mul, strict=False)
def _number_times_row(left: Any, right: Any) -> Any:
    return (lambda left, right: _scale(left, right)) if isinstance(right, _Row) else None


def _places(context: Any, builder: Any, table: Any, args: Any, blocks: int) -> list[Any]:
    """Returns a pointer to each block of row `args[1]` of the table `args[0]`."""
    data = context.make_array(table)(context, builder, args[0]).data
    row = builder.bitcast(data, ir.ArrayType(_BLOCK, blocks).as_pointer())
    return [builder.gep(row, [args[1], _INT(block)], inbounds=True) for block in range(blocks)]


def _blockwise(builder: Any, operation: Callable[..., Any], left: Any, right: Any) -> list[Any]:
    pairs = zip(_split(builder, left), _split(builder, right), strict=True)
    return [operation(*pair, flags=_FREELY) for pair in pairs]


def _split(builder: Any, row: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, row)


def _join(builder: Any, blocks: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(blocks))


def _declare(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return cgutils.get_or_insert_function(builder.module, signature, name)
