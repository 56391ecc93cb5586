"""How a dictionary's phrases are compared with text."""

import sys

import numpy as np

from tfmtmd.text.rules import Kind, TextRules
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.tokenizer import Tokenized, code_points, spell

_POINTS = sys.maxunicode + 1
RADIX = 2 * _POINTS + 1
"""Above every symbol."""

_ZERO, _WIDE_ZERO, _WIDENING = ord("0"), ord("\uff10"), ord("\uff10") - ord("0")
_HANGUL = ((0x1100, 0x1200), (0x3130, 0x3190), (0xAC00, 0xD800))


class Alphabet:
    """A model's rules for text, as a dictionary applies them.

    Attributes:
        folds: Like `TextRules.folds`, but digits keep their values: `360` is no name for `125`.
        joining: Tells for each code point whether it makes one word with a neighbour of its kind.
            None for a word model, whose units are words already.
    """

    def __init__(self, rules: TextRules) -> None:
        folds = {point: folded for point, folded in rules.folds if folded != _ZERO}
        if ord("!") + _WIDENING in folds:
            folds |= {_WIDE_ZERO + value: _ZERO + value for value in range(10)}
        self.folds = tuple(sorted(folds.items()))
        self._folded = np.arange(_POINTS, dtype=np.int32)
        self._folded[list(folds)] = list(folds.values())
        self.joining = _joining(rules) if rules.unit == "char" else None

    def symbols(self, tokenized: Tokenized) -> np.ndarray:
        """Spells the units end to end: `1 + 2 * code point`, and 1 more where a unit begins."""
        lengths = tokenized.ends - tokenized.starts
        firsts = lengths.cumsum() - lengths
        points = tokenized.written[
            (tokenized.starts - firsts).repeat(lengths) + np.arange(lengths.sum())
        ]
        symbols = 1 + 2 * self._folded[points]
        symbols[firsts] += 1
        return symbols

    def joined(self, tokenized: Tokenized, first_in_text: np.ndarray) -> np.ndarray:
        """Tells for each unit whether it goes on with a word or a number, such as 3.14."""
        if self.joining is None:
            return np.zeros_like(first_in_text)
        points = self._folded[tokenized.written]
        digits = (points >= _ZERO) & (points < _ZERO + 10)
        between = np.roll(digits, 1) & ~first_in_text & np.roll(digits & ~first_in_text, -1)
        joins = self.joining[points] | ((points == ord(".")) & between)
        return joins & np.roll(joins, 1) & ~first_in_text


def _joining(rules: TextRules) -> np.ndarray:
    """Marks the letters and digits of the scripts that put a space after every word."""
    firsts, kinds = np.array(rules.kinds).T
    joining = np.repeat(kinds == Kind.LETTER, np.diff(firsts, append=_POINTS))
    letters = np.flatnonzero(joining)
    (text,) = spell(letters, np.array([0]), np.array([len(letters)]))
    joining[code_points("".join(UNSPACED.findall(text)))] = False
    for first, last in _HANGUL:  # Korean writes a particle onto the name before it.
        joining[first:last] = False
    joining[_WIDENING : _WIDENING + 128] |= joining[:128]
    return joining
