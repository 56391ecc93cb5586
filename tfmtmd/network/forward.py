"""The network's forward pass, arranged for a CPU that runs it op by op, and for accelerators."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfmtmd.layers.forward_backward import turned
from tfmtmd.layers.scan import scan
from tfmtmd.model.config import Route
from tfmtmd.network.network import Network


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
    orders = places, turned(places, lengths)

    halves = []
    for (kernel, recurrent, gate_bias), order, its_emission in zip(
        network.bilstm.directions, orders, tf.split(emission, 2), strict=True
    ):
        depth = shared.shape[1]
        tables = [
            tf.nn.bias_add(tf.matmul(shared, its_kernel), its_bias)
            for its_kernel, its_bias in zip(_gates(kernel[:depth]), _gates(gate_bias), strict=True)
        ]
        weights = _gates(tf.concat([recurrent, kernel[depth:]], axis=0))
        inputs = None if others is None else tf.gather(others, order)
        halves.append(_read(tables, weights, tf.gather(index, order), inputs, its_emission))
    return _by_route(halves, lengths, bias, widths)


def dense_tag_scores(
    network: Network, ids: tf.Tensor, lengths: tf.Tensor, routes: Sequence[Route]
) -> list[tf.Tensor]:
    """Returns what `tag_scores` does, by few large products whose shapes depend on no value.

    One loop runs both directions, and holds only the recurrent product.
    """
    vectors = tf.transpose(network.embed(ids, training=False), [1, 0, 2])
    kernels, recurrents, biases = (
        tf.stack([left.value, right.value])
        for left, right in zip(*network.bilstm.directions, strict=True)
    )
    read = tf.stack([vectors, turned(vectors, lengths)])
    projected = tf.einsum("dtbi,dig->tdbg", read, kernels) + biases[:, None]

    def step(state: tuple[tf.Tensor, tf.Tensor], gates: tf.Tensor) -> tuple[Any, tf.Tensor]:
        hidden, cell = state
        hidden, cell = _cell(cell, *tf.split(gates + tf.matmul(hidden, recurrents), 4, axis=2))
        return (hidden, cell), hidden

    zeros = tf.zeros_like(projected[0, :, :, : network.bilstm.units])
    states = scan(step, (zeros, zeros), projected)
    emission, bias, widths = network.emissions(routes)
    halves = tf.einsum("tdbh,dhk->dtbk", states, tf.stack(tf.split(emission, 2)))
    return _by_route(tf.unstack(halves), lengths, bias, widths)


def _by_route(
    halves: Sequence[tf.Tensor], lengths: tf.Tensor, bias: tf.Tensor, widths: Sequence[int]
) -> list[tf.Tensor]:
    """Adds up the two directions' shares of the scores, each `[time, batch, all routes' tags]`."""
    scores = tf.nn.bias_add(halves[0] + turned(halves[1], lengths), bias)
    return tf.split(tf.transpose(scores, [1, 0, 2]), widths, axis=2)


def _cell(cell: tf.Tensor, *gates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns an LSTM's next hidden state and cell."""
    i, f, g, o = gates
    cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(g)
    return tf.sigmoid(o) * tf.tanh(cell), cell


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
        hidden, cell = _cell(cell, *gates)
        return t + 1, hidden, cell, scores.write(t, tf.matmul(hidden, emission))

    zeros = tf.zeros([tf.shape(index)[1], units])
    scores = tf.TensorArray(tf.float32, time, element_shape=[None, emission.shape[1]])
    return tf.while_loop(lambda t, *_: t < time, step, (0, zeros, zeros, scores))[-1].stack()
