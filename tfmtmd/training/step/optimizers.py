"""The optimizers."""

import math
from collections.abc import Sequence

import keras
import tensorflow as tf


class Adam(keras.optimizers.Adam):
    """Keras's Adam, with the same state and values, in one pass over each weight instead of ten."""

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        momentum, velocity = self.moments(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.handle,
            v=velocity.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )

    def moments(self, variable: tf.Variable) -> tuple[tf.Variable, tf.Variable]:
        index = self._get_variable_index(variable)
        return self._momentums[index].value, self._velocities[index].value


class RowAdam:
    """Takes Adam's steps for a large table, touching only the rows in use.

    Adam keeps moving a row that gets no gradient, by a momentum that fades. Skipping that would
    slow the learning of rare words tenfold. So each row keeps count of the steps that it has missed
    and of how far they would have moved it, and makes them up before it is next read.
    """

    def __init__(self, adam: Adam, table: keras.Variable) -> None:
        self._adam, self._table = adam, table.value
        self._momentum, self._velocity = adam.moments(table)
        self._missed = tf.Variable(tf.zeros(table.shape[0]))
        self._owed = tf.Variable(tf.zeros(table.shape[0]))  # Times momentum / sqrt(velocity).

    def catch_up(self, ids: tf.Tensor | None = None) -> None:
        """Brings the rows with these ids up to date; by default all."""
        rows = (
            tf.range(self._table.shape[0]) if ids is None else tf.unique(tf.reshape(ids, [-1]))[0]
        )
        momentum, velocity = tf.gather(self._momentum, rows), tf.gather(self._velocity, rows)
        missed, owed = (tf.gather(values, rows)[:, None] for values in (self._missed, self._owed))
        self._move(rows, owed, momentum, velocity)
        self._store(
            rows, momentum * self._adam.beta_1**missed, velocity * self._adam.beta_2**missed
        )

    def update(self, gradient: tf.IndexedSlices) -> None:
        """Takes the step that `adam` has just taken. The rows must be distinct and caught up."""
        adam, rows, values = self._adam, gradient.indices, gradient.values
        step = tf.cast(adam.iterations, tf.float32)
        rate = adam.learning_rate * tf.sqrt(1 - adam.beta_2**step) / (1 - adam.beta_1**step)
        self._missed.assign_add(tf.ones_like(self._missed))
        self._owed.assign_add(
            rate * tf.exp(self._missed * math.log(adam.beta_1 / adam.beta_2**0.5))
        )

        momentum = adam.beta_1 * tf.gather(self._momentum, rows) + (1 - adam.beta_1) * values
        velocity = adam.beta_2 * tf.gather(self._velocity, rows) + (1 - adam.beta_2) * values**2
        self._move(rows, rate, momentum, velocity)
        self._store(rows, momentum, velocity)

    def _move(
        self, rows: tf.Tensor, rate: tf.Tensor, momentum: tf.Tensor, velocity: tf.Tensor
    ) -> None:
        change = rate * momentum / (tf.sqrt(velocity) + self._adam.epsilon)
        self._table.scatter_sub(tf.IndexedSlices(change, rows))

    def _store(self, rows: tf.Tensor, momentum: tf.Tensor, velocity: tf.Tensor) -> None:
        zeros = tf.zeros_like(rows, tf.float32)
        variables = self._momentum, self._velocity, self._missed, self._owed
        for variable, values in zip(variables, (momentum, velocity, zeros, zeros), strict=True):
            variable.scatter_update(tf.IndexedSlices(values, rows))


def apply_locally(
    optimizer: keras.optimizers.Optimizer,
    gradients: Sequence[tf.Tensor],
    weights: Sequence[keras.Variable],
) -> None:
    """Does what `optimizer.apply` does, except that it sums nothing over replicas.

    That would come too late for clipping, which must see the sum.
    """
    for gradient, weight in zip(gradients, weights, strict=True):
        optimizer.update_step(gradient, weight.value, optimizer.learning_rate)
    optimizer.iterations.assign_add(1)


def summed_by_row(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    rows, index = tf.unique(gradient.indices)
    return tf.IndexedSlices(
        tf.math.unsorted_segment_sum(gradient.values, index, tf.size(rows)), rows
    )


OPTIMIZERS = {"adam": Adam, "sgd": keras.optimizers.SGD}
