"""Sentences as one long row of tokens, so that a feature is an array."""

import dataclasses
import itertools
import logging
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)


def encode(values: Iterable[Hashable]) -> np.ndarray:
    """Numbers the values from 1, by first occurrence."""
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes) + 1) for value in values], np.int64)


@dataclasses.dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of some sentences, laid end to end.

    Attributes:
        words: The different spellings.
        ids: For each token, its index in `words`.
        starts: For each token, its offset in its sentence's text.
        ends: Likewise.
        edges: Sentence `i` has the tokens from `edges[i]` to `edges[i + 1]`.
        columns: Further knowledge, such as parts of speech: in each, a number for each token.
    """

    words: list[str]
    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    edges: np.ndarray
    columns: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, sentences: Sequence[Sentence], rules: TextRules) -> "Tokens":
        """Takes a sentence's own tokens, or else the units of `rules` that are not white space."""
        tokenizer = Tokenizer(rules)
        offsets = [sentence.tokens or _units(sentence.text, tokenizer) for sentence in sentences]
        spelt = [s.text[a:b] for s, its in zip(sentences, offsets, strict=True) for a, b in its]
        starts, ends = np.array(list(itertools.chain(*offsets)), np.int64).reshape(-1, 2).T
        edges = np.cumsum([0, *map(len, offsets)])
        return cls(list(dict.fromkeys(spelt)), encode(spelt) - 1, starts, ends, edges)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    def positions(self, sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns where the tokens of these sentences are, and how many each has."""
        lengths = self.edges[sentences + 1] - self.edges[sentences]
        shifts = self.edges[sentences + 1] - np.cumsum(lengths)
        return np.arange(lengths.sum()) + np.repeat(shifts, lengths), lengths

    def shifted(self, values: np.ndarray, offset: int) -> np.ndarray:
        """Returns for each token the value of the one `offset` further on; 0 past its sentence."""
        places = np.arange(len(values)) + offset
        firsts, stops = (
            np.repeat(each, self.lengths) for each in (self.edges[:-1], self.edges[1:])
        )
        return np.where((firsts <= places) & (places < stops), values.take(places, mode="clip"), 0)

    def labels(self, spans: Iterable[Iterable[Span]]) -> np.ndarray:
        """Given each sentence's spans, returns the label under each token's start, or else ""."""
        labels = np.full(len(self.ids), "", object)
        for its_spans, (first, stop) in zip(spans, itertools.pairwise(self.edges), strict=False):
            starts = self.starts[first:stop].tolist()
            for start, end, label in its_spans:
                labels[first + bisect_left(starts, start) : first + bisect_left(starts, end)] = (
                    label
                )
        return labels

    def covered(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        """Returns each sentence's spans with offsets that count tokens.

        A span that cuts a token takes all of it, unless the span before has taken it.
        """
        found: list[list[Span]] = []
        inexact = 0
        for sentence, own in zip(sentences, itertools.pairwise(self.edges), strict=True):
            starts, ends, spans = self.starts[slice(*own)], self.ends[slice(*own)], []
            taken = 0
            for start, end, label in sentence.spans:
                first = max(int(ends.searchsorted(start, "right")), taken)
                stop = int(starts.searchsorted(end))
                inexact += first >= stop or (starts[first], ends[stop - 1]) != (start, end)
                if first < stop:
                    spans.append(Span(first, stop, label))
                    taken = stop
            found.append(spans)
        if inexact:
            _log.warning(
                "%d span(s) do not start and end with a token. They are learnt as the tokens "
                "that they touch, and scored as they are annotated.",
                inexact,
            )
        return found

    def in_text(self, sentence: int, spans: Iterable[Span]) -> list[Span]:
        """Turns offsets that count a sentence's tokens into those of its text."""
        first = self.edges[sentence]
        return [
            Span(int(self.starts[first + start]), int(self.ends[first + end - 1]), label)
            for start, end, label in spans
        ]


def _units(text: str, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    cut = tokenizer.cut([text])
    return list(zip(cut.starts[~cut.spaces].tolist(), cut.ends[~cut.spaces].tolist(), strict=True))
