"""What every kind of input has in common."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfmtmd.network.units import Units, id_table


class Input(keras.layers.Layer):
    """A way to describe a unit. Called on ids `[..., columns]`, it gives vectors `[..., dim]`.

    Text ends at `read`: all that follows it takes integers of a fixed shape.

    Args:
        name: What its weights are stored under.
        dim: The size of the vector that a unit becomes.
        vocabulary: The strings that `read` looks up in `self.table`, if any.
    """

    def __init__(self, name: str, dim: int, vocabulary: Sequence[str] | None = None) -> None:
        super().__init__(name=name)
        self.dim = dim
        self.table = None if vocabulary is None else id_table(vocabulary)

    def read(self, units: Units) -> tf.Tensor:
        """Returns the ids `[units, columns]`."""
        raise NotImplementedError

    def look_up(self, keys: tf.Tensor) -> tf.Tensor:
        assert self.table is not None
        return self.table.lookup(keys)

    def add_rows(self, name: str, rows: int, dim: int) -> keras.Variable:
        """Adds a table of learnt vectors, each about one long."""
        initializer = keras.initializers.RandomNormal(stddev=dim**-0.5)
        return self.add_weight((rows, dim), initializer, name=name)
