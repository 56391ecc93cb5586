"""One direction of an LSTM, with its backward pass written out.

Left to automatic differentiation, every step of the loop multiplies out its own share of the
weight gradients. Here the loops hold only what must be sequential, one small product a step, and
the input projection and the weight gradients are each one large product over all steps.

Tensors are time-major. Gates are in Keras's order: input, forget, candidate, output.
"""

from typing import Any

import tensorflow as tf

from tfmtmd.layers.ops import scan


def step(cell: tf.Tensor, *gates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
    """Returns an LSTM's next hidden state and cell, and its four gates once they are activated."""
    i, f, g, o = gates
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    cell = f * cell + i * g
    return o * tf.tanh(cell), cell, [i, f, g, o]


def run(projected: tf.Tensor, recurrent: tf.Tensor, mask: tf.Tensor, reverse: bool) -> tf.Tensor:
    """Returns the hidden states, keeping nothing for a backward pass.

    Args:
        projected: Inputs times the input kernel, plus the bias: `[time, batch, 4 * units]`.
        recurrent: The recurrent kernel, `[units, 4 * units]`.
        mask: `[time, batch, 1]`. A masked step passes its state on unchanged.
        reverse: Read from the last step to the first.
    """
    return _forward(projected, recurrent, mask, reverse, keep=1)[0]


def run_for_training(
    projected: tf.Tensor, recurrent: tf.Tensor, mask: tf.Tensor, reverse: bool
) -> tf.Tensor:
    """Does what `run` does, with the fast gradient."""

    @tf.custom_gradient
    def states(projected: tf.Tensor, recurrent: tf.Tensor) -> tuple[tf.Tensor, Any]:
        hidden, cells, gates = _forward(projected, recurrent, mask, reverse, keep=3)

        def gradient(d_hidden: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            d_gates = _backward(d_hidden, cells, gates, recurrent, mask, reverse)
            units = recurrent.shape[0]
            d_recurrent = tf.matmul(
                tf.reshape(_previous(hidden, reverse), [-1, units]),
                tf.reshape(d_gates, [-1, 4 * units]),
                transpose_a=True,
            )
            return d_gates, d_recurrent

        return hidden, gradient

    return states(projected, tf.convert_to_tensor(recurrent))


def _forward(
    projected: tf.Tensor, recurrent: tf.Tensor, mask: tf.Tensor, reverse: bool, keep: int
) -> tuple[tf.Tensor, ...]:
    """Returns the first `keep` of: hidden states, cell states, activated gates."""
    recurrent = tf.convert_to_tensor(recurrent)

    def advance(state: tuple[tf.Tensor, ...], inputs: tuple[tf.Tensor, ...]) -> tuple[Any, Any]:
        (hidden, cell), (own, live) = state, inputs
        gates = tf.split(own + tf.matmul(hidden, recurrent), 4, axis=1)
        new_hidden, new_cell, gates = step(cell, *gates)
        hidden, cell = tf.where(live, new_hidden, hidden), tf.where(live, new_cell, cell)
        return (hidden, cell), (hidden, cell, tf.concat(gates, axis=1))[:keep]

    zeros = _zero_states(projected)
    specs = (*map(tf.TensorSpec.from_tensor, zeros), _step_spec(projected))[:keep]
    return scan(advance, zeros, (projected, mask), specs, reverse)


def _backward(
    d_outputs: tf.Tensor,
    cells: tf.Tensor,
    gates: tf.Tensor,
    recurrent: tf.Tensor,
    mask: tf.Tensor,
    reverse: bool,
) -> tf.Tensor:
    """Returns the gradient of the gates before their activation."""
    transposed = tf.transpose(recurrent)

    def retreat(state: tuple[tf.Tensor, ...], inputs: tuple[tf.Tensor, ...]) -> tuple[Any, Any]:
        (d_hidden, d_cell), (d_output, cell, previous_cell, activated, live) = state, inputs
        i, f, g, o = tf.split(activated, 4, axis=1)
        squashed = tf.tanh(cell)
        d_hidden += d_output
        d_new_cell = d_cell + d_hidden * o * (1 - squashed * squashed)
        d_gates = [
            d_new_cell * g * i * (1 - i),
            d_new_cell * previous_cell * f * (1 - f),
            d_new_cell * i * (1 - g * g),
            d_hidden * squashed * o * (1 - o),
        ]
        d_step = tf.where(live, tf.concat(d_gates, axis=1), tf.zeros([], gates.dtype))
        d_hidden = tf.where(live, tf.matmul(d_step, transposed), d_hidden)
        return (d_hidden, tf.where(live, d_new_cell * f, d_cell)), d_step

    inputs = tf.convert_to_tensor(d_outputs), cells, _previous(cells, reverse), gates, mask
    return scan(retreat, _zero_states(gates), inputs, _step_spec(gates), not reverse)


def _step_spec(gates: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec(gates.shape[1:], gates.dtype)


def _zero_states(gates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    zeros = tf.zeros([tf.shape(gates)[1], gates.shape[2] // 4], gates.dtype)
    return zeros, zeros


def _previous(states: tf.Tensor, reverse: bool) -> tf.Tensor:
    """Returns the state that each step started from."""
    zeros = tf.zeros_like(states[:1])
    return tf.concat([states[1:], zeros] if reverse else [zeros, states[:-1]], axis=0)
