"""Recognises a labelled file's format and reads it."""

import collections
import os
import re
from collections.abc import Sequence

from tfmtmd import errors
from tfmtmd.corpus import columns, schemes, table
from tfmtmd.corpus.lines import read_lines
from tfmtmd.corpus.sentence import Sentence
from tfmtmd.errors import UserError

FORMATS = ("columns", "segmented", "words")

_WORD = re.compile("[^ \t\u3000]+")
_LINES_TO_DETECT = 5000
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(?:\[\s*)?\{\s*(?:".*)?|\s*"[^"]*"\s*:.*|\s*[\]}],?\s*'),
    "XML": re.compile(r"\s*<[?/]?\w.*>\s*"),
    "word/tag text": re.compile(r"\s*(?:\S+/[A-Za-z]\S*(?:\s+|$))+"),
    "CSV": re.compile(r"[^\t]*[^\t ][,;]\"?(?:O|[BIESLUM]-\S+)\"?\s*"),
}


def read_file(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    token_column: int | None = None,
    tag_column: int | None = None,
) -> list[Sentence]:
    """Reads a labelled file.

    Args:
        path: The file.
        format: One of `FORMATS`; by default told from the content.
        encoding: By default UTF-8, or what a byte order mark says.
        token_column: For column files, counted from 0; by default found.
        tag_column: Likewise.
    """
    lines = read_lines(path, encoding)
    if format is None:
        chosen = token_column is not None or tag_column is not None
        format = "columns" if chosen else detect_format(lines, str(path))
    if format == "columns":
        return columns.read_tagged(table.parse_table(lines, str(path)), token_column, tag_column)
    return read_segmentation(lines, str(path), format, token_column)


def read_segmentation(
    lines: Sequence[str], source: str, format: str = "segmented", token_column: int | None = None
) -> list[Sentence]:
    """Reads a sentence a line with its words parted by spaces, or (`words`) a word a row."""
    if format == "words":
        return columns.read_words(table.parse_table(lines, source), token_column)
    if format != "segmented":
        raise errors.unknown("format", format, FORMATS)
    numbered = ((number, _WORD.findall(line)) for number, line in enumerate(lines, 1))
    sentences = [Sentence.from_words(words, number) for number, words in numbered if words]
    if not sentences:
        raise UserError(f"{source} holds no sentences.")
    return sentences


def detect_format(lines: Sequence[str], source: str) -> str:
    """Tells columns from segmented text, and refuses what is neither."""
    filled = [line for line in lines[:_LINES_TO_DETECT] if line.strip(" \t")]
    filled = [line for line in filled if not line.startswith(("#", "-DOCSTART-"))] or filled
    if not filled:
        return "segmented"
    rows = [_WORD.findall(line) or [line] for line in filled]

    def most(count: int, share: float = 0.5) -> bool:
        return count > share * len(rows)

    for name, pattern in _OTHER_FORMATS.items():
        if most(sum(bool(pattern.fullmatch(line[:2000])) for line in filled)):
            raise UserError(
                f"{source} looks like {name}, which is not read. Give a token and its tag a row, "
                "or a sentence a line with its words parted by spaces (format=segmented)."
            )
    widths = collections.Counter(map(len, rows))
    width, count = widths.most_common(1)[0]
    tagged = sum(any(map(_is_span_tag, row[1:])) and len(row) == width for row in rows)
    if 2 * tagged >= len(rows) or most(sum("\t" in line.strip("\t") for line in filled)):
        return "columns"
    if width > 1 and most(count, 0.7) and most(sum(_is_label(row[-1]) for row in rows)):
        return "columns"
    if set(widths) == {1}:
        raise UserError(
            f"{source} has no tags and no spaces between words, so nothing is labelled. Give a "
            "token and its tag a row, or part the words by spaces (format=segmented), or give "
            "format=words for a word a row."
        )
    return "segmented"


def _is_span_tag(cell: str) -> bool:
    return schemes.parse_tag(cell) is not None


def _is_label(cell: str) -> bool:
    return cell[0].isascii() and cell[0].isalpha()
