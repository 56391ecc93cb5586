"""Chooses a CRF's tags and rules from its training sentences."""

import dataclasses
import logging
from collections.abc import Sequence

from tfmtmd.errors import UserError
from tfmtmd.text.spans import WORD
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare.alignment import Aligned

_log = logging.getLogger(__name__)

# The CRF's time and memory grow with the square of this.
_MOST_LABELS = 256


def make_tagset(head: str, sentences: Sequence[Aligned], known: Tagset | None) -> Tagset:
    """Returns the tags that these sentences need, and that a continued CRF has `known`."""
    labels = sorted({span.label for sentence in sentences for span in sentence.spans})
    if not labels:
        raise UserError(
            f"The training data of {head} has no spans, so there is nothing to learn. If its tags "
            "stand in another column, name that with tag_column= in --dataset. If it is meant to "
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
