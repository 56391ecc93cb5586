"""What training and tagging share of a BiLSTM: its order of work, and one step's activations.

Each direction of each shard of the sequences has a thread. Sequences go longest first, `GROUP` at a
time, and each drops out of the product when it ends. A row of gates holds input, forget, candidate
and output, each padded to a multiple of `LANES`.
"""

from typing import Any, NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import inlined
from tfmtmd.kernels.simd import LANES, load, store

# A thread with fewer sequences than this spends more on its copy of the weights than it saves.
_SEQUENCES_PER_THREAD = 6

GROUP = 48
"""This many rows of gates and the recurrent weights fit a core's own cache together."""


class Shard(NamedTuple):
    """Which sequences are read, longest first, and which way."""

    starts: np.ndarray
    lengths: np.ndarray
    backwards: bool


def deal(lengths: np.ndarray, threads: int) -> list[Shard]:
    """Deals the sequences out, so that each shard has about as many positions."""
    lengths = lengths.astype(np.int64)
    starts, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
    count = max(min(threads // 2, len(lengths) // _SEQUENCES_PER_THREAD), 1)
    return [
        Shard(starts[order[first::count]], lengths[order[first::count]], backwards)
        for first in range(count)
        for backwards in (False, True)
    ]


def gates_width(units: int) -> int:
    return 4 * (units + -units % LANES)


def padded_gates(*matrices: np.ndarray) -> np.ndarray:
    """Stacks rows of weights, and pads each gate with zeros."""
    units = matrices[0].shape[-1] // 4
    by_gate = [matrix.reshape(-1, 4, units) for matrix in matrices]
    padded = np.zeros((sum(map(len, by_gate)), 4, gates_width(units) // 4), np.float32)
    np.concatenate(by_gate, out=padded[:, :, :units])
    return padded.reshape(len(padded), 4 * padded.shape[2])


@inlined
def activate(gates: np.ndarray, at: int, hidden: np.ndarray, cell: np.ndarray, row: int) -> None:
    width = cell.shape[1]
    for gate in range(4):
        # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2
        scale, shift = (1.0, 0.0) if gate == 2 else (0.5, 0.5)
        for j in range(gate * width, (gate + 1) * width, LANES):
            store(gates, at, j, tanh(load(gates, at, j, LANES) * scale) * scale + shift)
    for j in range(0, width, LANES):
        i, f, g, o = gates_at(gates, at, j, width)
        updated = f * load(cell, row, j, LANES) + i * g
        store(cell, row, j, updated)
        store(hidden, row, j, o * tanh(updated))


@inlined
def gates_at(gates: np.ndarray, at: int, j: int, width: int) -> tuple[Any, Any, Any, Any]:
    return (
        load(gates, at, j, LANES),
        load(gates, at, j + width, LANES),
        load(gates, at, j + 2 * width, LANES),
        load(gates, at, j + 3 * width, LANES),
    )


@inlined
def tanh(x: Any) -> Any:
    """A ratio of polynomials fitted on [-9, 9], where it errs by less than float32 rounds."""
    x = max(min(x, 9), -9)
    s = x * x
    odd = (((1.341908551e-8 * s + 2.066074122e-5) * s + 3.498964741e-3) * s + 0.1338395398) * s + 1
    even = (((7.804431135e-7 * s + 3.290986899e-4) * s + 2.589008746e-2) * s + 0.4671727546) * s + 1
    return x * odd / even


@inlined
def rows_at(shard: Shard, first: int, step: int) -> int:
    """Returns how many sequences of the group that begins at `first` have that step."""
    rows = min(GROUP, len(shard.lengths) - first)
    while shard.lengths[first + rows - 1] <= step:
        rows -= 1
    return rows


@inlined
def position(shard: Shard, sequence: int, step: int) -> int:
    start = shard.starts[sequence]
    return start + shard.lengths[sequence] - 1 - step if shard.backwards else start + step


@inlined
def copy(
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
