"""Finds a dictionary's phrases among units, in core ops. `tagging.matching` is its twin."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfmtmd.dictionary.phrases import RADIX, Alphabet
from tfmtmd.network.lookups import exact_lookup, floor_lookup
from tfmtmd.network.units import Units, places
from tfmtmd.text.passages import Break

TrieVariables = tuple[tf.Variable, tf.Variable]
"""The edges and the codes of a `dictionary.Trie`."""


class Matches(NamedTuple):
    """For each unit: the code of the match that it lies in, or 0, and its edges in that match."""

    codes: tf.Tensor
    edges: tf.Tensor  # 1 if it opens the match, plus 2 if it closes it.


class Matcher:
    """A batch of texts, spelt out in the symbols of `Alphabet`."""

    def __init__(self, alphabet: Alphabet, units: Units) -> None:
        written, lengths = units.spellings.flat_values, units.spellings.row_lengths()
        points = exact_lookup(alphabet.folds, written, default=written)
        self._firsts = tf.cumsum(lengths, exclusive=True)
        self._units, place = places(lengths)
        begins_unit = tf.equal(place, 0)
        self._symbols = 1 + 2 * points + tf.cast(begins_unit, tf.int32)
        first_in_text = tf.equal(units.breaks, int(Break.PARAGRAPH))
        self._may_open = ~units.glued
        if alphabet.joining is not None:
            self._may_open &= ~_joined(alphabet.joining, points, first_in_text)
        ends_unit = _next(begins_unit)
        self._may_close = ends_unit & tf.gather(_next(self._may_open), self._units)
        self._goes_on = ~(ends_unit & tf.gather(_next(first_in_text), self._units))

    def match(self, trie: TrieVariables | None, taken: Matches | None = None) -> Matches:
        """Returns the leftmost longest matches, of those that share no unit with `taken`."""
        if trie is None:
            return Matches(*[tf.zeros_like(self._firsts)] * 2)
        symbols, size = self._symbols, tf.size(self._firsts)
        if taken is not None:
            symbols = tf.where(tf.gather(taken.codes, self._units) > 0, 0, symbols)
        # An empty match after all others ends the search.
        found = tf.concat([self._longest(trie, symbols), [[size, size, 0]]], axis=0)
        found = tf.gather(found, _leftmost(found[:, 0], found[:, 1]))
        units = tf.range(size)
        own = tf.raw_ops.UpperBound(sorted_inputs=found[None, :, 1], values=units[None])[0]
        start, end, code = tf.unstack(tf.gather(found, own), 3, axis=1)
        edges = tf.where(tf.equal(start, units), 1, 0) + tf.where(tf.equal(end, units + 1), 2, 0)
        return Matches(tf.where(start <= units, code, 0), edges)

    def _longest(self, trie: TrieVariables, symbols: tf.Tensor) -> tf.Tensor:
        """Returns the start, the end and the code of the longest match from each unit with one."""
        edges, codes = (variable.value() for variable in trie)

        def step(walks: tf.Tensor, found: tf.Tensor) -> Any:
            start, at, node = tf.unstack(walks, 3, axis=1)
            wanted = tf.cast(node, tf.int64) * RADIX + tf.cast(tf.gather(symbols, at), tf.int64)
            edge = tf.raw_ops.LowerBound(sorted_inputs=edges[None], values=wanted[None])[0]
            exists, code = tf.equal(tf.gather(edges, edge), wanted), tf.gather(codes, edge)
            whole = exists & (code > 0) & tf.gather(self._may_close, at)
            ended = _rows(whole, start, tf.gather(self._units, at) + 1, code)
            onward = _rows(exists & tf.gather(self._goes_on, at), start, at + 1, edge + 1)
            return onward, tf.concat([found, ended], axis=0)

        size = tf.size(self._firsts)
        walks = _rows(self._may_open, tf.range(size), self._firsts, tf.zeros_like(self._firsts))
        _, found = tf.while_loop(
            lambda walks, _: tf.size(walks) > 0,
            step,
            (walks, tf.zeros([0, 3], tf.int32)),
            shape_invariants=(tf.TensorShape([None, 3]),) * 2,
        )
        # Longer matches were found later.
        last = tf.math.unsorted_segment_max(tf.range(tf.shape(found)[0]), found[:, 0], size)
        return tf.gather(found, _rows(last >= 0, last)[:, 0])


def _joined(joining: np.ndarray, points: tf.Tensor, first_in_text: tf.Tensor) -> tf.Tensor:
    """Does what `Alphabet.joined` does."""
    changes = np.flatnonzero(np.diff(joining, prepend=~joining[:1]))
    letters = floor_lookup(np.column_stack([changes, joining[changes]]), points)[1] > 0
    digits = (points >= ord("0")) & (points <= ord("9"))
    between = tf.roll(digits, 1, axis=0) & ~first_in_text & _next(digits & ~first_in_text)
    joins = letters | (tf.equal(points, ord(".")) & between)
    return joins & tf.roll(joins, 1, axis=0) & ~first_in_text


def _leftmost(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Picks the first match, the first after that, and so on: twice as many in each round."""

    def double(picked: tf.Tensor, jumps: tf.Tensor) -> Any:
        return tf.concat([picked, tf.gather(jumps, picked)], axis=0), tf.gather(jumps, jumps)

    following = tf.raw_ops.LowerBound(sorted_inputs=starts[None], values=ends[None])[0]
    return tf.while_loop(
        lambda picked, _: picked[-1] < tf.size(starts) - 1,
        double,
        (tf.zeros([1], tf.int32), following),
        shape_invariants=(tf.TensorShape([None]),) * 2,
    )[0]


def _rows(wanted: tf.Tensor, *columns: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.stack(columns, axis=1), tf.where(wanted)[:, 0])


def _next(flags: tf.Tensor) -> tf.Tensor:
    return tf.roll(flags, -1, axis=0)
