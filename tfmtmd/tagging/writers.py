"""Tagged text in the formats that `tag` prints.

The corpus formats hold one task's spans as `corpus.formats` reads them, and refuse what it would
misread.
"""

import csv
import functools
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from json.encoder import encode_basestring as _quote
from typing import Any, NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io import markup
from tfmtmd.tagging.results import SPAN_FIELDS, Reading, TaggedSpan, highlighted
from tfmtmd.text.rules import TextRules
from tfmtmd.text.schemes import parse_tag
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import WORD
from tfmtmd.text.tokenizer import Tokenizer

# JSON allows these raw, but some readers of lines end a line at them.
_LINE_BREAKS = "\x85\u2028\u2029"
# Readers split at the first three, refuse NUL, and drop a byte order mark. UTF-8 lacks the rest.
_UNWRITABLE = "\t\r\n\0\ufeff\ud800-\udfff"
_NOT_IN_A_CELL = re.compile(f"[{_UNWRITABLE}]")
_NOT_IN_A_WORD = re.compile(f"[{_UNWRITABLE} \u3000]")
# A spreadsheet would run a cell that starts so, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?([eE][-+]?\d+)?\Z)(\s*[-+=@＋－＝＠]|[\t\r])")
_ENCODER, _ASCII_ENCODER = json.JSONEncoder(ensure_ascii=False), json.JSONEncoder()
_STYLE = """\
section {
  display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 0.2rem 1rem;
  align-items: baseline; border-top: 1px solid #8885; padding: 0.6rem 0;
}
h2, h3 { margin: 0; font-size: 0.8rem; font-weight: normal; opacity: 0.7; }
h2 { grid-column: 1 / -1; }
h3 { min-width: 2rem; }
"""


class Record(NamedTuple):
    """A text of the input, and what a model made of it.

    Attributes:
        line: The number of its line, row or document, from 1.
        text: Its characters.
        spans: Task by task, and from left to right within a task.
        readings: Its best readings, if they were asked for. `spans` are then the first's.
        confidence: Given if the lines are sorted by it.
        place: Where it stands, for messages.
        fields: What came with it, if it is more than a line.
        raw: Those as JSON, if they came so. It has every digit of a number as it was written.
    """

    line: int
    text: str
    spans: Sequence[TaggedSpan] = ()
    readings: Sequence[Reading] = ()
    confidence: float | None = None
    place: str = ""
    fields: Mapping[str, Any] | None = None
    raw: str = ""


class Writer(NamedTuple):
    """A format. `write` raises `UserError` for a record that would not read back the same."""

    write: Callable[[Record], str]
    head: str = ""
    foot: str = ""


def json_line(record: Record) -> str:
    """Returns what `json.dumps` would, without the cost of a dictionary for each span."""
    if record.fields is None:
        fields = f'"text": {_quote(record.text)}, '
    else:
        fields = f"{(record.raw or _dumps(record.fields))[1:-1]}, " if record.fields else ""
    fields += f'"spans": [{_json_spans(record.spans)}]'
    if record.confidence is not None:
        fields = f'"line": {record.line}, "confidence": {record.confidence}, {fields}'
    if record.readings:
        readings = (
            f'{{"score": {r.score}, "spans": [{_json_spans(r.spans)}]}}' for r in record.readings
        )
        fields += f', "readings": [{", ".join(readings)}]'
    for char in _LINE_BREAKS:
        fields = fields.replace(char, f"\\u{ord(char):04x}") if char in fields else fields
    return f"{{{fields}}}\n"


def _dumps(value: Any, encoder: json.JSONEncoder = _ENCODER) -> str:
    """Also writes each `Decimal` that a record's JSON gave, with all its digits."""
    try:
        return encoder.encode(value)
    except TypeError:
        if isinstance(value, dict):
            pairs = (f"{encoder.encode(k)}: {_dumps(v, encoder)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{', '.join(_dumps(item, encoder) for item in value)}]"
        return str(value)


def _json_spans(spans: Iterable[TaggedSpan]) -> str:
    return ", ".join(
        f'{{"task": {_quote(s.task)}, "start": {s.start}, "end": {s.end}, '
        f'"label": {_quote(s.label)}, "text": {_quote(s.text)}, "score": {s.score}}}'
        for s in spans
    )


def csv_rows(columns: Sequence[str], is_ranked: bool) -> Writer:
    """Returns the writer of a span a row, after these `columns` of its record."""
    buffer, known = io.StringIO(), frozenset(columns)
    table = csv.writer(buffer)

    def lines(rows: Iterable[Iterable[object]]) -> str:
        buffer.seek(0)
        buffer.truncate()
        table.writerows(rows)
        return buffer.getvalue()

    def write(record: Record) -> str:
        fields = {"line": record.line} if record.fields is None else record.fields
        if not known.issuperset(fields):
            raise UserError(
                f"the first records had no field {min(fields.keys() - known)!r}, so the header "
                "lacks it. Give a file rather than a pipe, or use --output_format=jsonl."
            )
        own = [_cell(fields.get(name)) for name in columns] if record.spans else []
        own += [record.confidence] * is_ranked
        return lines(
            (*own, _text(s.task), s.start, s.end, _text(s.label), _text(s.text), s.score)
            for s in record.spans
        )

    return Writer(write, lines([map(_text, [*columns, *["confidence"] * is_ranked, *SPAN_FIELDS])]))


def _cell(value: object) -> object:
    if isinstance(value, bool | list | dict):
        return _dumps(value)
    return _text(value) if isinstance(value, str) else value


def _text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def doccano_line(record: Record) -> str:
    """Returns a line for doccano to import. Its offsets count UTF-16 units."""
    edges = [0, *itertools.accumulate(1 + (char > "\uffff") for char in record.text)]
    label = [[edges[span.start], edges[span.end], span.label] for span in record.spans]
    fields = {"text": record.text, "label": label, "line": record.line, **(record.fields or {})}
    return _dumps(fields, _ASCII_ENCODER) + "\n" if record.text.strip() else ""


def label_studio_tasks() -> Writer:
    """Returns the writer of one array of tasks, with the spans as predictions to be corrected."""
    commas = itertools.chain([""], itertools.repeat(","))

    def task(record: Record) -> str:
        if not record.text.strip():
            return ""
        values = (
            {"start": s.start, "end": s.end, "text": s.text, "labels": [s.label]}
            for s in record.spans
        )
        names = {"from_name": "label", "to_name": "text", "type": "labels"}
        result = [{"id": f"s{n}", **names, "value": value} for n, value in enumerate(values)]
        fields = {
            "data": {"text": record.text, "line": record.line, **(record.fields or {})},
            "predictions": [{"result": result}],
        }
        return f"{next(commas)}\n{_dumps(fields, _ASCII_ENCODER)}"

    return Writer(task, "[", "\n]\n")


def conll(record: Record, unit: str) -> str:
    """Returns a row for each of a model's units, with a BIO tag; nothing if there is no unit."""
    rows = []
    for (start, end), tag in _tagged_units(record, unit):
        _check(record.text, start, end, _NOT_IN_A_CELL)
        rows.append(f"{record.text[start:end]}\t{tag}\n")
    if rows and record.confidence is not None:
        rows.insert(0, f"# line = {record.line}\n# confidence = {record.confidence}\n")
    return "".join(rows) + "\n" if rows else ""


def segmented(record: Record) -> str:
    """Returns the words separated by spaces, without those that are white space."""
    words = [span for span in record.spans if not span.text.isspace()]
    for word in words:
        _check(record.text, word.start, word.end, _NOT_IN_A_WORD)
    if not is_segmentation(record):
        raise UserError("its spans are not a segmentation. Use another --output_format.")
    return " ".join(word.text for word in words) + "\n"


def is_segmentation(record: Record) -> bool:
    """Tells whether the spans have no type, and leave out nothing but white space."""
    covered = "".join(span.text for span in record.spans)
    untyped = all(span.label == WORD for span in record.spans)
    return untyped and squeezed(covered) == squeezed(record.text)


def _tagged_units(record: Record, unit: str) -> Iterator[tuple[tuple[int, int], str]]:
    units = _words(record) if unit == "word" else itertools.pairwise(range(len(record.text) + 1))
    spans = iter(record.spans)
    span = next(spans, None)
    for start, end in units:
        if span is None or start < span.start:
            yield (start, end), "O"
            continue
        yield (start, end), _tag("B" if start == span.start else "I", span.label)
        span = next(spans, None) if end == span.end else span


def _words(record: Record) -> Iterator[tuple[int, int]]:
    """Splits at the spans' edges too, since the model may know another version of Unicode."""
    edges = [0, *(edge for s in record.spans for edge in (s.start, s.end)), len(record.text)]
    tokenized = _tokenizer().tokenize(
        [record.text[start:end] for start, end in itertools.pairwise(edges)]
    )
    return zip(tokenized.starts.tolist(), tokenized.ends.tolist(), strict=True)


@functools.cache
def _tokenizer() -> Tokenizer:
    return Tokenizer(TextRules.create("word", folds=()))


@functools.cache
def _tag(role: str, label: str) -> str:
    tag = f"{role}-{label}"
    several = " " in tag and all(map(parse_tag, tag.split()))
    if several or _NOT_IN_A_CELL.search(label) or parse_tag(tag) != (role, label):
        raise UserError(f"the label {label!r} cannot be a tag. Use --output_format=jsonl.")
    return tag


def _check(text: str, start: int, end: int, unwritable: re.Pattern[str]) -> None:
    if found := unwritable.search(text, start, end):
        raise UserError(
            f"character {found.start() + 1}, {found[0]!r}, would not read back from this format. "
            "Remove it, or use --output_format=jsonl."
        )


def html_page(source: str, tasks: Sequence[str]) -> Writer:
    head = markup.head(f"Spans in {source}", _STYLE)
    return Writer(functools.partial(_section, tasks=tasks), head, markup.FOOT)


def _section(record: Record, tasks: Sequence[str]) -> str:
    """Returns a section that shows the text once for each task, or for each reading."""
    heading = f"line {record.line}"
    if record.fields:
        pairs = (f"{name}: {value!s:.100}" for name, value in record.fields.items())
        heading = markup.escape(", ".join(pairs))
    if record.confidence is not None:
        heading += f", confidence {record.confidence:.2f}"
    if record.readings:
        rows = [_row(f"{tasks[0]} {r.score:.3g}", record.text, r.spans) for r in record.readings]
    else:
        rows = [_row(t, record.text, (s for s in record.spans if s.task == t)) for t in tasks]
    return f"<section>\n<h2>{heading}</h2>\n{''.join(rows) if record.text else ''}</section>\n"


def _row(name: str, text: str, spans: Iterable[TaggedSpan]) -> str:
    return f"<h3>{markup.escape(name)}</h3>{highlighted(text, spans)}\n"
