"""What tagging returns."""

import collections
import dataclasses
import itertools
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tfmtmd import collector
from tfmtmd.io import markup
from tfmtmd.tagging.decoder import Found
from tfmtmd.text.spans import WORD


@dataclasses.dataclass(frozen=True, slots=True)
class TaggedSpan:
    """A span that a model found.

    Attributes:
        task: The task that it answers.
        start: Its offset in code points of the original text, or in tokens if those were given.
        end: The offset just past its end.
        label: Its label; "word" in segmentation.
        text: Its characters in the original text.
        score: The CRF's probability of exactly this span with this label; None if not asked for.
    """

    task: str
    start: int
    end: int
    label: str
    text: str
    score: float | None

    def to_dict(self) -> dict[str, Any]:
        """Returns its attributes by name, as the command prints them."""
        return {name: getattr(self, name) for name in SPAN_FIELDS}


SPAN_FIELDS = tuple(field.name for field in dataclasses.fields(TaggedSpan))


class TaggedText(list[TaggedSpan]):
    """The list of a text's spans. A notebook shows it as the text with its spans marked.

    Attributes:
        text: The text. Given tokens are joined, by spaces if their script has those.
    """

    __slots__ = ("_tokens", "text")

    def __init__(
        self,
        spans: Iterable[TaggedSpan] = (),
        text: str = "",
        tokens: Sequence[tuple[int, int]] = (),
    ) -> None:
        self += spans
        self.text, self._tokens = text, tokens

    def __reduce__(self) -> tuple[Any, ...]:
        return TaggedText, (list(self), self.text, self._tokens)

    def to_dict(self) -> dict[str, Any]:
        """Returns the `text` and its `spans`, as the command prints them and `fit` takes them.

        Offsets count code points of `text`, also where tokens were given.
        """
        return {"text": self.text, "spans": [span.to_dict() for span in self._in_text()]}

    def to_json(self) -> str:
        """Returns `to_dict()` as a line of JSON."""
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def _repr_html_(self) -> str:
        tasks = dict.fromkeys(span.task for span in self) or [""]
        spans = sorted(self._in_text(), key=lambda span: span.start)
        rows = (highlighted(self.text, (s for s in spans if s.task == task)) for task in tasks)
        return markup.fragment("".join(rows))

    def _in_text(self) -> Iterable[TaggedSpan]:
        if not (tokens := self._tokens):
            return self
        return (
            dataclasses.replace(span, start=tokens[span.start][0], end=tokens[span.end - 1][1])
            for span in self
        )


@dataclasses.dataclass(frozen=True, slots=True)
class Reading:
    """One way to annotate a whole text for a task.

    Attributes:
        spans: From left to right, each with its own probability over all readings.
        score: The CRF's probability of exactly these spans and no others.
    """

    spans: tuple[TaggedSpan, ...]
    score: float


def spans_by_text(
    texts: Sequence[str], tasks: Sequence[str], found: Sequence[Found]
) -> list[TaggedText]:
    """Turns what each task found in all texts into the spans of each text, task by task."""
    with collector.paused():
        by_task = [
            spans.by_text(make_spans(task, texts, spans))
            for task, spans in zip(tasks, found, strict=True)
        ]
        joined = by_task[0] if len(tasks) == 1 else map(itertools.chain, *by_task)
        return list(map(TaggedText, joined, texts))


def make_spans(task: str, texts: Sequence[str], found: Found) -> list[TaggedSpan]:
    """Fills the slots a field at a time, which is three times as fast as a frozen `__init__`."""
    edges = zip(found.of_each_span(texts), found.starts, found.ends, strict=True)
    columns: dict[str, Iterable[object]] = {
        "task": itertools.repeat(task),
        "start": found.starts,
        "end": found.ends,
        "label": found.labels,
        "text": [text[start:end] for text, start, end in edges],
        "score": found.probabilities,
    }
    spans = list(map(object.__new__, itertools.repeat(TaggedSpan, len(found.starts))))
    for name, column in columns.items():
        collections.deque(map(getattr(TaggedSpan, name).__set__, spans, column), maxlen=0)
    return spans


def highlighted(text: str, spans: Iterable[TaggedSpan]) -> str:
    """Returns a paragraph of HTML with one task's spans marked."""

    def mark(span: TaggedSpan) -> markup.Mark:
        notes = [span.label] * (span.label != WORD)
        notes += [] if span.score is None else [f"{span.score:.2f}"]
        return markup.Mark(span.start, span.end, span.label, " ".join(notes))

    marks = (mark(span) for span in spans if span.label != WORD or not span.text.isspace())
    return markup.paragraph(markup.marked(text, marks, keeps_lines=True))


def renamed(names: Collection[Any], reserved: Collection[str]) -> dict[str, str]:
    """Returns new names for those of a record's fields that the output needs for itself."""
    found = {}
    for name in (name for name in names if name in reserved):
        found[name] = f"input_{name}"
        while found[name] in names:
            found[name] = f"input_{found[name]}"
    return found
