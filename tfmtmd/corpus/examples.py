"""Labelled text in memory, in the forms that a Python program gives and gets."""

import dataclasses
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tfmtmd.corpus import formats, partial
from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.errors import UserError
from tfmtmd.text.spans import UNKNOWN, Sentence

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, or else `Example`s, `(text, spans)` pairs, or dicts as in a JSON Lines file."""

_FORMS = "an Example, a (text, [(start, end, label), ...]) pair, or a dict as in a JSON Lines file"


class LabelledSpan(NamedTuple):
    """A span of an `Example`. Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    label: str
    text: str


@dataclasses.dataclass(frozen=True, init=False)
class Example:
    """A text with labelled spans.

        example = tfmtmd.Example("Ada lived in London.", [(0, 3, "PER"), (13, 19, "LOC")])
        example.spans[1].text  # 'London'

    One from `tfmtmd.read` also remembers its file's tokens, and whether a span may go on into an
    unknown stretch. A copy made by `dataclasses.replace` has only its attributes.

    Attributes:
        text: The characters as they are.
        spans: From left to right, each with `start`, `end`, `label` and `text`. They are given as
            `(start, end, label)`, or as one task's spans from `Tagger.tag`.
        annotates: The only labels that were looked for; None for all.
        unknown: The stretches whose spans are unknown, which have the label `?`. They may be given
            among the spans.
    """

    text: str
    spans: tuple[LabelledSpan, ...]
    annotates: frozenset[str] | None
    unknown: tuple[LabelledSpan, ...]

    def __init__(
        self,
        text: str,
        spans: Iterable[Any] = (),
        annotates: Iterable[str] | None = None,
        unknown: Iterable[Any] = (),
    ) -> None:
        if not isinstance(text, str):
            raise UserError(f"An example's text must be a string; received {text!r:.60}.")
        if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
            raise UserError(f"Spans are a list of (start, end, label); received {spans!r:.60}.")
        spans = list(spans)
        if len(tasks := {_part(span, "task") for span in spans} - {None}) > 1:
            raise UserError(f"The spans are of the tasks {sorted(tasks)}. Tag with task=.")
        if isinstance(annotates, str):
            annotates = partial.parse_labels(annotates, "annotates")
        marks = sorted(_span(text, span) for span in [*spans, *unknown])
        vars(self).update(
            text=text,
            spans=tuple(mark for mark in marks if mark.label != UNKNOWN),
            unknown=tuple(mark for mark in marks if mark.label == UNKNOWN),
            annotates=frozenset(annotates or ()) or None,
        )


class InMemory(tuple[Any, ...]):
    """The items of a split that no file holds. A run's folder records only how many they were."""

    def __repr__(self) -> str:
        return f"<{len(self)} in memory>"

    @staticmethod
    def is_record(path: str) -> bool:
        return bool(re.fullmatch(r"<\d+ in memory>", path))


def as_source(data: Data, key: str) -> str | InMemory:
    """Returns a path as a string, and anything else as its items, gone through once."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if hasattr(data, "columns"):
        raise UserError(f'{key} is a table. Give one column, or `to_dict("records")`.')
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise UserError(f"{key} must be a path or a list; received {data!r:.60}.")
    if not (items := InMemory(data)):
        raise UserError(f"{key} is an empty list.")
    return items


def to_example(sentence: Sentence) -> Example:
    """Hides in the example what its spans cannot say, such as the file's own tokens."""
    example = Example(sentence.text, _marks(sentence), sentence.annotates)
    if not sentence.unknown:  # A ? is then a label, as among parts of speech.
        vars(example).update(spans=tuple(sorted(example.spans + example.unknown)), unknown=())
    vars(example)["_sentence"] = dataclasses.replace(sentence, line=0)
    return example


def read_examples(
    items: Sequence[Any], options: ReaderOptions, source: str
) -> tuple[list[Sentence], Diagnostics]:
    """Reads items as `formats.read` reads a file. Those of `to_example` come back whole."""
    items = [_item(item, options, f"{source}, example {i}") for i, item in enumerate(items)]
    annotates, *others = {getattr(item, "annotates", None) for item in items}
    if others:
        raise UserError(
            f"{source} mixes examples with different annotates=. Give each kind its own Dataset."
        )
    chosen = options.format, options.token_column, options.tag_column
    if chosen != (None, None, None) and not any(isinstance(item, Mapping) for item in items):
        raise UserError(f"{source} has no dicts, so a format or a column does not apply to it.")
    whole = [vars(item).get("_sentence") if isinstance(item, Example) else None for item in items]
    if all(whole) and options.depth == 1:
        diagnostics = Diagnostics(source, "examples", spans="spans", in_memory=True)
        return list(filter(None, whole)), diagnostics
    records = [
        item if isinstance(item, Mapping) else {"text": item.text, "spans": _triples(item)}
        for item in items
    ]
    sentences, diagnostics = formats.read_records(records, options, source)
    kept = {(each.text, *_marks(each)): each for each in filter(None, whole)}
    sentences = [kept.get((each.text, *_marks(each)), each) for each in sentences]
    if annotates:
        sentences = partial.annotating(sentences, annotates, source, "annotates")
    return sentences, diagnostics


def _triples(example: Example) -> list[tuple[int, int, str]]:
    return [span[:3] for span in (*example.spans, *example.unknown)]


def _marks(sentence: Sentence) -> list[tuple[int, int, str]]:
    return [*sentence.spans, *((each.start, each.end, UNKNOWN) for each in sentence.unknown)]


def _item(item: Any, options: ReaderOptions, place: str) -> Example | Mapping[str, Any]:
    """Returns a dict for the reader of JSON, and makes an `Example` of every other form."""
    try:
        if isinstance(item, Mapping):  # `dataclasses.asdict` and pandas make such of examples.
            return Example(**item) if item.keys() == Example.__annotations__.keys() else item
        if isinstance(item, tuple | list) and len(item) == 2:
            text, spans = item
            if isinstance(spans, list) and (options.task or "") in (
                _part(x, "task") for x in spans
            ):
                spans = [x for x in spans if _part(x, "task") in (None, options.task)]
            return Example(text, spans)
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    if not isinstance(item, Example):
        raise UserError(f"{place}: {item!r:.60} is not {_FORMS}.")
    return item


def _part(span: Any, key: str) -> Any:
    return span.get(key) if isinstance(span, Mapping) else getattr(span, key, None)


def _span(text: str, given: Any) -> LabelledSpan:
    *parts, quote = (_part(given, key) for key in LabelledSpan._fields)
    match given if parts[0] is None else parts:
        case numbers.Integral() as first, numbers.Integral() as last, str(label) if label:
            start, end = int(first), int(last)
        case _:
            raise UserError(f"A span is (start, end, label); received {given!r:.60}.")
    if not 0 <= start < end <= len(text):
        raise UserError(
            f"The span {(start, end, label)} does not lie within the {len(text)} characters of "
            f"{text[:40]!r}. Offsets count from 0, and the end is exclusive."
        )
    if quote not in (None, text[start:end]):
        raise UserError(
            f"The span {(start, end, label)} is of {quote!r}, but the text has "
            f"{text[start:end]!r} there. Move the offsets with the text."
        )
    return LabelledSpan(start, end, str(label), text[start:end])
