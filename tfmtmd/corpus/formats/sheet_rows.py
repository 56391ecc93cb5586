"""Cuts a saved spreadsheet into rows of equal width, and finds its header."""

import collections
import re
from collections.abc import Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats.table import Row, usual_width
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import DELIMITERS, LINES_BEFORE_HEADER, plain_name
from tfmtmd.text import schemes

TOKEN_NAMES = ("token", "tokens", "word", "words", "form", "char", "character", "text", "词", "字")
TAG_NAMES = (
    *("nertag", "nertags", "ner", "tag", "tags", "label", "labels", "bio", "iob", "entity"),
    *("标签", "upos", "postag", "pos", "词性"),
)
_EXCEL_HINT = re.compile(r'"?sep=."?')


def find_header(lines: Sequence[str], options: ReaderOptions) -> tuple[int, str] | None:
    """Returns the index and the delimiter of a line that names both tokens and tags.

    One name is enough if the user chose it. A line that starts with a number is a token's row.
    """
    columns = options.token_column, options.tag_column
    chosen = {plain_name(column) for column in columns if isinstance(column, str)}
    for index, line in enumerate(lines[:LINES_BEFORE_HEADER]):
        for delimiter in DELIMITERS:
            if delimiter not in line or line.startswith("# "):
                continue
            cells = line.split(delimiter)
            names = set(map(plain_name, cells))
            has_both = all(names & {*usual, *chosen} for usual in (TOKEN_NAMES, TAG_NAMES))
            if has_both and not cells[0].isdecimal() and _heads_rows(lines, index, delimiter):
                return index, delimiter
            if schemes.parse_tag(cells[-1]):
                return None
    return None


def _heads_rows(lines: Sequence[str], index: int, delimiter: str) -> bool:
    """Tells whether rows stand below a line, and none above it."""

    def filled(line: str) -> int:
        return sum(bool(cell.strip()) for cell in line.split(delimiter))

    below = [delimiter in line for line in lines[index + 1 : index + 50] if line.strip()]
    is_first = all(
        filled(line) != filled(lines[index]) for line in lines[:index] if line[:1] != "#"
    )
    return is_first and 2 * sum(below) >= len(below)


def read_rows(
    lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics
) -> tuple[tuple[str, ...], list[Row]]:
    """Returns the header, if there is one, and the rows below it. An empty row has no cells."""
    header = find_header(lines, options)
    start, delimiter = header or (0, _find_delimiter(lines))
    if not header and lines and _EXCEL_HINT.fullmatch(lines[0]):
        start = 1
    for number, line in enumerate(lines[:start], 1):
        is_title = line.strip(" " + DELIMITERS) and not _EXCEL_HINT.fullmatch(line)
        diagnostics.note(Notice.TITLE, number, bool(is_title))

    rows = _cut(lines, start, delimiter, diagnostics.source)
    if not (filled := [row for row in rows if row.cells]):
        raise UserError(f"{diagnostics.source} holds no sentences.")
    widths = collections.Counter(len(row.cells) for row in filled)
    width = usual_width(widths)
    names: list[str] = []
    if header or _is_header(filled):
        names, width = filled[0].cells, max(width, len(filled[0].cells))
        diagnostics.note(Notice.TITLE, filled[0].line, not header)
    for number, cells in filled:
        if len(cells) > width:
            raise UserError(
                f"{diagnostics.source}, line {number}: {len(cells)} cells where the other rows "
                f"have {width}. Put double quotes around a token that holds {delimiter!r}."
            )
        cells += [""] * (width - len(cells))
    # Files that were joined repeat their header.
    return tuple(names), [Row(row.line, []) if row.cells == names else row for row in rows]


def _find_delimiter(lines: Sequence[str]) -> str:
    return max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines[:5000]))


def _cut(lines: Sequence[str], start: int, delimiter: str, source: str) -> list[Row]:
    """Cuts as a spreadsheet does, unless it is a file of tabs in which quotes are plain text."""
    padded = 2 * sum(f'{delimiter} "' in line for line in lines) > len(lines)
    try:
        rows = records.quoted_rows(lines, start, delimiter, source, skip_spaces=padded)
        for line, cells in rows:
            own_lines = lines[line - 1 : line + "".join(cells).count("\n")]
            if _swallows_rows(cells, delimiter, own_lines):
                raise UserError(
                    f"{source}, line {line}: a lone double quote swallows the rows below it. "
                    'Put double quotes around that token, and write the one inside it as "".'
                )
    except UserError:
        if delimiter != "\t":
            raise
        rows = [(number, x.split("\t")) for number, x in enumerate(lines[start:], start + 1)]
    return [Row(line, _trimmed(cells)) for line, cells in rows]


def _swallows_rows(cells: Sequence[str], delimiter: str, own_lines: Sequence[str]) -> bool:
    """Tells a cell of several lines, such as a note, from rows between two stray quotes."""
    widths = {line.count(delimiter) for line in own_lines if line.strip()}
    are_rows = len(own_lines) > 1 and len(widths) == 1
    return are_rows or any(cell.startswith(delimiter) and "\n" in cell for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip(" \xa0") or cell for cell in cells]


def _is_header(rows: Sequence[Row]) -> bool:
    """Tells a header of unusual names by the word that stands above a column of tags."""
    first, *below = (row.cells for row in rows[:50])
    has_tags = below and all(any(map(schemes.is_tag, cells)) for cells in below)
    has_names = len(first) > 1 and len(first[-1]) > 1 and not any(map(schemes.parse_tag, first))
    return bool(has_tags and has_names)
