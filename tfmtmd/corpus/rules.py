"""The rules by which a model reads text: normalisation, tokenising and windows.

They are plain tables, stored in the model. A model therefore reads text the same way whichever
Unicode version the Python that loads it has, and an export can apply them in core ops.
"""

import dataclasses
import enum
import functools
import itertools
import sys
import unicodedata
from collections.abc import Collection

from tfmtmd import errors

FOLDS = ("width", "case", "digits")


class Kind(enum.IntEnum):
    """What a character is to the tokeniser."""

    SPACE = 0  # Parts tokens, and belongs to none.
    LETTER = 1  # A run of letters, marks and digits is one token.
    SYMBOL = 2  # Anything else is a token by itself.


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
    """

    unit: str
    folds: tuple[tuple[int, int], ...]
    kinds: tuple[tuple[int, int], ...]
    window: int
    overlap: int

    @classmethod
    def create(cls, unit: str, folds: Collection[str] = FOLDS, window: int = 512) -> "TextRules":
        """Builds the tables from this Python's Unicode data; `folds` are among `FOLDS`."""
        for fold in folds:
            if fold not in FOLDS:
                raise errors.unknown("normalisation", fold, FOLDS)
        return cls(unit, _folds(frozenset(folds)), _kinds(), window, overlap=max(window // 8, 2))


@functools.cache
def _folds(folds: frozenset[str]) -> tuple[tuple[int, int], ...]:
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
def _kinds() -> tuple[tuple[int, int], ...]:
    def kind(point: int) -> int:
        char = chr(point)
        # Variation selectors and the keycap are marks, but follow emoji rather than letters.
        if unicodedata.category(char)[0] in "LMN" and not (0xFE00 <= point <= 0xFE0F):
            return Kind.SYMBOL if point == 0x20E3 else Kind.LETTER
        return Kind.SPACE if char.isspace() else Kind.SYMBOL

    runs = itertools.groupby(range(sys.maxunicode + 1), kind)
    return tuple((next(points), int(its_kind)) for its_kind, points in runs)
