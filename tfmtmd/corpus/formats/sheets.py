"""Reads CSV or TSV from a spreadsheet: a token a row, and ids or empty rows between sentences."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import levels
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.checks import PREDICTIONS
from tfmtmd.corpus.formats.table import Block, Row, Table, usual_width
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import DELIMITERS, plain_name
from tfmtmd.text import schemes
from tfmtmd.text.spaces import squeezed

_SENTENCE_NAME = re.compile(r"(?:sentence|sent|句子?)(?:id|idx|index|no|nr|num|number|编号)?|sid")
_DOCUMENT_NAME = re.compile(r"(?:document|doc)(?:id|no|name)?|text(?:id)?|文本")
_ID = re.compile(r"[\w :#.-]{0,40}\d")
_NUMBER = re.compile(r"[0-9]{1,9}")
_REWRITTEN = re.compile(
    r"#(?:NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!)|Err:5\d\d|\d[.,]\d+E\+\d\d|=\".*\""
    r"|(?:\d\d?-)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:-\d\d|(?<=-...))"
)

_TOKEN_NAMES = (
    "token",
    "tokens",
    "word",
    "words",
    "form",
    "char",
    "character",
    "text",
    "texta",
    "词",
    "字",
)
_TAG_NAMES = (
    *("nertag", "nertags", "ner", "tag", "tags", "label", "labels", "bio", "iob", "entity"),
    *(
        "标签",
        "gold",
        "wordlabels",
        "necoarselit",
        "upos",
        "postag",
        "pos",
        "词性",
        "predicted",
        "prediction",
        "pred",
    ),
)
_ALL_QUOTED = re.compile(r'"(?:[^"]|"")*+"(?:\t"(?:[^"]|"")*+")+')
_EXCEL_HINT = re.compile(r'"?sep=."?')
_CSV = re.compile(
    r'[^ ][,;] ?"?(?:O|\?|[BIESLUM]-[^\s,;"]+)"?(?:[,;]\S*)?\s*\Z'
    r'|\A\S+[,;]"?[A-Za-z][\w$:/-]*+"?[,;]*\Z'
)


def matches(file: LabelledFile) -> bool:
    """Tells a sheet by its header, by tags after commas, or by sentence ids before tabs."""
    lines, options = file.sample, file.options
    if file.kind == "xlsx" or _find_header(file.lines, options):
        return bool(lines)
    if all(map(_ALL_QUOTED.fullmatch, lines[:100])):
        return True
    filled = [line for line in lines if line.strip(',;" ')] or lines
    if share("\t" not in line and _CSV.search(line[-200:]) for line in filled) > 0.5:
        return True
    if options.token_column is not None or share(line.count("\t") > 1 for line in lines) < 0.9:
        return False
    return _holds_ids([line.partition("\t")[0].strip('"') for line in lines])


def parse(file: LabelledFile) -> Table:
    """Returns the sheet as a table whose columns are chosen."""
    options, diagnostics = file.options, file.diagnostics
    names, rows = _read_rows(file)
    whole = Table(diagnostics.source, _as_one_block(rows), names=names)
    sheet = _with_columns(whole.choose(options.token_column, options.tag_column), options)
    # A row between two sentences may still have an id, a row number or a note.
    rows = [row if _has_token(row, sheet) else Row(row.line, []) for row in rows]
    sheet = dataclasses.replace(sheet, blocks=_as_one_block(rows))
    _check(sheet, diagnostics)

    (filled,) = sheet.blocks
    return dataclasses.replace(sheet, blocks=list(_blocks(filled, _first_lines(sheet, rows))))


def _as_one_block(rows: Sequence[Row]) -> list[Block]:
    return [filled] if (filled := Block(row for row in rows if row.cells)) else []


def _has_token(row: Row, sheet: Table) -> bool:
    return bool(row.cells and (row.cells[sheet.token_column] or row.cells[sheet.find_tag_column()]))


def _with_columns(sheet: Table, options: ReaderOptions) -> Table:
    """Settles the columns that were not chosen: by their names, else by what they hold."""
    columns = list(zip(*sheet.blocks[0].cells, strict=True))
    names = list(map(plain_name, sheet.names))

    def named(usual: Sequence[str]) -> Iterator[int]:
        return (names.index(name) for name in usual if name in names)

    last = len(columns) - 1
    likely = [*named(_TAG_NAMES), *range(last, -1, -1)]
    if names:  # A model's output is the last choice, unless it is expected.
        likely.sort(key=lambda i: bool(PREDICTIONS.search(names[i])) != options.are_predictions)
    words = {sheet.tokens, *named(_TOKEN_NAMES)}
    tagged = (index for index in likely if index not in words and sheet.holds_tags(index))
    tags = next(tagged, likely[0]) if sheet.tags is None else sheet.tags
    if sheet.tags is None and tags not in named(_TAG_NAMES) and sheet.holds_tags(tags):
        tags = levels.around(sheet.choose(sheet.token_column, tags), options)
    others = [i for i, cells in enumerate(columns) if i != tags and any(cells)]
    if not others:
        raise UserError(f"{sheet.source} has one column. Each row needs a token and its tag.")
    free = (i for i in others if not _holds_ids(columns[i]) and not _counts(columns[i]))
    tokens = next(itertools.chain(named(_TOKEN_NAMES), free), others[-1])
    return sheet.choose(tokens if sheet.tokens is None else sheet.tokens, tags)


def _first_lines(sheet: Table, rows: Sequence[Row]) -> set[int]:
    """Returns the lines on which a sentence starts."""
    (filled,) = sheet.blocks
    starts, has_ids = set[int](), False
    for index, cells in enumerate(zip(*filled.cells, strict=True)):
        name = plain_name(sheet.names[index]) if sheet.names else ""
        is_sentence = bool(_SENTENCE_NAME.fullmatch(name)) and any(cells)
        are_ids = is_sentence or bool(_DOCUMENT_NAME.fullmatch(name))
        may_separate = are_ids or name == "id" or index < sheet.token_column
        if may_separate and index not in (sheet.tokens, sheet.tags):
            starts.update(itertools.compress(filled.lines, _starts(cells, are_ids)))
            has_ids |= is_sentence
    after_gaps = {row.line for above, row in itertools.pairwise(rows) if not above.cells}
    return starts if has_ids else starts | after_gaps


def _holds_ids(cells: Sequence[str]) -> bool:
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
    if are_ids or _holds_ids(cells):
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


def _check(sheet: Table, diagnostics: Diagnostics) -> None:
    """Looks for what a spreadsheet has done to the tokens."""
    (tokens,), lines = sheet.column(sheet.token_column), sheet.blocks[0].lines
    if len(tokens) > 2 and 2 * sum(not token.strip("?") for token in tokens) > len(tokens):
        raise UserError(
            f"{sheet.source} has question marks for most tokens, so it was saved in an encoding "
            "that lacks their letters. Save the sheet again as CSV UTF-8."
        )
    for line, token in zip(lines, tokens, strict=True):
        diagnostics.note(Notice.REWRITTEN, line, bool(_REWRITTEN.fullmatch(token)))


def _find_header(lines: Sequence[str], options: ReaderOptions) -> tuple[int, str] | None:
    """Returns the index and the delimiter of a line that names both tokens and tags.

    One name is enough if the user chose it. A line that starts with a number is a token's row.
    """
    columns = options.token_column, options.tag_column
    chosen = {plain_name(column) for column in columns if isinstance(column, str)}
    wanted = [{*usual, *chosen} for usual in (_TOKEN_NAMES, _TAG_NAMES)]
    for index, delimiter in records.find_headers(lines, wanted):
        if any(map(_ends_in_tag, lines[:index])):
            break
        first, *others = lines[index].split(delimiter)
        is_row = first.isdecimal() or first.startswith("# ")
        if others and not is_row and _heads_rows(lines, index, delimiter):
            return index, delimiter
    return None


def _ends_in_tag(line: str) -> bool:
    last_cells = (line.rpartition(mark)[2] for mark in DELIMITERS if mark in line)
    return not line.startswith("# ") and any(map(schemes.parse_tag, last_cells))


def _heads_rows(lines: Sequence[str], index: int, delimiter: str) -> bool:
    """Tells whether there are rows below a line, and none above it."""

    def filled(line: str) -> int:
        return sum(cell.strip() not in ("", '""') for cell in line.split(delimiter))

    below = [
        delimiter in line
        for line in lines[index + 1 : index + 50]
        if line.strip() and line[:2] != "# "
    ]
    is_first = all(
        filled(line) != filled(lines[index]) for line in lines[:index] if line[:1] != "#"
    )
    return is_first and 2 * sum(below) >= len(below)


def _read_rows(file: LabelledFile) -> tuple[tuple[str, ...], list[Row]]:
    """Returns the header, if there is one, and the rows below it. An empty row has no cells."""
    lines, diagnostics = file.lines, file.diagnostics
    header = _find_header(lines, file.options)
    commonest = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines[:5000]))
    start, delimiter = header or (0, commonest)
    if not header and lines and _EXCEL_HINT.fullmatch(lines[0]):
        start = 1
    for number, line in enumerate(lines[:start], 1):
        is_title = line.strip(' "' + DELIMITERS) and not _EXCEL_HINT.fullmatch(line)
        diagnostics.note(Notice.TITLE, number, bool(is_title))

    if file.kind == "xlsx":
        cut = records.quoted_rows(lines, start, "\t", file.name, skip_spaces=False)
        rows = [Row(line, _trimmed(cells)) for line, cells in cut]
    else:
        rows = _cut(lines, start, delimiter, file.name)
    rows = [Row(row.line, []) if _is_aside(row.cells) else row for row in rows]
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


def _is_aside(cells: Sequence[str]) -> bool:
    """Tells the rows of a column file that are no tokens."""
    is_comment = len(cells) == 1 and cells[0].startswith("# ")
    return is_comment or cells[:1] == ["-DOCSTART-"]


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
    """Tells a header of unusual names by the word above a column of tags."""
    first, *below = (row.cells for row in rows[:50])
    has_tags = below and all(any(map(schemes.is_tag, cells)) for cells in below)
    has_names = len(first) > 1 and len(first[-1]) > 1 and not any(map(schemes.parse_tag, first))
    return bool(has_tags and has_names)
