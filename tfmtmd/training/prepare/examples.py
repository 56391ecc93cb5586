"""Sentences as the ids and tags that are trained on."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.tagging.ids import IdReader
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import WORD, Sentence, Span
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare.alignment import Aligned, cut_sentences
from tfmtmd.training.prepare.batches import Example, cut_to_window
from tfmtmd.training.prepare.partial_labels import TagSets

_log = logging.getLogger(__name__)


def read_ids(reader: IdReader, sentences: Sequence[Sentence], rules: TextRules) -> np.ndarray:
    """Returns the ids of all the sentences, end to end."""
    return np.concatenate([reader.read(units) for _, units in cut_sentences(sentences, rules)])


def make_examples(
    name: str, sentences: Sequence[Aligned], ids: np.ndarray, tagset: Tagset, window: int
) -> list[Example]:
    """Gives each sentence of the dataset `name` its share of the `ids`, and its tags."""
    examples: list[Example] = []
    cut_spans = done = 0
    agreement = _agreement(name, sentences, tagset)
    for sentence in sentences:
        if sentence.length > window:
            cut_spans += sum(span.end - span.start > window for span in sentence.spans)
        if agreement:
            examples += _partial_examples(sentence, ids[done:], agreement, window)
        else:
            for start, end, spans in cut_to_window(sentence.length, sentence.spans, window):
                its_ids = ids[done + start : done + end]
                examples.append(Example(its_ids, tagset.encode(spans, end - start)))
        done += sentence.length
    if cut_spans:
        _log.warning(
            "%s: %d span(s) are longer than --window=%d, and are learnt in pieces.",
            *(name, cut_spans, window),
        )
    return examples


def _agreement(name: str, sentences: Sequence[Aligned], tagset: Tagset) -> TagSets | None:
    """Says what a dataset's labels leave open. Returns None if that is nothing."""
    annotates = sentences[0].annotates if sentences else None
    free = [label for label in tagset.labels if annotates and label not in annotates]
    if free:
        _log.info("%s: text without a label may be any of: %s.", name, ", ".join(free))
    if unknown := [each.end - each.start for sentence in sentences for each in sentence.unknown]:
        _log.info(
            "%s: %d of %d training units are unknown, in %d stretch(es).",
            *(name, sum(unknown), sum(sentence.length for sentence in sentences), len(unknown)),
        )
        if tagset.tiles and WORD not in tagset.labels:
            _log.warning(
                "%s: no training text of its CRF is known to be outside a span, so the model will "
                "label all text. If it should not, tag some text O, or add a corpus that does.",
                name,
            )
    return TagSets(tagset, annotates) if free or unknown else None


def _partial_examples(
    sentence: Aligned, ids: np.ndarray, agreement: TagSets, window: int
) -> Iterator[Example]:
    """Avoids cutting an unknown stretch as it does a span, since it may be one."""
    whole = sorted([*sentence.spans, *(Span(a, b, "") for a, b, *_ in sentence.unknown)])
    for start, end, inside in cut_to_window(sentence.length, whole, window):
        unknown = [
            each._replace(start=max(each.start - start, 0), end=min(each.end, end) - start)
            for each in sentence.unknown
            if each.start < end and start < each.end
        ]
        tags = agreement.encode([span for span in inside if span.label], unknown, end - start)
        is_partial = tags.max() >= agreement.sets.shape[1]
        yield Example(ids[start:end], tags, agreement.sets if is_partial else None)
