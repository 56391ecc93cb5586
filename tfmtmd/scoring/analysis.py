"""Error analysis: the ways in which spans are wrong, and the calibration of their probabilities."""

import collections
import enum
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfmtmd.scoring.partial import decidable
from tfmtmd.scoring.spans import Score
from tfmtmd.text.spans import Sentence, Span

BINS = 10


class Verdict(enum.StrEnum):
    """What the other side, gold or predicted, has in a span's place."""

    CORRECT = "correct"
    LABEL = "wrong label"  # A span with the same edges.
    BOUNDARY = "wrong boundary"  # Spans that overlap it, of any label.
    MISSED = "missed"  # Nothing, for a gold span.
    SPURIOUS = "spurious"  # Nothing, for a predicted span.


def verdicts_of(
    spans: Collection[Span], others: Collection[Span], alone: Verdict
) -> dict[Span, Verdict]:
    """Gives each span of one side its verdict: `alone` if none of the `others` touches it."""
    same, edges = set(others), {span[:2] for span in others}
    covered = {at for span in others for at in range(span.start, span.end)}

    def verdict(span: Span) -> Verdict:
        if span[:2] in edges:
            return Verdict.CORRECT if span in same else Verdict.LABEL
        return alone if covered.isdisjoint(range(span.start, span.end)) else Verdict.BOUNDARY

    return {span: verdict(span) for span in spans}


class Confusion:
    """Counts each gold and each predicted span once, so that the sums are those of the score.

    Attributes:
        gold: The gold spans, by label and verdict.
        predicted: Likewise.
        pairs: The spans with the right edges, by gold label and predicted label.
    """

    def __init__(self, score: Score) -> None:
        self.gold = collections.Counter[tuple[str, Verdict]]()
        self.predicted = collections.Counter[tuple[str, Verdict]]()
        self.pairs = collections.Counter[tuple[str, str]]()
        for sentence, found in zip(score.sentences, score.found, strict=True):
            for counter, verdicts in (
                (self.gold, verdicts_of(sentence.spans, found, Verdict.MISSED)),
                (self.predicted, verdicts_of(found, sentence.spans, Verdict.SPURIOUS)),
            ):
                counter.update((span.label, verdict) for span, verdict in verdicts.items())
            wanted = {span[:2]: span.label for span in sentence.spans}
            self.pairs.update((wanted[s[:2]], s.label) for s in set(found) if s[:2] in wanted)


class Bin(NamedTuple):
    """The spans with a probability from `low` to below `high`, or to 1 in the last bin."""

    low: float
    high: float
    spans: int
    probability: float  # Their mean.
    accuracy: float  # The share of them that is correct.


def calibration_bins(
    gold: Sequence[Sentence], predicted: Sequence[Mapping[Span, float]]
) -> list[Bin]:
    """Returns those of `BINS` equally wide bins that hold a span."""
    members: list[list[tuple[float, bool]]] = [[] for _ in range(BINS)]
    for sentence, found in zip(gold, predicted, strict=True):
        wanted = set(sentence.spans)
        for span in decidable(sentence, found):
            probability = found[span]
            members[min(int(probability * BINS), BINS - 1)].append((probability, span in wanted))
    return [
        Bin(n / BINS, (n + 1) / BINS, len(pairs), *map(statistics.fmean, zip(*pairs, strict=True)))
        for n, pairs in enumerate(members)
        if pairs
    ]


def expected_calibration_error(filled: Sequence[Bin]) -> float:
    """Returns the gap between a bin's probability and its accuracy, on average over spans."""
    gaps = [abs(each.probability - each.accuracy) for each in filled]
    return statistics.fmean(gaps, [each.spans for each in filled])
