"""Sums over the paths of a chain from both of its ends, in one loop.

`in_weights` and `in_logs` take time-major `steps`, and the rest as `chain` does. For each step and
tag they return the log weight of all that can come before it and of all that can come after it,
without its own score and up to a shift a step.
"""

import tensorflow as tf

from tfmtmd.layers.ops import scan

_LEAST_OVERLAP, _LEAST_WEIGHT = 1e-40, 1e-300


def in_weights(
    steps: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes one matrix product a step, on weights in place of logarithms.

    Where they have fallen too far for float64, which shows in how little the two directions agree
    on, it is done in log space after all.
    """

    def relative(logs: tf.Tensor, axis: int | None) -> tf.Tensor:
        return tf.exp(tf.cast(logs - tf.reduce_max(logs, axis, keepdims=True), tf.float64))

    own, moves = relative(steps, 2), relative(transitions, None)
    matrices = tf.stack([moves, tf.transpose(moves)])

    def extend(arriving: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        reached = arriving * weights
        total = tf.reduce_sum(reached, axis=2, keepdims=True)
        return tf.matmul(reached, matrices) / total, arriving

    both = _pair(own, lengths)
    arrivals = scan(extend, tf.ones_like(both[0]), both, tf.TensorSpec(None, tf.float64))
    before, after = _part(arrivals, lengths)
    live = tf.range(tf.shape(steps)[0])[:, None] < lengths
    sound = tf.reduce_all(~live | (tf.reduce_sum(before * own * after, axis=2) > _LEAST_OVERLAP))

    def logarithm(values: tf.Tensor) -> tf.Tensor:
        logs = tf.math.log(tf.maximum(tf.where(live[:, :, None], values, 1), _LEAST_WEIGHT))
        return tf.cast(logs, tf.float32)

    return tf.cond(
        sound,
        lambda: (logarithm(before), logarithm(after)),
        lambda: in_logs(steps, transitions, lengths),
    )


def in_logs(
    steps: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Works in float32 throughout, for any finite scores."""
    matrices = tf.stack([transitions, tf.transpose(transitions)])[:, None]

    def extend(arriving: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        reached = arriving + scores
        shifted = reached - tf.reduce_max(reached, axis=2, keepdims=True)
        return log_matmul(shifted, matrices), arriving

    both = _pair(steps, lengths)
    return _part(scan(extend, tf.zeros_like(both[0]), both), lengths)


def log_matmul(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """Returns log(exp(rows) @ exp(matrix)), for finite values."""
    terms = tf.expand_dims(rows, -1) + matrix
    top = tf.stop_gradient(tf.reduce_max(terms, axis=-2))
    return top + tf.math.log(tf.reduce_sum(tf.exp(terms - tf.expand_dims(top, -2)), axis=-2))


def turned(steps: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Reverses each row of `[time, batch, ...]`, and leaves its padding last."""
    return tf.reverse_sequence(steps, lengths, seq_axis=0, batch_axis=1)


def _pair(steps: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.stack([steps, turned(steps, lengths)], axis=1)


def _part(pairs: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return pairs[:, 0], turned(pairs[:, 1], lengths)
