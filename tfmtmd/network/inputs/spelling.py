"""What a word looks like, which is all that is known of one that training never saw."""

import numpy as np
import tensorflow as tf

from tfmtmd.model import features
from tfmtmd.model.features import CHARACTERS
from tfmtmd.network.inputs.base import Input
from tfmtmd.network.units import Units, exact_lookup, floor_lookup
from tfmtmd.text.rules import Pairs, Shape


class CharacterEncoder(Input):
    """Convolves a word's characters and keeps each filter's maximum.

    Of a word with more than 20 characters it reads the first ten and the last ten.

    Args:
        alphabet: Sorted pairs of a code point and its id, which is above `UNKNOWN_CHARACTER`.
    """

    def __init__(self, alphabet: Pairs) -> None:
        super().__init__("characters", features.FILTERS)
        self._alphabet = np.array(alphabet, np.int32).reshape(-1, 2)
        rows = features.alphabet_size(alphabet)
        self.embeddings = self.add_rows("embeddings", rows, features.CHARACTER_DIM)
        shape = (features.FILTER_WIDTH, features.CHARACTER_DIM, features.FILTERS)
        self.kernel = self.add_weight(shape, "glorot_uniform", name="kernel")
        self.bias = self.add_weight((features.FILTERS,), "zeros", name="bias")
        self.built = True

    def read(self, units: Units) -> tf.Tensor:
        spellings = units.spellings
        ids = exact_lookup(self._alphabet, spellings.flat_values, features.UNKNOWN_CHARACTER)
        lengths, place = spellings.row_lengths()[:, None], tf.range(CHARACTERS)
        skipped = tf.where(place < CHARACTERS // 2, 0, tf.maximum(lengths - CHARACTERS, 0))
        index = tf.where(place < lengths, spellings.row_starts()[:, None] + place + skipped + 1, 0)
        return tf.gather(tf.concat([[features.PADDING], ids], axis=0), index)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        # Padding has a vector too, by which a filter tells the word's two ends.
        padded = tf.pad(tf.reshape(ids, [-1, CHARACTERS]), [[0, 0], [1, 1]])
        vectors = tf.gather(self.embeddings.value, padded)
        filtered = tf.nn.conv1d(vectors, self.kernel, stride=1, padding="VALID")
        pooled = tf.tanh(tf.reduce_max(filtered, axis=1) + self.bias)
        pooled = tf.reshape(pooled, tf.concat([tf.shape(ids)[:-1], [self.dim]], axis=0))
        return tf.ensure_shape(pooled, [*ids.shape[:-1], self.dim])


class WordShape(Input):
    """Embeds the `Shape` of a word's first character, those among the rest, and its length to 5.

    Args:
        shapes: Sorted pairs of a code point and the `Shape` of all from it to the next pair.
    """

    def __init__(self, shapes: Pairs) -> None:
        super().__init__("shape", features.SHAPE_DIM)
        self._shapes = np.array(shapes, np.int32)
        # A shape that training never saw says nothing.
        self.embeddings = self.add_weight(
            (features.SHAPE_COUNT, self.dim), "zeros", name="embeddings"
        )
        self.built = True

    def read(self, units: Units) -> tf.Tensor:
        spellings = units.spellings
        shapes = floor_lookup(self._shapes, spellings.flat_values)[1]
        firsts = tf.gather(shapes, spellings.row_starts())
        seen = tf.math.unsorted_segment_sum(
            tf.one_hot(shapes, len(Shape), dtype=tf.int32),
            spellings.value_rowids(),
            tf.size(firsts),
        )
        in_rest = tf.minimum(seen - tf.one_hot(firsts, len(Shape), dtype=tf.int32), 1)
        rest = tf.reduce_sum(in_rest * [2**shape for shape in Shape], axis=1)
        length = tf.minimum(spellings.row_lengths(), features.SHAPE_LENGTHS) - 1
        return ((firsts * 2 ** len(Shape) + rest) * features.SHAPE_LENGTHS + length)[:, None]

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.embeddings.value, ids[..., 0])
