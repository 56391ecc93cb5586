"""The rules by which a model reads text: normalisation, tokenising and windows.

They are plain tables, stored in the model. A model therefore reads text the same way whichever
Unicode version the Python that loads it has, and an export can apply them in core ops.
"""

import dataclasses
import enum
import functools
import itertools
import re
import sys
import unicodedata
from collections.abc import Callable, Collection

import numpy as np

from tfmtmd import errors

FOLDS = ("width", "case", "digits")
BREAKS = ("none", "paragraphs", "sentences")
_SURROGATE = re.compile("[\ud800-\udfff]")

Pairs = tuple[tuple[int, int], ...]


class Kind(enum.IntEnum):
    """What a character is to the tokeniser."""

    SPACE = 0  # Parts tokens, and belongs to none.
    LETTER = 1  # A run of letters, marks and digits is one token.
    SYMBOL = 2  # Anything else is a token by itself.


class Shape(enum.IntEnum):
    """What a character is to the shape of a word."""

    UPPER = 0
    LOWER = 1
    DIGIT = 2
    CASELESS = 3  # Any other letter.
    OTHER = 4


@dataclasses.dataclass(frozen=True)
class TextRules:
    """How text becomes the units that the network reads.

    Attributes:
        unit: "char" or "word".
        folds: Sorted pairs of a code point and the one that it is looked up as. One to one, so
            offsets never move.
        kinds: Sorted pairs of a code point and the `Kind` of all from it to the next pair.
        window: The most units that the network reads at once.
        overlap: How many units two neighbouring windows share.
        breaks: Where a text is cut into passages that are read apart; see `text.passages`.
        shapes: Like `kinds`, for `Shape`. Only breaks between sentences need it.
        punctuation: The marks that start no entity, unless they start a word as in `.NET`.
    """

    unit: str
    folds: Pairs
    kinds: Pairs
    window: int
    overlap: int
    breaks: str = "none"
    shapes: Pairs = ()
    punctuation: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.overlap <= self.window // 2:
            raise ValueError(f"Windows of {self.window} cannot overlap by {self.overlap}.")
        if self.breaks not in BREAKS or (self.breaks == "sentences") != bool(self.shapes):
            raise ValueError(f"Text cannot be cut into {self.breaks!r}.")

    @classmethod
    def create(cls, unit: str, folds: Collection[str] = FOLDS, window: int = 512) -> "TextRules":
        """Builds the tables from this Python's Unicode data; `folds` are among `FOLDS`."""
        for fold in folds:
            if fold not in FOLDS:
                raise errors.unknown("normalisation", fold, FOLDS)
        return cls(unit, _folds(frozenset(folds)), _kinds(), window, overlap=max(window // 8, 2))

    def with_breaks(self, breaks: str, punctuation: str) -> "TextRules":
        table = shapes() if breaks == "sentences" else ()
        return dataclasses.replace(self, breaks=breaks, shapes=table, punctuation=punctuation)


@functools.cache
def _folds(folds: frozenset[str]) -> Pairs:
    def fold(char: str) -> str:
        if "width" in folds and unicodedata.decomposition(char).startswith(("<wide>", "<narrow>")):
            char = chr(int(unicodedata.decomposition(char).split()[1], 16))
        if "case" in folds and len(char.lower()) == 1:
            char = char.lower()
        return "0" if "digits" in folds and char.isdecimal() else char

    # Nothing past the first two planes has a width, a case or a digit's value.
    pairs = ((point, ord(fold(chr(point)))) for point in range(0x20000))
    return tuple((point, folded) for point, folded in pairs if point != folded)


@functools.cache
def _kinds() -> Pairs:
    def kind(char: str, category: str) -> int:
        # Variation selectors and the keycap are marks, but follow emoji rather than letters.
        if category[0] in "LMN" and not ("\ufe00" <= char <= "\ufe0f"):
            return Kind.SYMBOL if char == "\u20e3" else Kind.LETTER
        return Kind.SPACE if char.isspace() else Kind.SYMBOL

    return _runs(kind)


@functools.cache
def shapes() -> Pairs:
    """Returns sorted pairs of a code point and the `Shape` of all from it to the next pair."""
    known = {"Lu": Shape.UPPER, "Lt": Shape.UPPER, "Ll": Shape.LOWER, "Nd": Shape.DIGIT}
    known |= dict.fromkeys(("Lm", "Lo"), Shape.CASELESS)
    return _runs(lambda _, category: known.get(category, Shape.OTHER))


def _runs(value_of: Callable[[str, str], int]) -> Pairs:
    """Returns where the value of a character and its Unicode category changes, and to what."""
    pairs: list[tuple[int, int]] = []
    start = 0
    categories = map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))
    for category, run in itertools.groupby(categories):
        end = start + len(list(run))
        # Most code points are unassigned, private or plain letters, and a run of those is alike.
        for point in range(start, start + 1 if category in ("Cn", "Co", "Lo") else end):
            value = int(value_of(chr(point), category))
            if not pairs or pairs[-1][1] != value:
                pairs.append((point, value))
        start = end
    return tuple(pairs)


def check_pairs(pairs: Pairs, most: int) -> None:
    """Raises `ValueError` unless a stored table leads from code points to numbers up to `most`."""
    table = np.array(pairs or [(0, 0)])
    is_table = table.dtype.kind == "i" and table.shape[1:] == (2,)
    if not is_table or table.min() < 0 or (table.max(0) > (sys.maxunicode, most)).any():
        raise ValueError("A table of code points is wrong.")


def parse_folds(text: str) -> tuple[str, ...]:
    """Reads the value of a `--normalize` flag."""
    names = [name.strip() for name in text.split(",")]
    return () if names in ([""], ["none"]) else tuple(names)


def to_utf8(text: str) -> bytes:
    """Encodes a text for a graph. A lone surrogate, which UTF-8 lacks, stays one code point."""
    return _SURROGATE.sub("\ufffd", text).encode()
