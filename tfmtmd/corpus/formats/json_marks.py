"""Reads the ways in which JSON spells a span, and picks the spans of one task."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats.offsets import Mark, Marked
from tfmtmd.errors import UserError

_STARTS = ("start", "start_offset")
_ENDS = ("end", "end_offset")
_LABELS = ("label", "labels", "type")
_NAME = re.compile(r"[^\0-\x1f\ud800-\udfff]+")


def is_span(value: Any) -> bool:
    """Tells whether `value` is meant as a span, well formed or not."""
    if isinstance(value, dict):
        return _field(value, _STARTS) is not None and _field(value, _LABELS) is not None
    return isinstance(value, list) and len(value) == 3 and _offset(value[0]) is not None


def read_marks(values: Any, place: str, diagnostics: Diagnostics) -> Iterator[Mark]:
    """Reads a list of `[start, end, label]`, or of objects with such keys."""
    for value in values if isinstance(values, list) else [values]:
        fields = {}
        if isinstance(value, dict):
            fields = value
        elif is_span(value):
            fields = dict(zip(("start", "end", "label"), value, strict=True))
        start, end = (_offset(_field(fields, keys)) for keys in (_STARTS, _ENDS))
        labels = _field(fields, _LABELS)
        if start is None or end is None or start > end:
            raise UserError(
                f"{diagnostics.source}, {place}: {value!r:.80} is not a span. In a list, write "
                '[0, 4, "LOC"] or {"start": 0, "end": 4, "label": "LOC"}, the end after the start.'
            )
        if fields.get("answer", "accept") != "accept":
            diagnostics.note(Notice.NOT_ACCEPTED, place)
            continue
        quote, task = (x if isinstance(x, str) else None for x in map(fields.get, ("text", "task")))
        diagnostics.note(Notice.NOT_A_SPAN, place, labels == [])
        for label in labels if isinstance(labels, list) else [labels]:
            if not (isinstance(label, str) and _NAME.fullmatch(label.strip())):
                raise UserError(
                    f"{diagnostics.source}, {place}: {value!r:.80} has no name for a label. Write "
                    "one, such as LOC. From an old doccano, export with text labels."
                )
            yield Mark(((start, end),), label.strip(), place, quote or None, task)


def of_one_task(
    texts: Sequence[Marked], options: ReaderOptions, diagnostics: Diagnostics
) -> list[Marked]:
    """Keeps the spans of the wanted task, or of the only one, and those that name none."""
    marks = [mark for marked in texts for mark in marked.marks if mark.task]
    tasks = {str(mark.task) for mark in marks}
    if not tasks:
        return list(texts)
    alike = {mark.task for mark in marks if mark.label in options.labels}
    fitting = tasks & {options.tag_column} or tasks & {options.task} or tasks & alike or tasks
    if len(fitting) > 1:
        raise UserError(
            f"{diagnostics.source} has spans of several tasks: {', '.join(sorted(fitting))}. Run "
            "tag with --task or, if the file is in a --dataset, name one there with tag_column=."
        )
    (diagnostics.task,) = fitting
    if options.task and diagnostics.task not in (options.task, options.tag_column):
        diagnostics.note(Notice.OTHER_TASK, marks[0].place, len(marks))
    return [
        marked._replace(marks=[m for m in marked.marks if not m.task or m.task == diagnostics.task])
        for marked in texts
    ]


def _field(fields: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _offset(value: Any) -> int | None:
    """Takes 4, and the 4.0 and "4" that tables of data make of it."""
    found = not isinstance(value, list | dict) and re.fullmatch(r"(\d{1,12})(\.0)?", str(value))
    return int(found[1]) if found else None
