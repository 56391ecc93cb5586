"""Holds the probabilities of predicted spans against how often they are right."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfmtmd.scoring.partial import decidable
from tfmtmd.text.spans import Sentence, Span

BINS = 10


class Bin(NamedTuple):
    """The spans with a probability from `low` to below `high`, or to 1 in the last bin."""

    low: float
    high: float
    spans: int
    probability: float  # Their mean.
    accuracy: float  # The share of them that is correct.


def bins(gold: Sequence[Sentence], predicted: Sequence[Mapping[Span, float]]) -> list[Bin]:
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


def expected_error(filled: Sequence[Bin]) -> float:
    """Returns the gap between a bin's probability and its accuracy, on average over spans."""
    gaps = [abs(each.probability - each.accuracy) for each in filled]
    return statistics.fmean(gaps, [each.spans for each in filled])
