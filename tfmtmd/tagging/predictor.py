"""Finds the spans of texts and of corpora."""

import os
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from tfmtmd.dictionary.entries import Phrasebook
from tfmtmd.dictionary.tables import Dictionary, read_dictionary
from tfmtmd.model.config import Route
from tfmtmd.model.stored import StoredModel, opened, read_config
from tfmtmd.tagging.decoder import Decoder, Found
from tfmtmd.tagging.network import Network, Scores
from tfmtmd.text.spans import Sentence, Span, shared_span
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import Units, chunks, tokenize, tokenize_words
from tfmtmd.text.windows import Windows


class Predictor:
    """A model that is ready for text. Calls change nothing in it, so threads may share one."""

    def __init__(
        self, model: StoredModel, dictionary: Dictionary | None = None, precision: str = "float32"
    ) -> None:
        self.model, self.dictionary, self.precision = model, dictionary, precision
        self.config = model.config
        self._tokenizer = Tokenizer(model.config.rules)
        self._network = Network(model, precision)
        self._read = model.config.reader(model.weights)
        self._decoders = {head: Decoder(model, head, dictionary) for head in model.config.heads}

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        dictionary: Phrasebook | None = None,
        precision: str = "auto",
    ) -> "Predictor":
        # Read first, so that a fault of the caller's is not taken for damage to the model.
        entries = None if dictionary is None else read_dictionary(dictionary, read_config(folder))
        with opened(folder) as model:
            return cls(model, entries, precision)

    def find(
        self, texts: Sequence[str], routes: Sequence[Route], probabilities: bool
    ) -> list[Found]:
        """Returns what each route finds in one of the `chunks` of some texts."""
        return self._find(tokenize(self._tokenizer, texts), routes, probabilities)

    def find_in_tokens(
        self, sentences: Sequence[Sentence], routes: Sequence[Route], probabilities: bool
    ) -> list[Found]:
        """Like `find`, but no span splits one of a sentence's tokens."""
        units = tokenize_words(self._tokenizer, sentences, widen=True)
        return self._find(units, routes, probabilities)

    def readings(
        self, texts: Sequence[str], route: Route, count: int
    ) -> Iterator[list[tuple[Found, float]]]:
        """Yields the best readings of each text in a chunk, with their probabilities."""
        units = tokenize(self._tokenizer, texts)
        windows, [(decoder, scores)] = self._score(units, [route])
        return decoder.readings(scores, units, windows, count)

    def marginals(self, texts: Sequence[str], route: Route, least: float) -> tuple[Found, Found]:
        """Returns the best spans in a chunk, and all that have a probability of `least` or more.

        A student is to learn each text as one passage, so that is how it is read.
        """
        units = tokenize(self._tokenizer, texts).unbroken()
        windows, [(decoder, scores)] = self._score(units, [route])
        best = decoder.find(scores, units, windows, probabilities=False)
        return best, decoder.marginals(scores, units, windows, least)

    def confidences(self, texts: Sequence[str], routes: Sequence[Route]) -> list[float]:
        """Returns for each text in a chunk the lowest confidence of any route."""
        units = tokenize(self._tokenizer, texts)
        windows, scored = self._score(units, routes)
        by_route = [decoder.confidences(scores, units, windows) for decoder, scores in scored]
        return np.min(by_route, axis=0).tolist()

    def tag_sentences(self, sentences: Sequence[Sentence], route: Route) -> list[list[Span]]:
        """Tags a corpus. A word model keeps to the corpus's own tokens, as conlleval expects."""
        return [
            spans
            for found in self._find_in_corpus(sentences, route, probabilities=False)
            for spans in found.by_text(_spans(found))
        ]

    def weigh_sentences(
        self, sentences: Sequence[Sentence], route: Route
    ) -> list[dict[Span, float]]:
        """Returns the spans of `tag_sentences`, each with its probability."""
        return [
            dict(pairs)
            for found in self._find_in_corpus(sentences, route, probabilities=True)
            for pairs in found.by_text(
                list(zip(_spans(found), cast(list[float], found.probabilities), strict=True))
            )
        ]

    def _find_in_corpus(
        self, sentences: Sequence[Sentence], route: Route, probabilities: bool
    ) -> Iterator[Found]:
        by_tokens = self.config.rules.unit == "word" and all(s.tokens for s in sentences)
        for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
            if by_tokens:
                units = tokenize_words(self._tokenizer, chunk, widen=True)
            else:
                units = tokenize(self._tokenizer, [sentence.text for sentence in chunk])
            yield from self._find(units, [route], probabilities)

    def _find(self, units: Units, routes: Sequence[Route], probabilities: bool) -> list[Found]:
        windows, scored = self._score(units, routes)
        return [decoder.find(scores, units, windows, probabilities) for decoder, scores in scored]

    def _score(
        self, units: Units, routes: Sequence[Route]
    ) -> tuple[Windows, list[tuple[Decoder, Scores]]]:
        """Returns the windows, and each route's decoder with its tag scores in them."""
        passages = units.by_passage()
        windows = Windows(self.config.rules, passages.counts)
        ids = self._read(passages)[windows.units]
        scores = self._network.bounded_scores(ids, windows.lengths, routes)
        decoders = (self._decoders[route.head] for route in routes)
        return windows, list(zip(decoders, scores, strict=True))


def _spans(found: Found) -> list[Span]:
    return list(map(shared_span, found.starts, found.ends, found.labels))
