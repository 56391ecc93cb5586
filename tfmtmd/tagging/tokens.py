"""Tags texts that come as tokens, with offsets that count those."""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence

from tfmtmd.model.config import Route
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.results import TaggedText, spans_by_text
from tfmtmd.text.spaces import is_spaced
from tfmtmd.text.spans import Sentence


def tag_tokens(
    predictor: Predictor,
    rows: Sequence[Sequence[str]],
    tasks: Sequence[str],
    routes: Sequence[Route],
    scores: bool,
) -> list[TaggedText]:
    by_words = predictor.config.rules.unit == "word"
    sentences = [_joined(tokens, by_words) for tokens in rows]
    # A character model reads the spaces between tokens too.
    read = sentences if by_words else list(map(_with_gaps, sentences))
    found = predictor.find_in_tokens(read, routes, scores)
    tagged = spans_by_text([sentence.text for sentence in sentences], tasks, found)
    return list(map(_by_tokens, tagged, sentences))


def _joined(tokens: Sequence[str], by_words: bool) -> Sentence:
    gap = " " if by_words or is_spaced("".join(tokens)) else ""
    starts = itertools.accumulate((len(token + gap) for token in tokens), initial=0)
    edges = ((start, start + len(token)) for start, token in zip(starts, tokens, strict=False))
    return Sentence(gap.join(tokens), tokens=tuple(edges))


def _with_gaps(sentence: Sentence) -> Sentence:
    edges = itertools.chain.from_iterable(sentence.tokens)
    return dataclasses.replace(sentence, tokens=tuple(itertools.pairwise(edges)))


def _by_tokens(tagged: TaggedText, sentence: Sentence) -> TaggedText:
    """A span of nothing but a gap between tokens has no place among them."""
    starts, ends = ([token[side] for token in sentence.tokens] for side in (0, 1))
    spans = []
    for span in tagged:
        first, last = bisect.bisect_right(ends, span.start), bisect.bisect_left(starts, span.end)
        if first < last:
            text = sentence.text[starts[first] : ends[last - 1]]
            spans.append(dataclasses.replace(span, start=first, end=last, text=text))
    return TaggedText(spans, sentence.text, sentence.tokens)
