"""Products of states and 8-bit weights, by the best instruction that the processor has for them.

A state is a byte from 1 to 127, which is the same number signed or unsigned. An instruction
multiplies the four bytes of a 32-bit word by those of another and adds up, so matrices are held as
pairs of such words. No sum saturates, and all instructions give the same result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tfmtmd.kernels.compiling import has_feature
from tfmtmd.kernels.simd import Block, aligned, call, places, vectors

STATE_STEPS, STATE_ZERO = 63, 64
"""A state of `x` is the byte `STATE_ZERO + STATE_STEPS * x`."""
PER_PAIR = 8

_LARGEST = 127
_LARGEST_SUM = (2**15 - 1) // _LARGEST - 2  # Of four weights, before they are rounded.
_WORD = ir.IntType(32)


class Instruction(NamedTuple):
    """One way to multiply words.

    Attributes:
        name: LLVM's; empty for plain arithmetic.
        lanes: How many words it takes at once.
        bits: The size of the integers that LLVM declares its operands as.
        widening: If it gives sums of 16 bits, the instruction that adds those up.
    """

    name: str
    lanes: int
    bits: int = 8
    widening: str = ""


BY_FEATURE = {
    "avx512vnni": Instruction("x86.avx512.vpdpbusd.512", 16, bits=32),
    "avxvnni": Instruction("x86.avx512.vpdpbusd.256", 8, bits=32),
    "avx512bw": Instruction("x86.avx512.pmaddubs.w.512", 16, widening="x86.avx512.pmaddw.d.512"),
    "avx2": Instruction("x86.avx2.pmadd.ub.sw", 8, widening="x86.avx2.pmadd.wd"),
    "dotprod": Instruction("aarch64.neon.sdot.v4i32.v16i8", 4),
}
INSTRUCTION = next((x for name, x in BY_FEATURE.items() if has_feature(name)), Instruction("", 4))


def quantise(matrix: np.ndarray, panel: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rounds each column to multiples of a step of its own. The columns fill whole panels.

    Returns:
        The multiples as `gemm.pack` would lay them out, where a row has the first words of its
        pairs and then the second; the steps; and the sum of each column's multiples.
    """
    matrix = np.pad(matrix, [(0, -len(matrix) % PER_PAIR), (0, 0)])
    # Two neighbours in each word of a pair share a sum of 16 bits.
    sharing = matrix.reshape(-1, 2, 2, 2, matrix.shape[1])
    sums = (np.maximum(side, 0).sum(axis=(1, 3)).max(axis=(0, 1)) for side in (sharing, -sharing))
    steps = np.maximum(np.abs(matrix).max(axis=0) / _LARGEST, np.maximum(*sums) / _LARGEST_SUM)
    multiples = np.rint(matrix / np.where(steps, steps, 1))
    words = multiples.reshape(-1, 2, 4, matrix.shape[1] // panel, panel).transpose(3, 0, 1, 4, 2)
    panels = aligned(words.size // (PER_PAIR * panel), panel, dtype=np.int64)
    panels.view(np.int8).reshape(words.shape)[:] = words
    return panels, steps, multiples.sum(axis=0)


def multiply_add(sums: Any, left: np.ndarray, row: int, column: int, right: Any) -> Any:
    """In compiled code: `sums + left[row, column] * right`, for floats or pairs of words."""
    raise NotImplementedError


@overload(multiply_add, strict=False, jit_options={"forceinline": True})
def _multiply_add(sums: Any, left: Any, row: Any, column: Any, right: Any) -> Any:
    def floats(sums: Any, left: Any, row: Any, column: Any, right: Any) -> Any:
        # Unsigned indices spare Numba's test for negative ones.
        return sums + left[np.uintp(row), np.uintp(column)] * right

    def words(sums: Any, left: Any, row: Any, column: Any, right: Any) -> Any:
        return _multiply_words(left, row, column, right, sums)

    return floats if left.dtype == types.float32 else words


@intrinsic
def _multiply_words(_: Any, left: Any, row: Any, column: Any, right: Any, sums: Any) -> Any:
    count, lanes = sums.layout.element.count, INSTRUCTION.lanes

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        [weights], [totals] = vectors(builder, args[3], right), vectors(builder, args[4], sums)
        weights = builder.bitcast(weights, ir.VectorType(_WORD, 2 * count))
        # Read a word at a time, each is spread over the lanes on its way from memory.
        pair = places(context, builder, left, args, Block(1, 2, types.int32))
        states, parts = [_take(builder, builder.load(word), [0] * lanes) for word in pair], []
        for first in range(0, count, lanes):
            own = [_take(builder, weights, range(at, at + lanes)) for at in (first, count + first)]
            before = _take(builder, totals, range(first, first + lanes))
            parts.append(emit(builder, INSTRUCTION, before, states, own))
        while len(parts) > 1:
            both, halves = range(2 * parts[0].type.count), zip(parts[::2], parts[1::2], strict=True)
            parts = [_take(builder, low, both, high) for low, high in halves]
        return cgutils.pack_array(builder, parts)

    return sums(left, types.intp, types.intp, right, sums), build


def emit(builder: Any, instruction: Instruction, sums: Any, states: Any, weights: Any) -> Any:
    """Adds the products of two vectors of states and two of weights, all as wide as `sums`."""
    name, lanes, bits, widening = instruction
    narrow = ir.VectorType(ir.IntType(bits), lanes * 32 // bits)
    pairs = [
        [builder.bitcast(x, narrow) for x in pair] for pair in zip(states, weights, strict=True)
    ]
    if widening:
        halves = ir.VectorType(ir.IntType(16), 2 * lanes)
        both = builder.add(*(call(builder, f"llvm.{name}", halves, *pair) for pair in pairs))
        ones = halves([1] * halves.count)
        return builder.add(sums, call(builder, f"llvm.{widening}", sums.type, both, ones))
    for pair in pairs:
        if name:
            sums = call(builder, f"llvm.{name}", sums.type, sums, *pair)
            continue
        products = builder.mul(*(builder.sext(x, ir.VectorType(_WORD, 4 * lanes)) for x in pair))
        for first in range(4):
            sums = builder.add(sums, _take(builder, products, range(first, 4 * lanes, 4)))
    return sums


def _take(builder: Any, vector: Any, lanes: Sequence[int], more: Any = None) -> Any:
    chosen = ir.VectorType(_WORD, len(lanes))(list(lanes))
    return builder.shuffle_vector(vector, more or vector, chosen)


@intrinsic
def as_floats(_: Any, block: Any) -> Any:
    """Converts a block of sums, unless it has floats already."""
    result = Block(block.layout.element.count, 1)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if block == result:
            return args[0]
        (vector,) = vectors(builder, args[0], block)
        return cgutils.pack_array(builder, [builder.sitofp(vector, result.layout.element)])

    return result(block), build


@intrinsic
def as_states(_: Any, block: Any, table: Any) -> Any:
    """Converts floats from -1 to 1 into states, unless `table` holds floats."""
    lanes = block.layout.element.count
    result = Block(lanes, 1, table.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if block == result:
            return args[0]
        (vector,), words = vectors(builder, args[0], block), ir.VectorType(_WORD, lanes)
        # Adding 1.5 * 2**23 rounds to an integer, and leaves that in the float's lowest bits.
        scaled = builder.fmul(vector, vector.type([STATE_STEPS] * lanes))
        shifted = builder.fadd(scaled, vector.type([1.5 * 2**23 + STATE_ZERO] * lanes))
        narrow = builder.trunc(builder.bitcast(shifted, words), result.layout.element)
        return cgutils.pack_array(builder, [narrow])

    return result(block, table), build
