"""What the entries of a vector file may hold, in every format."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

BLOCK_ROWS = 4096
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_WRITABLE = re.compile("[^ \t\n\r\v\f\ud800-\udfff]+")
_NAMED = 5


def can_write(word: str) -> bool:
    """Whether word2vec's formats can hold the word: they end it at ASCII white space."""
    return bool(_WRITABLE.fullmatch(word))


def check_finite(vectors: Vectors, name: str, unit: str, numbers: Sequence[int]) -> None:
    finite = np.isfinite(vectors.matrix).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        raise UserError(
            f"{name}, {unit} {numbers[row]}: the vector of {vectors.words[row]!r} holds NaN or "
            "infinity as float32. Remove the entry, or train again with a lower learning rate."
        )


def decode_word(data: bytes) -> str:
    """Decodes UTF-8, and spells a stray byte such as 0xE9 as U+FFFD followed by `<e9>`.

    word2vec cuts long words inside a character. Dropping the stray bytes would give the cut word's
    vector to a real word, and lone surrogates could not be saved or printed.
    """
    try:
        return data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")
        return _ESCAPED_BYTE.sub(lambda byte: f"\ufffd<{ord(byte[0]) & 0xFF:x}>", text)


class BlockBuilder:
    """Checks the parsed rows of one file, and reports in one warning the words that are not UTF-8.

    Attributes:
        name: The file, for messages.
        unit: What its rows are called there: `line` or `entry`.
    """

    def __init__(self, name: str, unit: str) -> None:
        self.name = name
        self.unit = unit
        self._invalid = 0
        self._examples: list[str] = []

    def build(self, numbers: Sequence[int], words: Sequence[bytes], matrix: np.ndarray) -> Vectors:
        block = Vectors(list(map(self._decode, numbers, words)), matrix)
        check_finite(block, self.name, self.unit, numbers)
        return block

    def report(self) -> None:
        if self._invalid:
            places = ", ".join(self._examples) + (" and others" if self._invalid > _NAMED else "")
            _log.warning(
                "%s: words that are not valid UTF-8, and so will match no text: %d, at %s. "
                "Unless they were merely cut short, save the vectors again as UTF-8 text.",
                *(self.name, self._invalid, places),
            )

    def _decode(self, number: int, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            word = decode_word(data)
        self._invalid += 1
        if self._invalid <= _NAMED:
            self._examples.append(f"{self.unit} {number} ({word!r})")
        return word
