"""Counts duplicate sentences: those with the same text, white space aside."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import Sentence


class Overlap(NamedTuple):
    """How many sentences are duplicates, and how many of those match no copy's spans."""

    sentences: int
    conflicts: int


class Texts:
    """Sentences by their text."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self._copies: dict[str, list[Sentence]] = {}
        for sentence in sentences:
            self._copies.setdefault(squeezed(sentence.text), []).append(sentence)

    def repeats(self) -> Overlap:
        """Counts the sentences that repeat an earlier one."""
        groups = [copies for copies in self._copies.values() if len(copies) > 1]
        return Overlap(
            sum(len(copies) - 1 for copies in groups),
            sum(len(set(map(_annotation, copies))) - 1 for copies in groups),
        )

    def within(self, other: "Texts") -> Overlap:
        """Counts the sentences that `other` has too."""
        sentences = conflicts = 0
        for text in self._copies.keys() & other._copies.keys():
            theirs = set(map(_annotation, other._copies[text]))
            sentences += len(self._copies[text])
            conflicts += sum(_annotation(copy) not in theirs for copy in self._copies[text])
        return Overlap(sentences, conflicts)


def _annotation(sentence: Sentence) -> tuple[tuple[int, int, str], ...]:
    """Returns the spans, with offsets that count no white space."""
    before = [0, *itertools.accumulate(not char.isspace() for char in sentence.text)]
    return tuple((before[start], before[end], label) for start, end, label in sentence.spans)
