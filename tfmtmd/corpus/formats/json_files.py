"""Reads labelled JSON: texts with spans, as annotation tools write them, or tokens with tags."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import json_marks, label_studio, offsets
from tfmtmd.corpus.formats.offsets import Marked
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.errors import UserError
from tfmtmd.io import records
from tfmtmd.io.records import JsonObject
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


def parse(
    lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    """Returns a table of tokens and tags, or else the sentences."""
    return parse_objects(records.json_objects(lines, diagnostics.source), options, diagnostics)


def parse_objects(
    found: Sequence[JsonObject], options: ReaderOptions, diagnostics: Diagnostics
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

    span_keys = _keys(found, lambda v: isinstance(v, list) and any(map(json_marks.is_span, v[:1])))
    lists = _keys(found, lambda v: isinstance(v, list) and bool(v) and isinstance(v[0], str | int))
    tokens, tags = _pick(text_key, _TOKENS, lists), _pick(span_key, _TAGS, lists)
    if tokens and tags and (span_key or not span_keys):
        return _table(found, tokens, tags, diagnostics)
    return _sentences(
        found, _span_key(found, span_key, span_keys, diagnostics), options, diagnostics
    )


def _accepted(found: Sequence[JsonObject], diagnostics: Diagnostics) -> Iterator[JsonObject]:
    """Leaves out what Prodigy does not hold to be a fully annotated text."""
    for record in found:
        if record.fields.get("answer") in ("reject", "ignore"):
            diagnostics.note(Notice.NOT_ACCEPTED, record.place)
        elif record.fields.get("_view_id") == "ner":
            diagnostics.note(Notice.BINARY, record.place)
        else:
            yield record


def _keys(found: Sequence[JsonObject], fits: Callable[[Any], bool] = lambda _: True) -> list[str]:
    return list({key: None for r in found for key, value in r.fields.items() if fits(value)})


def _pick(chosen: Column, usual: Sequence[str], keys: Sequence[str]) -> str | None:
    return next((key for key in ([str(chosen)] if chosen else usual) if key in keys), None)


def _span_key(
    found: Sequence[JsonObject], chosen: Column, filled: list[str], diagnostics: Diagnostics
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


def _has_predictions(record: JsonObject) -> bool:
    spans = record.fields.get("spans")
    first = spans[0] if isinstance(spans, list) and spans else None
    return json_marks.is_span(first) and isinstance(first, dict) and "task" in first


def _of_tool(record: JsonObject) -> list[str]:
    """Returns the keys under which a record has a list of spans that `tag` did not write."""
    return [key for key in _SPANS if key != "spans" and isinstance(record.fields.get(key), list)]


def _text_key(found: Sequence[JsonObject], chosen: Column, span_key: str, source: str) -> str:
    """Takes the chosen key, a usual one, or else the one whose text the spans quote."""
    keys = _keys(found, lambda value: isinstance(value, str))
    if key := _pick(chosen, _TEXTS, keys):
        return key
    if chosen:
        raise errors.unknown(f"token_column of {source}", chosen, keys)
    for record in found:
        spans = record.fields.get(span_key)
        if isinstance(spans, list) and spans and isinstance(spans[0], dict):
            quote = str(spans[0].get("text", ""))
            keys = [key for key in keys if quote in str(record.fields.get(key))] or keys
    if len(keys) != 1:
        raise UserError(f"{source} has no key that is clearly its text. {_ADVICE}")
    return keys[0]


def _sentences(
    found: Sequence[JsonObject], span_key: str, options: ReaderOptions, diagnostics: Diagnostics
) -> list[Sentence]:
    text_key = _text_key(found, options.token_column, span_key, diagnostics.source)
    diagnostics.text, diagnostics.spans = repr(text_key), repr(span_key)
    texts = json_marks.of_one_task(
        _marked(found, text_key, span_key, diagnostics), options, diagnostics
    )
    chosen = options.tag_column
    if chosen not in (None, span_key, diagnostics.task):
        raise errors.unknown(f"tag_column of {diagnostics.source}", chosen, _keys(found))

    counting = offsets.UTF16 if options.format == "doccano" else offsets.CODE_POINTS
    if not options.format and any(_is_like_doccano(r.fields.get(span_key)) for r in found):
        is_export = any(key in found[0].fields for key in _OF_DOCCANO)
        usual = offsets.UTF16 if is_export else offsets.CODE_POINTS
        counting = offsets.likelier_counting(texts, diagnostics, usual)
    return [offsets.settle(marked, diagnostics, counting) for marked in texts]


def _marked(
    found: Sequence[JsonObject], text_key: str, span_key: str, diagnostics: Diagnostics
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
            marked.marks.extend(json_marks.read_marks(spans or [], place, diagnostics))
    return list(texts.values())


def _is_like_doccano(spans: Any) -> bool:
    first = spans[0] if isinstance(spans, list) and spans else None
    return isinstance(first, list) or (isinstance(first, dict) and "start_offset" in first)


def _table(
    found: Sequence[JsonObject], token_key: str, tag_key: str, diagnostics: Diagnostics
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


def _strings(record: JsonObject, key: str, source: str) -> list[str]:
    values = record.fields.get(key)
    if not isinstance(values, list) or any(type(v) not in (str, int) or v == "" for v in values):
        raise UserError(
            f"{source}, {record.place}: {key!r} is not a list of strings, or one of them is "
            "empty. Correct it."
        )
    return list(map(str, values))
