"""Tags raw text with a trained model."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tfmtmd import errors
from tfmtmd.dictionary.entries import Phrasebook
from tfmtmd.dictionary.tables import read_dictionary
from tfmtmd.errors import UserError, list_texts, raised_for_python
from tfmtmd.io import files
from tfmtmd.model.config import FORMAT_VERSION, ModelConfig, Route
from tfmtmd.model.stored import StoredModel, read_words
from tfmtmd.tagging.encoders import PRECISIONS
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.ranking import MOST_READINGS
from tfmtmd.tagging.results import Reading, TaggedSpan, TaggedText, make_spans, spans_by_text
from tfmtmd.tagging.tokens import tag_tokens
from tfmtmd.text.units import chunks

if TYPE_CHECKING:
    from tfmtmd.corpus.examples import Data

__all__ = ["Reading", "TaggedSpan", "Tagger"]  # Older pickles look for all three here.

Text = str | Sequence[str]

_LABELS_SHOWN = 12
# `Pool.map` pickles a tagger anew with every batch of work, so a process keeps the last few.
_UNPICKLED: dict[str, Predictor] = {}
_MOST_UNPICKLED = 4


class Tagger:
    """A trained model, ready for text. Threads may share one, and a pickle of it holds it whole.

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
        self._key = uuid.uuid4().hex
        # Read at once, since the folder may go. Only `evaluate` needs them, or minds their damage.
        self._words: dict[str, list[str]] | UserError = {}
        try:
            self._words = read_words(files.locate(model_dir)) if model_dir else {}
        except UserError as error:
            self._words = error

    def __repr__(self) -> str:
        def shown(labels: tuple[str, ...]) -> str:
            more = len(labels) - _LABELS_SHOWN
            return repr(labels) if more <= 0 else f"{labels[:_LABELS_SHOWN]} and {more} more"

        labels = ", ".join(f"{task!r}: {shown(its)}" for task, its in self.labels.items())
        parts = [f"labels={{{labels}}}", f"domains={self.domains}", f"unit={self.unit!r}"]
        if dictionary := self._predictor.dictionary:
            parts.append(f"dictionary=<{len(dictionary.rows):,} entries>")
        if self._model_dir:
            parts.append(f"model_dir={self._model_dir!r}")
        return f"Tagger({', '.join(parts)})"

    def __getstate__(self) -> dict[str, Any]:
        """Holds a model in its stored format, so that later releases can read it."""
        predictor = self._predictor
        return {
            "key": self._key,
            "config": json.dumps(self._config.to_json()),
            "weights": dict(predictor.model.weights),
            "dictionary": predictor.dictionary and predictor.dictionary.rows,
            "precision": predictor.precision,
            "model_dir": self._model_dir,
            "words": self._words,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._key, self._model_dir, self._words = state["key"], state["model_dir"], state["words"]
        known = _UNPICKLED.pop(self._key, None)
        self._predictor = known or _predictor_of(state)
        self._config = self._predictor.config
        _UNPICKLED[self._key] = self._predictor
        for key in list(_UNPICKLED)[:-_MOST_UNPICKLED]:
            _UNPICKLED.pop(key, None)

    @classmethod
    def load(
        cls,
        model_dir: str | os.PathLike[str],
        *,
        dictionary: Phrasebook | None = None,
        precision: str = "auto",
    ) -> "Tagger":
        """Loads a model.

        Args:
            model_dir: The folder that training wrote, or the file that `tfmtmd.pack` made of it.
            dictionary: Phrases to force or favour: a file, a dict from phrase to label, or a list
                of phrases, `(phrase, label)` or `(phrase, label, weight)`.
            precision: A transformer multiplies in bfloat16 where the processor has it, unless
                this is "float32". "int8" makes a BiLSTM faster, and a little less exact.

        Raises:
            UserError: The folder holds no usable model, or the dictionary does not fit it.
        """
        if precision not in PRECISIONS:
            raise errors.unknown("precision", precision, PRECISIONS)
        folder = files.locate(model_dir)
        folder = folder.absolute() if isinstance(folder, Path) else folder
        return cls(Predictor.load(model_dir, dictionary, precision), str(folder))

    @property
    def model_dir(self) -> str | None:
        """Where it was loaded from, or the folder that `fit` trained it in."""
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
        texts: Iterable[Text],
        task: str | None = None,
        domain: str | None = None,
        scores: bool = True,
    ) -> list[TaggedText]:
        """Returns the spans of each text: task by task, and from left to right within a task.

        Args:
            texts: Strings of any length. One call with many is much faster than many calls. A
                text may also be a list of tokens: then offsets count those, and no span splits one.
            task: One of `tasks`; by default all.
            domain: One of `domains`; by default `default_domain`.
            scores: Compute each span's probability, which takes a little longer.

        Raises:
            UserError: The model has no such task or domain.
        """
        return list(self.stream(texts, task, domain, scores))

    def stream(
        self,
        texts: Iterable[Text],
        task: str | None = None,
        domain: str | None = None,
        scores: bool = True,
    ) -> Iterator[TaggedText]:
        """Yields what `tag` returns, and reads only about 100,000 characters ahead."""
        errors.check_several(texts)
        tasks = self.tasks if task is None else (task,)
        routes = tuple(self._config.route(task, domain) for task in tasks)
        checked = (text if type(text) is str else _checked(i, text) for i, text in enumerate(texts))
        return (
            tagged
            for chunk in chunks(checked, _length)
            for tagged in self._tag(chunk, tasks, routes, bool(scores))
        )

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
            [Reading(tuple(make_spans(task, [text], found)), score) for found, score in ranked]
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

    def _tag(
        self, chunk: list[Text], tasks: Sequence[str], routes: Sequence[Route], scores: bool
    ) -> Iterable[TaggedText]:
        texts = [text for text in chunk if isinstance(text, str)]
        tagged = spans_by_text(texts, tasks, self._predictor.find(texts, routes, scores))
        if len(texts) == len(chunk):
            return tagged
        rows = [tokens for tokens in chunk if not isinstance(tokens, str)]
        by_kind = iter(tag_tokens(self._predictor, rows, tasks, routes, scores)), iter(tagged)
        return [next(by_kind[isinstance(text, str)]) for text in chunk]


def _checked(index: int, text: object) -> Text:
    if isinstance(text, str):
        return text
    # A tuple is more often a record, such as (id, text), than tokens.
    is_list = isinstance(text, list) or getattr(text, "ndim", 0) == 1
    if is_list and all(isinstance(token, str) for token in cast(Sequence[object], text)):
        return list(cast(Sequence[str], text))
    raise TypeError(
        f"`texts[{index}]` must be a str; received {type(text).__name__}. Tokens are a list of str."
    )


def _length(text: Text) -> int:
    return len(text) if isinstance(text, str) else len(text) + sum(map(len, text))


def _predictor_of(state: dict[str, Any]) -> Predictor:
    stored = json.loads(state["config"])
    files.check_version("The pickled tagger", stored["format_version"], FORMAT_VERSION)
    model, rows = StoredModel(ModelConfig.from_json(stored), state["weights"]), state["dictionary"]
    return Predictor(model, rows and read_dictionary(rows, model.config), state["precision"])
