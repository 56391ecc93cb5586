"""One direction of an LSTM over some sequences, forward and back.

Sequences go longest first, `GROUP` at a time, and each drops out of the product when it ends. A
row of gates holds input, forget, candidate and output, each filled up to a multiple of `LANES`.
"""

from typing import Any, NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled, inlined
from tfmtmd.kernels.gemm import SPARE_ROWS, add_product
from tfmtmd.kernels.simd import LANES, load, prefetch, store

GROUP = 48
"""This many rows of gates and the recurrent weights fit a core's own cache together."""


class Reading(NamedTuple):
    """Which sequences are read, longest first, and which way."""

    starts: np.ndarray
    lengths: np.ndarray
    backwards: bool


class Tape(NamedTuple):
    """A row for each step of each sequence, in the order that they are taken."""

    reads: np.ndarray  # The state before the step, then its inputs.
    gates: np.ndarray  # After their activation.
    cells: np.ndarray  # Before the step.


@compiled
def forward(
    reading: Reading,
    table: np.ndarray,
    index: np.ndarray,
    inputs: np.ndarray,
    panels: np.ndarray,
    tape: Tape,
    record: bool,
    emission: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Writes each position's state into `outputs`, or its product with the panels `emission`.

    The gates at position `n` are `table[index[n]] + [state, inputs[n]] @ panels`. To `record` is to
    keep every step on the tape and write the state; otherwise each step uses the tape's first rows.
    """
    reads, gates, cells = tape
    features, width = inputs.shape[1], cells.shape[1]
    units = panels.size // (4 * width) - features
    height = min(GROUP, len(reading.lengths)) + SPARE_ROWS
    hidden, cell = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    emitted = np.empty((height, outputs.shape[1]), np.float32)
    top = 0
    for first in range(0, len(reading.lengths), GROUP):
        hidden[:] = cell[:] = 0
        for step in range(reading.lengths[first]):
            rows = _rows_at(reading, first, step)
            for row in range(rows):
                at = _position(reading, first + row, step)
                _copy(table, index[at], 0, gates, top + row, 0, 4 * width)
                _copy(hidden, row, 0, reads, top + row, 0, units)
                _copy(inputs, at, 0, reads, top + row, units, features)
                if record:
                    _copy(cell, row, 0, cells, top + row, 0, width)
            add_product(reads[top:], panels, units + features, gates[top:], rows, step)
            for row in range(rows):
                if step + 1 < reading.lengths[first + row]:
                    ahead = _position(reading, first + row, step + 1)
                    prefetch(table, index[ahead], 4 * width, False)
                    prefetch(inputs, ahead, features, False)
                _activate(gates, top + row, hidden, cell, row)
            if not record:
                emitted[: rows + SPARE_ROWS] = 0
                add_product(hidden, emission, units, emitted, rows, step)
            for row in range(rows):
                at = _position(reading, first + row, step)
                if record:
                    _copy(hidden, row, 0, outputs, at, units * reading.backwards, units)
                else:
                    _copy(emitted, row, 0, outputs, at, 0, outputs.shape[1])
            top += rows * record


@compiled
def backward(
    reading: Reading,
    tape: Tape,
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
    top = reading.lengths.sum()
    for first in range((len(reading.lengths) - 1) // GROUP * GROUP, -1, -GROUP):
        begun = 0
        for step in range(reading.lengths[first] - 1, -1, -1):
            rows = _rows_at(reading, first, step)
            top -= rows
            d_reads[begun:rows] = d_cell[begun:rows] = 0
            begun = rows
            for row in range(rows):
                at = _position(reading, first + row, step)
                _copy(d_states, at, units * reading.backwards, d_output, 0, 0, units)
                _copy(zeros, 0, 0, d_reads, row, units, width - units)
                _differentiate(tape, d_gates, top + row, d_output, d_reads, d_cell, row)
                _copy(zeros, 0, 0, d_reads, row, 0, d_reads.shape[1])
            add_product(d_gates[top:], transposed, 4 * width, d_reads, rows, step)
            for row in range(rows):
                at = _position(reading, first + row, step)
                _copy(d_reads, row, units, d_inputs, at, 0, features)


@inlined
def _activate(gates: np.ndarray, at: int, hidden: np.ndarray, cell: np.ndarray, row: int) -> None:
    width = cell.shape[1]
    for gate in range(4):
        # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2
        scale, shift = (1.0, 0.0) if gate == 2 else (0.5, 0.5)
        for j in range(gate * width, (gate + 1) * width, LANES):
            store(gates, at, j, _tanh(load(gates, at, j, LANES) * scale) * scale + shift)
    for j in range(0, width, LANES):
        i, f, g, o = _gates(gates, at, j, width)
        updated = f * load(cell, row, j, LANES) + i * g
        store(cell, row, j, updated)
        store(hidden, row, j, o * _tanh(updated))


@inlined
def _differentiate(
    tape: Tape,
    d_gates: np.ndarray,
    at: int,
    d_output: np.ndarray,
    d_state: np.ndarray,
    d_cell: np.ndarray,
    row: int,
) -> None:
    width = d_cell.shape[1]
    for j in range(0, width, LANES):
        i, f, g, o = _gates(tape.gates, at, j, width)
        before = load(tape.cells, at, j, LANES)
        squashed = _tanh(f * before + i * g)
        d_hidden = load(d_state, row, j, LANES) + load(d_output, 0, j, LANES)
        d_updated = load(d_cell, row, j, LANES) + d_hidden * o * (1 - squashed * squashed)
        store(d_gates, at, j, d_updated * g * i * (1 - i))
        store(d_gates, at, j + width, d_updated * before * f * (1 - f))
        store(d_gates, at, j + 2 * width, d_updated * i * (1 - g * g))
        store(d_gates, at, j + 3 * width, d_hidden * squashed * o * (1 - o))
        store(d_cell, row, j, d_updated * f)


@inlined
def _gates(gates: np.ndarray, at: int, j: int, width: int) -> tuple[Any, Any, Any, Any]:
    return (
        load(gates, at, j, LANES),
        load(gates, at, j + width, LANES),
        load(gates, at, j + 2 * width, LANES),
        load(gates, at, j + 3 * width, LANES),
    )


@inlined
def _tanh(x: Any) -> Any:
    """A ratio of polynomials fitted on [-9, 9], where it errs by less than float32 rounds."""
    x = max(min(x, 9), -9)
    s = x * x
    odd = (((1.341908551e-8 * s + 2.066074122e-5) * s + 3.498964741e-3) * s + 0.1338395398) * s + 1
    even = (((7.804431135e-7 * s + 3.290986899e-4) * s + 2.589008746e-2) * s + 0.4671727546) * s + 1
    return x * odd / even


@inlined
def _rows_at(reading: Reading, first: int, step: int) -> int:
    """Returns how many sequences of the group that begins at `first` have that step."""
    rows = min(GROUP, len(reading.lengths) - first)
    while reading.lengths[first + rows - 1] <= step:
        rows -= 1
    return rows


@inlined
def _position(reading: Reading, sequence: int, step: int) -> int:
    start = reading.starts[sequence]
    return start + reading.lengths[sequence] - 1 - step if reading.backwards else start + step


@inlined
def _copy(
    source: np.ndarray, row: int, start: int, target: np.ndarray, to_row: int, to: int, count: int
) -> None:
    """Does `target[to_row, to:][:count] = source[row, start:][:count]`, without making views."""
    if count < LANES:
        for j in range(count):
            store(target, to_row, to + j, load(source, row, start + j, 1))
        return
    for j in range(0, count - LANES, LANES):
        store(target, to_row, to + j, load(source, row, start + j, LANES))
    last = count - LANES
    store(target, to_row, to + last, load(source, row, start + last, LANES))
