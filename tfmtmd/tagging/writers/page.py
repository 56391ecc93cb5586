"""Writes tagged lines as an HTML page."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tfmtmd.io import markup
from tfmtmd.tagging.writers.record import Record
from tfmtmd.text.spans import WORD

if TYPE_CHECKING:
    from tfmtmd.tagging.tagger import TaggedSpan

_STYLE = """\
section {
  display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 0.2rem 1rem;
  align-items: baseline; border-top: 1px solid #8885; padding: 0.6rem 0;
}
h2, h3 { margin: 0; font-size: 0.8rem; font-weight: normal; opacity: 0.7; }
h2 { grid-column: 1 / -1; }
h3 { min-width: 2rem; }
"""


def head(source: str) -> str:
    return markup.head(f"Spans in {source}", _STYLE)


def write(record: Record, tasks: Sequence[str]) -> str:
    """Returns a section that shows the text once for each task, or for each reading."""
    heading = f"line {record.line}"
    if record.confidence is not None:
        heading += f", confidence {record.confidence:.2f}"
    if record.readings:
        rows = [_row(f"{tasks[0]} {r.score:.3g}", record.text, r.spans) for r in record.readings]
    else:
        rows = [_row(t, record.text, (s for s in record.spans if s.task == t)) for t in tasks]
    return f"<section>\n<h2>{heading}</h2>\n{''.join(rows) if record.text else ''}</section>\n"


def _row(name: str, text: str, spans: Iterable["TaggedSpan"]) -> str:
    marks = (_mark(span) for span in spans if span.label != WORD or not span.text.isspace())
    return f"<h3>{markup.escape(name)}</h3>{markup.highlight(text, marks)}\n"


def _mark(span: "TaggedSpan") -> markup.Mark:
    label = "" if span.label == WORD else f"{span.label} "
    return markup.Mark(span.start, span.end, span.label, f"{label}{span.score:.2f}")
