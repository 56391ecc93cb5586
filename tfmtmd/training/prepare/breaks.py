"""Chooses from the training data where a model cuts text, and which marks start no entity."""

import collections
import itertools
import logging
from collections.abc import Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.text.passages import PUNCTUATION, Break
from tfmtmd.text.rules import BREAKS, TextRules
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import chunks, tokenize

_log = logging.getLogger(__name__)

# A corpus of single sentences has few breaks inside its texts, and hardly any inside a span.
_MOST_BROKEN_TEXTS, _MOST_BROKEN_SPANS = 0.2, 0.005


def with_breaks(
    rules: TextRules,
    wanted: str,
    sentences: Sequence[Sentence],
    old: TextRules | None,
    tiled: Sequence[Sentence] = (),
) -> TextRules:
    """Resolves `--breaks`. A continued model gains none that its `old` data may have ruled out.

    The `tiled` sentences are of tasks whose spans cover all text, and so may start on any mark.
    """
    if wanted == "none":
        return rules
    if wanted == "sentences" and rules.unit != "word":
        raise UserError("--breaks=sentences is for models with --unit=word. Use paragraphs.")
    most = "sentences" if rules.unit == "word" else "paragraphs"
    strictest = rules.with_breaks(most, PUNCTUATION)
    texts, spans, marks = _count(strictest, sentences)
    more_texts, more_spans, _ = _count(strictest, tiled)
    texts, spans = texts + more_texts, spans + more_spans
    if wanted == "auto":
        are_single = texts[Break.SENTENCE] <= _MOST_BROKEN_TEXTS * texts.total()
        are_whole = spans[Break.SENTENCE] <= _MOST_BROKEN_SPANS * spans.total()
        wanted = most if are_single and are_whole else "paragraphs"
        if spans[Break.PARAGRAPH]:
            _log.info("Some training spans cross a blank line, so the model's may too.")
            wanted = "none"
        wanted = min(wanted, old.breaks if old else wanted, key=BREAKS.index)
    if crossing := sum(
        spans[kind] for kind in (Break.PARAGRAPH, Break.SENTENCE)[: BREAKS.index(wanted)]
    ):
        _log.warning(
            "%d of %d training spans cross a break between %s, where tagging will cut them. "
            "--breaks=%s keeps more of them whole.",
            *(crossing, spans.total(), wanted, BREAKS[BREAKS.index(wanted) - 1]),
        )
    unused = (mark for mark in (old.punctuation if old else PUNCTUATION) if mark not in marks)
    return rules.with_breaks(wanted, "".join(unused) * (wanted != "none"))


def _count(
    rules: TextRules, sentences: Sequence[Sentence]
) -> tuple[collections.Counter[int], collections.Counter[int], set[str]]:
    """Counts texts and spans by their greatest `Break`, and finds the marks that start spans."""
    texts, spans, marks = collections.Counter[int](), collections.Counter[int](), set[str]()
    tokenizer = Tokenizer(rules)
    for chunk in chunks(sentences, lambda sentence: len(sentence.text)):
        units = tokenize(tokenizer, [sentence.text for sentence in chunk])
        borders = itertools.pairwise([0, *units.counts.cumsum().tolist()])
        for sentence, (first, last) in zip(chunk, borders, strict=True):
            starts, inner = units.starts[first:last], units.breaks[first + 1 : last]
            texts[greatest := int(inner.max(initial=0))] += 1
            if greatest:
                at, kinds = starts[1:][inner > 0], inner[inner > 0]
                crossed = (kinds[slice(*at.searchsorted([a + 1, b]))] for a, b, _ in sentence.spans)
                spans.update(int(each.max(initial=0)) for each in crossed)
            else:
                spans[Break.NONE] += len(sentence.spans)
            barred = set(np.compress(units.punctuation[first:last], starts).tolist())
            marks |= {sentence.text[a] for a, _, _ in sentence.spans if a in barred}
    return texts, spans, marks
