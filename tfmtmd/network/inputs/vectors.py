"""A vector for each unit, and for each pair of neighbouring characters."""

import tensorflow as tf

from tfmtmd.model.config import Embedding
from tfmtmd.model.features import UNKNOWN_ID
from tfmtmd.network.inputs.base import Input
from tfmtmd.network.units import Units, following


class UnitVectors(Input):
    """Looks a unit up.

    Frozen vectors have a table of their own, so that neither the optimizer nor a checkpoint pays
    for the many that training never changes.
    """

    def __init__(self, embedding: Embedding, name: str = "embedding") -> None:
        super().__init__(name, embedding.dim, embedding.vocabulary)
        self.embeddings = self.add_rows("embeddings", embedding.learnt + 1, self.dim)
        self.frozen = None
        if embedding.frozen:
            shape = (embedding.frozen, self.dim)
            self.frozen = self.add_weight(shape, "zeros", trainable=False, name="frozen")
        self.built = True

    def read(self, units: Units) -> tf.Tensor:
        return self.look_up(units.keys)[:, None]

    def learnt_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the row of `embeddings` that is read for each id."""
        return tf.where(ids < self.embeddings.shape[0], ids, UNKNOWN_ID)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        ids = ids[..., 0]
        if self.frozen is None:
            return tf.gather(self.embeddings.value, ids)
        beyond = ids - self.embeddings.shape[0]
        learnt = tf.gather(self.embeddings.value, self.learnt_rows(ids))
        frozen = tf.gather(self.frozen.value, tf.maximum(beyond, 0))
        return tf.where(beyond[..., None] < 0, learnt, frozen)


class BigramVectors(UnitVectors):
    """Looks a character up together with the next."""

    def __init__(self, embedding: Embedding) -> None:
        super().__init__(embedding, "bigrams")

    def read(self, units: Units) -> tf.Tensor:
        """The last character of a text stays alone, and so is unknown."""
        successors = tf.concat([units.keys[1:], units.keys[:1]], axis=0)
        successors = tf.where(following(units.counts) > 0, successors, "")
        return self.look_up(tf.strings.join([units.keys, successors]))[:, None]
