"""Numbers and counts the distinct units of a text.

A dict would need a Python string for each occurrence, and takes ten times as long.
"""

from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled
from tfmtmd.text.tokenizer import spell

_FIRST_CAPACITY = 1 << 12
_EMPTY = -1


class _Table(NamedTuple):
    """A hash table with linear probing. It has two slots for each unit that it has room for."""

    slots: np.ndarray  # An id, or _EMPTY.
    letters: np.ndarray  # The code points of all units, end to end.
    bounds: np.ndarray  # Unit `id` is `letters[bounds[id] : bounds[id + 1]]`.
    counts: np.ndarray


class Interner:
    """Gives each distinct unit the next id, from 0."""

    def __init__(self) -> None:
        self._size, self._table = 0, _empty_table(_FIRST_CAPACITY, _FIRST_CAPACITY)

    @property
    def counts(self) -> np.ndarray:
        """How often each id has been met."""
        return self._table.counts[: self._size]

    def intern(self, points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Counts the units `points[start:end]`, and returns their ids."""
        ids = np.empty(len(starts), np.int32)
        done = 0
        while True:
            done, self._size = _intern(self._table, self._size, points, starts, ends, ids, done)
            if done == len(ids):
                return ids
            self._grow()

    def spell(self, ids: np.ndarray) -> list[str]:
        _, letters, bounds, _ = self._table
        return spell(letters[: bounds[self._size]], bounds[ids], bounds[ids + 1])

    def _grow(self) -> None:
        """Doubles whichever has run out: the room for units, or for their letters."""
        _, letters, bounds, counts = self._table
        if self._size < len(counts):
            self._table = self._table._replace(letters=np.pad(letters, (0, len(letters))))
            return
        self._size, self._table = 0, _empty_table(2 * len(counts), len(letters))
        self.intern(letters, bounds[:-1], bounds[1:])
        self.counts[:] = counts


def _empty_table(units: int, letters: int) -> _Table:
    slots, bounds = np.full(2 * units, _EMPTY, np.int32), np.zeros(units + 1, np.int64)
    return _Table(slots, np.zeros(letters, np.uint32), bounds, np.zeros(units, np.int64))


@compiled
def _intern(
    table: _Table,
    size: int,
    points: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    first: int,
) -> tuple[int, int]:
    """Fills `ids` from `first` until the table is full. Returns how far it got, and the size."""
    slots, letters, bounds, counts = table
    last_slot = len(slots) - 1
    for index in range(first, len(ids)):
        start, end = starts[index], ends[index]
        slot = _hash(points, start, end) & last_slot
        while slots[slot] != _EMPTY:
            known = slots[slot]
            if _equal(points, start, end, letters, bounds[known], bounds[known + 1]):
                break
            slot = (slot + 1) & last_slot
        if slots[slot] == _EMPTY:
            if size == len(counts) or bounds[size] + end - start > len(letters):
                return index, size
            for offset in range(end - start):
                letters[bounds[size] + offset] = points[start + offset]
            bounds[size + 1] = bounds[size] + end - start
            slots[slot] = size
            size += 1
        ids[index] = slots[slot]
        counts[ids[index]] += 1
    return len(ids), size


@compiled
def _hash(points: np.ndarray, start: int, end: int) -> int:
    """Multiplicative hashing. The high half is returned, since it is the better mixed."""
    state = np.uint64(1)
    for index in range(start, end):
        state = (state + points[index]) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.uint32(state >> np.uint64(32)))


@compiled
def _equal(
    these: np.ndarray, start: int, end: int, those: np.ndarray, their_start: int, their_end: int
) -> bool:
    if end - start != their_end - their_start:
        return False
    while start < end and these[start] == those[their_start]:
        start += 1
        their_start += 1
    return start == end
