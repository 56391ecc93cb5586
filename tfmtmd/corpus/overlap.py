"""Finds duplicate sentences: among labelled ones, and of those in raw text."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from tfmtmd.text.sentences import split_sentences
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import Sentence

_NOT_COMPARED = re.compile(r"[\W_]+")
_SHORTEST, _WINDOW, _STRIDE = 20, 64, 16  # In bytes, of which a Chinese character has three.


class Overlap(NamedTuple):
    """How many sentences are duplicates, and how many of those match no copy's spans."""

    sentences: int
    conflicts: int


class Texts:
    """Sentences by their text, white space aside."""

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


class HeldOut:
    """Tells whether raw text repeats any of some sentences, however it is spaced or punctuated.

    It does if it holds one of them, or shares about 15 words on end with one. A very short sentence
    may recur by chance, and counts only as the whole text.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        parts = (part for text in texts for part in (text, *split_sentences(text, len(text))))
        self._whole = set(map(comparable, parts))
        self._by_start = collections.defaultdict[bytes, list[bytes]](list)
        for key in (key for key in self._whole if len(key) >= _SHORTEST):
            for start in range(0, max(len(key) - _WINDOW, 0) + 1, _STRIDE):
                self._by_start[key[start : start + _SHORTEST]].append(key[start : start + _WINDOW])

    def occurs_in(self, text: str) -> bool:
        key = comparable(text)
        return key in self._whole or any(
            key.startswith(window, start)
            for start in range(len(key) - _SHORTEST + 1)
            for window in self._by_start.get(key[start : start + _SHORTEST], ())
        )


def comparable(text: str) -> bytes:
    """Returns a text's letters and digits, whatever their case and width."""
    return _NOT_COMPARED.sub("", unicodedata.normalize("NFKC", text).casefold()).encode()


def _annotation(sentence: Sentence) -> tuple[tuple[int, int, str], ...]:
    """Returns the spans, with offsets that count no white space."""
    before = [0, *itertools.accumulate(not char.isspace() for char in sentence.text)]
    return tuple((before[start], before[end], label) for start, end, label in sentence.spans)
