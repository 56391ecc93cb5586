"""Units to spans, in core ops, for exports. `tagging.decoder` is its twin in NumPy."""

from typing import NamedTuple

import tensorflow as tf

from tfmtmd.dictionary.tracking import Tags
from tfmtmd.network.units import Units, count_by_row, places
from tfmtmd.serving.graph.backends import Backend, Decoded
from tfmtmd.serving.graph.windows import Windows, cut_spans


class FoundSpans(NamedTuple):
    """The spans of a batch of texts, end to end. All but `counts` have an entry a span."""

    counts: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    labels: tf.Tensor  # Indices into the tagset's labels.
    probabilities: tf.Tensor


def find_spans(backend: Backend, units: Units, ids: tf.Tensor) -> list[FoundSpans]:
    """Returns the spans that each of the backend's routes finds, from one pass of the encoder."""
    windows = Windows(backend.model.config.rules, units.by_passage().counts)
    ids = tf.gather(ids, windows.units)
    situations = _situations(units, windows)
    marks = {head: constraint.mark(units) for head, constraint in backend.constraints.items()}
    orders = [
        column
        for head, constraint in backend.constraints.items()
        for column in constraint.orders(marks[head], situations, windows)
    ]

    def decode(slots: tf.Tensor, lengths: tf.Tensor) -> list[tf.Tensor]:
        its_ids, its_situations, *others = (tf.gather(x, slots) for x in (ids, situations, *orders))
        return tf.nest.flatten(backend(its_ids, its_situations, lengths, *others))

    # The caller may keep text on the host, and a loop's body goes wherever the loop does.
    with tf.device(None):
        results = windows.map(decode, tf.nest.flatten(backend.specs), backend.rows)

    found = []
    by_route = tf.nest.pack_sequence_as(backend.specs, results)
    for route, decoded in zip(backend.routes, by_route, strict=True):
        (tagset, crf), constraint = backend.decoder(route.head), backend.constraints.get(route.head)
        decoded = _join(tagset, decoded, windows)
        if constraint:
            decoded = decoded._replace(tags=constraint.mend(decoded.tags, marks[route.head]))
        log_probs = _log_probs(tagset, crf.move_scores(), decoded)
        if constraint:
            log_probs = tf.where(marks[route.head].forced < 0, log_probs, 0.0)
        found.append(_spans(tagset, units, decoded.tags, log_probs))
    return found


def _situations(units: Units, windows: Windows) -> tf.Tensor:
    """Returns each slot's row of `Tagset.allowed_by_situation`."""
    # A window that starts or ends inside a token must still be able to start or end a span there.
    glued_before = tf.gather(units.glued, windows.units) & (windows.offsets > 0)
    glued_after = tf.roll(glued_before, -1, axis=0)
    own = (
        tf.gather(x, windows.units) for x in (units.after_space, units.spaces, units.punctuation)
    )
    flags = tf.cast(tf.stack([glued_before, glued_after, *own]), tf.int32)
    return tf.reduce_sum(flags * [[1], [2], [4], [8], [16]], 0)


def _join(tagset: Tags, decoded: Decoded, windows: Windows) -> Decoded:
    """Keeps one slot for each unit, and cuts a span where two windows cannot be joined in it."""
    tags = decoded.tags
    kept, first, last = windows.join(tags, tf.gather(tagset.has_role("IE"), tags))
    tags = cut_spans(tagset, tags, first, last)
    slots = tf.where(kept)[:, 0]
    return Decoded(*(tf.gather(values, slots) for values in decoded._replace(tags=tags)))


def _log_probs(tagset: Tags, moves: tf.Tensor, decoded: Decoded) -> tf.Tensor:
    """Returns each unit's term in the log-probability of its span; 0 outside spans.

    That is log P(tag) where a span opens, and after that log P(tag | tag before).
    """
    tags, before, ahead = decoded
    continues = tf.gather(tagset.has_role("IE"), tags)[:, None]
    arriving = tf.where(continues, tf.gather(moves, tf.roll(tags, 1, axis=0)), before)
    terms = tf.gather(tf.nn.log_softmax(arriving + ahead), tags, batch_dims=1)
    return tf.where(tf.gather(tagset.has_role("O"), tags), 0.0, terms)


def _spans(tagset: Tags, units: Units, tags: tf.Tensor, log_probs: tf.Tensor) -> FoundSpans:
    """Reads the spans off legal tags, one a unit."""
    opens = tf.gather(tagset.has_role("BS"), tags)
    firsts = tf.where(opens)[:, 0]
    lasts = tf.where(tf.gather(tagset.has_role("ES"), tags))[:, 0]
    # Units before the first span get the index -1, which the sum leaves out.
    span = tf.cumsum(tf.cast(opens, tf.int32)) - 1
    return FoundSpans(
        counts=count_by_row(tf.gather(places(units.counts)[0], firsts), tf.size(units.counts)),
        starts=tf.gather(units.starts, firsts),
        ends=tf.gather(units.ends, lasts),
        labels=tf.gather(tagset.label_indices(), tf.gather(tags, firsts)),
        probabilities=tf.exp(tf.math.unsorted_segment_sum(log_probs, span, tf.size(firsts))),
    )
