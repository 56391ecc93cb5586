"""Reads sheets with a whole text in each row, beside one of its entities or a list of all."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Notice
from tfmtmd.corpus.formats import json_files, json_records, json_spans, offsets
from tfmtmd.corpus.formats.base import Content, LabelledFile, share
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.corpus.formats.table import Row
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import DELIMITERS, Record, plain_name
from tfmtmd.text import schemes
from tfmtmd.text.spaces import is_spaced, squeezed

_SAMPLE = 200  # Lines.
_START = re.compile(rf"{json_spans.START.pattern}|(?:实体)?[起开]始(?:位置|索引|下标)?")
_END = re.compile(rf"{json_spans.END.pattern}|(?:实体)?(?:结束|终止)(?:位置|索引|下标)?")
_LABEL = re.compile(rf"{'|'.join(json_spans.LABELS)}|(?:实体)?(?:类型|类别|标签)")
_QUOTE = re.compile(r"entity(?:text|name)?|mention|span|surface|实体(?:名称?|文本|内容)?")
_LIST = re.compile(r"""\s*(?:\[\s*(?:[\[({"']|\]\s*$|-?\d+\s*[], ])|\{\s*["'}])""")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class _Sheet(NamedTuple):
    """The rows below a header, all as wide as that. Without a header the names are empty."""

    names: list[str]
    rows: list[Row]

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def texts(self, index: int) -> list[str]:
        """An empty cell, such as a merged one, has the text above it."""
        filled: Iterator[str] = itertools.accumulate(self.column(index), lambda a, own: own or a)
        return list(filled)

    def holding(self, fits: Callable[[str], object], least: float = 0.8) -> list[int]:
        """Returns the columns in which over the share `least` of the filled cells fit."""
        filled = (filter(str.strip, self.column(index)) for index in range(len(self.names)))
        return [index for index, cells in enumerate(filled) if share(map(fits, cells)) > least]

    def named(self, name: re.Pattern[str], among: Iterable[int]) -> int | None:
        return next((i for i in among if name.fullmatch(plain_name(self.names[i]))), None)


class _Roles(NamedTuple):
    """The columns of a sheet with a row for each entity. Offsets or the entity may be missing."""

    text: int
    label: int
    entity: int | None
    start: int | None
    end: int | None


def matches(file: LabelledFile) -> bool:
    if not (cutting := _cutting(file.lines)):
        return False
    rows = _early_rows(file.lines, *cutting)
    sheet = _sheet([Row(0, cells) for cells in rows if len(cells) <= len(rows[0])])
    return bool(_lists(sheet) or _roles(sheet, None, None))


def parse(file: LabelledFile) -> Content:
    options, diagnostics = file.options, file.diagnostics
    if not file.sample:
        return []
    start, delimiter = _cutting(file.lines) or (0, ",")
    for number, title in enumerate(file.lines[:start], 1):
        diagnostics.note(Notice.TITLE, number, bool(title.strip(' "' + DELIMITERS)))
    rows = [Row(*r) for r in records.cut_rows(file.lines, start, delimiter, file.name, False)]
    rows = [row for row in rows if "".join(row.cells).strip()]
    for line, cells in rows:
        if "".join(cells[len(rows[0].cells) :]).strip():
            raise UserError(
                f"{file.name}, line {line}: {len(cells)} cells where the first row has "
                f"{len(rows[0].cells)}. Put double quotes around a text that holds {delimiter!r}."
            )
    sheet = _sheet(rows)
    if lists := _lists(sheet):
        chosen_names = options.token_column, options.tag_column
        keys = [n if n in chosen_names else re.sub(r"\W+", "_", n.lower()) for n in sheet.names]
        found = _records(sheet._replace(names=keys), lists, file)
        return json_records.parse(list(found), options, diagnostics)
    chosen = (_index(sheet, column, file) for column in (options.token_column, options.tag_column))
    if not (roles := _roles(sheet._replace(rows=sheet.rows[:_SAMPLE]), *chosen)):
        raise UserError(
            f"{file.name} has no columns that are clearly a text, an entity in it and its label. "
            "Call them text, entity and label, or give start and end in place of the entity."
        )
    diagnostics.text, diagnostics.spans = (f"column {index + 1}" for index in roles[:2])
    return offsets.read(_by_text(sheet, roles, file), options, diagnostics)


def _cutting(lines: Sequence[str]) -> tuple[int, str] | None:
    """Returns the index of the first row below any titles, and the delimiter."""
    for start, line in enumerate(lines[: records.LINES_BEFORE_HEADER]):
        for delimiter in (mark for mark in DELIMITERS if mark in line):
            first, *below = _early_rows(lines, start, delimiter) or [[]]
            is_even = share(len(cells) == len(first) for cells in below) > 0.5
            if sum(map(bool, first)) > 1 and (is_even or (delimiter == "\t" and below)):
                return start, delimiter
    return None


def _early_rows(lines: Sequence[str], start: int, delimiter: str) -> list[list[str]]:
    ended = (f"{line[:100_000]}\n" for line in lines[start : start + _SAMPLE])
    rows = []
    with contextlib.suppress(csv.Error):
        for cells in csv.reader(ended, delimiter=delimiter):
            rows += [cells] * bool("".join(cells).strip())
    return rows


def _sheet(rows: Sequence[Row]) -> _Sheet:
    """The first row is a header unless it looks like the others: by a number, list or quote."""
    first = rows[0].cells if rows else []
    padded = [Row(line, [*cells, *[""] * len(first)][: len(first)]) for line, cells in rows]
    quoting = any(
        a and a in b and len(b) > len(a) + 3 and not _is_name(a) for a in first for b in first
    )
    if quoting or any(cell.strip().isdecimal() or _LIST.match(cell) for cell in first):
        return _Sheet([""] * len(first), padded)
    return _Sheet([name.strip() for name in first], [r for r in padded[1:] if r.cells != first])


def _is_name(cell: str) -> bool:
    names = (_START, _END, _LABEL, _QUOTE, re.compile("id|text|sentence|annotation|文本|句子"))
    return any(name.fullmatch(plain_name(cell)) for name in names)


def _lists(sheet: _Sheet) -> list[int]:
    """Returns the columns of JSON, unless they only stand beside a token and its tag."""
    tagged = sheet.holding(schemes.parse_tag)
    return [] if tagged or not any(sheet.names) else sheet.holding(_LIST.match, 0.4)


def _records(sheet: _Sheet, lists: Sequence[int], file: LabelledFile) -> Iterator[Record]:
    for line, cells in sheet.rows:
        fields: dict[str, Any] = dict(zip(sheet.names, cells, strict=True))
        for index in lists:
            try:
                fields[sheet.names[index]] = _decoded(cells[index])
            except (ValueError, RecursionError):
                raise UserError(
                    f"{file.name}, line {line}: {cells[index][:60]!r} is not a whole list, as the "
                    f"other cells of {sheet.names[index]!r} are. Correct it."
                ) from None
        yield records.from_memory(fields, line, f"line {line}", file.name)


def _decoded(cell: str) -> Any:
    """Reads JSON, or a list as pandas prints it. NumPy puts no commas between the items."""
    with contextlib.suppress(ValueError):
        return json.loads(cell.strip() or "null")
    if re.fullmatch(r"\[[\s\d-]*\]", gaps := _STRING.sub("", cell).strip()):
        items = _STRING.findall(cell) or gaps[1:-1].split()
        return list(map(json_files.literal, items))
    return json_files.literal(cell)


def _index(sheet: _Sheet, column: Column, file: LabelledFile) -> int | None:
    names = list(map(plain_name, sheet.names))
    if isinstance(column, str) and plain_name(column) in names:
        return names.index(plain_name(column))
    if column is None or (isinstance(column, int) and 0 <= column < len(names)):
        return column
    shown = column + 1 if isinstance(column, int) else column
    raise errors.unknown(f"column of {file.name}", shown, filter(None, sheet.names))


def _roles(sheet: _Sheet, text: int | None, label: int | None) -> _Roles | None:
    """The text is the longest column, and an entity is a part of it, with other words around."""
    numbers = sheet.holding(lambda cell: json_spans.offset(cell.strip()) is not None)
    wordy = [i for i in sheet.holding(str.strip) if i not in numbers]
    if len(wordy) < 2 or sheet.holding(schemes.parse_tag):
        return None
    if text is None:
        text = max(wordy, key=lambda index: sum(map(len, sheet.texts(index))))
    texts, others = sheet.texts(text), [index for index in wordy if index != text]

    def is_quoted(index: int) -> bool:
        pairs = [
            (q.strip(), t) for q, t in zip(sheet.column(index), texts, strict=True) if q.strip()
        ]
        # The tokens of a sentence are parts of it too, but they leave nothing out.
        covered = len(squeezed("".join(q for q, _ in pairs)))
        whole = len(squeezed("".join(t for t, _ in itertools.groupby(t for _, t in pairs))))
        is_partial = covered < 0.8 * whole or sheet.named(_QUOTE, [index]) is not None
        return is_partial and share(q in t and q != t for q, t in pairs) >= 0.5

    # A word has parts too, such as its stem, which some tables have a column for.
    if (
        share(" " in each.strip() or (len(each) > 3 and not is_spaced(each)) for each in texts)
        < 0.5
    ):
        return None
    entity = next(filter(is_quoted, others), None)
    start, end = sheet.named(_START, numbers), sheet.named(_END, numbers)
    if start is None or end is None:
        start = end = None
    elif share(map(_may_end_in, texts, sheet.column(end))) < 0.8:
        return None  # The offsets of tokens in a document that the sheet lacks.
    others = [index for index in others if index != entity]
    if label is None and others:
        fewest = min(others, key=lambda index: len(set(sheet.column(index))))
        label = fewest if (named := sheet.named(_LABEL, others)) is None else named
    if label is None or (entity is None and start is None):
        return None
    # A token that is tagged O has a row too, and an entity that is has none.
    quotes = sheet.column(text if entity is None else entity)
    tags = [tag for tag, quote in zip(sheet.column(label), quotes, strict=True) if quote.strip()]
    if share(tag == "O" for tag in tags) > 0.4:
        return None
    return _Roles(text, label, entity, start, end)


def _may_end_in(text: str, end: str) -> bool:
    return (json_spans.offset(end.strip()) or 0) <= len(text.encode(errors="replace"))


def _by_text(sheet: _Sheet, roles: _Roles, file: LabelledFile) -> list[Marked]:
    """Rows with the same text belong together. One without an entity says that it has none."""
    texts: dict[str, Marked] = {}
    for (line, cells), text in zip(sheet.rows, sheet.texts(roles.text), strict=True):
        place = f"line {line}"
        label, quote, *edges = (
            "" if index is None else cells[index].strip() for index in roles[1:]
        )
        if not text.strip():
            raise UserError(f"{file.name}, {place}: the row has no text. Fill it in.")
        marked = texts.setdefault(text, Marked(text, [], line, place))
        if not (quote or any(edges)) and label in ("", "O"):
            continue
        start, end = map(json_spans.offset, edges)
        fragments = (
            ((start, end),) if start is not None and end is not None and start <= end else ()
        )
        if not label or not (fragments or (quote and not any(edges))):
            raise UserError(
                f"{file.name}, {place}: the row is no whole span. Give it a label, and the entity "
                "or its start and end. For a text without spans, leave all of them empty."
            )
        marked.marks.append(Mark(fragments, label, place, quote or None))
    return list(texts.values())
