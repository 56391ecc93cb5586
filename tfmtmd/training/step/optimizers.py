"""The optimizers, which give the values of Keras's.

Keras's own sum the gradients over replicas, which is too late for clipping, and keep their state
private, which `RowAdam` needs.
"""

import math
from collections.abc import Mapping

import keras
import tensorflow as tf


class SGD:
    """Updates `weights`, which it knows by their stored names.

    Attributes:
        state: What a checkpoint keeps, by name.
        factors: For some weights, what the rate is multiplied by.
    """

    def __init__(self, weights: Mapping[str, keras.Variable]) -> None:
        self.weights = weights
        self.factors: dict[str, float] = {}
        self.iterations = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.state = {"optimizer/iteration": self.iterations}

    def apply(self, gradients: Mapping[str, tf.Tensor], lr: tf.Tensor) -> None:
        """Takes one step, for those weights that have a gradient."""
        for name, gradient in gradients.items():
            self._update(name, gradient, lr * self.factors[name] if name in self.factors else lr)
        self.iterations.assign_add(1)

    def _update(self, name: str, gradient: tf.Tensor, lr: tf.Tensor) -> None:
        self.weights[name].value.assign_sub(gradient * lr)


class Adam(SGD):
    """Takes one pass over each weight, where Keras's takes ten."""

    beta_1, beta_2, epsilon = 0.9, 0.999, 1e-7

    def __init__(self, weights: Mapping[str, keras.Variable]) -> None:
        super().__init__(weights)
        self.moments = {}
        for name, weight in weights.items():
            keys = [f"optimizer/{name.replace('/', '_')}_{key}" for key in ("momentum", "velocity")]
            self.moments[name] = [tf.Variable(tf.zeros(weight.shape), False) for _ in keys]
            self.state |= zip(keys, self.moments[name], strict=True)

    def _update(self, name: str, gradient: tf.Tensor, lr: tf.Tensor) -> None:
        momentum, velocity = self.moments[name]
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=self.weights[name].value.handle,
            m=momentum.handle,
            v=velocity.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=lr,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class AdamW(Adam):
    """Also decays the matrices, but neither biases nor norms (Loshchilov and Hutter 2019)."""

    weight_decay = 0.01

    def _update(self, name: str, gradient: tf.Tensor, lr: tf.Tensor) -> None:
        if len((weight := self.weights[name].value).shape) > 1:
            weight.assign(weight * (1 - lr * self.weight_decay))
        super()._update(name, gradient, lr)


class RowAdam:
    """Takes Adam's steps for a large table, touching only the rows in use.

    Adam keeps moving a row that gets no gradient, by a momentum that fades. Skipping that would
    slow the learning of rare words tenfold. So each row keeps count of the steps that it has missed
    and of how far they would have moved it, and makes them up before it is next read.
    """

    def __init__(self, adam: Adam, name: str) -> None:
        self._adam, self._table = adam, adam.weights[name].value
        self._momentum, self._velocity = adam.moments[name]
        self._missed = tf.Variable(tf.zeros(self._table.shape[0]))
        # How far those would have moved it, in multiples of momentum / sqrt(velocity).
        self._owed = tf.Variable(tf.zeros(self._table.shape[0]))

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

    def update(self, gradient: tf.IndexedSlices, lr: tf.Tensor) -> None:
        """Takes the step that `adam` has just taken. The rows must be distinct and caught up."""
        adam, rows, values = self._adam, gradient.indices, gradient.values
        step = tf.cast(adam.iterations, tf.float32)
        rate = lr * tf.sqrt(1 - adam.beta_2**step) / (1 - adam.beta_1**step)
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


def summed_by_row(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    rows, index = tf.unique(gradient.indices)
    return tf.IndexedSlices(
        tf.math.unsorted_segment_sum(gradient.values, index, tf.size(rows)), rows
    )


OPTIMIZERS = {"adam": Adam, "adamw": AdamW, "sgd": SGD}
