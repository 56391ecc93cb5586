"""Recognises a labelled file's format and reads it."""

import collections
import logging
import os
import re
import statistics
from collections.abc import Iterable, Sequence

from tfmtmd import errors
from tfmtmd.corpus import columns, schemes, table
from tfmtmd.corpus.lines import read_lines
from tfmtmd.corpus.sentence import Sentence
from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

FORMATS = ("columns", "segmented", "words")

_ADVICE = (
    "Give a token and its tag a row, a sentence a line with its words parted by spaces "
    "(format=segmented), or a word a row (format=words)."
)
_WORD = re.compile("[^ \t\u3000]+")
_WORD_AND_TAG = re.compile(r".+(?:[/_|,][A-Za-z][\w$:/-]*|/[^\w\s]+)")
_LINES_TO_DETECT = 5000
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(?:\[\s*)?\{\s*(?:".*)?|\s*"[^"]*"\s*:.*|\s*[\]}],?\s*'),
    "XML": re.compile(r"\s*<[?/]?\w.*>\s*"),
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
    items = [item for row in rows for item in row]

    matches = {
        name: _share(pattern.fullmatch(line[:2000]) for line in filled) > 0.5
        for name, pattern in _OTHER_FORMATS.items()
    }
    matches["word/tag text"] = _share(_WORD_AND_TAG.fullmatch(item[:200]) for item in items) > 0.7
    if name := next((name for name, found in matches.items() if found), None):
        raise UserError(f"{source} looks like {name}, which is not read. {_ADVICE}")
    if _holds_columns(filled, rows):
        return "columns"
    unparted = _share(len(row) == 1 for row in rows)
    if unparted == 1 or (unparted > 0.5 and sum(map(len, items)) > 5 * len(items)):
        raise UserError(
            f"{source} has no tags and next to no spaces, so nothing is labelled. {_ADVICE}"
        )
    if columns.is_spaced("".join(items)):
        _log.warning(
            "%s has no column of tags, so it is read as words to be segmented, without their "
            "spaces. If that is meant, say so with format=segmented.",
            source,
        )
    return "segmented"


def _holds_columns(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    widths = collections.Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    even = width > 1 and widths[width] > 0.7 * len(rows)
    tabs = _share("\t" in line.strip("\t") for line in lines) > 0.5
    tagged = _share(len(row) == width > 1 and any(map(schemes.parse_tag, row)) for row in rows)
    labelled = _share(row[-1].isascii() and any(map(str.isalnum, row[-1])) for row in rows)
    numbered = _share(row[0][0].isdigit() for row in rows) == 1
    few_endings = 5 * len({row[-1] for row in rows}) < len(rows)
    if tabs and (numbered or (even and few_endings)):
        return True
    return tagged >= 0.5 or ((tabs or even) and labelled > 0.5)


def _share(findings: Iterable[object]) -> float:
    return statistics.fmean(map(bool, findings))
