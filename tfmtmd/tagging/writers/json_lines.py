"""Writes what `json.dumps` would, without a dictionary for each span."""

from collections.abc import Iterable
from json.encoder import encode_basestring as _quote
from typing import TYPE_CHECKING

from tfmtmd.tagging.writers.record import Record

if TYPE_CHECKING:
    from tfmtmd.tagging.tagger import TaggedSpan

# JSON allows these raw, but some readers of lines end a line at them.
_LINE_BREAKS = "\x85\u2028\u2029"


def write(record: Record) -> str:
    fields = f'"text": {_quote(record.text)}, "spans": [{_spans(record.spans)}]'
    if record.confidence is not None:
        fields = f'"line": {record.line}, "confidence": {record.confidence}, {fields}'
    if record.readings:
        readings = (
            f'{{"score": {r.score}, "spans": [{_spans(r.spans)}]}}' for r in record.readings
        )
        fields += f', "readings": [{", ".join(readings)}]'
    for char in _LINE_BREAKS:
        fields = fields.replace(char, f"\\u{ord(char):04x}") if char in fields else fields
    return f"{{{fields}}}\n"


def _spans(spans: Iterable["TaggedSpan"]) -> str:
    return ", ".join(
        f'{{"task": {_quote(s.task)}, "start": {s.start}, "end": {s.end}, '
        f'"label": {_quote(s.label)}, "text": {_quote(s.text)}, "score": {s.score}}}'
        for s in spans
    )
