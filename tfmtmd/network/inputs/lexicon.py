"""The entries of a word list that each unit lies in."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfmtmd.model.inputs.lexicon import MATCH_COLUMNS, MATCH_DIM
from tfmtmd.network.inputs.base import InputLayer
from tfmtmd.network.units import Units, following, places


class LexiconLayer(InputLayer):
    def keys(self) -> Sequence[str]:
        return self.declared.symbols

    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        starts, lengths, codes = self._matches(table.lookup(units.keys), following(units.counts))
        match, place = places(lengths)
        length = tf.gather(lengths, match)
        role = tf.where(tf.equal(place, 0), 0, tf.where(tf.equal(place, length - 1), 2, 1))
        column = tf.gather(
            MATCH_COLUMNS.ravel(), 3 * (tf.minimum(length, len(MATCH_COLUMNS)) - 1) + role
        )
        cell = tf.cast(tf.gather(starts, match) + place, tf.int64) * self.declared.columns
        best = tf.math.unsorted_segment_max(
            tf.gather(codes, match),
            cell + tf.cast(column, tf.int64),
            tf.size(units.keys, tf.int64) * self.declared.columns,
        )
        return tf.reshape(tf.maximum(best, 0), [-1, self.declared.columns])

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        by_code = tf.reshape(self.bands[:, None] + self.classes, [-1, MATCH_DIM])
        return self.shaped_like(ids, tf.gather(tf.pad(by_code, [[1, 0], [0, 0]]), ids))

    def _matches(self, symbols: tf.Tensor, room: tf.Tensor) -> list[tf.Tensor]:
        """Walks the trie from every unit at once. Returns each match's start, length and code."""
        symbols = tf.cast(symbols, tf.int64)
        edges, codes = self.edges.value.value(), self.codes.value.value()

        def extend(depth: tf.Tensor, starts: tf.Tensor, nodes: tf.Tensor, found: Any) -> Any:
            wanted = nodes * self.declared.radix + tf.gather(symbols, starts + depth)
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
