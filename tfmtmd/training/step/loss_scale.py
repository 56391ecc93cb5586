"""Keeps small gradients from vanishing in float16."""

import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_log = logging.getLogger(__name__)

# The loss is a sum over sentences, so this is Keras's 2**15 for a mean over 32.
_FIRST, _LEAST = 2.0**10, 2.0**-10
STEPS_TO_DOUBLE = 2000


class LossScale:
    """A factor on the loss. It halves at each overflow, and doubles after 2000 steps without one.

    Keras's `LossScaleOptimizer` does the same, but for its own `apply` only, which neither clips
    over a sparse table nor leaves the sum over replicas to its caller.
    """

    def __init__(self) -> None:
        self.factor = tf.Variable(_FIRST, trainable=False)
        self._sound_steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._skipped = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.state = {"loss_scale/factor": self.factor, "loss_scale/steps": self._sound_steps}

    def apply(self, update: Callable[[dict[str, Any]], None], scaled: dict[str, Any]) -> None:
        """Calls `update` with the true gradients, unless they have overflowed."""
        factor = tf.convert_to_tensor(self.factor)
        gradients = {name: tf.scalar_mul(1 / factor, value) for name, value in scaled.items()}
        # What no scale can mend is let through, so that the run is seen to diverge.
        sound = tf.math.is_finite(tf.linalg.global_norm(list(gradients.values())))
        sound |= factor <= _LEAST
        tf.cond(sound, lambda: update(gradients), lambda: None)

        steps = (self._sound_steps + 1) * tf.cast(sound, tf.int64)
        due = steps >= STEPS_TO_DOUBLE
        self.factor.assign(factor * tf.where(due, 2.0, tf.where(sound, 1.0, 0.5)))
        self._sound_steps.assign(steps % STEPS_TO_DOUBLE)
        self._skipped.assign_add(tf.cast(~sound, tf.int64))

    def report(self) -> None:
        """Logs the steps that were skipped since the last report."""
        if skipped := self._skipped.numpy():
            _log.info(
                "%d step(s) overflowed float16 and were skipped; the loss scale is now %g.",
                *(skipped, self.factor.numpy()),
            )
            self._skipped.assign(0)
