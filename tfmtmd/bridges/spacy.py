"""A spaCy pipeline component, `nlp.add_pipe("tfmtmd", config={"model_dir": ...})`.

spaCy imports this by its entry point for every pipeline, so the tagger's own imports wait.
"""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc, SpanGroup
from spacy.util import filter_spans

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.text.spans import WORD

if TYPE_CHECKING:
    from tfmtmd.tagging.results import TaggedText
    from tfmtmd.tagging.tagger import Tagger

_MODEL, _DICTIONARY = "model.zip", "dictionary.json"
_DEFAULTS = dict.fromkeys(("model_dir", "task", "domain", "dictionary")) | {"precision": "auto"}


@Language.factory("tfmtmd", default_config=_DEFAULTS, assigns=["doc.ents", "doc.spans"])
def make_component(
    nlp: Language,
    name: str,
    model_dir: str | None,
    task: str | None,
    domain: str | None,
    dictionary: str | None,
    precision: str,
) -> "Component":
    return Component(model_dir, task, domain, dictionary, precision)


class Component:
    """Sets `doc.spans[TASK]` for each task, and adds the first task's entities to `doc.ents`.

    A span that ends inside one of spaCy's tokens is widened to it. A group's `attrs` have each
    span's `scores` and exact `offsets`. Entities that the document already has win.
    """

    def __init__(
        self,
        model_dir: str | None,
        task: str | None,
        domain: str | None,
        dictionary: str | None,
        precision: str,
    ) -> None:
        self._model_dir, self._dictionary = model_dir, dictionary
        self._task, self._domain, self._precision = task, domain, precision
        self._loaded: Tagger | None = None

    @property
    def tagger(self) -> "Tagger":
        """Loads late, since a saved pipeline brings its own copy of the model."""
        from tfmtmd.tagging.tagger import Tagger

        if self._loaded is None:
            if not self._model_dir:
                raise UserError('Name a model: add_pipe("tfmtmd", config={"model_dir": ...}).')
            self._loaded = Tagger.load(
                self._model_dir, dictionary=self._dictionary, precision=self._precision
            )
        return self._loaded

    @property
    def labels(self) -> tuple[str, ...]:
        """spaCy asks for these before `from_disk`, when the model may not be there yet."""
        with contextlib.suppress(UserError):
            return tuple(label for task in self._tasks for label in self.tagger.labels[task])
        return ()

    @property
    def _tasks(self) -> tuple[str, ...]:
        self.tagger.tag([], self._task, self._domain)  # Checks the names.
        return (self._task,) if self._task else self.tagger.tasks

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        docs, tasks = iter(docs), self._tasks
        while batch := list(itertools.islice(docs, batch_size)):
            tagged = self.tagger.tag([doc.text for doc in batch], self._task, self._domain)
            for doc, spans in zip(batch, tagged, strict=True):
                yield self._annotate(doc, spans, tasks)

    def to_disk(self, path: str | os.PathLike[str], exclude: Any = ()) -> None:
        from tfmtmd.model.stored import write_pack

        predictor = self.tagger._predictor
        Path(path).mkdir(parents=True, exist_ok=True)
        with files.replacing(Path(path, _MODEL)) as file:
            write_pack(predictor.model, file, {})
        files.write_json(
            Path(path, _DICTIONARY), predictor.dictionary and predictor.dictionary.rows
        )

    def from_disk(self, path: str | os.PathLike[str], exclude: Any = ()) -> Self:
        from tfmtmd.tagging.tagger import Tagger

        rows = files.read_json(Path(path, _DICTIONARY))
        self._loaded = Tagger.load(Path(path, _MODEL), dictionary=rows, precision=self._precision)
        return self

    def _annotate(self, doc: Doc, tagged: "TaggedText", tasks: tuple[str, ...]) -> Doc:
        for task in tasks:
            own = [span for span in tagged if span.task == task and not span.text.isspace()]
            spans = [doc.char_span(s.start, s.end, s.label, alignment_mode="expand") for s in own]
            attrs = {"scores": [s.score for s in own], "offsets": [(s.start, s.end) for s in own]}
            doc.spans[task] = SpanGroup(doc, name=task, spans=spans, attrs=attrs)
        labels = self.tagger.labels
        if task := next((task for task in tasks if labels[task] != (WORD,)), ""):
            free = [s for s in doc.spans[task] if not any(token.ent_type for token in s)]
            doc.ents = [*doc.ents, *filter_spans(free)]
        return doc
