"""Turns a user's file into lines of text."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.io.decoding import ADVICE, choose_encoding

LONGEST_LINE = 10_000_000

# Not str.splitlines, which also cuts at U+0085 and U+2028: corpora have those as tokens.
_LINE_END = re.compile(r"(?<!\r)\r*+\n|\r")
_PIECE = 1 << 18


class Text(NamedTuple):
    """A file's characters as they are stored, and how they were stored."""

    content: str
    encoding: str
    compression: str


def split_lines(text: str) -> list[str]:
    """Cuts at LF, CRLF and CR. Drops byte order marks, which joined files have on any line."""
    lines: list[str] = []
    # Most rows of a column file repeat, so equal lines share one string, a piece at a time.
    distinct: dict[str, str] = {}
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        piece = [line.removeprefix("\ufeff") for line in _LINE_END.split(text[start:end])]
        lines += map(distinct.setdefault, piece, piece if piece[-1] else piece[:-1])
        start = end
    return lines


def read_lines(
    path: str | os.PathLike[str], encoding: str | None = None, advice: str = ADVICE
) -> list[str]:
    """Reads the lines of a text file, which may be compressed."""
    lines = split_lines(read_text(path, encoding, advice).content)
    check_lengths(lines, path)
    return lines


def check_lengths(lines: Sequence[str], path: str | os.PathLike[str]) -> None:
    if len(longest := max(lines, key=len, default="")) > LONGEST_LINE:
        raise UserError(
            f"{path}, line {lines.index(longest) + 1}: {len(longest):,} characters; the limit is "
            f"{LONGEST_LINE:,}. Give each sentence or entry a line of its own."
        )


def read_text(
    path: str | os.PathLike[str], encoding: str | None = None, advice: str = ADVICE
) -> Text:
    """Reads a text file whole, with its line ends as they are."""
    data, compressed = compression.read_whole(path)
    encoding = choose_encoding(data, encoding)
    return Text(to_text(data, encoding, path, advice), encoding, compressed)


def to_text(data: bytes, encoding: str, path: str | os.PathLike[str], advice: str = ADVICE) -> str:
    """Decodes a whole file. An error names the line."""
    try:
        text = data.decode(encoding)
        if (end := text.find("\0")) < 0:
            return text
        before, problem = text[:end], f"a NUL character, so this is not {encoding} text"
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].decode(encoding, "replace")
        problem = f"not valid {encoding}"
    raise UserError(f"{path}, line {len(_LINE_END.findall(before)) + 1}: {problem}. {advice}")
