"""Looks code points up in the sorted tables that a model stores, in core ops."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike


def exact_lookup(pairs: ArrayLike, keys: tf.Tensor, default: tf.Tensor | int) -> tf.Tensor:
    """Returns for each key its partner in the sorted pairs, or `default`."""
    firsts, seconds = floor_lookup(np.vstack([(-1, -1), np.reshape(pairs, (-1, 2))]), keys)
    return tf.where(tf.equal(firsts, keys), seconds, default)


def floor_lookup(pairs: ArrayLike, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns for each key the last of the sorted pairs that does not start above it."""
    firsts, seconds = (tf.constant(column) for column in np.array(pairs, np.int32).T)
    found = tf.raw_ops.UpperBound(sorted_inputs=firsts[None], values=keys[None])[0] - 1
    return tf.gather(firsts, found), tf.gather(seconds, found)
