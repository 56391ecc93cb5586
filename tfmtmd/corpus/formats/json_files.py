"""Reads labelled JSON, and spaCy's tuples as Python spells them, as far as a record a text."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tfmtmd.corpus.formats import json_records, label_studio
from tfmtmd.corpus.formats.base import Content, LabelledFile, share
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import Record

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\s][^"\n]*"\s*:|\s*\[\]\Z')
_JSON = re.compile(r'\s*+(?:(?:\[\s*+)*[\[{]\s*+(?:"\S.*)?|"[^"]*"\s*:.*|[\]}],?\s*)')
_PAIR_START = re.compile(r'\s*(?:\[\s*){1,2}"(?:[^"\\\n]|\\.)*+(?:"\s*,\s*[\[{]|\\?\Z)')
_PYTHON_START = re.compile(
    r"""\s*(?:\w+\s*=\s*\[|(?:\[\s*){1,2}(?:\(\s*u?["']|[\[{]\s*')|\{'\w+':)"""
    r"""|\s*\[\s*\{\s*"\w+":\s*"[^"]*",\s*"\w+":\s*\[\s*\(\d"""
)
_ASSIGNMENT = re.compile(r"^\w+\s*=\s*", re.MULTILINE)


def matches(file: LabelledFile) -> bool:
    """Also holds for JSON that is damaged, or has a line above it, so that the error says so."""
    heads = [line[:2000] for line in file.sample]
    first, second = ("\n".join(heads[index : index + 4]) for index in (0, 1))
    starts = _JSON_START.match(first) or _JSON_START.match(second) or _PAIR_START.match(first)
    return bool(starts or _PYTHON_START.match(first)) or share(map(_JSON.fullmatch, heads)) > 0.5


def parse(file: LabelledFile) -> Content:
    if _PYTHON_START.match("\n".join(line[:2000] for line in file.sample[:4])):
        found = _python_records(file)
    else:
        found = records.json_objects(file.lines, file.name, _as_object)
    return json_records.parse(list(_unwrapped(found)), file.options, file.diagnostics)


def literal(text: str) -> Any:
    """Reads a value as Python prints it, without running it. Raises `ValueError` for any other."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a backslash before a letter.
            return ast.literal_eval(text.strip())
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(error) from None


def _python_records(file: LabelledFile) -> list[Record]:
    text = _ASSIGNMENT.sub("", "\n".join(file.lines), 1)
    is_list = file.sample[0].lstrip()[0] != "{"
    try:
        values = literal(text) if is_list else list(map(literal, filter(str.strip, file.lines)))
    except ValueError as error:
        raise UserError(
            f"{file.name} looks like Python, but is more than one list of plain values "
            f"({error!s:.100}). It is never run. Write the list to a file with json.dump."
        ) from None
    return [
        records.from_memory(_as_object(value), number, f"object {number}", file.name)
        for number, value in enumerate(values if isinstance(values, list) else [values], 1)
    ]


def _as_object(value: Any) -> Any:
    """spaCy's examples are a text and its annotations, and CRFsuite's a row for each token."""
    match value:
        case [str(text), dict(annotations)]:
            return {"text": text} | annotations
        case [str(text), list(spans)]:
            return {"text": text, "entities": spans}
        case [[str(), *_, str()], *_] if all(
            isinstance(row, list | tuple) and row for row in value
        ):
            return {"tokens": [row[0] for row in value], "tags": [row[-1] for row in value]}
    return value


def _unwrapped(found: Sequence[Record]) -> Iterator[Record]:
    """Takes the records out of objects that only hold them, as Rasa's and NER Annotator's do."""
    for record in found:
        if label_studio.is_task(record) or not (inner := _inner(record.fields)):
            yield record
            continue
        places = (f"{record.place}, item {number}" for number in range(1, len(inner) + 1))
        yield from _unwrapped(
            [Record(record.line, *each) for each in zip(places, inner, strict=True)]
        )


def _inner(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the objects under the one key that leads to texts, unless this has a text itself."""
    columns = [value for value in fields.values() if isinstance(value, list)]
    if len(columns) == len(fields) > 1 and len(set(map(len, columns))) == 1:
        rows = [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]
        if (
            rows
            and json_records.has_text(rows[0])
            and _leads_to_text(rows[0])
            and not json_records.has_spans(fields)
        ):
            return rows  # A list for each key, as `Dataset.to_dict` gives.
    if json_records.has_text(fields) or json_records.has_spans(fields):
        return []
    members = (value if isinstance(value, list) else [value] for value in fields.values())
    # NER Annotator writes null for a paragraph that was never opened.
    lists = [[_as_object(item) for item in items if item is not None] for items in members]
    holding = [
        items
        for items in lists
        if items and all(isinstance(item, dict) for item in items) and _leads_to_text(items[0])
    ]
    return holding[0] if len(holding) == 1 else []


def _leads_to_text(fields: dict[str, Any]) -> bool:
    has_labels = any(isinstance(value, list | dict) for value in fields.values())
    return has_labels and (json_records.has_text(fields) or bool(_inner(fields)))
