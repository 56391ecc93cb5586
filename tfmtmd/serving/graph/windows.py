"""Cuts long texts into overlapping windows, runs them in batches, and joins their tags again."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfmtmd.dictionary.tracking import Tags
from tfmtmd.network.units import places
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tagset import CLOSING, OPENING

UNITS_PER_BATCH = 16384


class Windows:
    """The windows over a batch of texts, laid end to end. A place in that layout is a slot.

    A passage of up to `rules.window` units is one window.

    Attributes:
        lengths: How many slots each window has.
        units: For each slot, the index of its unit among the units of the batch.
        offsets: For each slot, its place in its window.
    """

    def __init__(self, rules: TextRules, counts: tf.Tensor) -> None:
        self._overlap = rules.overlap
        self._stride = rules.window - rules.overlap
        needed = tf.maximum((counts - rules.overlap + self._stride - 1) // self._stride, 1)
        text, self._rank = places(tf.where(counts > 0, needed, 0))
        starts = self._rank * self._stride
        self.lengths = tf.minimum(tf.gather(counts, text) - starts, rules.window)
        self._first_slots = tf.cumsum(self.lengths, exclusive=True)
        self._window, self.offsets = places(self.lengths)
        first_units = tf.gather(tf.cumsum(counts, exclusive=True), text) + starts
        self.units = tf.gather(first_units, self._window) + self.offsets

    def map(
        self,
        function: Callable[[tf.Tensor, tf.Tensor], Sequence[tf.Tensor]],
        specs: Sequence[tf.TensorSpec],
        rows: int | None = None,
    ) -> list[tf.Tensor]:
        """Runs `function` on batches of windows of like length, so memory and padding are bounded.

        Args:
            function: Takes slot indices `[batch, time]` and lengths `[batch]`, and returns tensors
                `[batch, time, ...]`.
            specs: The type of one slot's entry in each of those tensors.
            rows: Fill every batch with this many windows, however unlike their lengths.

        Returns:
            The same tensors with an entry for each slot.
        """
        order = tf.argsort(self.lengths, direction="DESCENDING", stable=True)
        ranked = tf.gather(self.lengths, order)

        def run_batch(done: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[Any, ...]:
            longest = ranked[done]
            lengths = ranked[done : done + (rows or _batch_size(ranked[done:]))]
            size = tf.size(lengths)
            live = tf.sequence_mask(lengths, longest)
            firsts = tf.gather(self._first_slots, order[done : done + size])
            slots = tf.where(live, firsts[:, None] + tf.range(longest), 0)
            kept = tf.where(live)
            results = zip(arrays, [slots, *function(slots, lengths)], strict=True)
            return done + size, [a.write(a.size(), tf.gather_nd(x, kept)) for a, x in results]

        def start_array(spec: tf.TensorSpec) -> tf.TensorArray:
            array = tf.TensorArray(
                spec.dtype,
                1,
                dynamic_size=True,
                infer_shape=False,
                element_shape=[None, *spec.shape],
            )
            return array.write(0, tf.zeros([0, *spec.shape], spec.dtype))

        arrays = [start_array(spec) for spec in [tf.TensorSpec([], tf.int32), *specs]]
        _, arrays = tf.while_loop(
            lambda done, _: done < tf.size(order), run_batch, (0, arrays), parallel_iterations=2
        )
        slots, *results = (array.concat() for array in arrays)
        by_slot = tf.math.invert_permutation(slots)
        return [tf.gather(result, by_slot) for result in results]

    def join(self, tags: tf.Tensor, continues: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Chooses where each window hands over to the next, as near the middle as it can.

        Best is a point that neither has inside a span. Next is one after a unit that both tag
        alike, where a span goes on from one into the other. Failing both, spans must be cut.

        Args:
            tags: The best tag of each slot.
            continues: For each slot, whether its tag continues a span.

        Returns:
            For each slot: whether it speaks for its unit, and whether a cut is just before it, and
            just after it.
        """
        shared = tf.range(self._overlap)
        later = tf.cast(tf.where(self._rank > 0), tf.int32)
        ours = tf.gather(self._first_slots, later) + shared
        theirs = tf.gather(self._first_slots, later - 1) + self._stride + shared
        inside = tf.gather(continues, ours) | tf.gather(continues, theirs)
        alike = tf.equal(tf.gather(tags, ours - 1), tf.gather(tags, theirs - 1)) & (shared > 0)
        harm = tf.where(inside, tf.where(alike, 1, 2), 0)
        cost = harm * self._overlap + tf.abs(shared - self._overlap // 2)
        # The remainder settles ties, so that every device chooses alike.
        seams = tf.reduce_min(cost * self._overlap + shared, axis=1) % self._overlap
        cuts = tf.cast(tf.reduce_min(harm, axis=1) > 1, tf.int32)

        def by_slot(default: tf.Tensor, windows: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.tensor_scatter_nd_update(default, windows, values), self._window)

        zeros = tf.zeros_like(self.lengths)
        starts = by_slot(zeros, later, seams)
        ends = by_slot(self.lengths, later - 1, self._stride + seams)
        return (
            (self.offsets >= starts) & (self.offsets < ends),
            tf.equal(self.offsets, starts) & (by_slot(zeros, later, cuts) > 0),
            tf.equal(self.offsets, ends - 1) & (by_slot(zeros, later - 1, cuts) > 0),
        )


def cut_spans(tagset: Tags, tags: tf.Tensor, first: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
    """Changes the tags so that no span goes on before a `first` slot, or after a `last`."""
    tags = tf.where(first, tf.gather(tagset.with_roles(OPENING), tags), tags)
    return tf.where(last, tf.gather(tagset.with_roles(CLOSING), tags), tags)


def _batch_size(lengths: tf.Tensor) -> tf.Tensor:
    """Returns how many of these windows, longest first, are worth padding to the first."""
    alike = tf.reduce_sum(tf.cast(2 * lengths > lengths[0], tf.int32))
    return tf.minimum(alike, tf.maximum(UNITS_PER_BATCH // lengths[0], 1))
