"""Parses the rows of a vector file.

A text row (word2vec, GloVe, fastText) is a word and then its values. A row of word2vec's binary
format is a word, a space, and little-endian float32s.
"""

import codecs
import contextlib
import itertools
import logging
import re
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

_BLOCK_ROWS = 4096
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_NUMBER = re.compile(rb"(?i)[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)")
_LONGEST_LINE = 1 << 24
_LONGEST_WORD = 1 << 16
_ABSURD_VALUE = 1e10
_MAX_EXAMPLES = 5

Line = tuple[int, bytes]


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
            places = ", ".join(self._examples) + (
                " and others" if self._invalid > _MAX_EXAMPLES else ""
            )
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
        if self._invalid <= _MAX_EXAMPLES:
            self._examples.append(f"{self.unit} {number} ({word!r})")
        return word


def as_utf8(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Converts a file that starts with UTF-16's or UTF-32's byte order mark, and drops UTF-8's."""
    head, chunks = compression.peek(chunks, 4)
    if decoding.choose_encoding(head, None) != "utf-8":
        return (text.encode() for text in decoding.decode(chunks, name))
    return itertools.chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)


def numbered_lines(chunks: Iterator[bytes], name: str) -> Iterator[Line]:
    """Yields the lines that are not blank. As bytes, U+0085 and U+00A0 cannot pass for space."""
    number, rest = 0, b""
    for chunk in itertools.chain(filter(None, chunks), [b""]):
        group = (rest + chunk).splitlines(keepends=True)
        rest = group.pop() if chunk else b""
        for line in group:
            number += 1
            if not line.isspace():
                yield number, line
        if len(rest) > _LONGEST_LINE:
            raise UserError(
                f"{name}, line {number + 1}: too long for one entry. Give each word its own line."
            )


def text_blocks(rows: Iterator[Line], dim: int | None, builder: BlockBuilder) -> Iterator[Vectors]:
    """Yields the rows in blocks. Without a header's `dim`, the first row sets it."""
    if (first := next(rows, None)) is None:
        return
    dim = dim or _count_values(first[1].split())
    if not dim:
        raise _row_error(first, builder.name, dim)
    rows = itertools.chain([first], rows)
    while block := list(itertools.islice(rows, _BLOCK_ROWS)):
        words, matrix = _parse_plain(block, dim) or _parse_singly(block, builder.name, dim)
        yield builder.build([number for number, _ in block], words, matrix)


def _parse_plain(block: Sequence[Line], dim: int) -> tuple[Sequence[bytes], np.ndarray] | None:
    """Parses a block in one call, if it has no faults and no words with spaces."""
    with contextlib.suppress(ValueError):
        words, values = zip(*(line.split(None, 1) for _, line in block), strict=True)
        matrix = _parse_values(values)
        if matrix.shape == (len(block), dim):
            return words, matrix
    return None


def _parse_singly(block: Sequence[Line], name: str, dim: int) -> tuple[Sequence[bytes], np.ndarray]:
    words, values = zip(*(_split_row(line, name, dim) for line in block), strict=True)
    try:
        return words, _parse_values(values)
    except ValueError:
        faulty = (line for line in block if not all(map(_NUMBER.fullmatch, line[1].split()[-dim:])))
        raise _row_error(next(faulty), name, dim) from None


def _parse_values(rows: Sequence[bytes]) -> np.ndarray:
    return np.loadtxt(rows, dtype=np.float32, comments=None, ndmin=2, encoding="ascii")


def _split_row(line: Line, name: str, dim: int) -> tuple[bytes, bytes]:
    """Takes the last `dim` fields as values, and all before them as the word."""
    text = line[1]
    fields = text.rsplit(None, dim)
    if len(fields) == dim and text.startswith((b" ", b"\t")):
        # The word is itself white space.
        return text[: text.index(fields[0]) - 1], b" ".join(fields)
    if len(fields) <= dim:
        raise _row_error(line, name, dim)
    word, *values = fields
    *others, last = word.split()
    # `Windows 7 0.1 0.2` is a phrase. `a 0.7 0.1 0.2` and `a 7 1 2` have a value too many.
    is_phrase = last.isdigit() and b"." in values[0] and last != b"0"
    if others and _NUMBER.fullmatch(last) and not is_phrase:
        raise _row_error(line, name, dim)
    return word.strip(), b" ".join(values)


def _count_values(fields: Sequence[bytes]) -> int:
    return len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(fields[1:]))))


def _row_error(line: Line, name: str, dim: int) -> UserError:
    number, fields = line[0], line[1].split()
    found = _count_values(fields)
    if len(fields) > max(dim, 1) and found < max(dim, 1):
        culprit = decode_word(fields[-found - 1][:40])
        problem = f"line {number}: {culprit!r} is not a number"
    elif dim:
        problem = f"line {number} has {found} value{'s' * (found != 1)}, {dim} expected"
    else:
        problem = f"line {number} has no values"
    return UserError(
        f"{name}, {problem}. Each line must hold a word and then the same number of "
        "space-separated values, as in `the 0.41 -0.25`. Correct the line, or the header if that "
        "is wrong."
    )


def binary_blocks(chunks: Iterator[bytes], dim: int, builder: BlockBuilder) -> Iterator[Vectors]:
    """Yields in blocks the rows that follow the header."""
    entries = _binary_rows(chunks, builder.name, dim)
    while block := list(itertools.islice(entries, _BLOCK_ROWS)):
        numbers, words, values = zip(*block, strict=True)
        matrix = np.frombuffer(b"".join(values), "<f4").astype(np.float32).reshape(-1, dim)
        # Without newlines, a word with a space shows only as values read out of step, whose last
        # bytes then spoil the next word.
        for row in np.flatnonzero((np.abs(matrix[:-1]) > _ABSURD_VALUE).any(axis=1)) + 1:
            if decode_word(words[row]).encode() != words[row]:
                raise _misaligned(builder.name, numbers[row], dim)
        yield builder.build(numbers, words, matrix)


def _binary_rows(
    chunks: Iterator[bytes], name: str, dim: int
) -> Iterator[tuple[int, bytes, bytes]]:
    """Yields each entry's number, word and values.

    The C tool writes a newline after each row, and gensim none. A mix shows a misaligned file.
    """
    data, start, number = b"", 0, 1
    has_newlines = False
    for chunk in chunks:
        data, start = data[start:] + chunk, 0
        while (space := data.find(b" ", start)) >= 0 and (end := space + 1 + 4 * dim) <= len(data):
            word = data[start:space]
            after_newline = word.startswith(b"\n")
            if number == 2:
                has_newlines = after_newline
            word = word.removeprefix(b"\n")
            if after_newline != has_newlines or not word or b"\n" in word:
                raise _misaligned(name, number, dim)
            yield number, word, data[space + 1 : end]
            start, number = end, number + 1
        if space < 0 and len(data) - start > _LONGEST_WORD:
            raise _misaligned(name, number, dim)
    if data[start:].strip():
        raise UserError(
            f"{name}, entry {number}: the file ends inside this entry of {dim} float32 values. "
            "Download or copy it again, or correct the header if that is wrong."
        )


def _misaligned(name: str, number: int, dim: int) -> UserError:
    return UserError(
        f"{name}, entry {number}: no word starts here. The rows do not hold {dim} float32 values "
        "as the header says, or an earlier word has a space in it. Save the vectors again as text."
    )
