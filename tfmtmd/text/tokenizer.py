"""Text to units in NumPy: the twin of `network.units.tokenize`, for all but exports."""

import functools
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.text.rules import Kind, TextRules

_SURROGATES = slice(0xD800, 0xE000)
_REPLACEMENT = 0xFFFD


class Tokenized(NamedTuple):
    """The units of some texts, laid end to end.

    Offsets count code points of the texts joined, so that `points[start:end]` spells a unit.
    """

    points: np.ndarray  # The normalised code points of all texts, white space included.
    written: np.ndarray  # The same before they were normalised.
    text_starts: np.ndarray  # Where each text begins among them.
    counts: np.ndarray  # How many units each text has.
    starts: np.ndarray  # From here on, an entry a unit.
    ends: np.ndarray
    spaces: np.ndarray  # Whether it is white space.
    after_space: np.ndarray  # Whether it is a word that follows white space in its text.

    def spell(self) -> list[str]:
        """Returns the normalised string of each unit."""
        return spell(self.points, self.starts, self.ends)

    def offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the start and the end of each unit within its own text."""
        shifts = np.repeat(self.text_starts, self.counts)
        return self.starts - shifts, self.ends - shifts


class Tokenizer:
    """Applies `TextRules` through tables that have an entry for every code point."""

    def __init__(self, rules: TextRules) -> None:
        self.rules, self._by_words = rules, rules.unit == "word"
        self._folds = _fold_table(rules.folds)
        self._kinds = _kind_table(rules.kinds)

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        points = code_points("".join(texts))
        bounds = _bounds(texts)
        kinds = self._kinds.take(points)
        spaces = kinds == Kind.SPACE.value
        if self._by_words:
            letters = kinds == Kind.LETTER.value
            continues = _follows(letters, bounds)
            continues[:-1] &= letters
            starts = np.flatnonzero(~(spaces | continues[:-1]))
            ends = np.flatnonzero(~(spaces | continues[1:])) + 1
            after_space = _follows(spaces, bounds).take(starts)
        else:
            starts = np.arange(len(points))
            ends, after_space = starts + 1, np.zeros_like(spaces)
        counts = np.diff(np.searchsorted(starts, bounds))
        folded = self._folds.take(points)
        written = np.where(folded == _REPLACEMENT, folded, points)
        return Tokenized(
            folded, written, bounds[:-1], counts, starts, ends, spaces.take(starts), after_space
        )

    def normalize(self, texts: Sequence[str]) -> list[str]:
        """Returns the texts as the rules spell them, uncut."""
        bounds = _bounds(texts)
        return spell(self._folds.take(code_points("".join(texts))), bounds[:-1], bounds[1:])


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def spell(points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    """Returns `points[start:end]` as a string for each start and end."""
    text = points.astype("<u4", copy=False).tobytes().decode("utf-32-le")
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _bounds(texts: Sequence[str]) -> np.ndarray:
    return np.cumsum([0, *map(len, texts)])


def _follows(marked: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Tells for each position, and one past the end, whether its text has a mark just before it."""
    follows = np.concatenate([[False], marked])
    follows[bounds] = False
    return follows


@functools.lru_cache(maxsize=4)
def _fold_table(folds: tuple[tuple[int, int], ...]) -> np.ndarray:
    table = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    points, folded = np.array(folds, np.uint32).reshape(-1, 2).T
    table[points] = folded
    table[_SURROGATES] = _REPLACEMENT  # UTF-8 lacks them, so this is what a graph is given.
    return table


@functools.lru_cache(maxsize=4)
def _kind_table(kinds: tuple[tuple[int, int], ...]) -> np.ndarray:
    firsts, its_kinds = np.array(kinds).T
    return np.repeat(its_kinds.astype(np.uint8), np.diff(firsts, append=sys.maxunicode + 1))
