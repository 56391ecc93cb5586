"""Tags raw text with a trained model."""

import dataclasses
import os
from collections.abc import Iterable

from tfmtmd.model.model import Model
from tfmtmd.model.predictor import Predictor


@dataclasses.dataclass(frozen=True, slots=True)
class TaggedSpan:
    """A span that a model found.

    Attributes:
        task: The task that it answers.
        start: Its offset in code points of the original text.
        end: Likewise, exclusive.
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


class Tagger:
    """A trained model, ready for text.

    Example:
        tagger = Tagger.load("runs/demo/model")
        for span in tagger.tag(["鲁迅在北京大学讲课。"], task="ner")[0]:
            print(span.text, span.label, span.score)
    """

    def __init__(self, model: Model) -> None:
        self._config = model.config
        self._predictor = Predictor(model)

    @classmethod
    def load(cls, model_dir: str | os.PathLike[str]) -> "Tagger":
        """Loads the folder that training wrote. Raises `UserError` if it holds no sound model."""
        return cls(Model.load(model_dir))

    @property
    def tasks(self) -> tuple[str, ...]:
        return self._config.tasks

    @property
    def domains(self) -> tuple[str, ...]:
        return self._config.domains

    @property
    def default_domain(self) -> str:
        return self._config.default_domain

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
        if isinstance(texts, str | bytes):
            raise TypeError("`texts` must be a list of strings; to tag one, pass `[text]`.")
        texts = list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"`texts[{index}]` must be a str; received {type(text).__name__}.")
        tasks = self.tasks if task is None else (task,)
        routes = tuple(self._config.route(task, domain) for task in tasks)
        return [
            [
                TaggedSpan(task, start, end, label, text[start:end], score)
                for task, spans in zip(tasks, found, strict=True)
                for start, end, label, score in spans
            ]
            for text, found in zip(
                texts, self._predictor.tag_texts(texts, routes, bool(scores)), strict=True
            )
        ]
