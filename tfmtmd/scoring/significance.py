"""The paired bootstrap test (Koehn 2004) of a difference in F1.

Its input is tallies `[items, groups, 3]`: for each sentence or document, how many answers were
annotated, found, and both. F1 is the mean over groups, so spans make one group and classes one
each. `scipy.stats.bootstrap` would copy the tallies for each resample, and gives no p-value.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfmtmd.text.spans import Span

RESAMPLES = 2000
FEWEST_ITEMS = 30  # Resamples of fewer vary too little: of one, any difference is certain.


def tally_spans(gold: Iterable[Iterable[Span]], predicted: Iterable[Iterable[Span]]) -> np.ndarray:
    pairs = zip(map(set, gold), map(set, predicted), strict=True)
    counts = [(len(wanted), len(found), len(wanted & found)) for wanted, found in pairs]
    return np.array(counts, np.int32).reshape(-1, 1, 3)


def tally_classes(gold: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The groups are the classes that `gold` has."""
    wanted, found = (labels[:, None] == np.unique(gold) for labels in (gold, predicted))
    return np.stack([wanted, found, wanted & found], axis=-1).astype(np.int32)


def scores(tallies: np.ndarray) -> dict[str, float]:
    """Returns precision, recall and F1 in percent."""
    return {name: float(value) for name, value in measures(tallies.sum(axis=0)).items()}


def measures(totals: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the precision, recall and F1 of summed tallies `[..., groups, 3]`."""
    gold, predicted, correct = np.moveaxis(totals, -1, 0)
    return {
        "precision": _percent(correct, predicted),
        "recall": _percent(correct, gold),
        "f1": _f1(totals),
    }


def resample(counts: Any, seed: int = 0) -> np.ndarray:
    """Sums a dense or sparse matrix `[items, columns]` over each resample of its items.

    The draws depend only on the seed and the number of items, so two such calls are paired.
    """
    random, items = np.random.default_rng(seed), counts.shape[0]
    draws = (random.integers(items, size=items) for _ in range(RESAMPLES))
    by_column = counts.T.astype(float)
    return np.array([by_column @ np.bincount(draw, minlength=items) for draw in draws])


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """Returns the range of the middle 95%."""
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


@dataclasses.dataclass(frozen=True)
class Difference:
    """One F1 less another, with its 95% interval and the two-sided p-value of there being none."""

    value: float
    low: float
    high: float
    p: float

    @classmethod
    def of(cls, value: float, resampled: np.ndarray) -> "Difference":
        # Moved to a mean of 0, the resamples show what chance alone would give.
        as_large = int(np.sum(np.abs(resampled - value) >= abs(value) - 1e-9))
        return cls(float(value), *interval(resampled), (as_large + 1) / (RESAMPLES + 1))


class Bootstrap:
    """The F1 of several systems on the same resamples of the same items."""

    def __init__(self, systems: Sequence[np.ndarray], seed: int = 0) -> None:
        stacked = np.stack(systems, axis=1)
        totals = resample(stacked.reshape(len(stacked), -1), seed)
        self._observed = _f1(stacked.sum(axis=0))
        self._resampled = _f1(totals.reshape(-1, *stacked.shape[1:]))

    def difference(self, first: int, second: int) -> Difference:
        value = self._observed[first] - self._observed[second]
        return Difference.of(value, self._resampled[:, first] - self._resampled[:, second])


def _f1(totals: np.ndarray) -> np.ndarray:
    return _percent(2 * totals[..., 2], totals[..., 0] + totals[..., 1])


def _percent(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Returns the mean over the last axis."""
    return np.mean(100 * parts / np.maximum(wholes, 1), axis=-1)
