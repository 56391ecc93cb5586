"""The entries of a word list that each unit lies in."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfmtmd.model.config import Lexicon
from tfmtmd.model.inputs.base import Input
from tfmtmd.model.units import Units, following, places

# The column for a match by its length, up to "5 or more", and by where the unit stands in it:
# first, inside or last. Two columns that cannot occur repeat a neighbour.
_COLUMNS = np.array([[0, 0, 0], [1, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]], np.int32)
_COLUMN_DIM = 6


class LexiconMatches(Input):
    """Describes, for each length of match and place in it, the most frequent entry that fits.

    An id is that entry's code, `1 + frequency band * classes + class`, or 0 for no match. The list
    is a trie in two arrays; see `make_trie`.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        columns = int(_COLUMNS.max()) + 1
        super().__init__("lexicon", columns, columns * _COLUMN_DIM, lexicon.symbols)
        self._radix = len(lexicon.symbols) + 1
        self.bands = self.add_rows("bands", lexicon.bands, _COLUMN_DIM)
        self.classes = self.add_rows("classes", len(lexicon.classes), _COLUMN_DIM)
        self.edges, self.codes = (
            self.add_weight((lexicon.edges,), "zeros", "int64", trainable=False, name=name)
            for name in ("edges", "codes")
        )
        self.built = True

    def read(self, units: Units) -> tf.Tensor:
        starts, lengths, codes = self._matches(units)
        match, place = places(lengths)
        length = tf.gather(lengths, match)
        role = tf.where(tf.equal(place, 0), 0, tf.where(tf.equal(place, length - 1), 2, 1))
        column = tf.gather(_COLUMNS.ravel(), 3 * (tf.minimum(length, len(_COLUMNS)) - 1) + role)
        cell = tf.cast(tf.gather(starts, match) + place, tf.int64) * self.columns
        best = tf.math.unsorted_segment_max(
            tf.gather(codes, match),
            cell + tf.cast(column, tf.int64),
            tf.size(units.keys, tf.int64) * self.columns,
        )
        return tf.reshape(tf.maximum(best, 0), [-1, self.columns])

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        by_code = tf.reshape(self.bands[:, None] + self.classes, [-1, _COLUMN_DIM])
        vectors = tf.gather(tf.pad(by_code, [[1, 0], [0, 0]]), ids)
        joined = tf.reshape(vectors, tf.concat([tf.shape(ids)[:-1], [self.dim]], axis=0))
        return tf.ensure_shape(joined, [*ids.shape[:-1], self.dim])

    def _matches(self, units: Units) -> list[tf.Tensor]:
        """Walks the trie from every unit at once. Returns each match's start, length and code."""
        symbols = tf.cast(self.look_up(units.keys), tf.int64)
        room = following(units.counts)
        edges, codes = self.edges.value.value(), self.codes.value.value()

        def extend(depth: tf.Tensor, starts: tf.Tensor, nodes: tf.Tensor, found: Any) -> Any:
            wanted = nodes * self._radix + tf.gather(symbols, starts + depth)
            edge = tf.raw_ops.LowerBound(sorted_inputs=edges[None, :-1], values=wanted[None])[0]
            exists = tf.equal(tf.gather(edges, edge), wanted)
            code = tf.cast(tf.gather(codes, edge), tf.int32)
            rows = tf.stack([starts, tf.zeros_like(starts) + depth + 1, code], axis=1)
            found = tf.concat([found, tf.gather_nd(rows, tf.where(exists & (code > 0)))], axis=0)
            onward = tf.where(exists & (tf.gather(room, starts) > depth))
            nodes = tf.cast(tf.gather_nd(edge, onward), tf.int64) + 1
            return depth + 1, tf.gather_nd(starts, onward), nodes, found

        *_, found = tf.while_loop(
            lambda _, starts, *__: tf.size(starts) > 0,
            extend,
            (0, tf.range(tf.size(symbols)), tf.zeros_like(symbols), tf.zeros([0, 3], tf.int32)),
            shape_invariants=tuple(map(tf.TensorShape, ([], [None], [None], [None, 3]))),
        )
        return tf.unstack(found, axis=1)


def make_trie(
    symbols: np.ndarray, lengths: np.ndarray, codes: np.ndarray, radix: int
) -> tuple[np.ndarray, np.ndarray]:
    """Builds the trie of some entries. Of equal entries the first counts.

    Args:
        symbols: The entries end to end, as ids from 1 and below `radix`.
        lengths: How many symbols each has; at least one.
        codes: What a match of each yields; above 0.
        radix: See `symbols`.

    Returns:
        The edges, sorted, each as `parent * radix + symbol`: the root is node 0, and edge `i` leads
        to node `i + 1`. And for each edge, the code of the entry that it ends, or 0.
    """
    starts = np.cumsum(lengths) - lengths
    nodes = np.zeros(len(lengths), np.int64)
    edges: list[np.ndarray] = []
    for depth in range(lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        wanted = nodes[longer] * radix + symbols[starts[longer] + depth]
        level, rank = np.unique(wanted, return_inverse=True)
        nodes[longer] = sum(map(len, edges)) + rank + 1
        edges.append(level)
    ended = np.zeros(sum(map(len, edges)), np.int64)
    last_nodes, firsts = np.unique(nodes, return_index=True)
    ended[last_nodes - 1] = codes[firsts]
    return np.concatenate(edges), ended
