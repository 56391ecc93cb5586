"""Runs the inference graph on Python strings."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from tfmtmd.corpus.sentence import Sentence, Span
from tfmtmd.model import units
from tfmtmd.model.config import Route
from tfmtmd.model.inference import FoundSpans, find_spans
from tfmtmd.model.model import Model

T = TypeVar("T")
Found = tuple[int, int, str, float | None]
"""A span's start, end, label and probability."""

_CHARACTERS_PER_CALL = 250_000


class Predictor:
    """Finds spans with a model's current weights. Each kind of request is traced once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._graphs: dict[tuple[Any, ...], Callable[..., list[FoundSpans]]] = {}

    def tag_texts(
        self, texts: Iterable[str], routes: tuple[Route, ...], probabilities: bool
    ) -> Iterator[tuple[list[Found], ...]]:
        """Yields for each text the spans of each route."""
        graph = self._graph(routes, probabilities, tokenised=False)
        for chunk in chunks(texts, len):
            found = zip(routes, graph(units.to_tensor(chunk)), strict=True)
            yield from zip(*(self._by_text(*pair) for pair in found), strict=True)

    def tag_sentences(self, sentences: Sequence[Sentence], route: Route) -> list[list[Span]]:
        """Tags a corpus. A word model keeps to the corpus's own tokens, as conlleval expects."""
        if self.model.config.rules.unit == "char" or not all(s.tokens for s in sentences):
            tagged = self.tag_texts((s.text for s in sentences), (route,), probabilities=False)
            return [[Span(*span[:3]) for span in spans] for (spans,) in tagged]

        graph = self._graph((route,), probabilities=False, tokenised=True)
        results = []
        for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
            tokens = units.to_tensor(s.text[start:end] for s in chunk for start, end in s.tokens)
            (found,) = graph(tokens, tf.constant([len(s.tokens) for s in chunk]))
            results += [
                [
                    Span(s.tokens[start][0], s.tokens[end - 1][1], label)
                    for start, end, label, _ in spans
                ]
                for s, spans in zip(chunk, self._by_text(route, found), strict=True)
            ]
        return results

    def _graph(
        self, routes: tuple[Route, ...], probabilities: bool, tokenised: bool
    ) -> Callable[..., list[FoundSpans]]:
        key = (routes, probabilities, tokenised)
        if key not in self._graphs:
            model = self.model
            cut: Callable[..., units.Units] = units.cut_tokens if tokenised else units.cut_texts
            inputs = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)]

            def graph(*inputs: tf.Tensor) -> list[FoundSpans]:
                return find_spans(model, cut(model.config.rules, *inputs), routes, probabilities)

            traced = tf.function(graph, autograph=False)
            self._graphs[key] = traced.get_concrete_function(*inputs[: 1 + tokenised])
        return self._graphs[key]

    def _by_text(self, route: Route, found: FoundSpans) -> list[list[Found]]:
        names = self.model.config.heads[route.head].labels
        spans = zip(
            found.starts.numpy().tolist(),
            found.ends.numpy().tolist(),
            (names[label] for label in found.labels.numpy().tolist()),
            itertools.repeat(None)
            if found.probabilities is None
            else found.probabilities.numpy().tolist(),
            strict=False,
        )
        return [list(itertools.islice(spans, count)) for count in found.counts.numpy().tolist()]


def chunks(items: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    """Groups texts, in order, into as many as one call of a graph should take."""
    chunk: list[T] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += length(item) + 1
        if size >= _CHARACTERS_PER_CALL:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
