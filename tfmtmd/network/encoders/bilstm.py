"""The BiLSTM as an encoder: for a graph, for the kernels, and for each kind of server."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.kernels import bilstm as kernels
from tfmtmd.kernels.threads import thread_count
from tfmtmd.layers import recurrence
from tfmtmd.layers.forward_backward import turned
from tfmtmd.layers.ops import numpy_op, scan
from tfmtmd.model.config import ModelConfig
from tfmtmd.network.encoders.base import Encoder


@keras.saving.register_keras_serializable(package="tfmtmd")
class BiLSTMEncoder(Encoder):
    """The encoder of Peng and Dredze (2016)."""

    has_kernels = True

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.bilstm = layers.BiLSTM(config.encoder.hidden_dim, name="bilstm", dtype=self.precision)
        # Given no seed it would draw one, and so change the first weights that a run's seed gives.
        rate = vars(config.encoder)["recurrent_dropout"]
        self.recurrent_dropout = keras.layers.Dropout(rate, seed=0, dtype="float32")

    def build(self, ids_shape: tuple[int | None, ...]) -> None:
        self.bilstm.build((None, None, sum(each.size for each in self.config.inputs)))

    def draw_noise(self) -> dict[str, tf.Tensor]:
        if not self.recurrent_dropout.rate:
            return {}
        ones = tf.ones([2, self.bilstm.units, 4 * self.bilstm.units])
        return {"scale": self.recurrent_dropout(ones, training=True)}

    def encode(
        self, vectors: tf.Tensor, mask: tf.Tensor, training: bool, scale: tf.Tensor | None = None
    ) -> tf.Tensor:
        return self.bilstm(vectors, mask=mask, training=training, recurrent_scale=scale)

    def encode_packed(
        self, vectors: tf.Tensor, lengths: tf.Tensor, scale: tf.Tensor | None = None
    ) -> tf.Tensor:
        threads, matrix = thread_count(), tf.TensorSpec([None, None])

        def record(inputs: np.ndarray, lengths: np.ndarray, *weights: np.ndarray) -> Any:
            return kernels.record(weights, inputs, lengths, threads)

        def differentiate(d_states: np.ndarray, lengths: np.ndarray, *arrays: Any) -> Any:
            return kernels.differentiate(arrays[:6], arrays[6:], d_states, lengths, threads)

        @tf.custom_gradient
        def states(inputs: tf.Tensor, *weights: tf.Tensor) -> tuple[tf.Tensor, Any]:
            spec = tf.TensorSpec([None, self.config.encoder.size])
            result, *tape = numpy_op(record, [inputs, lengths, *weights], spec, *[matrix] * 3)

            def gradient(d_states: tf.Tensor) -> list[tf.Tensor]:
                specs = map(tf.TensorSpec.from_tensor, (inputs, *weights))
                return numpy_op(differentiate, [d_states, lengths, *weights, *tape], *specs)

            return result, gradient

        weights = list(map(tf.convert_to_tensor, self.bilstm.weights))
        if scale is not None:
            weights[1::3] = tf.unstack(tf.stack(weights[1::3]) * scale)
        return states(vectors, *weights)

    def projected_states(
        self, kernel: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, accelerator: bool
    ) -> tf.Tensor:
        """The backward direction reads each row turned round, so padding needs no mask."""
        run = self._on_accelerator if accelerator else self._on_cpu
        forward, backward = run(tf.split(kernel, 2), ids, lengths)
        return tf.transpose(forward + turned(backward, lengths), [1, 0, 2])

    def _on_cpu(
        self, halves: Sequence[tf.Tensor], ids: tf.Tensor, lengths: tf.Tensor
    ) -> list[tf.Tensor]:
        """Multiplies the first input's vector only once for each distinct unit."""
        batch, time, columns = tf.shape(ids)[0], tf.shape(ids)[1], self.config.columns
        ids = tf.reshape(ids, [-1, ids.shape[2]])
        first, *rest = self.input_layers
        distinct, index = tf.unique(ids[:, 0])
        shared, depth = first(distinct[:, None]), first.declared.size
        vectors = [layer(ids[:, columns[layer.name]]) for layer in rest]
        others = tf.concat(vectors, axis=1) if vectors else None
        places = tf.transpose(tf.reshape(tf.range(batch * time), [batch, time]))
        results = []
        for (kernel, recurrent, bias), order, half in zip(
            self.bilstm.directions, (places, turned(places, lengths)), halves, strict=True
        ):
            tables = [
                tf.nn.bias_add(tf.matmul(shared, its_kernel), its_bias)
                for its_kernel, its_bias in zip(_gates(kernel[:depth]), _gates(bias), strict=True)
            ]
            weights = _gates(tf.concat([recurrent, kernel[depth:]], axis=0))
            inputs = None if others is None else tf.gather(others, order)
            results.append(_read(tables, weights, tf.gather(index, order), inputs, half))
        return results

    def _on_accelerator(
        self, halves: Sequence[tf.Tensor], ids: tf.Tensor, lengths: tf.Tensor
    ) -> list[tf.Tensor]:
        """Takes few large products, whose shapes depend on no value, and one loop for both ways."""
        vectors = tf.transpose(self.embed(ids, training=False), [1, 0, 2])
        weights, recurrents, biases = (
            tf.stack([left.value, right.value])
            for left, right in zip(*self.bilstm.directions, strict=True)
        )
        read = tf.stack([vectors, turned(vectors, lengths)])
        projected = tf.einsum("dtbi,dig->tdbg", read, weights) + biases[:, None]

        def step(state: tuple[tf.Tensor, tf.Tensor], gates: tf.Tensor) -> tuple[Any, tf.Tensor]:
            gates = tf.split(gates + tf.matmul(state[0], recurrents), 4, axis=2)
            hidden, cell = recurrence.step(state[1], *gates)[:2]
            return (hidden, cell), hidden

        zeros = tf.zeros_like(projected[0, :, :, : self.bilstm.units])
        states = scan(step, (zeros, zeros), projected)
        return tf.unstack(tf.einsum("tdbh,dhk->dtbk", states, tf.stack(halves)))


def _gates(weight: tf.Tensor) -> list[tf.Tensor]:
    """One product for all four would be spread over threads, which costs more than it gains."""
    return tf.split(weight, 4, axis=-1)


def _read(
    tables: Sequence[tf.Tensor],
    weights: Sequence[tf.Tensor],
    index: tf.Tensor,
    inputs: tf.Tensor | None,
    emission: tf.Tensor,
) -> tf.Tensor:
    """Runs one direction, and returns its states times `emission`.

    Each gate is `table[index[t]] + [state, inputs[t]] @ weight`.
    """
    time, units = tf.shape(index)[0], tables[0].shape[1]

    def step(t: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, scores: tf.TensorArray) -> Any:
        rows = index[t]
        read = hidden if inputs is None else tf.concat([hidden, inputs[t]], axis=1)
        gates = (
            tf.gather(table, rows) + tf.matmul(read, weight)
            for table, weight in zip(tables, weights, strict=True)
        )
        hidden, cell = recurrence.step(cell, *gates)[:2]
        return t + 1, hidden, cell, scores.write(t, tf.matmul(hidden, emission))

    zeros = tf.zeros([tf.shape(index)[1], units])
    scores = tf.TensorArray(tf.float32, time, element_shape=[None, emission.shape[1]])
    return tf.while_loop(lambda t, *_: t < time, step, (0, zeros, zeros, scores))[-1].stack()
