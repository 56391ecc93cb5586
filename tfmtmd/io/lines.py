"""Turns a user's file into lines of text."""

import codecs
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io import compression

LONGEST_LINE = 10_000_000

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Not str.splitlines, which also cuts at U+0085 and U+2028: corpora have those as tokens.
_LINE_END = re.compile(r"(?<!\r)\r*+\n|\r")
_PIECE = 1 << 18
ENCODING_ADVICE = (
    "Save it as UTF-8, or name its encoding: encoding=gbk in --dataset, "
    "--encoding=gbk for other files."
)


class Text(NamedTuple):
    """A file's characters as they stand, and how they were stored."""

    content: str
    encoding: str
    compression: str


def choose_encoding(head: bytes, encoding: str | None) -> str:
    """Returns the encoding of a byte order mark in `head`, else `encoding`, else UTF-8."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UserError(
            f"Unknown encoding {encoding!r}. Use one of Python's names, such as utf-8 or gbk."
        ) from None
    marked = (name for mark, name in _MARKS.items() if head.startswith(mark))
    return next(marked, encoding or "utf-8")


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
    path: str | os.PathLike[str], encoding: str | None = None, advice: str = ENCODING_ADVICE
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
    path: str | os.PathLike[str], encoding: str | None = None, advice: str = ENCODING_ADVICE
) -> Text:
    """Reads a text file whole. Bytes that the encoding lacks are an error, never replaced."""
    data, compressed = compression.read_whole(path)
    encoding = choose_encoding(data[:4], encoding)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(_LINE_END.findall(data[: error.start].decode(encoding, "replace"))) + 1
        raise UserError(f"{path}, line {line}: not valid {encoding}. {advice}") from None
    del data
    if "\0" in text:
        line = len(_LINE_END.findall(text, 0, text.index("\0"))) + 1
        raise UserError(
            f"{path}, line {line}: a NUL character, so this is not {encoding} text. {advice}"
        )
    return Text(text, encoding, compressed)
