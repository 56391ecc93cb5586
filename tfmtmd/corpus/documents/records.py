"""Streams records that hold a text in one field: JSON Lines, CSV or TSV."""

import collections
import csv
import decimal
import itertools
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.streams import Line, Row, RowReader
from tfmtmd.text.units import chunks

_log = logging.getLogger(__name__)

_STARTS_JSON = re.compile(r'\s*(\[\s*(\{|$)|\{\s*("|\}|$))')


class Document(NamedTuple):
    """A text to be tagged, and what came with it.

    Attributes:
        place: Where it stands, for messages.
        line: The number of its first line or its row, from 1.
        text: None if a record has none.
        fields: All of its record, with the text. None for a plain line.
        raw: That record as it was written, if that was a line of JSON.
    """

    place: str
    line: int
    text: str | None
    fields: dict[str, Any] | None = None
    raw: str = ""


Group = list[Document | UserError]


def _exact(number: str) -> decimal.Decimal:
    """Keeps every digit."""
    try:
        return decimal.Decimal(number)
    except ArithmeticError:
        raise ValueError("An exponent is too large.") from None


_DECODER = json.JSONDecoder(parse_float=_exact)


def read_records(groups: Iterator[list[Line]], name: str, field: str) -> Iterator[Group]:
    """Reads JSON or a table with a header, whichever the lines hold."""
    head: list[Line] = []
    while not any(line.text.strip() for line in head):
        if (group := next(groups, None)) is None:
            return
        head += group
    first = next(line.text for line in head if line.text.strip())
    is_json = _STARTS_JSON.match(first)
    if is_json and (first.lstrip().startswith("[") or first.strip() == "{"):
        yield from _laid_out(itertools.chain(head, *groups), name, field)
    elif is_json or _has_bad_first_line(head, field):
        for group in itertools.chain([head], groups):
            yield [_json_line(line, name, field) for line in group if line.text.strip()]
    else:
        yield from _table(head, groups, name, field)


def _has_bad_first_line(head: Sequence[Line], field: str) -> bool:
    """Tells whether objects follow something that is no header, such as a comment."""
    return any(line.text.startswith('{"') for line in head[:3]) and not _header(head, field)


def document_of(
    place: str, line: int, fields: dict[str, Any], field: str, raw: str = ""
) -> Document | UserError:
    text = fields.get(field)
    if isinstance(text, float) and math.isnan(text):  # How pandas leaves a cell empty.
        text = None
    if not isinstance(text, str | None):
        shown = json.dumps(text, default=float)
        return UserError(f"{place}: {field!r} is {shown:.60}, which is no text. Make it a string.")
    return Document(place, line, text, fields, raw)


def _json_line(line: Line, name: str, field: str) -> Document | UserError:
    place, raw = f"{name}, line {line.number}", line.text.strip().removeprefix("\ufeff")
    if line.fault:
        return line.fault
    try:
        fields, cause = _DECODER.decode(raw), ""
    except (ValueError, RecursionError) as error:
        fields, cause = None, f" ({getattr(error, 'msg', 'too deep, or a number too long')})"
    if not isinstance(fields, dict):
        return UserError(
            f"{place}: {raw[:60]!r} is not a JSON object{cause}. Write a whole one on each line."
        )
    return document_of(place, line.number, fields, field, raw)


def _laid_out(lines: Iterable[Line], name: str, field: str) -> Iterator[Group]:
    """An array, or objects over several lines, must be read whole."""
    texts = []
    for line in lines:
        if line.fault:
            raise line.fault
        texts.append(line.text.rstrip("\r\n"))
    found = records.json_objects(texts, name, parse_float=_exact)
    documents = (document_of(f"{name}, {place}", n, fields, field) for n, place, fields in found)
    yield from chunks(documents, size_of)


def size_of(document: Document | UserError) -> int:
    return len(document.text or "") if isinstance(document, Document) else 0


class _Header(NamedTuple):
    """A table's header, which is on the lines from `first` up to `end`."""

    first: int
    end: int
    delimiter: str
    names: list[str]


def _table(
    head: list[Line], groups: Iterator[list[Line]], name: str, field: str
) -> Iterator[Group]:
    while not (header := _header(head, field)) and len(head) < records.LINES_BEFORE_HEADER:
        if (group := next(groups, None)) is None:
            break
        head += group
    if not header:
        lines = [line for line in head[: records.LINES_BEFORE_HEADER] if line.text.strip()]
        rows = [max((cells for _, cells in _cuts(line.text)), key=len) for line in lines]
        known = rows[0] if len(rows[0]) > 1 else max(rows, key=len)
        raise lines[0].fault or no_such_field(name, field, known)
    first, end, delimiter, names = header
    for fault in filter(None, (line.fault for line in head[first:end])):
        raise fault
    above = (line.text.strip(f'\r\n "{records.DELIMITERS}') for line in head[:first])
    if titles := sum(text not in ("", "sep=") for text in above):
        _log.warning("%s: %d line(s) above the header are left out.", name, titles)
    spaced = delimiter != "\t" and 0 < head[first].text.count(f"{delimiter} ") == len(names) - 1
    rest = itertools.chain([head[end:]], groups)
    yield from _rows(RowReader(rest, name, delimiter, len(names), spaced), names, name, field)


def _rows(reader: RowReader, header: list[str], name: str, field: str) -> Iterator[Group]:
    names, short = _distinct(header, name, field), list[int]()

    def document(row: Row) -> Document | UserError:
        place, missing = f"{name}, line {row.number}", len(names) - len(row.cells)
        if missing < 0 and "".join(row.cells[missing:]).strip():
            return UserError(
                f"{place}: {len(row.cells)} cells where the header has {len(names)}. Put double "
                "quotes around a text that holds the delimiter."
            )
        if missing > 0 and not short:
            short.append(row.number)
            _log.warning(
                "%s is the first with fewer cells than the header. Its last are taken as empty. "
                "If a text has a line end in it, put double quotes around it.",
                place,
            )
        fields = dict(zip(names, row.cells + [""] * missing, strict=False))
        return Document(place, row.number, fields[field], fields)

    def is_filler(row: Row | UserError) -> bool:
        """A spreadsheet saves empty rows as delimiters, and joined files repeat their header."""
        if isinstance(row, UserError) or len(header) == 1:
            return False
        return not any(row.cells) or (
            row.cells[-1].strip() == header[-1]
            and [cell.strip('\ufeff" ') for cell in row.cells] == header
        )

    for rows in reader:
        kept = itertools.filterfalse(is_filler, rows)
        yield [document(row) if isinstance(row, Row) else row for row in kept]


def _header(lines: Sequence[Line], field: str) -> _Header | None:
    """Finds the first row that names the field, unless one above it is as full, and so no title."""
    texts = [line.text for line in lines[: records.LINES_BEFORE_HEADER]]
    for first in range(len(texts)):
        quotes = itertools.accumulate(text.count('"') for text in texts[first:])
        end = next((end for end, count in enumerate(quotes, first + 1) if not count % 2), first + 1)
        if cuts := [cut for cut in _cuts(*texts[first:end]) if field in cut[1]]:
            delimiter, names = max(cuts, key=lambda cut: len(cut[1]))
            above = (dict(_cuts(text))[delimiter] for text in texts[:first])
            is_data = any(sum(map(bool, cells)) >= sum(map(bool, names)) > 1 for cells in above)
            return None if is_data else _Header(first, end, delimiter, names)
    return None


def _cuts(*lines: str) -> Iterator[tuple[str, list[str]]]:
    """Yields the first row of some lines by each delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    for delimiter in records.DELIMITERS:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield delimiter, [cell.strip() for cell in next(rows)]


def _distinct(header: list[str], name: str, field: str) -> list[str]:
    """Numbers the columns that repeat a name, as pandas does."""
    if header.count(field) > 1:
        raise UserError(f"{name}: two columns are {field!r}. Rename one.")
    names, seen = [], collections.Counter[str]()
    for own in header:
        new = own
        while new in names or (new != own and new in header):
            seen[own] += 1
            new = f"{own}.{seen[own]}"
        names.append(new)
    if repeated := [own for own in seen if own]:
        _log.warning("%s: several columns are %r, and the later get a number.", name, repeated[0])
    return names


def no_such_field(name: str, field: str, known: Iterable[str]) -> UserError:
    shown = [each[:40] for each in itertools.islice(known, 30)]
    return UserError(f"{name}: {errors.unknown('--text_field', field, shown)}")
