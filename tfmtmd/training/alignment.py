"""Moves a corpus's spans from characters onto the units that a model reads."""

import bisect
import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfmtmd.corpus.rules import TextRules
from tfmtmd.corpus.sentence import Sentence, Span
from tfmtmd.errors import UserError
from tfmtmd.model.inputs.vectors import bigram_keys
from tfmtmd.model.predictor import chunks
from tfmtmd.model.units import Units, cut_texts, to_tensor

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, slots=True)
class Aligned:
    """A sentence as a row of units, with spans whose offsets count them."""

    length: int
    spans: Sequence[Span]
    spaces: Sequence[int] = ()  # The units that are white space.
    joins_words: bool = False  # Whether a span holds more than one of the corpus's own words.

    @property
    def is_tiled(self) -> bool:
        return sum(span.end - span.start for span in self.spans) == self.length


class Census:
    """How often the training text has each unit and, if asked, each bigram and each code point."""

    def __init__(self, bigrams: bool = False, points: bool = False) -> None:
        self._asked = bigrams, points
        self.units: collections.Counter[str] = collections.Counter()
        self.bigrams: collections.Counter[str] = collections.Counter()
        self.points: collections.Counter[int] = collections.Counter()

    def add(self, units: Units) -> None:
        bigrams, points = self._asked
        self.units.update({key.decode(): count for key, count in _count(units.keys)})
        if bigrams:
            self.bigrams.update({key.decode(): count for key, count in _count(bigram_keys(units))})
        if points:
            self.points.update(dict(_count(units.spellings.flat_values)))


def align(
    sentences: Sequence[Sentence], rules: TextRules, name: str, census: Census
) -> list[Aligned]:
    """Cuts the sentences of the dataset `name` into units, and counts those into `census`."""
    aligned: list[Aligned] = []
    for chunk, units in cut_sentences(sentences, rules):
        census.add(units)
        borders = itertools.pairwise(np.cumsum([0, *units.counts.numpy().tolist()]).tolist())
        starts, ends, spaces = (part.numpy() for part in (units.starts, units.ends, units.spaces))
        for sentence, (first, last) in zip(chunk, borders, strict=True):
            if rules.unit == "char":
                blank = spaces[first:last].nonzero()[0].tolist() or ()
                aligned.append(Aligned(last - first, sentence.spans, blank))
            else:
                edges = starts[first:last].tolist(), ends[first:last].tolist()
                aligned.append(_onto_words(sentence, *edges, name))
    if lost := sum(len(s.spans) - len(a.spans) for s, a in zip(sentences, aligned, strict=True)):
        _log.warning("%s: a word model cannot learn %d span(s) of white space.", name, lost)
    return aligned


def cut_sentences(
    sentences: Sequence[Sentence], rules: TextRules
) -> Iterator[tuple[list[Sentence], Units]]:
    """Yields the sentences in chunks, cut as tagging cuts them. No word crosses a given token."""
    for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
        if rules.unit == "char":
            yield chunk, cut_texts(rules, to_tensor(sentence.text for sentence in chunk))
            continue
        pieces = [sentence.tokens or [(0, len(sentence.text))] for sentence in chunk]
        texts = (s.text[a:b] for s, edges in zip(chunk, pieces, strict=True) for a, b in edges)
        units = cut_texts(rules, to_tensor(texts))
        shifts = tf.repeat([start for edges in pieces for start, _ in edges], units.counts)
        sentence_of_piece = np.repeat(np.arange(len(chunk)), list(map(len, pieces)))
        counts = tf.math.segment_sum(units.counts, sentence_of_piece)
        starts, ends = units.starts + shifts, units.ends + shifts
        yield chunk, units._replace(counts=counts, starts=starts, ends=ends)


def _onto_words(sentence: Sentence, starts: list[int], ends: list[int], name: str) -> Aligned:
    spans = []
    for span in sentence.spans:
        first, last = bisect.bisect_right(ends, span.start), bisect.bisect_left(starts, span.end)
        if first >= last:
            continue
        if starts[first] < span.start or ends[last - 1] > span.end:
            where = f"{name}, line {sentence.line}" if sentence.line else name
            raise UserError(
                f"{where}: the span {sentence.text[span.start : span.end]!r} cuts a word of "
                f"{sentence.text[starts[first] : ends[last - 1]][:40]!r}, so a word model "
                "cannot learn it. Use --unit=char."
            )
        spans.append(Span(first, last, span.label))
    joins_words = not set(sentence.tokens).issuperset(span[:2] for span in sentence.spans)
    return Aligned(len(starts), spans, joins_words=joins_words)


def _count(values: tf.Tensor) -> Iterator[tuple[Any, int]]:
    """Yields each value and how often it occurs, in the order of first occurrence."""
    distinct, _, counts = tf.unique_with_counts(values)
    return zip(distinct.numpy().tolist(), counts.numpy().tolist(), strict=True)
