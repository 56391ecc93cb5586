"""What can be scored in a sentence whose labels are partial."""

import dataclasses
from collections.abc import Collection

from tfmtmd.corpus.partial import open_spans
from tfmtmd.text.spans import Sentence, Span, Unknown


def certain(sentence: Sentence) -> Sentence:
    """Makes a span with an open edge unknown too, since no prediction can be said to equal it."""
    if not sentence.unknown or not (doubtful := set(open_spans(sentence))):
        return sentence
    edges = [stretch[:2] for stretch in sentence.unknown] + [span[:2] for span in doubtful]
    stretches = (Unknown(start, end) for start, end in sorted(edges))
    spans = tuple(span for span in sentence.spans if span not in doubtful)
    return dataclasses.replace(sentence, spans=spans, unknown=tuple(stretches))


def decidable(sentence: Sentence, found: Collection[Span]) -> Collection[Span]:
    """Returns the predictions that a `certain` sentence shows to be right or wrong."""
    if not sentence.is_partial:
        return found
    labels = sentence.annotates
    unknown = {at for stretch in sentence.unknown for at in range(stretch.start, stretch.end)}
    return [
        span
        for span in found
        if (labels is None or span.label in labels)
        and unknown.isdisjoint(range(span.start, span.end))
    ]
