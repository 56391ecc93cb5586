"""Precision, recall and F1 of spans, counted as conlleval and seqeval count them."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tfmtmd.scoring.partial import certain, decidable
from tfmtmd.text.spans import Sentence, Span


@dataclasses.dataclass(frozen=True)
class Counts:
    """How many spans were annotated, found, and both. The scores are in percent."""

    gold: int = 0
    predicted: int = 0
    correct: int = 0

    @property
    def precision(self) -> float:
        return _percent(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return _percent(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return _percent(2 * self.correct, self.gold + self.predicted)

    def to_json(self) -> dict[str, Any]:
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return scores | dataclasses.asdict(self)


@dataclasses.dataclass(frozen=True)
class Score:
    """The counts over all labels, for each, and for words that training never showed.

    It keeps what was counted: the gold `sentences`, and the spans `found` in each. Where labels are
    partial, `unscored` counts the other predictions, which are neither right nor wrong.
    """

    overall: Counts
    labels: dict[str, Counts]
    unseen: Counts | None
    sentences: Sequence[Sentence] = dataclasses.field(repr=False, compare=False)
    found: Sequence[Collection[Span]] = dataclasses.field(repr=False, compare=False)
    unscored: int | None = None

    def to_json(self) -> dict[str, Any]:
        result = self.overall.to_json()
        if self.unseen is not None:
            result["oov_rate"] = _percent(self.unseen.gold, self.overall.gold)
            result["oov_recall"] = self.unseen.recall
        if self.unscored is not None:
            result["unscored"] = self.unscored
        result["labels"] = {label: counts.to_json() for label, counts in self.labels.items()}
        return result


def score(
    gold: Sequence[Sentence],
    predicted: Iterable[Collection[Span]],
    known_words: Collection[str] | None = None,
) -> Score:
    """Scores predictions: a span is correct if its start, end and label all are.

    Args:
        gold: The annotated sentences.
        predicted: The spans found in each.
        known_words: For segmentation, the training words; all others are out of vocabulary.
    """
    labels: list[collections.Counter[str]] = [collections.Counter() for _ in range(3)]
    unseen, predicted = [0, 0, 0], list(predicted)
    unscored = None
    if any(sentence.is_partial for sentence in gold):
        gold, total = list(map(certain, gold)), sum(map(len, predicted))
        predicted = [decidable(*pair) for pair in zip(gold, predicted, strict=True)]
        unscored = total - sum(map(len, predicted))
    for sentence, spans in zip(gold, predicted, strict=True):
        wanted, found = set(sentence.spans), set(spans)
        for index, group in enumerate((wanted, found, wanted & found)):
            labels[index].update(span.label for span in group)
            if known_words is not None:
                unseen[index] += sum(
                    sentence.text[s.start : s.end] not in known_words for s in group
                )
    return Score(
        Counts(*(counter.total() for counter in labels)),
        {
            label: Counts(*(counter[label] for counter in labels))
            for label in sorted(labels[0].keys() | labels[1].keys())
        },
        None if known_words is None else Counts(*unseen),
        gold,
        predicted,
        unscored,
    )


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
