"""A BiLSTM's states and gradients. Each direction of each share of the sequences has a thread.

`weights` are those of `layers.BiLSTM`: kernel, recurrent kernel and bias, for each direction.
"""

import functools
from collections.abc import Sequence

import numpy as np

from tfmtmd.kernels import cells
from tfmtmd.kernels.cells import GROUP, Reading, Tape
from tfmtmd.kernels.gemm import PANEL, SPARE_ROWS, add_product, lay_out, outer_sum
from tfmtmd.kernels.simd import LANES, aligned
from tfmtmd.kernels.threads import together

Arrays = Sequence[np.ndarray]

# A thread with fewer sequences than this spends more on its copy of the weights than it saves.
_SEQUENCES_PER_THREAD = 6
_POSITIONS_WORTH_A_THREAD = 100


class Reader:
    """Fixed weights, laid out once for any number of calls.

    Args:
        weights: Copied, so they may change afterwards.
        depth: How many of the first features come from a table; see `read`.
    """

    def __init__(self, weights: Arrays, depth: int) -> None:
        self._units = len(weights[1])
        self._directions = [
            (
                _padded(bias),
                lay_out(_padded(kernel[:depth])),
                lay_out(_padded(recurrent, kernel[depth:])),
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

        def read(reading: Reading) -> None:
            bias, for_shared, for_rest = self._directions[reading.backwards]
            table = aligned(len(vectors), bias.size)
            table[:] = bias
            add_product(vectors, for_shared, shared.shape[1], table, len(shared), 0)
            tape = _tape(min(GROUP, len(lengths)), units, inputs.shape[1])
            emission = lay_out(kernel[units:] if reading.backwards else kernel[:units])
            outputs = halves[int(reading.backwards)]
            cells.forward(reading, table, index, inputs, for_rest, tape, False, emission, outputs)

        jobs = [functools.partial(read, reading) for reading in _readings(lengths, threads)]
        together(jobs, worth_it=threads > 1 and len(index) > _POSITIONS_WORTH_A_THREAD)
        return halves[0, :, :width] + halves[1, :, :width]


def record(
    weights: Arrays, inputs: np.ndarray, lengths: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Returns the states for `inputs`, then the arrays that `differentiate` needs."""
    units, readings = len(weights[1]), _readings(lengths, threads)
    states = aligned(len(inputs), 2 * units)
    whole = _tape(2 * len(inputs) + SPARE_ROWS * len(readings), units, inputs.shape[1])
    index = np.zeros(len(inputs), np.intp)

    def read(reading: Reading, tape: Tape) -> None:
        kernel, recurrent, bias = _of_direction(weights, reading)
        panels = lay_out(_padded(recurrent, kernel))
        cells.forward(reading, _padded(bias), index, inputs, panels, tape, True, panels[:0], states)

    together([functools.partial(read, *pair) for pair in _share(whole, readings)], threads > 1)
    return [states, *whole]


def differentiate(
    weights: Arrays, recorded: Arrays, d_states: np.ndarray, lengths: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Returns the gradient of the inputs, then of each weight."""
    (features, _), units = weights[0].shape, len(weights[1])
    d_inputs = np.empty((2, len(d_states), features), np.float32)

    def read_back(reading: Reading, tape: Tape) -> np.ndarray:
        kernel, recurrent, _ = _of_direction(weights, reading)
        transposed = lay_out(_padded(recurrent, kernel).T, at_least=tape.cells.shape[1])
        d_gates = aligned(*tape.gates.shape)
        d_gates[-SPARE_ROWS:] = 0
        its_d_inputs = d_inputs[int(reading.backwards)]
        cells.backward(reading, tape, transposed, d_states, d_gates, its_d_inputs)
        sums = outer_sum(tape.reads, d_gates[:-SPARE_ROWS], units + features + 1)
        return sums.reshape(len(sums), 4, -1)[:, :, :units].reshape(len(sums), -1)

    readings = _readings(lengths, threads)
    jobs = [functools.partial(read_back, *pair) for pair in _share(Tape(*recorded), readings)]
    parts = together(jobs, threads > 1)
    gradients = [d_inputs[0] + d_inputs[1]]
    for total in (functools.reduce(np.add, parts[side::2]) for side in range(2)):
        gradients += [total[units:-1], total[:units], total[-1]]
    return gradients


def _readings(lengths: np.ndarray, threads: int) -> list[Reading]:
    """Deals the sequences out, so that each share has about as many positions."""
    lengths = lengths.astype(np.int64)
    starts, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
    shares = max(min(threads // 2, len(lengths) // _SEQUENCES_PER_THREAD), 1)
    return [
        Reading(starts[order[share::shares]], lengths[order[share::shares]], backwards)
        for share in range(shares)
        for backwards in (False, True)
    ]


def _tape(rows: int, units: int, features: int) -> Tape:
    """After the reads stands a 1, whose weight is the bias, and room for a tile to overshoot."""
    reads = aligned(rows + SPARE_ROWS, units + features + 1 + SPARE_ROWS)
    reads[:, units + features :] = 1
    width = _gates_width(units)
    return Tape(reads, aligned(len(reads), width), aligned(len(reads), width // 4))


def _share(tape: Tape, readings: Sequence[Reading]) -> list[tuple[Reading, Tape]]:
    shares, top = [], 0
    for reading in readings:
        end = top + reading.lengths.sum() + SPARE_ROWS
        shares.append((reading, Tape(*(part[top:end] for part in tape))))
        top = end
    return shares


def _of_direction(weights: Arrays, reading: Reading) -> Arrays:
    return weights[3:] if reading.backwards else weights[:3]


def _gates_width(units: int) -> int:
    return 4 * (units + -units % LANES)


def _padded(*matrices: np.ndarray) -> np.ndarray:
    """Stacks rows of weights, and fills each gate up with zeros."""
    units = matrices[0].shape[-1] // 4
    by_gate = [matrix.reshape(-1, 4, units) for matrix in matrices]
    padded = np.zeros((sum(map(len, by_gate)), 4, _gates_width(units) // 4), np.float32)
    np.concatenate(by_gate, out=padded[:, :, :units])
    return padded.reshape(len(padded), 4 * padded.shape[2])
