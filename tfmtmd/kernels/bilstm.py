"""A BiLSTM's states and gradients, for training.

`weights` are those of `layers.BiLSTM`: kernel, recurrent kernel and bias, for each direction.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled, inlined
from tfmtmd.kernels.gemm import SPARE_ROWS, add_product, outer_sum, pack
from tfmtmd.kernels.simd import LANES, aligned, load, prefetch, store
from tfmtmd.kernels.steps import (
    GROUP,
    Shard,
    activate,
    copy,
    deal,
    gates_at,
    gates_width,
    padded_gates,
    position,
    rows_at,
    tanh,
)
from tfmtmd.kernels.threads import in_parallel

Arrays = Sequence[np.ndarray]


class _Tape(NamedTuple):
    """A row for each step of each sequence, in the order that they are taken."""

    reads: np.ndarray  # The state before the step, then its inputs.
    gates: np.ndarray  # After their activation.
    cells: np.ndarray  # Before the step.


def record(
    weights: Arrays, inputs: np.ndarray, lengths: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Returns the states for `inputs`, then the arrays that `differentiate` needs."""
    units, shards = len(weights[1]), deal(lengths, threads)
    states = aligned(len(inputs), 2 * units)
    whole = _tape(2 * len(inputs) + SPARE_ROWS * len(shards), units, inputs.shape[1])

    def forward(shard: Shard, tape: _Tape) -> None:
        kernel, recurrent, bias = _of_direction(weights, shard)
        panels = pack(padded_gates(recurrent, kernel))
        _forward(shard, padded_gates(bias), inputs, panels, tape, states)

    in_parallel(
        [functools.partial(forward, *pair) for pair in _split_tape(whole, shards)], threads > 1
    )
    return [states, *whole]


def differentiate(
    weights: Arrays, recorded: Arrays, d_states: np.ndarray, lengths: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Returns the gradient of the inputs, then of each weight."""
    (features, _), units = weights[0].shape, len(weights[1])
    d_inputs = np.empty((2, len(d_states), features), np.float32)

    def backward(shard: Shard, tape: _Tape) -> np.ndarray:
        kernel, recurrent, _ = _of_direction(weights, shard)
        transposed = pack(padded_gates(recurrent, kernel).T, at_least=tape.cells.shape[1])
        d_gates = aligned(*tape.gates.shape)
        d_gates[-SPARE_ROWS:] = 0
        its_d_inputs = d_inputs[int(shard.backwards)]
        _backward(shard, tape, transposed, d_states, d_gates, its_d_inputs)
        sums = outer_sum(tape.reads, d_gates[:-SPARE_ROWS], units + features + 1)
        return sums.reshape(len(sums), 4, -1)[:, :, :units].reshape(len(sums), -1)

    shards = deal(lengths, threads)
    jobs = [functools.partial(backward, *pair) for pair in _split_tape(_Tape(*recorded), shards)]
    parts = in_parallel(jobs, threads > 1)
    gradients = [d_inputs[0] + d_inputs[1]]
    for total in (functools.reduce(np.add, parts[side::2]) for side in range(2)):
        gradients += [total[units:-1], total[:units], total[-1]]
    return gradients


def _tape(rows: int, units: int, features: int) -> _Tape:
    """The reads are followed by a 1, whose weight is the bias, and room for a tile to overshoot."""
    reads = aligned(rows + SPARE_ROWS, units + features + 1 + SPARE_ROWS)
    reads[:, units + features :] = 1
    width = gates_width(units)
    return _Tape(reads, aligned(len(reads), width), aligned(len(reads), width // 4))


def _split_tape(tape: _Tape, shards: Sequence[Shard]) -> list[tuple[Shard, _Tape]]:
    """Gives each shard its own rows of the tape."""
    parts, top = [], 0
    for shard in shards:
        end = top + shard.lengths.sum() + SPARE_ROWS
        parts.append((shard, _Tape(*(part[top:end] for part in tape))))
        top = end
    return parts


def _of_direction(weights: Arrays, shard: Shard) -> Arrays:
    return weights[3:] if shard.backwards else weights[:3]


@compiled
def _forward(
    shard: Shard,
    bias: np.ndarray,
    inputs: np.ndarray,
    panels: np.ndarray,
    tape: _Tape,
    states: np.ndarray,
) -> None:
    """Fills the tape and the shard's states. The gates are `bias + [state, inputs] @ panels`."""
    reads, gates, cells = tape
    units, features, width = states.shape[1] // 2, inputs.shape[1], cells.shape[1]
    hidden, cell = np.empty((GROUP, width), np.float32), np.empty((GROUP, width), np.float32)
    top = 0
    for first in range(0, len(shard.lengths), GROUP):
        hidden[:] = cell[:] = 0
        for step in range(shard.lengths[first]):
            rows = rows_at(shard, first, step)
            for row in range(rows):
                at = position(shard, first + row, step)
                copy(bias, 0, 0, gates, top + row, 0, 4 * width)
                copy(hidden, row, 0, reads, top + row, 0, units)
                copy(inputs, at, 0, reads, top + row, units, features)
                copy(cell, row, 0, cells, top + row, 0, width)
            add_product(reads[top:], panels, units + features, gates[top:], rows, step)
            for row in range(rows):
                if step + 1 < shard.lengths[first + row]:
                    prefetch(inputs, position(shard, first + row, step + 1), features, False)
                activate(gates, top + row, hidden, cell, row)
                at = position(shard, first + row, step)
                copy(hidden, row, 0, states, at, units * shard.backwards, units)
            top += rows


@compiled
def _backward(
    shard: Shard,
    tape: _Tape,
    transposed: np.ndarray,
    d_states: np.ndarray,
    d_gates: np.ndarray,
    d_inputs: np.ndarray,
) -> None:
    """Writes the gradients of the inputs, and of the gates on the tape before their activation."""
    units, features, width = d_states.shape[1] // 2, d_inputs.shape[1], tape.cells.shape[1]
    # Past `units`, a row of `d_reads` is cleared before it is read as the state's gradient.
    d_reads = np.empty((GROUP + SPARE_ROWS, transposed.size // (4 * width)), np.float32)
    d_cell, d_output = np.empty((GROUP, width), np.float32), np.zeros((1, width), np.float32)
    zeros = np.zeros((1, d_reads.shape[1]), np.float32)
    top = shard.lengths.sum()
    for first in range((len(shard.lengths) - 1) // GROUP * GROUP, -1, -GROUP):
        begun = 0
        for step in range(shard.lengths[first] - 1, -1, -1):
            rows = rows_at(shard, first, step)
            top -= rows
            d_reads[begun:rows] = d_cell[begun:rows] = 0
            begun = rows
            for row in range(rows):
                at = position(shard, first + row, step)
                copy(d_states, at, units * shard.backwards, d_output, 0, 0, units)
                copy(zeros, 0, 0, d_reads, row, units, width - units)
                _differentiate(tape, d_gates, top + row, d_output, d_reads, d_cell, row)
                copy(zeros, 0, 0, d_reads, row, 0, d_reads.shape[1])
            add_product(d_gates[top:], transposed, 4 * width, d_reads, rows, step)
            for row in range(rows):
                at = position(shard, first + row, step)
                copy(d_reads, row, units, d_inputs, at, 0, features)


@inlined
def _differentiate(
    tape: _Tape,
    d_gates: np.ndarray,
    at: int,
    d_output: np.ndarray,
    d_state: np.ndarray,
    d_cell: np.ndarray,
    row: int,
) -> None:
    width = d_cell.shape[1]
    for j in range(0, width, LANES):
        i, f, g, o = gates_at(tape.gates, at, j, width)
        before = load(tape.cells, at, j, LANES)
        squashed = tanh(f * before + i * g)
        d_hidden = load(d_state, row, j, LANES) + load(d_output, 0, j, LANES)
        d_updated = load(d_cell, row, j, LANES) + d_hidden * o * (1 - squashed * squashed)
        store(d_gates, at, j, d_updated * g * i * (1 - i))
        store(d_gates, at, j + width, d_updated * before * f * (1 - f))
        store(d_gates, at, j + 2 * width, d_updated * i * (1 - g * g))
        store(d_gates, at, j + 3 * width, d_hidden * squashed * o * (1 - o))
        store(d_cell, row, j, d_updated * f)
