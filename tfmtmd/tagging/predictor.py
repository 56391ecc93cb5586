"""Finds the spans of texts and of corpora."""

import os
from collections.abc import Sequence

from tfmtmd.corpus.cutting import Cutter
from tfmtmd.corpus.sentence import Sentence, Span, shared_span
from tfmtmd.model.config import Route
from tfmtmd.model.stored import StoredModel, opened
from tfmtmd.tagging.decoder import Decoder, Found
from tfmtmd.tagging.ids import IdReader
from tfmtmd.tagging.network import Network
from tfmtmd.tagging.units import Units, chunks, cut_texts, cut_tokens
from tfmtmd.tagging.windows import Windows


class Predictor:
    """A model that is ready for text. Calls change nothing in it, so threads may share one."""

    def __init__(self, model: StoredModel) -> None:
        self.config = model.config
        self._cutter = Cutter(model.config.rules)
        self._ids = IdReader(model.config, model.weights)
        self._network = Network(model)
        self._decoders = {head: Decoder(model, head) for head in model.config.heads}

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Predictor":
        with opened(folder) as model:
            return cls(model)

    def find(
        self, texts: Sequence[str], routes: Sequence[Route], probabilities: bool
    ) -> list[Found]:
        """Returns what each route finds in one of the `chunks` of some texts."""
        return self._find(cut_texts(self._cutter, texts), routes, probabilities)

    def tag_sentences(self, sentences: Sequence[Sentence], route: Route) -> list[list[Span]]:
        """Tags a corpus. A word model keeps to the corpus's own tokens, as conlleval expects."""
        by_tokens = self.config.rules.unit == "word" and all(s.tokens for s in sentences)
        results: list[list[Span]] = []
        for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
            if by_tokens:
                units = cut_tokens(self._cutter, chunk, widen=True)
            else:
                units = cut_texts(self._cutter, [sentence.text for sentence in chunk])
            (found,) = self._find(units, [route], probabilities=False)
            results += found.by_text(list(map(shared_span, found.starts, found.ends, found.labels)))
        return results

    def _find(self, units: Units, routes: Sequence[Route], probabilities: bool) -> list[Found]:
        windows = Windows(self.config.rules, units.counts)
        scores = self._network.scores(self._ids.read(units)[windows.units], windows.lengths, routes)
        return [
            self._decoders[route.head].find(own, units, windows, probabilities)
            for route, own in zip(routes, scores, strict=True)
        ]
