"""The network's forward pass, arranged for a server that runs it op by op, without XLA."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfmtmd.model.config import Route
from tfmtmd.model.network import Network


def tag_scores(
    network: Network, ids: tf.Tensor, lengths: tf.Tensor, routes: Sequence[Route]
) -> list[tf.Tensor]:
    """Returns each route's scores `[batch, time, tags]` for ids `[batch, time, columns]`.

    The backward direction reads each row turned round, so padding comes last and needs no mask.
    """
    batch, time = tf.shape(ids)[0], tf.shape(ids)[1]
    shared, index, others = network.embed_distinct(tf.reshape(ids, [-1, ids.shape[2]]))
    emission, bias, widths = network.emissions(routes)
    places = tf.transpose(tf.reshape(tf.range(batch * time), [batch, time]))

    def turned(values: tf.Tensor) -> tf.Tensor:
        return tf.reverse_sequence(values, lengths, seq_axis=0, batch_axis=1)

    halves = []
    for (kernel, recurrent, gate_bias), order, its_emission in zip(
        network.bilstm.directions, (places, turned(places)), tf.split(emission, 2), strict=True
    ):
        depth = shared.shape[1]
        tables = [
            tf.nn.bias_add(tf.matmul(shared, its_kernel), its_bias)
            for its_kernel, its_bias in zip(_gates(kernel[:depth]), _gates(gate_bias), strict=True)
        ]
        weights = _gates(tf.concat([recurrent, kernel[depth:]], axis=0))
        inputs = None if others is None else tf.gather(others, order)
        halves.append(_read(tables, weights, tf.gather(index, order), inputs, its_emission))
    scores = tf.transpose(tf.nn.bias_add(halves[0] + turned(halves[1]), bias), [1, 0, 2])
    return tf.split(scores, widths, axis=2)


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
        i, f, g, o = (
            tf.gather(table, rows) + tf.matmul(read, weight)
            for table, weight in zip(tables, weights, strict=True)
        )
        cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(g)
        hidden = tf.sigmoid(o) * tf.tanh(cell)
        return t + 1, hidden, cell, scores.write(t, tf.matmul(hidden, emission))

    zeros = tf.zeros([tf.shape(index)[1], units])
    scores = tf.TensorArray(tf.float32, time, element_shape=[None, emission.shape[1]])
    return tf.while_loop(lambda t, *_: t < time, step, (0, zeros, zeros, scores))[-1].stack()
