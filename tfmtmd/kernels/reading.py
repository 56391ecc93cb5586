"""A BiLSTM with fixed weights, for tagging.

An input's share of the gates depends only on its ids. So each distinct one is multiplied once, into
a table, and a step adds rows of that to the product of the state alone.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmtmd.kernels import integers
from tfmtmd.kernels.compiling import compiled, inlined
from tfmtmd.kernels.gemm import PANEL, SPARE_ROWS, add_product, pack
from tfmtmd.kernels.integers import as_floats, as_states
from tfmtmd.kernels.simd import LANES, aligned, load, prefetch, store
from tfmtmd.kernels.steps import GROUP, Shard, activate, copy, deal, padded_gates, position, rows_at
from tfmtmd.kernels.threads import in_parallel

_POSITIONS_WORTH_A_THREAD = 100


class _Matrix(NamedTuple):
    """Packed weights. Their product with some states is `(states @ panels - zeros) * steps`."""

    panels: np.ndarray
    zeros: np.ndarray
    steps: np.ndarray


class _Direction(NamedTuple):
    bias: np.ndarray
    recurrent: _Matrix
    inputs: list[_Matrix]


class _Product(NamedTuple):
    """Room to multiply a group of rows."""

    floats: np.ndarray  # From -1 to 1.
    states: np.ndarray  # The same, in the numbers that the product takes.
    words: np.ndarray  # The same memory, as the product reads it.
    sums: np.ndarray


class Reader:
    """Packs the weights once, for any number of calls.

    Args:
        weights: Those of `layers.BiLSTM`. They are copied, so they may change afterwards.
        sizes: How many of the features each input gives.
        quantised: Round the weights to 8 bits, and the states and inputs that they multiply to 7.
    """

    def __init__(
        self, weights: Sequence[np.ndarray], sizes: Sequence[int], quantised: bool
    ) -> None:
        self._units, self._quantised = len(weights[1]), quantised
        self._directions = [
            _Direction(
                padded_gates(bias),
                self._pack(recurrent),
                list(map(self._pack, np.split(kernel, np.cumsum(sizes)[:-1]))),
            )
            for kernel, recurrent, bias in (weights[:3], weights[3:])
        ]

    def read(
        self,
        vectors: Sequence[np.ndarray],
        index: np.ndarray,
        lengths: np.ndarray,
        kernel: np.ndarray,
        threads: int,
    ) -> np.ndarray:
        """Returns the states times `kernel`. They themselves never leave the cache.

        Args:
            vectors: For each input, some distinct values of its features.
            index: For each position, the vectors that add up to its features, numbered through all
                inputs. -1 is none. The first column, and no other, names one of the first input.
            lengths: Of the sequences, which lie end to end.
            kernel: `[2 * units, outputs]`.
            threads: How many may share the work.
        """
        units, width = self._units, kernel.shape[1]
        halves = aligned(2, len(index), width + -width % PANEL)
        tables = aligned(2, sum(map(len, vectors)), self._directions[0].bias.size)
        peaks = [np.abs(rows).max(axis=1, initial=1e-30) for rows in vectors]
        scaled = [rows / peak[:, None] for rows, peak in zip(vectors, peaks, strict=True)]
        shards = deal(lengths, threads)

        def fold(number: int, shard: Shard) -> None:
            own, table = self._directions[shard.backwards], tables[int(shard.backwards)]
            bias, top, share = own.bias, 0, (number // 2, len(shards) // 2)
            for rows, peak, matrix in zip(scaled, peaks, own.inputs, strict=True):
                _fold(rows, peak, matrix, bias, self._room(*rows.shape), table[top:], *share)
                bias, top = np.zeros_like(bias), top + len(rows)

        def forward(shard: Shard) -> None:
            own, side = self._directions[shard.backwards], int(shard.backwards)
            emission = pack(kernel[units:] if shard.backwards else kernel[:units])
            room = self._room(len(lengths), units)
            _forward(shard, tables[side], index, own.recurrent, emission, room, halves[side])

        is_long = threads > 1 and len(index) > _POSITIONS_WORTH_A_THREAD
        in_parallel([functools.partial(fold, *each) for each in enumerate(shards)], is_long)
        in_parallel([functools.partial(forward, shard) for shard in shards], is_long)
        return halves[0, :, :width] + halves[1, :, :width]

    def _pack(self, weights: np.ndarray) -> _Matrix:
        weights = padded_gates(weights)
        if not self._quantised:
            return _Matrix(pack(weights), np.zeros_like(weights[:1]), np.ones_like(weights[:1]))
        panels, steps, totals = integers.quantise(weights, PANEL)
        return _Matrix(
            panels, integers.STATE_ZERO * totals[None], steps[None] / integers.STATE_STEPS
        )

    def _room(self, rows: int, depth: int) -> _Product:
        numbers, words, sums = ("i1", "i8", "i4") if self._quantised else ("f4",) * 3
        shape = min(GROUP, rows) + SPARE_ROWS, depth + -depth % LANES
        states, gates = np.zeros(shape, numbers), self._directions[0].bias.size
        return _Product(
            np.zeros(shape, np.float32),
            states,
            states.view(words),
            aligned(shape[0], gates, dtype=sums),
        )


@compiled
def distinct_rows(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns where each distinct row first stands, and for each row the number of its kind."""
    bits = int(np.log2(len(ids) + 1)) + 2
    slots = np.full(1 << bits, -1, np.int32)
    firsts, kinds, count = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32), 0
    for row in range(len(ids)):
        mixed = np.uint64(0)
        for column in range(ids.shape[1]):
            mixed = (mixed + np.uint64(ids[row, column])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(mixed >> np.uint64(64 - bits))
        while slots[slot] >= 0 and _differ(ids, row, firsts[slots[slot]]):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], firsts[count], count = count, row, count + 1
        kinds[row] = slots[slot]
    return firsts[:count], kinds


@inlined
def _differ(ids: np.ndarray, one: int, other: int) -> bool:
    differs = False
    for column in range(ids.shape[1]):
        differs |= ids[one, column] != ids[other, column]
    return differs


@compiled
def _fold(
    vectors: np.ndarray,
    peaks: np.ndarray,
    matrix: _Matrix,
    bias: np.ndarray,
    room: _Product,
    table: np.ndarray,
    share: int,
    shares: int,
) -> None:
    """Writes `bias + peaks * vectors @ matrix` into the table, for one share of its rows."""
    floats, states, words, sums = room
    depth = matrix.panels.size // bias.size
    for turn, first in enumerate(range(share * GROUP, len(vectors), shares * GROUP)):
        rows = min(GROUP, len(vectors) - first)
        for row in range(rows):
            copy(vectors, first + row, 0, floats, row, 0, vectors.shape[1])
            _set_state(states, floats, row)
        sums[:] = 0
        add_product(words, matrix.panels, depth, sums, rows, turn)
        for row in range(rows):
            for j in range(0, bias.size, LANES):
                product = _product_at(sums, row, j, matrix) * peaks[first + row]
                store(table, first + row, j, product + load(bias, 0, j, LANES))


@compiled
def _forward(
    shard: Shard,
    table: np.ndarray,
    index: np.ndarray,
    recurrent: _Matrix,
    emission: np.ndarray,
    room: _Product,
    outputs: np.ndarray,
) -> None:
    """Writes each position's state times the panels `emission` into `outputs`."""
    hidden, states, words, sums = room
    width, size = table.shape[1], outputs.shape[1]
    depth, units = recurrent.panels.size // width, emission.size // size
    cell, emitted = np.empty_like(hidden), np.empty((len(hidden), size), np.float32)
    gates = np.empty((1, width), np.float32)
    for first in range(0, len(shard.lengths), GROUP):
        hidden[:] = cell[:] = 0
        sums[:] = 0
        zeros = load(sums, 0, 0, LANES)
        for row in range(len(states)):
            _set_state(states, hidden, row)
        for step in range(shard.lengths[first]):
            rows = rows_at(shard, first, step)
            add_product(words, recurrent.panels, depth, sums, rows, step)
            for row in range(rows):
                at = position(shard, first + row, step)
                own = index[at, 0]
                for j in range(0, width, LANES):
                    product = _product_at(sums, row, j, recurrent)
                    store(gates, 0, j, product + load(table, own, j, LANES))
                    store(sums, row, j, zeros)
                for column in range(1, index.shape[1]):
                    if index[at, column] >= 0:
                        _add(table, index[at, column], gates)
                if row + 1 < rows:
                    _fetch(table, index, position(shard, first + row + 1, step))
                activate(gates, 0, hidden, cell, row)
                _set_state(states, hidden, row)
            emitted[: rows + SPARE_ROWS] = 0
            add_product(hidden, emission, units, emitted, rows, step)
            for row in range(rows):
                copy(emitted, row, 0, outputs, position(shard, first + row, step), 0, size)


@inlined
def _product_at(sums: np.ndarray, row: int, j: int, matrix: _Matrix) -> Any:
    exact = as_floats(load(sums, row, j, LANES)) - load(matrix.zeros, 0, j, LANES)
    return exact * load(matrix.steps, 0, j, LANES)


@inlined
def _add(table: np.ndarray, row: int, gates: np.ndarray) -> None:
    for j in range(0, gates.shape[1], LANES):
        store(gates, 0, j, load(gates, 0, j, LANES) + load(table, row, j, LANES))


@inlined
def _set_state(state: np.ndarray, hidden: np.ndarray, row: int) -> None:
    for j in range(0, hidden.shape[1], LANES):
        store(state, row, j, as_states(load(hidden, row, j, LANES), state))


@inlined
def _fetch(table: np.ndarray, index: np.ndarray, at: int) -> None:
    for column in range(index.shape[1]):
        if index[at, column] >= 0:
            prefetch(table, index[at, column], table.shape[1], False)
