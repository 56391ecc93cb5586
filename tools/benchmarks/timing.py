"""Times rivals in turn, so that a machine whose speed drifts treats them alike."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

# A library's threads spin for a while after its work, and would slow whoever comes next.
_REST = 0.3


class Figure(NamedTuple):
    """A row of the table.

    Attributes:
        measure: What was measured.
        value: Its median.
        unit: What that counts.
        ratios: By what it is compared with, the median of its ratio in each round.
        share_of_limit: The share of the machine's rate of matrix products that it makes use of.
    """

    measure: str
    value: float
    unit: str
    ratios: Mapping[str, float] = {}
    share_of_limit: float | None = None


class Race:
    """Runs each rival once to warm it up, and then all of them in turn for some rounds."""

    def __init__(self, rivals: Mapping[str, Callable[[], object]], rounds: int) -> None:
        self._seconds: dict[str, list[float]] = {name: [] for name in rivals}
        for work in rivals.values():
            work()
        for _ in range(rounds):
            for name, work in rivals.items():
                time.sleep(_REST)
                began = time.perf_counter()
                work()
                self._seconds[name].append(time.perf_counter() - began)

    def seconds(self, name: str) -> float:
        return statistics.median(self._seconds[name])

    def fastest(self, prefix: str) -> str:
        """Returns the fastest rival whose name begins so, or `prefix` itself if none ran."""
        names = (name for name in self._seconds if name.startswith(prefix))
        return min(names, key=self.seconds, default=prefix)

    def speedups(self, name: str, *others: str) -> dict[str, float]:
        """Returns how many times as fast as each of `others` a rival was, for those that ran."""
        ours = np.array(self._seconds[name])
        return {o: float(np.median(self._seconds[o] / ours)) for o in others if o in self._seconds}


def product_rate(size: int = 2048, repeats: int = 12) -> float:
    """Returns the most float32 operations a second that NumPy's matrix product reaches."""
    matrix = np.random.default_rng(0).random((size, size), np.float32)
    fastest = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=repeats))
    return 2 * size**3 / fastest
