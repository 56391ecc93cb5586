"""Labelled text in memory, in the forms that a Python program gives and gets."""

import dataclasses
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.errors import UserError
from tfmtmd.text.spans import UNKNOWN, Sentence

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, or else `Example`s, `(text, spans)` pairs, or dicts as in a JSON Lines file."""

_SPAN_KEYS = ("start", "end", "label")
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

    Attributes:
        text: The characters as they are.
        spans: From left to right, each with `start`, `end`, `label` and `text`. They are given as
            `(start, end, label)`, or as the spans of `Tagger.tag`. The label `?` marks a stretch
            whose spans are unknown.
    """

    text: str
    spans: tuple[LabelledSpan, ...]

    def __init__(self, text: str, spans: Iterable[Any] = ()) -> None:
        if not isinstance(text, str):
            raise UserError(f"An example's text must be a string; received {text!r:.60}.")
        if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
            raise UserError(f"Spans are a list of (start, end, label); received {spans!r:.60}.")
        vars(self).update(text=text, spans=tuple(sorted(_span(text, span) for span in spans)))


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
    if hasattr(data, "to_dict"):
        raise UserError(f'{key} is a table. Give its rows, as by `to_dict("records")`.')
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise UserError(f"{key} must be a path or a list; received {data!r:.60}.")
    if not (items := InMemory(data)):
        raise UserError(f"{key} is an empty list.")
    return items


def to_example(sentence: Sentence) -> Example:
    """Hides in the example what its spans cannot say, such as the file's own tokens."""
    example = Example(sentence.text, _marks(sentence))
    vars(example)["_sentence"] = dataclasses.replace(sentence, line=0)
    return example


def read_examples(
    items: Sequence[Any], options: ReaderOptions, source: str
) -> tuple[list[Sentence], Diagnostics]:
    """Reads items as `formats.read` reads a file. Those of `to_example` come back whole."""
    whole = [vars(each).get("_sentence") if isinstance(each, Example) else None for each in items]
    if len({sentence and sentence.annotates for sentence in whole}) > 1:
        raise UserError(
            f"{source} mixes examples that were read with different annotates=. Give each kind a "
            "Dataset of its own."
        )
    if all(whole):
        diagnostics = Diagnostics(source, "examples", spans="spans", in_memory=True)
        return list(filter(None, whole)), diagnostics
    records = [_record(item, f"{source}, example {index}") for index, item in enumerate(items)]
    sentences, diagnostics = formats.read_records(records, options, source)
    kept = {(each.text, *_marks(each)): each for each in filter(None, whole)}
    return [kept.get((each.text, *_marks(each)), each) for each in sentences], diagnostics


def _marks(sentence: Sentence) -> list[tuple[int, int, str]]:
    return [*sentence.spans, *((each.start, each.end, UNKNOWN) for each in sentence.unknown)]


def _record(item: Any, place: str) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, tuple | list) and len(item) == 2:
        try:
            item = Example(*item)
        except UserError as error:
            raise UserError(f"{place}: {error}") from None
    if not isinstance(item, Example):
        raise UserError(f"{place}: {item!r:.60} is not {_FORMS}.")
    return {"text": item.text, "spans": [span[:3] for span in item.spans]}


def _span(text: str, given: Any) -> LabelledSpan:
    parts = [getattr(given, key) for key in _SPAN_KEYS if hasattr(given, key)]
    if isinstance(given, Mapping):
        parts = [given.get(key) for key in _SPAN_KEYS]
    match parts or given:
        case numbers.Integral() as first, numbers.Integral() as last, str(label) if label:
            start, end = int(first), int(last)
        case _:
            raise UserError(f"A span is (start, end, label); received {given!r:.60}.")
    if not 0 <= start < end <= len(text):
        raise UserError(
            f"The span {(start, end, label)} does not lie within the {len(text)} characters of "
            f"{text[:40]!r}. Offsets count from 0, and the end is exclusive."
        )
    return LabelledSpan(start, end, str(label), text[start:end])
