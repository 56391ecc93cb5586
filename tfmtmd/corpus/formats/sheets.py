"""Reads CSV or TSV from a spreadsheet: a token a row, and sentences parted by ids or empty rows."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import sheet_rows
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.errors import UserError
from tfmtmd.io.records import plain_name
from tfmtmd.text.spaces import squeezed

_SENTENCE_NAME = re.compile(r"(?:sentence|sent|句子?)(?:id|idx|index|no|nr|num|number|编号)?|sid")
_DOCUMENT_NAME = re.compile(r"(?:document|doc)(?:id|no|name)?")
_ID = re.compile(r"[\w :#.-]{0,40}\d")
_NUMBER = re.compile(r"[0-9]{1,9}")
_REWRITTEN = re.compile(
    r"#(?:NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!)|Err:5\d\d|\d[.,]\d+E\+\d\d|=\".*\""
    r"|(?:\d\d?-)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:-\d\d|(?<=-...))"
)
_LONGEST_SENTENCE = 200


def parse(lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> Table:
    """Returns the sheet as a table whose columns are chosen."""
    names, rows = sheet_rows.read_rows(lines, options, diagnostics)
    whole = Table(diagnostics.source, _as_one_block(rows), names=names)
    sheet = _with_columns(whole.choose(options.token_column, options.tag_column))
    # A row that parts two sentences may still have an id, a row number or a note.
    rows = [row if _has_token(row, sheet) else Row(row.line, []) for row in rows]
    sheet = dataclasses.replace(sheet, blocks=_as_one_block(rows))
    _check(sheet, diagnostics)

    (filled,) = sheet.blocks
    blocks = list(_blocks(filled, _first_lines(sheet, rows)))
    if len(blocks) == 1 and len(filled) > _LONGEST_SENTENCE:
        diagnostics.note(Notice.UNPARTED, filled.lines[0], len(filled))
    return dataclasses.replace(sheet, blocks=blocks)


def _as_one_block(rows: Sequence[Row]) -> list[Block]:
    return [filled] if (filled := Block(row for row in rows if row.cells)) else []


def _has_token(row: Row, sheet: Table) -> bool:
    return bool(row.cells and (row.cells[sheet.token_column] or row.cells[sheet.find_tag_column()]))


def _with_columns(sheet: Table) -> Table:
    """Settles the columns that were not chosen: by their names, else by what they hold."""
    columns = list(zip(*sheet.blocks[0].cells, strict=True))
    names = list(map(plain_name, sheet.names))

    def named(usual: Sequence[str]) -> Iterator[int]:
        return (names.index(name) for name in usual if name in names)

    last = len(columns) - 1
    likely = [*named(sheet_rows.TAG_NAMES), *range(last, -1, -1)]
    words = {sheet.tokens, *named(sheet_rows.TOKEN_NAMES)}
    tagged = (index for index in likely if index not in words and sheet.holds_tags(index))
    tags = _first(sheet.tags, next(tagged, likely[0]))
    others = [i for i, cells in enumerate(columns) if i != tags and any(cells)]
    if not others:
        raise UserError(f"{sheet.source} has one column. Each row needs a token and its tag.")
    free = (i for i in others if not holds_ids(columns[i]) and not _counts(columns[i]))
    tokens = _first(sheet.tokens, *named(sheet_rows.TOKEN_NAMES), next(free, others[-1]))
    return sheet.choose(tokens, tags)


def _first_lines(sheet: Table, rows: Sequence[Row]) -> set[int]:
    """Returns the lines on which a sentence starts."""
    (filled,) = sheet.blocks
    starts, has_ids = set[int](), False
    for index, cells in enumerate(zip(*filled.cells, strict=True)):
        name = plain_name(sheet.names[index]) if sheet.names else ""
        is_sentence = bool(_SENTENCE_NAME.fullmatch(name)) and any(cells)
        are_ids = is_sentence or bool(_DOCUMENT_NAME.fullmatch(name))
        may_part = are_ids or name == "id" or index < sheet.token_column
        if may_part and index not in (sheet.tokens, sheet.tags):
            starts.update(itertools.compress(filled.lines, _starts(cells, are_ids)))
            has_ids |= is_sentence
    after_gaps = {row.line for above, row in itertools.pairwise(rows) if not above.cells}
    return starts if has_ids else starts | after_gaps


def holds_ids(cells: Sequence[str]) -> bool:
    """Tells whether the cells name sentences: in runs, or only on the first row of each."""
    runs = [cell for cell, _ in itertools.groupby(filter(None, cells))]
    return bool(runs) and 2 * len(runs) <= len(cells) and all(map(_ID.fullmatch, runs))


def _counts(cells: Sequence[str]) -> bool:
    if not all(map(_NUMBER.fullmatch, cells)):
        return False
    steps = sum(b == a + 1 or b < 2 for a, b in itertools.pairwise([0, *map(int, cells)]))
    return steps > 0.7 * len(cells)


def _starts(cells: Sequence[str], are_ids: bool) -> list[bool]:
    """Tells for each row whether this column has a new sentence start there."""
    if are_ids or holds_ids(cells):
        plain = map(squeezed, cells)
        ids: Iterator[str] = itertools.accumulate(plain, lambda above, own: own or above)
        return [above != own for above, own in itertools.pairwise(["", *ids])]
    if _counts(cells):
        return [own <= above for above, own in itertools.pairwise([0, *map(int, cells)])]
    return []


def _blocks(rows: Block, starts: set[int]) -> Iterator[Block]:
    edges = [index for index, line in enumerate(rows.lines) if line in starts or not index]
    for start, end in itertools.pairwise([*edges, len(rows)]):
        yield Block(map(Row, rows.lines[start:end], rows.cells[start:end]))


def _first(*indices: int | None) -> int:
    return next(index for index in indices if index is not None)


def _check(sheet: Table, diagnostics: Diagnostics) -> None:
    """Looks for rows that are not tokens, and for what a spreadsheet has done to those that are."""
    (tokens,), lines = sheet.column(sheet.token_column), sheet.blocks[0].lines
    texts = sum(" " in token.strip() or len(token) > 20 for token in tokens)
    if 2 * texts > len(tokens) and not sheet.holds_tags(sheet.find_tag_column()):
        raise UserError(
            f"{sheet.source} has whole texts in {sheet.describe(sheet.token_column)}. Give each "
            "token a row, or name the tokens with token_column=. From an annotation tool, "
            "export JSON."
        )
    if len(tokens) > 2 and 2 * sum(not token.strip("?") for token in tokens) > len(tokens):
        raise UserError(
            f"{sheet.source} has question marks for most tokens, so it was saved in an encoding "
            "that lacks their letters. Save the sheet again as CSV UTF-8."
        )
    for line, token in zip(lines, tokens, strict=True):
        diagnostics.note(Notice.REWRITTEN, line, bool(_REWRITTEN.fullmatch(token)))
