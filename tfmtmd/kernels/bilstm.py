"""A BiLSTM's states and gradients. Each direction of each shard of the sequences has a thread.

`weights` are those of `layers.BiLSTM`: kernel, recurrent kernel and bias, for each direction.
Sequences go longest first, `_GROUP` at a time, and each drops out of the product when it ends. A
row of gates holds input, forget, candidate and output, each padded to a multiple of `LANES`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled, inlined
from tfmtmd.kernels.gemm import PANEL, SPARE_ROWS, add_product, outer_sum, pack
from tfmtmd.kernels.simd import LANES, aligned, load, prefetch, store
from tfmtmd.kernels.threads import in_parallel

Arrays = Sequence[np.ndarray]

# A thread with fewer sequences than this spends more on its copy of the weights than it saves.
_SEQUENCES_PER_THREAD = 6
_POSITIONS_WORTH_A_THREAD = 100

_GROUP = 48
"""This many rows of gates and the recurrent weights fit a core's own cache together."""


class _Shard(NamedTuple):
    """Which sequences are read, longest first, and which way."""

    starts: np.ndarray
    lengths: np.ndarray
    backwards: bool


class _Tape(NamedTuple):
    """A row for each step of each sequence, in the order that they are taken."""

    reads: np.ndarray  # The state before the step, then its inputs.
    gates: np.ndarray  # After their activation.
    cells: np.ndarray  # Before the step.


class Reader:
    """Fixed weights, packed once for any number of calls.

    Args:
        weights: Copied, so they may change afterwards.
        depth: How many of the first features come from a table; see `read`.
    """

    def __init__(self, weights: Arrays, depth: int) -> None:
        self._units = len(weights[1])
        self._directions = [
            (
                _padded(bias),
                pack(_padded(kernel[:depth])),
                pack(_padded(recurrent, kernel[depth:])),
            )
            for kernel, recurrent, bias in (weights[:3], weights[3:])
        ]

    def read(
        self,
        shared: np.ndarray,
        index: np.ndarray,
        inputs: np.ndarray,
        lengths: np.ndarray,
        kernel: np.ndarray,
        threads: int,
    ) -> np.ndarray:
        """Returns the states times `kernel`. They themselves never leave the cache.

        The features at position `n` are `shared[index[n]]`, then `inputs[n]`. The former are
        multiplied by their weights once, however many positions have them.
        """
        units, width = self._units, kernel.shape[1]
        halves = aligned(2, len(index), width + -width % PANEL)
        vectors = np.zeros((len(shared) + SPARE_ROWS, shared.shape[1]), np.float32)
        vectors[: len(shared)] = shared

        def forward(shard: _Shard) -> None:
            bias, for_shared, for_rest = self._directions[shard.backwards]
            table = aligned(len(vectors), bias.size)
            table[:] = bias
            add_product(vectors, for_shared, shared.shape[1], table, len(shared), 0)
            tape = _tape(min(_GROUP, len(lengths)), units, inputs.shape[1])
            emission = pack(kernel[units:] if shard.backwards else kernel[:units])
            outputs = halves[int(shard.backwards)]
            _forward(shard, table, index, inputs, for_rest, tape, False, emission, outputs)

        jobs = [functools.partial(forward, shard) for shard in _shards(lengths, threads)]
        in_parallel(jobs, worth_it=threads > 1 and len(index) > _POSITIONS_WORTH_A_THREAD)
        return halves[0, :, :width] + halves[1, :, :width]


def record(
    weights: Arrays, inputs: np.ndarray, lengths: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Returns the states for `inputs`, then the arrays that `differentiate` needs."""
    units, shards = len(weights[1]), _shards(lengths, threads)
    states = aligned(len(inputs), 2 * units)
    whole = _tape(2 * len(inputs) + SPARE_ROWS * len(shards), units, inputs.shape[1])
    index = np.zeros(len(inputs), np.intp)

    def forward(shard: _Shard, tape: _Tape) -> None:
        kernel, recurrent, bias = _of_direction(weights, shard)
        panels = pack(_padded(recurrent, kernel))
        _forward(shard, _padded(bias), index, inputs, panels, tape, True, panels[:0], states)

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

    def backward(shard: _Shard, tape: _Tape) -> np.ndarray:
        kernel, recurrent, _ = _of_direction(weights, shard)
        transposed = pack(_padded(recurrent, kernel).T, at_least=tape.cells.shape[1])
        d_gates = aligned(*tape.gates.shape)
        d_gates[-SPARE_ROWS:] = 0
        its_d_inputs = d_inputs[int(shard.backwards)]
        _backward(shard, tape, transposed, d_states, d_gates, its_d_inputs)
        sums = outer_sum(tape.reads, d_gates[:-SPARE_ROWS], units + features + 1)
        return sums.reshape(len(sums), 4, -1)[:, :, :units].reshape(len(sums), -1)

    shards = _shards(lengths, threads)
    jobs = [functools.partial(backward, *pair) for pair in _split_tape(_Tape(*recorded), shards)]
    parts = in_parallel(jobs, threads > 1)
    gradients = [d_inputs[0] + d_inputs[1]]
    for total in (functools.reduce(np.add, parts[side::2]) for side in range(2)):
        gradients += [total[units:-1], total[:units], total[-1]]
    return gradients


def _shards(lengths: np.ndarray, threads: int) -> list[_Shard]:
    """Deals the sequences out, so that each shard has about as many positions."""
    lengths = lengths.astype(np.int64)
    starts, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
    count = max(min(threads // 2, len(lengths) // _SEQUENCES_PER_THREAD), 1)
    return [
        _Shard(starts[order[first::count]], lengths[order[first::count]], backwards)
        for first in range(count)
        for backwards in (False, True)
    ]


def _tape(rows: int, units: int, features: int) -> _Tape:
    """The reads are followed by a 1, whose weight is the bias, and room for a tile to overshoot."""
    reads = aligned(rows + SPARE_ROWS, units + features + 1 + SPARE_ROWS)
    reads[:, units + features :] = 1
    width = _gates_width(units)
    return _Tape(reads, aligned(len(reads), width), aligned(len(reads), width // 4))


def _split_tape(tape: _Tape, shards: Sequence[_Shard]) -> list[tuple[_Shard, _Tape]]:
    """Gives each shard its own rows of the tape."""
    parts, top = [], 0
    for shard in shards:
        end = top + shard.lengths.sum() + SPARE_ROWS
        parts.append((shard, _Tape(*(part[top:end] for part in tape))))
        top = end
    return parts


def _of_direction(weights: Arrays, shard: _Shard) -> Arrays:
    return weights[3:] if shard.backwards else weights[:3]


def _gates_width(units: int) -> int:
    return 4 * (units + -units % LANES)


def _padded(*matrices: np.ndarray) -> np.ndarray:
    """Stacks rows of weights, and pads each gate with zeros."""
    units = matrices[0].shape[-1] // 4
    by_gate = [matrix.reshape(-1, 4, units) for matrix in matrices]
    padded = np.zeros((sum(map(len, by_gate)), 4, _gates_width(units) // 4), np.float32)
    np.concatenate(by_gate, out=padded[:, :, :units])
    return padded.reshape(len(padded), 4 * padded.shape[2])


@compiled
def _forward(
    shard: _Shard,
    table: np.ndarray,
    index: np.ndarray,
    inputs: np.ndarray,
    panels: np.ndarray,
    tape: _Tape,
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
    height = min(_GROUP, len(shard.lengths)) + SPARE_ROWS
    hidden, cell = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    emitted = np.empty((height, outputs.shape[1]), np.float32)
    top = 0
    for first in range(0, len(shard.lengths), _GROUP):
        hidden[:] = cell[:] = 0
        for step in range(shard.lengths[first]):
            rows = _rows_at(shard, first, step)
            for row in range(rows):
                at = _position(shard, first + row, step)
                _copy(table, index[at], 0, gates, top + row, 0, 4 * width)
                _copy(hidden, row, 0, reads, top + row, 0, units)
                _copy(inputs, at, 0, reads, top + row, units, features)
                if record:
                    _copy(cell, row, 0, cells, top + row, 0, width)
            add_product(reads[top:], panels, units + features, gates[top:], rows, step)
            for row in range(rows):
                if step + 1 < shard.lengths[first + row]:
                    ahead = _position(shard, first + row, step + 1)
                    prefetch(table, index[ahead], 4 * width, False)
                    prefetch(inputs, ahead, features, False)
                _activate(gates, top + row, hidden, cell, row)
            if not record:
                emitted[: rows + SPARE_ROWS] = 0
                add_product(hidden, emission, units, emitted, rows, step)
            for row in range(rows):
                at = _position(shard, first + row, step)
                if record:
                    _copy(hidden, row, 0, outputs, at, units * shard.backwards, units)
                else:
                    _copy(emitted, row, 0, outputs, at, 0, outputs.shape[1])
            top += rows * record


@compiled
def _backward(
    shard: _Shard,
    tape: _Tape,
    transposed: np.ndarray,
    d_states: np.ndarray,
    d_gates: np.ndarray,
    d_inputs: np.ndarray,
) -> None:
    """Writes the gradients of the inputs, and of the gates on the tape before their activation."""
    units, features, width = d_states.shape[1] // 2, d_inputs.shape[1], tape.cells.shape[1]
    # Past `units`, a row of `d_reads` is cleared before it is read as the state's gradient.
    d_reads = np.empty((_GROUP + SPARE_ROWS, transposed.size // (4 * width)), np.float32)
    d_cell, d_output = np.empty((_GROUP, width), np.float32), np.zeros((1, width), np.float32)
    zeros = np.zeros((1, d_reads.shape[1]), np.float32)
    top = shard.lengths.sum()
    for first in range((len(shard.lengths) - 1) // _GROUP * _GROUP, -1, -_GROUP):
        begun = 0
        for step in range(shard.lengths[first] - 1, -1, -1):
            rows = _rows_at(shard, first, step)
            top -= rows
            d_reads[begun:rows] = d_cell[begun:rows] = 0
            begun = rows
            for row in range(rows):
                at = _position(shard, first + row, step)
                _copy(d_states, at, units * shard.backwards, d_output, 0, 0, units)
                _copy(zeros, 0, 0, d_reads, row, units, width - units)
                _differentiate(tape, d_gates, top + row, d_output, d_reads, d_cell, row)
                _copy(zeros, 0, 0, d_reads, row, 0, d_reads.shape[1])
            add_product(d_gates[top:], transposed, 4 * width, d_reads, rows, step)
            for row in range(rows):
                at = _position(shard, first + row, step)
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
def _rows_at(shard: _Shard, first: int, step: int) -> int:
    """Returns how many sequences of the group that begins at `first` have that step."""
    rows = min(_GROUP, len(shard.lengths) - first)
    while shard.lengths[first + rows - 1] <= step:
        rows -= 1
    return rows


@inlined
def _position(shard: _Shard, sequence: int, step: int) -> int:
    start = shard.starts[sequence]
    return start + shard.lengths[sequence] - 1 - step if shard.backwards else start + step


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
