"""Tags raw text with a trained model."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfmtmd import collector, errors
from tfmtmd.errors import UserError, list_texts, raised_for_python
from tfmtmd.io import files
from tfmtmd.model.stored import read_words
from tfmtmd.tagging.decoder import Found
from tfmtmd.tagging.encoders import PRECISIONS
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.ranking import MOST_READINGS
from tfmtmd.text.units import chunks

if TYPE_CHECKING:
    from tfmtmd.corpus.examples import Data


@dataclasses.dataclass(frozen=True, slots=True)
class TaggedSpan:
    """A span that a model found.

    Attributes:
        task: The task that it answers.
        start: Its offset in code points of the original text.
        end: The offset just past its last character.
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


@dataclasses.dataclass(frozen=True, slots=True)
class Reading:
    """One way to annotate a whole text for a task.

    Attributes:
        spans: From left to right, each with its own probability over all readings.
        score: The CRF's probability of exactly these spans and no others.
    """

    spans: tuple[TaggedSpan, ...]
    score: float


class Tagger:
    """A trained model, ready for text.

    Example:
        tagger = Tagger.load("runs/demo/model")
        for span in tagger.tag(["鲁迅在北京大学讲课。"], task="ner")[0]:
            print(span.text, span.label, span.score)
    """

    def __init__(self, predictor: Predictor, model_dir: str | None = None) -> None:
        if not isinstance(predictor, Predictor):
            raise TypeError("A tagger is made by `Tagger.load(model_dir)` or by `tfmtmd.fit`.")
        self._config = predictor.config
        self._predictor, self._model_dir = predictor, model_dir
        # Read at once, since the folder may go. Only `evaluate` needs them, or minds their damage.
        self._words: dict[str, list[str]] | UserError = {}
        try:
            self._words = read_words(files.locate(model_dir)) if model_dir else {}
        except UserError as error:
            self._words = error

    def __repr__(self) -> str:
        return f"Tagger(labels={self.labels}, domains={self.domains}, unit={self.unit!r})"

    @classmethod
    def load(
        cls,
        model_dir: str | os.PathLike[str],
        *,
        dictionary: str | os.PathLike[str] | None = None,
        precision: str = "auto",
    ) -> "Tagger":
        """Loads the folder that training wrote, and a file of phrases to force or favour.

        A transformer multiplies in bfloat16 where the processor has it, unless `precision` is
        "float32".

        Raises:
            UserError: The folder holds no usable model, or the dictionary does not fit it.
        """
        if not isinstance(dictionary, str | os.PathLike | None):
            kind = type(dictionary).__name__
            raise TypeError(f"`dictionary` must be a file's path; received {kind}.")
        if precision not in PRECISIONS:
            raise errors.unknown("precision", precision, PRECISIONS)
        folder = files.locate(model_dir)
        folder = folder.absolute() if isinstance(folder, Path) else folder
        return cls(Predictor.load(model_dir, dictionary, precision), str(folder))

    @property
    def model_dir(self) -> str | None:
        """The folder that it was loaded from, or that `fit` trained it in."""
        return self._model_dir

    @property
    def tasks(self) -> tuple[str, ...]:
        """Its tasks, in the order of its datasets."""
        return self._config.tasks

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """By task, the labels that it can find, in alphabetical order."""
        return self._config.labels

    @property
    def domains(self) -> tuple[str, ...]:
        """Its domains, in the order of its datasets."""
        return self._config.domains

    @property
    def default_domain(self) -> str:
        """The domain of a call that names none."""
        return self._config.default_domain

    @property
    def unit(self) -> str:
        """What the model reads: "char" or "word"."""
        return self._config.rules.unit

    def tag(
        self,
        texts: Iterable[str],
        task: str | None = None,
        domain: str | None = None,
        scores: bool = True,
    ) -> list[list[TaggedSpan]]:
        """Returns the spans of each text: task by task, and from left to right within a task.

        Args:
            texts: Strings of any length. One call with many is much faster than many calls.
            task: One of `tasks`; by default all.
            domain: One of `domains`; by default `default_domain`.
            scores: Compute each span's probability, which takes a little longer.

        Raises:
            UserError: The model has no such task or domain.
        """
        texts = list_texts(texts, str)
        tasks = self.tasks if task is None else (task,)
        routes = tuple(self._config.route(task, domain) for task in tasks)
        tagged: list[list[TaggedSpan]] = []
        for chunk in chunks(texts, len):
            tagged += spans_by_text(chunk, tasks, self._predictor.find(chunk, routes, bool(scores)))
        return tagged

    def n_best(
        self, texts: Iterable[str], task: str, domain: str | None = None, *, n: int
    ) -> list[list[Reading]]:
        """Returns the `n` most probable readings of each text, best first, or all that it has.

        A text of several windows is ranked as a whole, each unit with the scores that one window
        gives it. Where windows meet, its first reading may therefore differ from what `tag` finds.

        Raises:
            UserError: The model has no such task or domain, or `n` is not from 1 to 1,000.
        """
        if not isinstance(n, int) or not 1 <= n <= MOST_READINGS:
            raise UserError(
                f"`n` must be a whole number from 1 to {MOST_READINGS}; received {n!r}."
            )
        route = self._config.route(task, domain)
        return [
            [Reading(tuple(_make_spans(task, [text], found)), score) for found, score in ranked]
            for chunk in chunks(list_texts(texts, str), len)
            for text, ranked in zip(chunk, self._predictor.readings(chunk, route, n), strict=True)
        ]

    def confidence(
        self, texts: Iterable[str], task: str | None = None, domain: str | None = None
    ) -> list[float]:
        """Returns for each text the probability of the least certain decision that `tag` makes.

        A decision is a span, or a unit that is left outside all spans of a task. An empty text
        needs none, and has 1.

        Raises:
            UserError: The model has no such task or domain.
        """
        tasks = self.tasks if task is None else (task,)
        routes = [self._config.route(task, domain) for task in tasks]
        return [
            confidence
            for chunk in chunks(list_texts(texts, str), len)
            for confidence in self._predictor.confidences(chunk, routes)
        ]

    def evaluate(
        self, data: "Data", task: str | None = None, domain: str | None = None, **keys: Any
    ) -> dict[str, Any]:
        """Tags labelled data, and returns its scores as `metrics.json` has them.

        `precision`, `recall` and `f1` are in percent, and `labels` has the same for each label.

        Args:
            data: A path, `Example`s, `(text, spans)` pairs, or dicts as in a JSON Lines file.
            task: One of `tasks`. A model that has only one needs none.
            domain: One of `domains`; by default `default_domain`.
            **keys: How to read the data, as for `tfmtmd.read`.

        Raises:
            UserError: The data cannot be read, or the model has no such task or domain.
        """
        from tfmtmd.tagging.evaluation import evaluate  # Tagging alone needs no readers.

        if task is None and len(self.tasks) > 1:
            raise UserError(f"The model has several tasks. Give task= one of {self.tasks}.")
        source = self._config.source(self.tasks[0] if task is None else task, domain)
        if isinstance(self._words, UserError):
            raise self._words
        with raised_for_python():
            return evaluate(self._predictor, source, data, self._words, keys).to_json()


def spans_by_text(
    texts: Sequence[str], tasks: Sequence[str], found: Sequence[Found]
) -> list[list[TaggedSpan]]:
    """Turns what each task found in all texts into the spans of each text, task by task."""
    with collector.paused():
        by_task = [
            spans.by_text(_make_spans(task, texts, spans))
            for task, spans in zip(tasks, found, strict=True)
        ]
        return [list(itertools.chain(*parts)) for parts in zip(*by_task, strict=True)]


def _make_spans(task: str, texts: Sequence[str], found: Found) -> list[TaggedSpan]:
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
