"""Moves a corpus's spans from characters onto the units that a model reads."""

import bisect
import collections
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.corpus import partial
from tfmtmd.errors import UserError
from tfmtmd.model.inputs.base import Reader
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span, Unknown, shared_span
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import Units, chunks, tokenize, tokenize_words

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, slots=True)
class Aligned:
    """A sentence as a row of units, with spans whose offsets count them."""

    length: int
    spans: Sequence[Span]
    spaces: Sequence[int] = ()  # The units that are white space, but for unknown ones.
    joins_words: bool = False  # Whether a span holds more than one of the corpus's own words.
    cutting: Sequence[Span] = ()  # The sentence's own spans that cut a word, and were widened.
    unknown: Sequence[Unknown] = ()
    annotates: frozenset[str] | None = None

    @property
    def is_tiled(self) -> bool:
        """Whether no unit is known to be outside the spans."""
        unknown = sum(stretch.end - stretch.start for stretch in self.unknown)
        return sum(span.end - span.start for span in self.spans) + unknown == self.length


class TokenCounts(collections.Counter[str]):
    """How often the training text has each normalised unit."""

    def add(self, units: Units) -> None:
        tokenized = units.text
        if (tokenized.ends - tokenized.starts == 1).all():
            found = np.unique(
                tokenized.points[tokenized.starts], return_index=True, return_counts=True
            )
            # The order of first occurrence settles ties in the vocabulary.
            ranked = np.array(found)[:, found[1].argsort()].tolist()
            self.update({chr(point): count for point, _, count in zip(*ranked, strict=True)})
        else:
            self.update(tokenized.spell())


def align(
    sentences: Sequence[Sentence], rules: TextRules, name: str, counts: TokenCounts | None = None
) -> list[Aligned]:
    """Cuts the sentences of the dataset `name` into units, and counts those into `counts`."""
    aligned = onto_units(sentences, rules, counts)
    if rules.unit == "word":
        _report_misfits(sentences, aligned, name)
    return aligned


def onto_units(
    sentences: Sequence[Sentence], rules: TextRules, counts: TokenCounts | None = None
) -> list[Aligned]:
    """Aligns any split, and neither refuses nor logs spans that cut a word."""
    aligned: list[Aligned] = []
    for chunk, units in tokenize_sentences(sentences, rules):
        if counts is not None:
            counts.add(units)
        borders = itertools.pairwise(np.cumsum([0, *units.counts.tolist()]).tolist())
        starts, ends, spaces = units.starts, units.ends, units.text.spaces
        for sentence, (first, last) in zip(chunk, borders, strict=True):
            if rules.unit == "char":
                aligned.append(_onto_characters(sentence, spaces[first:last]))
            else:
                edges = starts[first:last].tolist(), ends[first:last].tolist()
                aligned.append(_onto_words(sentence, *edges))
    return aligned


def tokenize_sentences(
    sentences: Sequence[Sentence], rules: TextRules
) -> Iterator[tuple[list[Sentence], Units]]:
    """Yields the sentences in chunks, cut as tagging cuts them. No word crosses a given token."""
    tokenizer = Tokenizer(rules)
    for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
        if rules.unit == "char":
            yield chunk, tokenize(tokenizer, [sentence.text for sentence in chunk])
        else:
            yield chunk, tokenize_words(tokenizer, chunk)


def read_ids(read: Reader, sentences: Sequence[Sentence], rules: TextRules) -> np.ndarray:
    """Returns the ids of all the sentences, end to end."""
    return np.concatenate([read(units) for _, units in tokenize_sentences(sentences, rules)])


def _onto_characters(sentence: Sentence, spaces: np.ndarray) -> Aligned:
    unknown, annotates = sentence.unknown, sentence.annotates
    spaces = spaces.copy() if unknown else spaces
    for stretch in unknown:
        spaces[stretch.start : stretch.end] = False
    blank = spaces.nonzero()[0].tolist() or ()
    return Aligned(len(spaces), sentence.spans, blank, unknown=unknown, annotates=annotates)


def _onto_words(sentence: Sentence, starts: list[int], ends: list[int]) -> Aligned:
    """A span that cuts a word takes all of it, unless the span before has taken it.

    An unknown stretch takes each word that it touches and that no span has.
    """
    spans: list[Span] = []
    cutting = []
    for span in sentence.spans:
        first, last = bisect.bisect_right(ends, span.start), bisect.bisect_left(starts, span.end)
        if first < last and (starts[first] < span.start or ends[last - 1] > span.end):
            cutting.append(span)
        if (first := max(first, spans[-1].end if spans else 0)) < last:
            spans.append(shared_span(first, last, span.label))
    joins_words = not set(sentence.tokens).issuperset(span[:2] for span in sentence.spans)
    unknown: list[Unknown] = []
    for stretch in sentence.unknown:
        first = max(bisect.bisect_right(ends, stretch.start), unknown[-1].end if unknown else 0)
        parts = partial.outside(first, bisect.bisect_left(starts, stretch.end), spans)
        unknown += (stretch._replace(start=start, end=end) for start, end in parts)
    return Aligned(
        len(starts), spans, (), joins_words, tuple(cutting), tuple(unknown), sentence.annotates
    )


def _report_misfits(sentences: Sequence[Sentence], aligned: Sequence[Aligned], name: str) -> None:
    """Counts the spans that are not whole words, and refuses a corpus of mostly such."""
    total = sum(len(sentence.spans) for sentence in sentences)
    cutting = [(s, span) for s, a in zip(sentences, aligned, strict=True) for span in a.cutting]
    if cutting:
        sentence, (start, end, _) = cutting[0]
        where = f"{name}, line {sentence.line}" if sentence.line else name
        problem = (
            f"{where}: the span {sentence.text[start:end][:40]!r} cuts a word, as do "
            f"{len(cutting)} of {total} in all"
        )
        if 2 * len(cutting) > total:
            raise UserError(
                f"{problem}, so a word model cannot learn them. Train a new one with --unit=char."
            )
        _log.warning("%s. Training widens them to whole words; scoring does not.", problem)
    if lost := total - sum(len(row.spans) for row in aligned):
        _log.warning(
            "%s: a word model cannot learn %d span(s) of white space, or inside a word that "
            "another span takes.",
            *(name, lost),
        )
