"""Moves a corpus's spans from characters onto the units that a model reads."""

import bisect
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.corpus.rules import TextRules
from tfmtmd.corpus.sentence import Sentence, Span
from tfmtmd.errors import UserError
from tfmtmd.model import units
from tfmtmd.model.predictor import chunks

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, slots=True)
class Aligned:
    """A sentence as normalised units, with spans whose offsets count them."""

    keys: list[str]
    spans: Sequence[Span]
    joins_words: bool = False  # Whether a span holds more than one of the corpus's own words.

    @property
    def is_tiled(self) -> bool:
        return sum(span.end - span.start for span in self.spans) == len(self.keys)


def align(sentences: Sequence[Sentence], rules: TextRules, name: str) -> list[Aligned]:
    """Cuts the sentences of the dataset `name` into units, as tagging does."""
    aligned = []
    on_space = 0
    for sentence, (keys, starts, ends) in zip(sentences, _cut(sentences, rules), strict=True):
        if rules.unit == "char":
            aligned.append(Aligned(keys, sentence.spans))
            continue
        spans = []
        for span in sentence.spans:
            first, last = (
                bisect.bisect_right(ends, span.start),
                bisect.bisect_left(starts, span.end),
            )
            if first >= last:
                on_space += 1
            elif starts[first] < span.start or ends[last - 1] > span.end:
                where = f"{name}, line {sentence.line}" if sentence.line else name
                raise UserError(
                    f"{where}: the span {sentence.text[span.start : span.end]!r} cuts a word of "
                    f"{sentence.text[starts[first] : ends[last - 1]][:40]!r}, so a word model "
                    "cannot learn it. Use --unit=char."
                )
            else:
                spans.append(Span(first, last, span.label))
        joins_words = not set(sentence.tokens).issuperset(span[:2] for span in sentence.spans)
        aligned.append(Aligned(keys, spans, joins_words))
    if on_space:
        _log.warning("%s: a word model cannot learn %d span(s) of white space.", name, on_space)
    return aligned


def _cut(
    sentences: Sequence[Sentence], rules: TextRules
) -> Iterator[tuple[list[str], list[int], list[int]]]:
    """Yields each sentence's units with their starts and ends. No word crosses a given token."""
    spellings: dict[bytes, str] = {}
    for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
        pieces = [(s.tokens if rules.unit == "word" else ()) or [(0, len(s.text))] for s in chunk]
        texts = (s.text[a:b] for s, edges in zip(chunk, pieces, strict=True) for a, b in edges)
        cut = units.cut_texts(rules, units.to_tensor(texts))
        counts = cut.counts.numpy()
        shifts = np.repeat([start for edges in pieces for start, _ in edges], counts)
        starts, ends = ((offsets.numpy() + shifts).tolist() for offsets in (cut.starts, cut.ends))
        raw = cut.keys.numpy().tolist()
        # One string for each spelling, however often it occurs.
        spellings |= {key: key.decode() for key in set(raw) - spellings.keys()}
        keys = [spellings[key] for key in raw]
        borders = np.cumsum([0, *counts])[np.cumsum([0, *map(len, pieces)])]
        for first, last in itertools.pairwise(borders.tolist()):
            yield keys[first:last], starts[first:last], ends[first:last]
