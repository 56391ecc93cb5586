"""Reads sheets with a whole text in each row, beside one of its entities or a list of all."""

import contextlib
import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Notice
from tfmtmd.corpus.formats import entity_rows, json_files, json_records
from tfmtmd.corpus.formats.base import Content, LabelledFile, share
from tfmtmd.corpus.formats.entity_rows import Sheet
from tfmtmd.corpus.formats.table import Row
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import DELIMITERS, Record, plain_name
from tfmtmd.text import schemes

_SAMPLE = 200  # Lines.
_LIST = re.compile(r"""\s*(?:\[\s*(?:[\[({"']|\]\s*$|-?\d+\s*[], ])|\{\s*["'}])""")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def matches(file: LabelledFile) -> bool:
    if not (cutting := _cutting(file.lines)):
        return False
    rows = _early_rows(file.lines, *cutting)
    sheet = _sheet([Row(0, cells) for cells in rows if len(cells) <= len(rows[0])])
    return bool(_lists(sheet) or entity_rows.find_roles(sheet))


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
    if not (roles := entity_rows.find_roles(sheet._replace(rows=sheet.rows[:_SAMPLE]), *chosen)):
        raise UserError(
            f"{file.name} has no columns that are clearly a text, an entity in it and its label. "
            "Call them text, entity and label, or give start and end in place of the entity."
        )
    return entity_rows.read(sheet, roles, file)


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


def _sheet(rows: Sequence[Row]) -> Sheet:
    """The first row is a header unless it looks like the others: by a number, list or quote."""
    first = rows[0].cells if rows else []
    padded = [Row(line, [*cells, *[""] * len(first)][: len(first)]) for line, cells in rows]
    quoting = any(a and a in b and len(b) > len(a) + 3 for a in first for b in first)
    quoting = quoting and not any(map(entity_rows.is_name, first))
    if quoting or any(cell.strip().isdecimal() or _LIST.match(cell) for cell in first):
        return Sheet([""] * len(first), padded)
    return Sheet([name.strip() for name in first], [r for r in padded[1:] if r.cells != first])


def _lists(sheet: Sheet) -> list[int]:
    """Returns the columns of JSON, unless they only stand beside a token and its tag."""
    tagged = sheet.holding(schemes.parse_tag)
    return [] if tagged or not any(sheet.names) else sheet.holding(_LIST.match, 0.4)


def _records(sheet: Sheet, lists: Sequence[int], file: LabelledFile) -> Iterator[Record]:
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


def _index(sheet: Sheet, column: Column, file: LabelledFile) -> int | None:
    names = list(map(plain_name, sheet.names))
    if isinstance(column, str) and plain_name(column) in names:
        return names.index(plain_name(column))
    if column is None or (isinstance(column, int) and 0 <= column < len(names)):
        return column
    shown = column + 1 if isinstance(column, int) else column
    raise errors.unknown(f"column of {file.name}", shown, filter(None, sheet.names))
