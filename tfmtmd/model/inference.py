"""Units to spans, in core ops, for exports. `tagging` is its twin in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfmtmd.corpus.tagset import Tagset
from tfmtmd.layers import CRF
from tfmtmd.model.config import Route
from tfmtmd.model.forward import tag_scores
from tfmtmd.model.model import Model
from tfmtmd.model.units import Units, count_by_row, places
from tfmtmd.model.windows import Windows


class FoundSpans(NamedTuple):
    """The spans of a batch of texts, end to end. All but `counts` have an entry a span."""

    counts: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    labels: tf.Tensor  # Indices into the tagset's labels.
    probabilities: tf.Tensor | None


def find_spans(
    model: Model, units: Units, routes: Sequence[Route], probabilities: bool
) -> list[FoundSpans]:
    """Returns the spans that each route finds, from one pass of the BiLSTM."""
    network = model.network
    windows = Windows(model.config.rules, units.counts)
    ids = tf.gather(network.read(units), windows.units)
    tagsets = [model.config.heads[route.head] for route in routes]
    masks = [_allowed(tagset, units, windows) for tagset in tagsets]

    def decode(slots: tf.Tensor, lengths: tf.Tensor) -> list[tf.Tensor]:
        by_route = tag_scores(network, tf.gather(ids, slots), lengths, routes)
        results = []
        for route, scores, allowed in zip(routes, by_route, masks, strict=True):
            results += [network.crf(route.head).decode(scores, lengths, tf.gather(allowed, slots))]
            results += [scores]
        return results

    specs = [
        spec
        for tagset in tagsets
        for spec in (tf.TensorSpec([], tf.int32), tf.TensorSpec([len(tagset.names)]))
    ]
    decoded = windows.map(decode, specs)

    found = []
    for index, (route, tagset) in enumerate(zip(routes, tagsets, strict=True)):
        tags, scores = decoded[2 * index : 2 * index + 2]
        tags, kept = _join(tagset, tags, windows)
        log_probs = None
        if probabilities:
            crf = network.crf(route.head)
            log_probs = _log_probs(crf, tagset, scores, tags, masks[index], windows)
            log_probs = tf.boolean_mask(log_probs, kept)
        found.append(_spans(tagset, units, tf.boolean_mask(tags, kept), log_probs))
    return found


def _allowed(tagset: Tagset, units: Units, windows: Windows) -> tf.Tensor:
    """Returns the tags that each slot may take, `[slots, tags]`."""
    # A window that starts or ends inside a token must still be able to start or end a span there.
    glued_before = tf.gather(units.glued, windows.units) & (windows.offsets > 0)
    glued_after = tf.roll(glued_before, -1, axis=0)
    parted, spaces = (tf.gather(flags, windows.units) for flags in (units.parted, units.spaces))
    flags = tf.cast(tf.stack([glued_before, glued_after, parted, spaces]), tf.int32)
    return tf.gather(tagset.allowed_by_situation(), tf.reduce_sum(flags * [[1], [2], [4], [8]], 0))


def _join(tagset: Tagset, tags: tf.Tensor, windows: Windows) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the tags with any span that crosses a seam cut there, and the slots to keep."""
    kept, first, last = windows.join(tf.gather(tagset.has_role("IE"), tags))
    tags = tf.where(first, tf.gather(tagset.with_roles({"I": "B", "E": "S"}), tags), tags)
    tags = tf.where(last, tf.gather(tagset.with_roles({"B": "S", "I": "E"}), tags), tags)
    return tags, kept


def _log_probs(
    crf: CRF,
    tagset: Tagset,
    scores: tf.Tensor,
    tags: tf.Tensor,
    allowed: tf.Tensor,
    windows: Windows,
) -> tf.Tensor:
    """Returns each slot's term in the log-probability of its span; 0 outside spans."""

    def score(slots: tf.Tensor, lengths: tf.Tensor) -> Sequence[tf.Tensor]:
        its_scores, its_tags, its_allowed = (tf.gather(x, slots) for x in (scores, tags, allowed))
        return crf.path_log_probs(its_scores, its_tags, lengths, its_allowed)

    first, onward = windows.map(score, [tf.TensorSpec([])] * 2)
    inside = tf.where(tf.gather(tagset.has_role("IE"), tags), onward, 0.0)
    return tf.where(tf.gather(tagset.has_role("BS"), tags), first, inside)


def _spans(
    tagset: Tagset, units: Units, tags: tf.Tensor, log_probs: tf.Tensor | None
) -> FoundSpans:
    """Reads the spans off legal tags, one a unit."""
    opens = tf.gather(tagset.has_role("BS"), tags)
    firsts = tf.where(opens)[:, 0]
    lasts = tf.where(tf.gather(tagset.has_role("ES"), tags))[:, 0]
    probabilities = None
    if log_probs is not None:
        # Units before the first span get the index -1, which the sum leaves out.
        span = tf.cumsum(tf.cast(opens, tf.int32)) - 1
        probabilities = tf.exp(tf.math.unsorted_segment_sum(log_probs, span, tf.size(firsts)))
    return FoundSpans(
        counts=count_by_row(tf.gather(places(units.counts)[0], firsts), tf.size(units.counts)),
        starts=tf.gather(units.starts, firsts),
        ends=tf.gather(units.ends, lasts),
        labels=tf.gather(tagset.label_indices(), tf.gather(tags, firsts)),
        probabilities=probabilities,
    )
