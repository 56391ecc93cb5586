"""Reads records with named fields: CSV or TSV with a header, JSON Lines, or a JSON array."""

import csv
import json
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io.lines import LONGEST_LINE

_log = logging.getLogger(__name__)

DEEPEST_JSON = 100
DELIMITERS = "\t,;|"
LINES_BEFORE_HEADER = 20
_MAX_FIELD = 2**31 - 1
_ARRAY = re.compile(r'\s*\[\s*+(?!")')  # One that starts with a string is a record itself.
_GAP = re.compile(r"[\s,]*")


class Record(NamedTuple):
    """The line on which a row or an object starts, its place in words, and its fields."""

    line: int
    place: str
    fields: dict[str, Any]


def plain_name(name: str) -> str:
    """Returns a field's name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def json_objects(
    lines: Sequence[str],
    source: str,
    as_object: Callable[[Any], Any] = lambda value: value,
    parse_float: Callable[[str], Any] = float,
) -> list[Record]:
    """Reads objects that follow each other, or one array of them, however they are laid out.

    `as_object` may make a dict of another value.
    """
    text, decoder = "\n".join(lines).rstrip(), json.JSONDecoder(parse_float=parse_float)
    in_array = bool(_ARRAY.match(text))
    objects: list[Record] = []
    line, start, end = 1, 0, text.index("[") + 1 if in_array else 0
    while True:
        previous, start = start, gap.end() if (gap := _GAP.match(text, end)) else end
        line += text.count("\n", previous, start)
        if text[start : start + 2] == ("]" if in_array else ""):
            return objects
        shares_line = objects and objects[-1].line == line
        place = f"line {line}, object {len(objects) + 1}" if shares_line else f"line {line}"
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise _too_deep(source, place) from None
        except ValueError as error:
            raise _not_an_object(text, start, f"{source}, {place}", error) from None
        if not isinstance(value := as_object(value), dict):
            raise _not_an_object(text, start, f"{source}, {place}")
        if end - start > LONGEST_LINE:
            raise UserError(
                f"{source}, {place}: an object of {end - start:,} characters; the limit is "
                f"{LONGEST_LINE:,}. Give each text an object of its own."
            )
        if _nests_too_deep(value):
            raise _too_deep(source, place)
        objects.append(Record(line, place, value))


def from_memory(record: object, line: int, place: str, source: str) -> Record:
    """Copies a dict as if it had gone through JSON, without tuples or NumPy's types."""

    def plain(value: Any, depth: int) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if not isinstance(value, Mapping | list | tuple):
            return value
        if depth > DEEPEST_JSON:
            raise _too_deep(source, place)
        if isinstance(value, Mapping):
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        return [plain(item, depth + 1) for item in value]

    if not isinstance(record, Mapping):
        raise UserError(f"{source}, {place}: {record!r:.60} is not a dict. Give each text as one.")
    return Record(line, place, plain(record, 1))


def _not_an_object(text: str, start: int, place: str, error: ValueError | None = None) -> UserError:
    found = (
        repr(text[start : start + 60].partition("\n")[0]) if text[start:] else "the end of the file"
    )
    cause = (
        f" ({error.msg}, line {error.lineno}:{error.colno})"
        if isinstance(error, json.JSONDecodeError)
        else ""
    )
    return UserError(
        f"{place}: {found} is not a JSON object{cause}. "
        "Write one whole object on each line, or one whole array of objects."
    )


def _nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST_JSON):
        inside = (v for outer in level for v in (outer.values() if type(outer) is dict else outer))
        if not (level := [v for v in inside if isinstance(v, dict | list)]):
            return False
    return True


def _too_deep(source: str, place: str) -> UserError:
    return UserError(
        f"{source}, {place}: JSON nested over {DEEPEST_JSON} deep, which is the limit. "
        "Remove the keys that are not text or labels."
    )


def find_headers(
    lines: Sequence[str], wanted: Sequence[Collection[str]]
) -> Iterator[tuple[int, str]]:
    """Yields the index and the delimiter of each early line with a name of each `wanted` kind.

    `csv.Sniffer` cannot look past a title, and takes a token's own `"` or `'` for quoting.
    """
    for index, line in enumerate(lines[:LINES_BEFORE_HEADER]):
        for delimiter in DELIMITERS:
            names = set(map(plain_name, line.split(delimiter)))
            if all(names.intersection(kind) for kind in wanted):
                yield index, delimiter


def read_delimited(
    lines: Sequence[str], source: str, wanted: Sequence[Collection[str]]
) -> list[Record] | None:
    """Reads the rows below the first of `find_headers`; None if there is no header.

    Fields go by their `plain_name`. Titles, empty rows and repeats of the header are skipped.
    """
    if not (found := next(find_headers(lines, wanted), None)):
        return None
    start, delimiter = found
    if titles := sum(bool(title.strip(" " + DELIMITERS)) for title in lines[:start]):
        _log.warning("%s: %d line(s) above the header are left out.", source, titles)
    (_, header), *rows = cut_rows(lines, start, delimiter, source)
    names = list(map(plain_name, header))
    for name in names:
        if names.count(name) > 1 and any(name in kind for kind in wanted):
            raise UserError(f"{source}, line {start + 1}: two columns are {name!r}. Rename one.")
    while names and not names[-1]:
        names.pop()
    records = []
    for line, cells in rows:
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[len(names) :]).strip():
            raise UserError(
                f"{source}, line {line}: {len(cells)} cells where the header has {len(names)}. "
                f"Put double quotes around a text that holds {delimiter!r}."
            )
        padded = cells + [""] * len(names)
        records.append(Record(line, f"line {line}", dict(zip(names, padded, strict=False))))
    return records


def cut_rows(
    lines: Sequence[str], start: int, delimiter: str, source: str, skip_spaces: bool = True
) -> list[tuple[int, list[str]]]:
    """Cuts as a spreadsheet does, unless it is a file of tabs in which quotes are plain text."""
    numbered = [(number, x) for number, x in enumerate(lines[start:], start + 1) if x.strip(" ")]
    even = delimiter == "\t" and len({line.count("\t") for _, line in numbered}) == 1
    try:
        rows = quoted_rows(lines, start, delimiter, source, skip_spaces)
        rows = [row for row in rows if row[1] not in ([], [""])]
        if not even or len(rows) == len(numbered):
            return rows
    except UserError:
        if not even:
            raise
    return [(number, line.split("\t")) for number, line in numbered]


def quoted_rows(
    lines: Sequence[str], start: int, delimiter: str, source: str, skip_spaces: bool = True
) -> list[tuple[int, list[str]]]:
    """Returns the line and the cells of each row from the index `start`, empty ones too."""
    ended = (f"{line}\n" for line in lines[start:])
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=skip_spaces, strict=True)
    rows, line = [], start + 1
    limit = csv.field_size_limit(_MAX_FIELD)
    try:
        for cells in reader:
            rows.append((line, cells))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source}, line {line}: the quotes of this row do not pair up ({error}). "
            'Put double quotes around the whole text, and write one inside it as "".'
        ) from None
    finally:
        csv.field_size_limit(limit)
    return rows
