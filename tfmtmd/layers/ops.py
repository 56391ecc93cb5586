"""Two things that a graph needs of TensorFlow in a form that it does not offer."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

FLOATS = tf.TensorSpec(None)


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    inputs: Any,
    spec: Any = FLOATS,
    reverse: bool = False,
) -> Any:
    """Runs `state, output = step(state, inputs[t])` for every `t`, and stacks the outputs.

    Each of the three may be a tuple of tensors; `spec` describes one output likewise.

    `tf.scan` tests both its index and a limit on its iterations. On a GPU that takes a copy to the
    host at every step, even under XLA, which then cannot tell the loop's length. This loop tests
    one of them. It reads from lists, since the index of a gather would be copied too.
    """
    each, first = tf.nest.map_structure, tf.nest.flatten(inputs)[0]
    time = tf.shape(first)[0] if first.shape[0] is None else first.shape[0]
    lists = each(
        lambda x: tf.TensorArray(x.dtype, time, element_shape=x.shape[1:]).unstack(x), inputs
    )

    def advance(done: tf.Tensor, state: Any, outputs: Any) -> tuple[Any, ...]:
        t = time - 1 - done if reverse else done
        new_state, output = step(state, each(lambda x: x.read(t), lists))
        each(lambda new, old: new.set_shape(old.shape), new_state, state)
        return done + 1, new_state, each(lambda array, x: array.write(t, x), outputs, output)

    start = (0, state, each(lambda x: tf.TensorArray(x.dtype, time, element_shape=x.shape), spec))
    if tf.__internal__.get_enclosing_xla_context():  # A gradient needs the limit there.
        ended = tf.while_loop(lambda *_: True, advance, start, maximum_iterations=time)
    else:
        ended = tf.while_loop(lambda done, *_: done < time, advance, start)
    return each(lambda array: array.stack(), ended[-1])


def numpy_op(
    function: Callable[..., Any], arguments: Sequence[tf.Tensor], *specs: tf.TensorSpec
) -> list[tf.Tensor]:
    """Calls a kernel, with results of known shapes. Such a graph runs in this process only."""
    results = tf.numpy_function(function, arguments, [spec.dtype for spec in specs], stateful=False)
    results = tf.nest.flatten(results)
    for result, spec in zip(results, specs, strict=True):
        result.set_shape(spec.shape)
    return results
