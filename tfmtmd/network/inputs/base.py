"""What the layers of all inputs have in common."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.model.inputs import Input
from tfmtmd.network.units import Units


class InputLayer(keras.layers.Layer):
    """Called on an input's ids `[..., columns]`, it gives their vectors `[..., size]`.

    Each weight that the input declares is an attribute. As it stands, it serves a `Table`.
    """

    def __init__(self, declared: Input) -> None:
        super().__init__(name=declared.name, dtype="float32")
        self.declared: Any = declared
        for name, (shape, initializer, trainable, dtype) in declared.weights().items():
            start = initializer or keras.initializers.RandomNormal(stddev=shape[-1] ** -0.5)
            setattr(
                self, name, self.add_weight(shape, start, dtype, trainable=trainable, name=name)
            )
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.embeddings.value, ids[..., 0])

    def keys(self) -> Sequence[str] | None:
        """Returns the strings that `read` looks up, if any. Entry `i` has id `i + 1`."""
        return None

    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        """Does what the input's `reader` does, in core ops. `table` holds the `keys`."""
        raise UserError(
            f"The input {self.name} cannot read text in a graph, so the model cannot be exported. "
            "Give its layer a `read` method."
        )

    def shaped_like(self, ids: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Gives the vectors of all units the leading axes of their ids."""
        size = self.declared.size
        shaped = tf.reshape(rows, tf.concat([tf.shape(ids)[:-1], [size]], axis=0))
        return tf.ensure_shape(shaped, [*ids.shape[:-1], size])
