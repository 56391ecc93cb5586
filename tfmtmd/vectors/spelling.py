"""How the words of a vector file become strings, and which strings can be written back."""

import logging
import re

_log = logging.getLogger(__name__)

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_WRITABLE = re.compile("[^ \t\n\r\v\f\ud800-\udfff]+")
_NAMED = 5


def can_write(word: str) -> bool:
    """Whether word2vec's formats can hold the word: they end it at ASCII white space."""
    return bool(_WRITABLE.fullmatch(word))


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


class WordDecoder:
    """Decodes the words of one file, and reports in one warning those that are not UTF-8."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._invalid = 0
        self._examples: list[str] = []

    def decode(self, data: bytes, unit: str, number: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            word = decode_word(data)
        self._invalid += 1
        if self._invalid <= _NAMED:
            self._examples.append(f"{unit} {number} ({word!r})")
        return word

    def report(self) -> None:
        if self._invalid:
            _log.warning(
                "%s: words that are not valid UTF-8, and so will match no text: %d, at %s%s. "
                "If the file is text in another encoding, convert it to UTF-8.",
                self._name,
                self._invalid,
                ", ".join(self._examples),
                " and others" if self._invalid > _NAMED else "",
            )
