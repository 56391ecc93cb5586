"""Reads records of any origin: texts with spans, tokens with spans, or tokens with tags."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import counting, json_spans, json_tokens, label_studio, offsets
from tfmtmd.corpus.formats.base import Content
from tfmtmd.corpus.formats.checks import PREDICTIONS
from tfmtmd.corpus.formats.counting import Marked
from tfmtmd.errors import UserError
from tfmtmd.io.records import Record
from tfmtmd.text.flattening import ALL_LEVELS
from tfmtmd.text.spans import Sentence

_TEXTS = ("text", "data", "sentence", "content", "originalText")
_SPANS = ("spans", "label", "labels", "entities", "annotations")
_TOKENS = ("tokens", "words", "chars", "text", "sentence", "tokenized_text")
_TAGS = ("ner_tags", "tags", "labels", "label", "ner", "upos", "pos_tags")
_OF_ENTITIES = re.compile("ner|bio|iob|entit")
_NOT_SPANS = re.compile("relation|token|word|link")  # These may have offsets and labels too.
_LAST = re.compile(r"(?i)(?:end|stop)_?(?:idx|index|pos)|^to$")
_OF_DOCCANO = ("id", "Comments", "annotation_approver")
_SAMPLE = 1000  # Records.
_ADVICE = (
    'Write {"text": ..., "spans": [...]} or {"tokens": [...], "tags": [...]}, or name other keys '
    "with token_column= and tag_column= in --dataset."
)


def has_text(fields: dict[str, Any]) -> bool:
    """Tells whether an object has a text or tokens under a usual key."""
    has_tokens = any(isinstance(fields.get(key), list) for key in _TOKENS)
    return has_tokens or any(isinstance(fields.get(key), str) for key in _TEXTS)


def has_spans(fields: dict[str, Any]) -> bool:
    return any(map(_holds(json_spans.has_offsets), fields.values()))


def parse(found: Sequence[Record], options: ReaderOptions, diagnostics: Diagnostics) -> Content:
    """Returns a table of tokens and tags, or else the sentences."""
    source, text_key, span_key = diagnostics.source, options.token_column, options.tag_column
    if isinstance(text_key, int) or isinstance(span_key, int):
        raise UserError(
            f"{source} has records, and no numbered columns. Name its keys in --dataset; to "
            "score it, add --gold."
        )
    if found and label_studio.is_task(found[0]):
        found, span_key = label_studio.flatten(found, span_key, diagnostics), label_studio.SPANS
        options = dataclasses.replace(options, tag_column=span_key)
    else:
        found = list(_accepted(label_studio.latest(found, _TEXTS, diagnostics), diagnostics))
    if not found:
        return []

    found = [_last_response(record, diagnostics) for record in found]
    filled = _keys(found, _holds(json_spans.has_offsets))
    filled = [key for key in filled if key == span_key or not _NOT_SPANS.search(key)]
    if not filled:
        found = [json_tokens.transposed(record, _TOKENS) for record in found]
    lists = _keys(found, lambda v: isinstance(v, list) and bool(v) and isinstance(v[0], str | int))
    tokens, tags = _pick(text_key, _TOKENS, lists), _pick(span_key, _TAGS, lists)
    if not (span_key or (tags and json_tokens.has_span_tags(found, tags))):
        named = filter(_OF_ENTITIES.search, lists)
        tags = next((key for key in named if json_tokens.has_span_tags(found, key)), tags)
    if tags and not tokens and json_tokens.has_span_tags(found, tags):
        tokens = _pick(text_key, _TEXTS, _keys(found, lambda value: isinstance(value, str)))
        found = [json_tokens.split(record, tokens, tags) for record in found] if tokens else found
    if tokens and tags and (span_key or not filled):
        return json_tokens.table(found, tokens, tags, lists, diagnostics)
    filled = filled or [
        k for k in _keys(found, _holds(json_spans.has_quote)) if k in (*_SPANS, span_key)
    ]
    span_key = _span_key(found, span_key, filled, options, diagnostics)
    return _sentences(found, span_key, tokens, options, diagnostics)


def _accepted(found: Sequence[Record], diagnostics: Diagnostics) -> Iterator[Record]:
    """Leaves out what Prodigy does not hold to be a fully annotated text."""
    for record in found:
        if record.fields.get("answer") in ("reject", "ignore"):
            diagnostics.note(Notice.NOT_ACCEPTED, record.place)
        elif record.fields.get("_view_id") == "ner":
            diagnostics.note(Notice.BINARY, record.place)
        else:
            yield record


def _last_response(record: Record, diagnostics: Diagnostics) -> Record:
    """Argilla has a list of spans for each annotator."""
    last = {}
    for key, value in record.fields.items():
        if key.endswith("responses") and isinstance(value, list):
            diagnostics.note(Notice.SUPERSEDED, record.place, len(value[1:]))
            last[key] = value[-1] if value else None
    return record._replace(fields=record.fields | last) if last else record


def _keys(found: Sequence[Record], fits: Callable[[Any], bool] = lambda _: True) -> list[str]:
    keys: dict[str, None] = {}
    for record in found:
        keys |= {
            key: None for key, value in record.fields.items() if key not in keys and fits(value)
        }
    return list(keys)


def _holds(is_span: Callable[[Any], bool]) -> Callable[[Any], bool]:
    def fits(value: Any) -> bool:
        is_many = isinstance(value, list) or (isinstance(value, dict) and not is_span(value))
        return is_many and is_span(_first(value))

    return fits


def _first(spans: Any) -> Any:
    return next(iter(json_spans.members(spans[:1] if isinstance(spans, list) else spans)), None)


def _pick(chosen: Column, usual: Sequence[str], keys: Sequence[str]) -> str | None:
    return next((key for key in ([str(chosen)] if chosen else usual) if key in keys), None)


def _span_key(
    found: Sequence[Record],
    chosen: Column,
    filled: list[str],
    options: ReaderOptions,
    diagnostics: Diagnostics,
) -> str:
    keys, source = _keys(found), diagnostics.source
    if chosen in keys:
        return str(chosen)
    if chosen and "spans" not in keys:  # Else it may name a task.
        raise errors.unknown(f"tag_column of {source}", chosen, keys)
    if predicted := list(filter(PREDICTIONS.search, filled)):
        filled = predicted if options.are_predictions else [k for k in filled if k not in predicted]
        if not filled:
            raise UserError(
                f"{source} holds a model's predictions, under {predicted[0]!r}, and nothing that "
                f"was annotated. To read them all the same, add tag_column={predicted[0]}."
            )
    if "spans" in filled:  # Prodigy keeps other lists of spans beside it, under unusual keys.
        filled = [key for key in filled if key in _SPANS]
    if corrected := [record for record in found if _of_tool(record) and _is_from_tag(record)]:
        # A tool hands back what `tag` gave it, beside the corrections, which may be empty.
        diagnostics.note(Notice.PREDICTED, corrected[0].place, len(corrected))
        keys = _of_tool(corrected[0])
        filled = [key for key in filled if key != "spans"]
    if len(filled) > 1:
        raise UserError(
            f"{source} has spans under several keys: {', '.join(filled)}. "
            "Name one with tag_column= in --dataset, or give each kind of line its own file."
        )
    if key := _pick(None, (*_SPANS, *filled), filled) or _pick(None, (*_SPANS, "ner"), keys):
        return key
    raise UserError(f"{source} has no spans or tags under {str(keys)[:200]}. {_ADVICE}")


def _is_from_tag(record: Record) -> bool:
    first = _first(record.fields.get("spans"))
    return isinstance(first, dict) and "task" in first and json_spans.has_offsets(first)


def _of_tool(record: Record) -> list[str]:
    """Returns the keys under which a record has a list of spans that `tag` did not write."""
    return [key for key in _SPANS if key != "spans" and isinstance(record.fields.get(key), list)]


def _text_key(
    found: Sequence[Record], chosen: Column, span_key: str, tokens: str | None, source: str
) -> str:
    """Takes the chosen key, a usual one, or else the one whose text the spans quote."""
    keys = _keys(found, lambda value: isinstance(value, str))
    if tokens == "tokenized_text" and not chosen:  # GLiNER's, even beside a text.
        return tokens
    if key := _pick(chosen, _TEXTS, keys) or tokens:
        return key
    if chosen:
        raise errors.unknown(f"token_column of {source}", chosen, keys)
    for record in found:
        if isinstance(first := _first(record.fields.get(span_key)), dict):
            quote = str(first.get("text", ""))
            keys = [key for key in keys if quote in str(record.fields.get(key))] or keys
    if len(keys) != 1:
        raise UserError(f"{source} has no key that is clearly its text. {_ADVICE}")
    return keys[0]


def _sentences(
    found: Sequence[Record],
    span_key: str,
    tokens: str | None,
    options: ReaderOptions,
    diagnostics: Diagnostics,
) -> list[Sentence]:
    text_key = _text_key(found, options.token_column, span_key, tokens, diagnostics.source)
    diagnostics.text, diagnostics.spans = repr(text_key), repr(span_key)
    if text_key == tokens:
        blanks = json_tokens.joined(found, text_key, diagnostics.source)
    else:
        blanks = [_blank(record, text_key, options, diagnostics) for record in found]
    texts = _of_one_task(_marked(found, blanks, span_key, diagnostics), options, diagnostics)
    chosen = options.tag_column
    if chosen not in (None, span_key, diagnostics.task):
        raise errors.unknown(f"tag_column of {diagnostics.source}", chosen, _keys(found))

    if tokens and tokens != text_key and not options.token_column:
        json_tokens.check_counts_characters(found, text_key, tokens, texts, diagnostics.source)

    filled = [record for record in found if record.fields.get(span_key)]
    firsts = [_first(record.fields[span_key]) for record in filled[:_SAMPLE]]
    if firsts and all(map(_is_scored, firsts)) and not (chosen or options.are_predictions):
        diagnostics.note(Notice.SCORED, filled[0].place, sum(len(each.marks) for each in texts))
    like_doccano = text_key != tokens and any(map(_is_like_doccano, firsts))
    is_export = (
        like_doccano and not options.format and any(k in found[0].fields for k in _OF_DOCCANO)
    )
    usual = counting.UTF16 if is_export or options.format == "doccano" else counting.CODE_POINTS
    # GLiNER and DyGIE count tokens, and end a span on its last.
    if (text_key == tokens and span_key == "ner") or any(
        json_spans.ends_inclusively(record.fields[span_key]) for record in filled[:1]
    ):
        usual = counting.INCLUSIVE
    open_ends = text_key == tokens or not all(map(_has_usual_keys, firsts))
    return offsets.read(
        texts, options, diagnostics, usual, like_doccano=like_doccano, open_ends=open_ends
    )


def _blank(record: Record, key: str, options: ReaderOptions, diagnostics: Diagnostics) -> Marked:
    if not isinstance(text := record.fields.get(key), str):
        raise UserError(f"{diagnostics.source}, {record.place}: {key!r} is not a text. {_ADVICE}")
    if label_studio.is_upload(text):
        text = label_studio.read_upload(text, record.place, options, diagnostics)
    return Marked(text, [], record.line, record.place)


def _marked(
    found: Sequence[Record], blanks: Sequence[Marked], span_key: str, diagnostics: Diagnostics
) -> list[Marked]:
    """Gives each of the `blanks` the marks of its record."""
    spans = [json_spans.members(record.fields.get(span_key) or None) for record in found]
    pairs = ((blank.text, span) for blank, own in zip(blanks, spans, strict=True) for span in own)
    quoting = json_spans.quote_keys(itertools.islice(pairs, _SAMPLE))
    texts: dict[object, Marked] = {}
    for (_, place, fields), blank, own in zip(found, blanks, spans, strict=True):
        # Prodigy and JSON-MIN leave the key out where a text was found to have no spans.
        is_done = fields.get("answer") == "accept" or fields.get("annotation_id")
        if fields.get(span_key) is None and not is_done:
            diagnostics.note(Notice.UNANNOTATED, place)
        elif not blank.text.strip():
            diagnostics.note(Notice.BLANK_TEXT, place)
        else:
            key = blank.text if "_input_hash" in fields else len(texts)
            diagnostics.note(Notice.MERGED, place, key in texts)
            marked = texts.setdefault(key, blank)
            marked.marks.extend(json_spans.marks(own, blank.text, quoting, place, diagnostics))
    return list(texts.values())


def _is_like_doccano(span: Any) -> bool:
    return isinstance(span, list) or (isinstance(span, dict) and "start_offset" in span)


def _has_usual_keys(span: Any) -> bool:
    """Tells the names that go with an exclusive end, as `end_idx` does not."""
    return not isinstance(span, dict) or not any(_LAST.search(key) for key in span)


def _is_scored(span: Any) -> bool:
    """The output of `tag` is known for what it is, and tools give an annotation the score 1."""
    if not isinstance(span, dict) or "task" in span:
        return False
    return any(isinstance(n := span.get(key), float) and n < 1 for key in ("score", "confidence"))


def _of_one_task(
    texts: Sequence[Marked], options: ReaderOptions, diagnostics: Diagnostics
) -> list[Marked]:
    """Keeps the spans of the wanted task, or of the only one, and those that name none."""
    marks = [mark for marked in texts for mark in marked.marks if mark.task]
    tasks = {str(mark.task) for mark in marks}
    if not tasks or (options.depth == ALL_LEVELS and options.are_predictions):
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
