"""Two things that a graph needs of TensorFlow in a form that it does not offer."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


def scan(
    step: Callable[[Any, tf.Tensor], tuple[Any, tf.Tensor]],
    state: Any,
    inputs: tf.Tensor,
    dtype: tf.DType = tf.float32,
    reverse: bool = False,
) -> tf.Tensor:
    """Runs `state, output = step(state, inputs[t])` for every `t`, and stacks the outputs.

    `tf.scan` sets a limit on its iterations, and on a GPU tests it by a copy to the device and
    back at every step. It also carries its output as the state, and an int32 state lives on the
    host. Having no such limit, this loop compiles under XLA but its gradient does not.
    """
    time = tf.shape(inputs)[0] if inputs.shape[0] is None else inputs.shape[0]
    unstacked = tf.TensorArray(inputs.dtype, time, element_shape=inputs.shape[1:]).unstack(inputs)

    def advance(done: tf.Tensor, state: Any, outputs: tf.TensorArray) -> tuple[Any, ...]:
        t = time - 1 - done if reverse else done
        new_state, output = step(state, unstacked.read(t))
        return done + 1, new_state, outputs.write(t, output)

    start = (0, state, tf.TensorArray(dtype, time))
    return tf.while_loop(lambda done, *_: done < time, advance, start)[-1].stack()


def numpy_op(
    function: Callable[..., Any], arguments: Sequence[tf.Tensor], *specs: tf.TensorSpec
) -> list[tf.Tensor]:
    """Calls a kernel, with results of known shapes. Such a graph runs in this process only."""
    results = tf.numpy_function(function, arguments, [spec.dtype for spec in specs], stateful=False)
    results = tf.nest.flatten(results)
    for result, spec in zip(results, specs, strict=True):
        result.set_shape(spec.shape)
    return results
