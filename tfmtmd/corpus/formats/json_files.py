"""Reads labelled JSON: texts with spans, as annotation tools write them, or tokens with tags."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import label_studio, offsets
from tfmtmd.corpus.formats.detection import sample, share
from tfmtmd.corpus.formats.offsets import Mark, Marked
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import Record
from tfmtmd.text.spans import Sentence

_TEXTS = ("text", "data", "sentence", "content")
_SPANS = ("spans", "label", "labels", "entities", "annotations")
_TOKENS = ("tokens", "words", "chars", "text", "sentence")
_TAGS = ("ner_tags", "tags", "labels", "label", "ner", "upos", "pos_tags")
_OF_DOCCANO = ("id", "Comments", "annotation_approver")
_ADVICE = (
    'Write {"text": ..., "spans": [...]} or {"tokens": [...], "tags": [...]}, or name other keys '
    "with token_column= and tag_column= in --dataset."
)

_STARTS = ("start", "start_offset")
_ENDS = ("end", "end_offset")
_LABELS = ("label", "labels", "type")
_NAME = re.compile(r"[^\0-\x1f\ud800-\udfff]+")
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\s][^"\n]*"\s*:|\s*\[\]\Z')
_JSON = re.compile(r'\s*+(?:(?:\[\s*+)*[\[{]\s*+(?:"\S.*)?|"[^"]*"\s*:.*|[\]}],?\s*)')


def matches(lines: Sequence[str], options: ReaderOptions) -> bool:
    """Also holds for JSON that is damaged, or has a line above it, so that the error says so."""
    heads = [line[:2000] for line in sample(lines)]
    starts = any(_JSON_START.match("\n".join(heads[first : first + 3])) for first in (0, 1))
    return starts or share(map(_JSON.fullmatch, heads)) > 0.5


def parse(
    lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    """Returns a table of tokens and tags, or else the sentences."""
    return parse_objects(records.json_objects(lines, diagnostics.source), options, diagnostics)


def parse_objects(
    found: Sequence[Record], options: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    """Like `parse`, for objects that are decoded already."""
    source, text_key, span_key = diagnostics.source, options.token_column, options.tag_column
    if isinstance(text_key, int) or isinstance(span_key, int):
        raise UserError(
            f"{source} is JSON, which has no numbered columns. Name its keys in --dataset; to "
            "score it, add --gold."
        )
    if found and label_studio.is_task(found[0]):
        found, span_key = label_studio.flatten(found, span_key, diagnostics), label_studio.SPANS
        options = dataclasses.replace(options, tag_column=span_key)
    else:
        found = list(_accepted(label_studio.latest(found, _TEXTS, diagnostics), diagnostics))
    if not found:
        return []

    span_keys = _keys(found, lambda v: isinstance(v, list) and any(map(_is_span, v[:1])))
    lists = _keys(found, lambda v: isinstance(v, list) and bool(v) and isinstance(v[0], str | int))
    tokens, tags = _pick(text_key, _TOKENS, lists), _pick(span_key, _TAGS, lists)
    if tokens and tags and (span_key or not span_keys):
        return _table(found, tokens, tags, diagnostics)
    return _sentences(
        found, _span_key(found, span_key, span_keys, diagnostics), options, diagnostics
    )


def _accepted(found: Sequence[Record], diagnostics: Diagnostics) -> Iterator[Record]:
    """Leaves out what Prodigy does not hold to be a fully annotated text."""
    for record in found:
        if record.fields.get("answer") in ("reject", "ignore"):
            diagnostics.note(Notice.NOT_ACCEPTED, record.place)
        elif record.fields.get("_view_id") == "ner":
            diagnostics.note(Notice.BINARY, record.place)
        else:
            yield record


def _keys(found: Sequence[Record], fits: Callable[[Any], bool] = lambda _: True) -> list[str]:
    return list({key: None for r in found for key, value in r.fields.items() if fits(value)})


def _pick(chosen: Column, usual: Sequence[str], keys: Sequence[str]) -> str | None:
    return next((key for key in ([str(chosen)] if chosen else usual) if key in keys), None)


def _span_key(
    found: Sequence[Record], chosen: Column, filled: list[str], diagnostics: Diagnostics
) -> str:
    keys, source = _keys(found), diagnostics.source
    if chosen in keys:
        return str(chosen)
    if chosen and "spans" not in keys:  # Else it may name a task.
        raise errors.unknown(f"tag_column of {source}", chosen, keys)
    if "spans" in filled:  # Prodigy keeps other lists of spans beside it, under unusual keys.
        filled = [key for key in filled if key in _SPANS]
    if corrected := [record for record in found if _has_predictions(record) and _of_tool(record)]:
        # A tool hands back what `tag` gave it, beside the corrections, which may be empty.
        diagnostics.note(Notice.PREDICTED, corrected[0].place, len(corrected))
        keys = _of_tool(corrected[0])
        filled.remove("spans")
    if len(filled) > 1:
        raise UserError(
            f"{source} has spans under several keys: {', '.join(filled)}. "
            "Name one with tag_column= in --dataset, or give each kind of line its own file."
        )
    if key := _pick(None, (*_SPANS, *filled), filled) or _pick(None, _SPANS, keys):
        return key
    raise UserError(f"{source} has no spans or tags under {str(keys)[:200]}. {_ADVICE}")


def _has_predictions(record: Record) -> bool:
    first = _first_span(record, "spans")
    return _is_span(first) and isinstance(first, dict) and "task" in first


def _of_tool(record: Record) -> list[str]:
    """Returns the keys under which a record has a list of spans that `tag` did not write."""
    return [key for key in _SPANS if key != "spans" and isinstance(record.fields.get(key), list)]


def _text_key(found: Sequence[Record], chosen: Column, span_key: str, source: str) -> str:
    """Takes the chosen key, a usual one, or else the one whose text the spans quote."""
    keys = _keys(found, lambda value: isinstance(value, str))
    if key := _pick(chosen, _TEXTS, keys):
        return key
    if chosen:
        raise errors.unknown(f"token_column of {source}", chosen, keys)
    for record in found:
        if isinstance(first := _first_span(record, span_key), dict):
            quote = str(first.get("text", ""))
            keys = [key for key in keys if quote in str(record.fields.get(key))] or keys
    if len(keys) != 1:
        raise UserError(f"{source} has no key that is clearly its text. {_ADVICE}")
    return keys[0]


def _sentences(
    found: Sequence[Record], span_key: str, options: ReaderOptions, diagnostics: Diagnostics
) -> list[Sentence]:
    text_key = _text_key(found, options.token_column, span_key, diagnostics.source)
    diagnostics.text, diagnostics.spans = repr(text_key), repr(span_key)
    texts = _of_one_task(_marked(found, text_key, span_key, diagnostics), options, diagnostics)
    chosen = options.tag_column
    if chosen not in (None, span_key, diagnostics.task):
        raise errors.unknown(f"tag_column of {diagnostics.source}", chosen, _keys(found))

    counting = offsets.UTF16 if options.format == "doccano" else offsets.CODE_POINTS
    if not options.format and any(_is_like_doccano(_first_span(r, span_key)) for r in found):
        is_export = any(key in found[0].fields for key in _OF_DOCCANO)
        usual = offsets.UTF16 if is_export else offsets.CODE_POINTS
        counting = offsets.likelier_counting(texts, diagnostics, usual)
    return [offsets.settle(marked, diagnostics, counting) for marked in texts]


def _marked(
    found: Sequence[Record], text_key: str, span_key: str, diagnostics: Diagnostics
) -> list[Marked]:
    texts: dict[object, Marked] = {}
    for line, place, fields in found:
        text, spans = fields.get(text_key), fields.get(span_key)
        if not isinstance(text, str):
            raise UserError(f"{diagnostics.source}, {place}: {text_key!r} is not a text. {_ADVICE}")
        # Prodigy and JSON-MIN leave the key out where a text was found to have no spans.
        if spans is None and not (fields.get("answer") == "accept" or fields.get("annotation_id")):
            diagnostics.note(Notice.UNANNOTATED, place)
        elif not text.strip():
            diagnostics.note(Notice.BLANK_TEXT, place)
        else:
            key = text if "_input_hash" in fields else len(texts)
            diagnostics.note(Notice.MERGED, place, key in texts)
            marked = texts.setdefault(key, Marked(text, [], line, place))
            marked.marks.extend(_read_marks(spans or [], place, diagnostics))
    return list(texts.values())


def _first_span(record: Record, key: str) -> Any:
    spans = record.fields.get(key)
    return spans[0] if isinstance(spans, list) and spans else None


def _is_like_doccano(span: Any) -> bool:
    return isinstance(span, list) or (isinstance(span, dict) and "start_offset" in span)


def _table(
    found: Sequence[Record], token_key: str, tag_key: str, diagnostics: Diagnostics
) -> Table:
    blocks = []
    for record in found:
        tokens, tags = (_strings(record, key, diagnostics.source) for key in (token_key, tag_key))
        if len(tokens) != len(tags):
            raise UserError(
                f"{diagnostics.source}, {record.place}: {len(tokens)} token(s), but {len(tags)} "
                "tag(s). Give each token one tag."
            )
        if not all(map(str.strip, tags)):
            raise UserError(
                f"{diagnostics.source}, {record.place}: a tag in {tag_key!r} is empty. Fill it in."
            )
        diagnostics.note(Notice.BLANK_TEXT, record.place, not tokens)
        if pairs := list(zip(tokens, tags, strict=True)):
            blocks.append(Block(Row(record.line, [token, tag.strip()]) for token, tag in pairs))
    return Table(diagnostics.source, blocks, names=(token_key, tag_key), tokens=0, tags=1)


def _strings(record: Record, key: str, source: str) -> list[str]:
    values = record.fields.get(key)
    if not isinstance(values, list) or any(type(v) not in (str, int) or v == "" for v in values):
        raise UserError(
            f"{source}, {record.place}: {key!r} is not a list of strings, or one of them is "
            "empty. Correct it."
        )
    return list(map(str, values))


def _is_span(value: Any) -> bool:
    """Tells whether `value` is meant as a span, well formed or not."""
    if isinstance(value, dict):
        return _field(value, _STARTS) is not None and _field(value, _LABELS) is not None
    return isinstance(value, list) and len(value) == 3 and _offset(value[0]) is not None


def _read_marks(values: Any, place: str, diagnostics: Diagnostics) -> Iterator[Mark]:
    """Reads a list of `[start, end, label]`, or of objects with such keys."""
    for value in values if isinstance(values, list) else [values]:
        fields = {}
        if isinstance(value, dict):
            fields = value
        elif _is_span(value):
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


def _of_one_task(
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
