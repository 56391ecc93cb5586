"""Tells the ways in which spans are wrong apart."""

import collections
import enum
from collections.abc import Collection

from tfmtmd.scoring.spans import Score
from tfmtmd.text.spans import Span


class Verdict(enum.StrEnum):
    """What the other side, gold or predicted, has where a span stands."""

    CORRECT = "correct"
    LABEL = "wrong label"  # A span with the same edges.
    BOUNDARY = "wrong boundary"  # Spans that overlap it, of any label.
    MISSED = "missed"  # Nothing, for a gold span.
    SPURIOUS = "spurious"  # Nothing, for a predicted span.


def judge(spans: Collection[Span], others: Collection[Span], alone: Verdict) -> dict[Span, Verdict]:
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
                (self.gold, judge(sentence.spans, found, Verdict.MISSED)),
                (self.predicted, judge(found, sentence.spans, Verdict.SPURIOUS)),
            ):
                counter.update((span.label, verdict) for span, verdict in verdicts.items())
            wanted = {span[:2]: span.label for span in sentence.spans}
            self.pairs.update((wanted[s[:2]], s.label) for s in set(found) if s[:2] in wanted)
