"""Parses the rows of word2vec's text format, GloVe and fastText: a word, then its values."""

import codecs
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding, lines
from tfmtmd.vectors.entries import BLOCK_ROWS, BlockBuilder, decode_word
from tfmtmd.vectors.table import Vectors

Line = tuple[int, bytes]

_NUMBER = re.compile(rb"(?i)[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)")
_LONGEST_LINE = 1 << 24


def as_utf8(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Converts a file that starts with UTF-16's or UTF-32's byte order mark, and drops UTF-8's."""
    head, chunks = compression.peek(chunks, 4)
    if lines.choose_encoding(head, None) != "utf-8":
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


def read_rows(rows: Iterator[Line], dim: int | None, builder: BlockBuilder) -> Iterator[Vectors]:
    """Yields the rows in blocks. Without a header's `dim`, the first row sets it."""
    if (first := next(rows, None)) is None:
        return
    dim = dim or _count_values(first[1].split())
    if not dim:
        raise _row_error(first, builder.name, dim)
    rows = itertools.chain([first], rows)
    while block := list(itertools.islice(rows, BLOCK_ROWS)):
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
        f"{name}, {problem}. Each line must hold a word and then the same number of values, parted "
        "by spaces, as in `the 0.41 -0.25`. Correct the line, or the header if that is wrong."
    )
