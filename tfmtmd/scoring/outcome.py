"""A score with its uncertainty: bootstrap intervals, and the difference from a baseline."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfmtmd.scoring import significance
from tfmtmd.scoring.significance import Difference
from tfmtmd.scoring.spans import Counts, Score
from tfmtmd.text.spans import Span


@dataclasses.dataclass
class Outcome:
    """How predictions did on some sentences. In its methods, the label None stands for all.

    Attributes:
        score: Their counts.
        probabilities: For each sentence, that of each span found; None if they are not known.
        baseline: How another model did on the same sentences.
    """

    score: Score
    probabilities: Sequence[Mapping[Span, float]] | None = None
    baseline: "Outcome | None" = None

    def counts(self, label: str | None = None) -> Counts:
        return self.score.overall if label is None else self.score.labels.get(label, Counts())

    def interval(self, measure: str, label: str | None = None) -> tuple[float, float]:
        """Returns the 95% interval of "precision", "recall" or "f1"."""
        return significance.interval(self._resampled(measure, label))

    def difference(self, other: "Outcome", label: str | None = None) -> Difference:
        """Returns this F1 less another on the same sentences."""
        value = self.counts(label).f1 - other.counts(label).f1
        return Difference.of(value, self._resampled("f1", label) - other._resampled("f1", label))

    def to_json(self) -> dict[str, Any]:
        result = self.score.to_json()
        if self.baseline:
            for label, scores in [(None, result), *result["labels"].items()]:
                scores["difference"] = dataclasses.asdict(self.difference(self.baseline, label))
            result["baseline"] = self.baseline.to_json()
        return result

    def _resampled(self, measure: str, label: str | None) -> np.ndarray:
        chosen = [label in (None, its) for its in self.score.labels]
        totals = self._totals[:, np.array(chosen, bool)].sum(axis=1, keepdims=True)
        return significance.measures(totals)[measure]

    @functools.cached_property
    def _totals(self) -> np.ndarray:
        """The gold, predicted and correct spans `[resamples, labels, 3]`."""
        from scipy import sparse  # Slow to import, and plain scores do without it.

        score = self.score
        columns = {label: 3 * index for index, label in enumerate(score.labels)}
        cells: collections.Counter[tuple[int, int]] = collections.Counter()
        for row, (sentence, spans) in enumerate(zip(score.sentences, score.found, strict=True)):
            wanted, found = set(sentence.spans), set(spans)
            for offset, group in enumerate((wanted, found, wanted & found)):
                cells.update((row, columns[span.label] + offset) for span in group)
        places = np.array(list(cells), int).reshape(-1, 2).T
        shape = len(score.sentences), 3 * len(columns)
        totals = significance.resample(sparse.csc_array((list(cells.values()), places), shape))
        return totals.reshape(len(totals), len(columns), 3)
