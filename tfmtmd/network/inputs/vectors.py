"""A vector for each unit, and for each pair of neighbouring characters."""

from collections.abc import Sequence

import tensorflow as tf

from tfmtmd.model.inputs.base import UNKNOWN_ID
from tfmtmd.network.inputs.base import InputLayer
from tfmtmd.network.units import Units, following


class VectorsLayer(InputLayer):
    def keys(self) -> Sequence[str]:
        return self.declared.vocabulary

    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        return table.lookup(units.keys)[:, None]

    def learnt_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the row of `embeddings` that is read for each id."""
        return tf.where(ids < self.embeddings.shape[0], ids, UNKNOWN_ID)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        ids = ids[..., 0]
        if not self.declared.frozen:
            return tf.gather(self.embeddings.value, ids)
        beyond = ids - self.embeddings.shape[0]
        learnt = tf.gather(self.embeddings.value, self.learnt_rows(ids))
        frozen = tf.gather(self.frozen.value, tf.maximum(beyond, 0))
        return tf.where(beyond[..., None] < 0, learnt, frozen)


class BigramsLayer(VectorsLayer):
    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        successors = tf.concat([units.keys[1:], units.keys[:1]], axis=0)
        successors = tf.where(following(units.counts) > 0, successors, "")
        return table.lookup(tf.strings.join([units.keys, successors]))[:, None]
