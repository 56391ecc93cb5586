"""Parses the rows of word2vec's binary format: a word, a space, then little-endian float32s."""

import itertools
from collections.abc import Iterator

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.vectors.entries import BLOCK_ROWS, BlockBuilder, decode_word
from tfmtmd.vectors.table import Vectors

_LONGEST_WORD = 1 << 16
_ABSURD_VALUE = 1e10


def read_rows(chunks: Iterator[bytes], dim: int, builder: BlockBuilder) -> Iterator[Vectors]:
    """Yields in blocks the rows that follow the header."""
    entries = _entries(chunks, builder.name, dim)
    while block := list(itertools.islice(entries, BLOCK_ROWS)):
        numbers, words, values = zip(*block, strict=True)
        matrix = np.frombuffer(b"".join(values), "<f4").astype(np.float32).reshape(-1, dim)
        # Without newlines, a word with a space shows only as values read out of step, whose last
        # bytes then spoil the next word.
        for row in np.flatnonzero((np.abs(matrix[:-1]) > _ABSURD_VALUE).any(axis=1)) + 1:
            if decode_word(words[row]).encode() != words[row]:
                raise _misaligned(builder.name, numbers[row], dim)
        yield builder.build(numbers, words, matrix)


def _entries(chunks: Iterator[bytes], name: str, dim: int) -> Iterator[tuple[int, bytes, bytes]]:
    """Yields each entry's number, word and values.

    The C tool writes a newline after each row, and gensim none. A file that does both has slipped.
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
