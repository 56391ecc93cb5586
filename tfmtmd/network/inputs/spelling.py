"""What a word looks like: its characters, and its shape."""

import tensorflow as tf

from tfmtmd.model.inputs.spelling import (
    PADDING,
    SHAPE_LENGTHS,
    UNKNOWN_CHARACTER,
    Characters,
)
from tfmtmd.network.inputs.base import InputLayer
from tfmtmd.network.lookups import exact_lookup, floor_lookup
from tfmtmd.network.units import Units
from tfmtmd.text.rules import Shape


class CharactersLayer(InputLayer):
    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        spellings, most = units.spellings, Characters.columns
        ids = exact_lookup(self.declared.alphabet, spellings.flat_values, UNKNOWN_CHARACTER)
        lengths, place = spellings.row_lengths()[:, None], tf.range(most)
        skipped = tf.where(place < most // 2, 0, tf.maximum(lengths - most, 0))
        index = tf.where(place < lengths, spellings.row_starts()[:, None] + place + skipped + 1, 0)
        return tf.gather(tf.concat([[PADDING], ids], axis=0), index)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        padded = tf.pad(tf.reshape(ids, [-1, Characters.columns]), [[0, 0], [1, 1]])
        vectors = tf.gather(self.embeddings.value, padded)
        filtered = tf.nn.conv1d(vectors, self.kernel, stride=1, padding="VALID")
        return self.shaped_like(ids, tf.tanh(tf.reduce_max(filtered, axis=1) + self.bias))


class WordShapeLayer(InputLayer):
    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        spellings = units.spellings
        shapes = floor_lookup(self.declared.shapes, spellings.flat_values)[1]
        firsts = tf.gather(shapes, spellings.row_starts())
        seen = tf.math.unsorted_segment_sum(
            tf.one_hot(shapes, len(Shape), dtype=tf.int32),
            spellings.value_rowids(),
            tf.size(firsts),
        )
        in_rest = tf.minimum(seen - tf.one_hot(firsts, len(Shape), dtype=tf.int32), 1)
        rest = tf.reduce_sum(in_rest * [2**shape for shape in Shape], axis=1)
        length = tf.minimum(spellings.row_lengths(), SHAPE_LENGTHS) - 1
        return ((firsts * 2 ** len(Shape) + rest) * SHAPE_LENGTHS + length)[:, None]
