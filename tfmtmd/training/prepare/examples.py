"""Chooses a CRF's tags from its training sentences, and turns those into ids and labels."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.text.spans import WORD, Span
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare.alignment import Aligned
from tfmtmd.training.prepare.batches import Encoded
from tfmtmd.training.prepare.partial_labels import TagSets
from tfmtmd.training.targets import Tags, Target

_log = logging.getLogger(__name__)

# The CRF's time and memory grow with the square of this.
_MOST_LABELS = 256


def make_tagset(head: str, sentences: Sequence[Aligned], known: Tagset | None) -> Tagset:
    """Returns the tags that these sentences need, and that a continued CRF has `known`."""
    labels = sorted({span.label for sentence in sentences for span in sentence.spans})
    if not labels:
        raise UserError(
            f"The training data of {head} has no spans, so there is nothing to learn. If its tags "
            "are in another column, name that with tag_column= in --dataset. If it is meant to "
            "have none, add a dataset that has some."
        )
    if known:
        _warn_of_unlearning(head, sentences, set(known.labels).difference(labels))
        labels = sorted({*labels, *known.labels})
    if len(labels) > _MOST_LABELS:
        raise UserError(
            f"The training data of {head} has {len(labels)} labels, such as {labels[-1]!r}; the "
            f"limit is {_MOST_LABELS}. If those are no tags, name the right column with "
            "tag_column= in --dataset."
        )
    tagset = Tagset(tuple(labels), tiles=all(sentence.is_tiled for sentence in sentences))
    if known:
        tagset = Tagset(tagset.labels, tagset.tiles and known.tiles, known.space_rule)
    elif labels == [WORD] and not tagset.tiles:
        _warn_of_gaps(head, sentences)
    if tagset.tiles and any(sentence.joins_words for sentence in sentences):
        return dataclasses.replace(tagset, space_rule=False)
    legal = tagset.legal_on_space()
    for sentence in sentences:
        if sentence.spaces:
            tags = tagset.encode(sentence.spans, sentence.length)
            if not legal[tags[sentence.spaces]].all():
                return dataclasses.replace(tagset, space_rule=False)
    return tagset


def _warn_of_unlearning(head: str, sentences: Sequence[Aligned], absent: set[str]) -> None:
    """Only text in which a label was looked for teaches that it is not there."""
    sought = {sentence.annotates for sentence in sentences}
    if fading := sorted(x for x in absent if any(its is None or x in its for its in sought)):
        _log.warning(
            "The training data of %s has no %s. The model keeps the label(s), but unlearns them "
            "where the text leaves them unmarked. To hold them, add a dataset that has them, with "
            "a small sample=. If nobody looked for them in the new text, give it annotates= too.",
            *(head, ", ".join(fading)),
        )


def _warn_of_gaps(head: str, sentences: Sequence[Aligned]) -> None:
    """Spans without a type need not be words, but those that cover most of the text are."""
    covered = sum(span.end - span.start for sentence in sentences for span in sentence.spans)
    if 2 * covered > sum(sentence.length for sentence in sentences):
        _log.warning(
            "%d training sentence(s) of %s have text outside all words, so the model may leave "
            "gaps too. For a segmentation, mark that text as unknown, with ?.",
            *(sum(not sentence.is_tiled for sentence in sentences), head),
        )


def make_examples(
    name: str, sentences: Sequence[Aligned], ids: np.ndarray, tagset: Tagset, window: int
) -> tuple[list[Encoded], Callable[[np.ndarray], Target]]:
    """Gives each sentence of the dataset `name` its share of the `ids`, and its labels.

    Returns:
        The `examples` and the `make_target` of a `TrainingSet`.
    """
    examples: list[Encoded] = []
    cut_spans = done = 0
    tag_sets = _tag_sets(name, sentences, tagset)
    for sentence in sentences:
        if sentence.length > window:
            cut_spans += sum(span.end - span.start > window for span in sentence.spans)
        if tag_sets:
            examples += _partial_examples(sentence, ids[done:], tag_sets, window)
        else:
            for start, end, spans in cut_to_window(sentence.length, sentence.spans, window):
                its_ids = ids[done + start : done + end]
                examples.append(Encoded(its_ids, tagset.encode(spans, end - start)))
        done += sentence.length
    if cut_spans:
        _log.warning(
            "%s: %d span(s) are longer than --window=%d, and are learnt in pieces.",
            *(name, cut_spans, window),
        )
    return examples, tag_sets.target if tag_sets else Tags


def cut_to_window(
    length: int, spans: Sequence[Span], window: int
) -> Iterator[tuple[int, int, Sequence[Span]]]:
    """Cuts a sentence into pieces that fit a window, between spans unless one is too long itself.

    Yields:
        Each piece's start and end, and its spans with offsets into the piece.
    """
    if 0 < length <= window:
        yield 0, length, spans
        return
    start = first = 0
    while start < length:
        end = min(start + window, length)
        last = first
        while last < len(spans) and spans[last].start < end:
            last += 1
        if last > first and spans[last - 1].end > end and spans[last - 1].start > start:
            last -= 1
            end = spans[last].start
        inside = spans[first:last]
        yield start, end, [Span(max(a - start, 0), min(b, end) - start, x) for a, b, x in inside]
        start, first = end, last - bool(inside and inside[-1].end > end)


def _tag_sets(name: str, sentences: Sequence[Aligned], tagset: Tagset) -> TagSets | None:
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
    sentence: Aligned, ids: np.ndarray, tag_sets: TagSets, window: int
) -> Iterator[Encoded]:
    """Avoids cutting an unknown stretch as it does a span, since it may be one."""
    whole = sorted([*sentence.spans, *(Span(a, b, "") for a, b, *_ in sentence.unknown)])
    for start, end, inside in cut_to_window(sentence.length, whole, window):
        unknown = [
            each._replace(start=max(each.start - start, 0), end=min(each.end, end) - start)
            for each in sentence.unknown
            if each.start < end and start < each.end
        ]
        tags = tag_sets.encode([span for span in inside if span.label], unknown, end - start)
        yield Encoded(ids[start:end], tags)
