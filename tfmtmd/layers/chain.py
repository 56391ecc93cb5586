"""Inference on a linear chain of tags, in log space and in core ops.

Every function takes:
    scores: `[batch, time, tags]`, with the start and end scores added in, and zero in the padding.
    transitions: `[tags, tags]`, from row to column.
    lengths: `[batch]`, which may hold zeros.

Each step is shifted to a maximum of zero, so precision does not fall with length.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tfmtmd.layers import addons, forward_backward
from tfmtmd.layers.ops import FLOATS, scan


def best_path(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns the tags `[batch, time]` with the highest total score (Viterbi); 0 in the padding."""
    steps, live = _time_major(scores, lengths)
    # With the batch as the last axis, a maximum over tags is taken for many rows at once.
    steps, moves = tf.transpose(steps, [0, 2, 1]), transitions[:, :, None]

    def extend(arriving: tf.Tensor, score: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        best = arriving + score
        leaving = tf.expand_dims(best - tf.reduce_max(best, axis=0), 1) + moves
        return tf.reduce_max(leaving, axis=0), best

    bests = scan(extend, tf.zeros_like(steps[0]), steps)
    # The padding takes one more tag, which is certain there and free to enter.
    bests = tf.concat([tf.transpose(bests, [0, 2, 1]), tf.where(live, -np.inf, np.inf)], axis=2)
    entering = tf.pad(tf.transpose(transitions), [[0, 1], [0, 1]])

    def retrace(onward: tf.Tensor, best: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        tag = tf.argmax(best + onward, axis=1, output_type=tf.int32)
        return tf.gather(entering, tag), tag

    tags = scan(
        retrace, tf.zeros_like(bests[0]), bests, tf.TensorSpec(None, tf.int32), reverse=True
    )
    return tf.transpose(tf.where(live[:, :, 0], tags, 0))


def log_marginals(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns log P(tag at t), `[batch, time, tags]`."""
    steps, live = _time_major(scores, lengths)
    joint = _forward(steps, transitions)[0] + _backward(steps, transitions, live)
    return tf.transpose(tf.nn.log_softmax(joint), [1, 0, 2])


def path_log_probs(
    scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor, tags: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns log P(tag at t) and log P(tag at t | tag at t - 1) along `tags`, `[batch, time]`."""
    before, ahead = both_ways(scores, transitions, lengths)
    live = tf.sequence_mask(lengths, tf.shape(tags)[1])

    def pick(arriving: tf.Tensor) -> tf.Tensor:
        picked = tf.gather(tf.nn.log_softmax(arriving + ahead), tags, batch_dims=2)
        return tf.where(live, picked, 0.0)

    from_last_tag = tf.pad(tf.gather(transitions, tags[:, :-1]), [[0, 0], [1, 0], [0, 0]])
    return pick(before), pick(from_last_tag)


def both_ways(
    scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor, in_logs: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log weight of all that can come before each tag, and of the tag and all after it.

    Both are `[batch, time, tags]`, up to a shift a step, and mean nothing in the padding. With
    `in_logs` it is slower on a CPU, but takes no float64, no matrix product and no branch.
    """
    steps = tf.transpose(scores, [1, 0, 2])
    before, after = (forward_backward.in_logs if in_logs else forward_backward.in_weights)(
        steps, transitions, lengths
    )
    return tf.transpose(before, [1, 0, 2]), tf.transpose(after, [1, 0, 2]) + scores


def log_partition(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns the log of the summed weight of all paths, `[batch]`."""

    @tf.custom_gradient
    def total(scores: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor, Any]:
        steps, live = _time_major(scores, lengths)
        forward, shifts = _forward(steps, transitions)
        last = live & ~_shift_back(live)
        rest = tf.where(last, tf.reduce_logsumexp(forward, axis=2, keepdims=True), 0.0)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            """The expected count of each tag, and of each pair of neighbours."""
            backward = _backward(steps, transitions, live)
            d_steps = tf.where(live, tf.nn.softmax(forward + backward) * upstream[:, None], 0.0)
            came_from = tf.nn.softmax(forward[:-1, :, None, :] + tf.transpose(transitions))
            d_entering = tf.reduce_sum(came_from * d_steps[1:, :, :, None], axis=[0, 1])
            return tf.transpose(d_steps, [1, 0, 2]), tf.transpose(d_entering)

        return tf.reduce_sum(tf.where(live, shifts, 0.0) + rest, axis=[0, 2]), gradient

    return total(scores, transitions)


def path_score(
    scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor, tags: tf.Tensor
) -> tf.Tensor:
    """Returns the total score of `tags`, `[batch]`."""
    live = tf.sequence_mask(lengths, tf.shape(tags)[1], scores.dtype)
    chosen = tf.one_hot(tags, transitions.shape[0]) * live[:, :, None]
    pairs = tf.matmul(chosen[:, :-1], chosen[:, 1:], transpose_a=True)
    return tf.reduce_sum(chosen * scores, [1, 2]) + tf.reduce_sum(pairs * transitions, [1, 2])


def expected_score(
    scores: tf.Tensor,
    transitions: tf.Tensor,
    lengths: tf.Tensor,
    marginals: tf.Tensor,
    legal: np.ndarray,
) -> tf.Tensor:
    """Returns the mean score, `[batch]`, of paths with these `marginals`, `[batch, time, tags]`.

    A tag is taken to move on to those that are `legal` after it, each by its share of their
    marginals. For BIOES tags, the paths so drawn have exactly those marginals.
    """
    legal = tf.constant(legal, scores.dtype)
    live = tf.sequence_mask(lengths, tf.shape(scores)[1])[:, :, None]
    marginals = tf.where(live, tf.cast(marginals, scores.dtype), 0.0)
    leaving, arriving = marginals[:, :-1], marginals[:, 1:]
    leaving /= tf.maximum(tf.matmul(arriving, legal, transpose_b=True), 1e-9)
    pairs = legal * tf.matmul(leaving, arriving, transpose_a=True)
    return tf.reduce_sum(marginals * scores, [1, 2]) + tf.reduce_sum(pairs * transitions, [1, 2])


def addons_log_partition(
    scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor
) -> tf.Tensor:
    """`log_partition` by tensorflow-addons.

    Its `crf_log_likelihood` has a gradient that XLA cannot compile, so its parts are called.
    """
    # The added step keeps the scan from being empty when no row is longer than 1.
    rest = tf.pad(scores[:, 1:], [[0, 0], [0, 1], [0, 0]])
    alphas = addons.load().crf_forward(rest, scores[:, 0], transitions, lengths)
    return tf.where(lengths > 0, tf.reduce_logsumexp(alphas, axis=1), 0.0)


def addons_path_score(
    scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor, tags: tf.Tensor
) -> tf.Tensor:
    """`path_score` by tensorflow-addons."""
    crf = addons.load()
    unary = crf.crf_unary_score(tags, lengths, scores)
    return unary + crf.crf_binary_score(tags, lengths, transitions)


def _forward(steps: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log weight of all beginnings that end in each tag, and each step's shift."""

    def extend(arriving: tf.Tensor, score: tf.Tensor) -> tuple[tf.Tensor, Any]:
        alpha = arriving + score
        shift = tf.reduce_max(alpha, axis=1, keepdims=True)
        alpha -= shift
        return forward_backward.log_matmul(alpha, transitions), (alpha, shift)

    return scan(extend, tf.zeros_like(steps[0]), steps, (FLOATS, FLOATS))


def _backward(steps: tf.Tensor, transitions: tf.Tensor, live: tf.Tensor) -> tf.Tensor:
    """Returns the log weight of all endings that follow each tag, up to a shift a step."""
    entering = tf.transpose(transitions)

    def extend(beta: tf.Tensor, following: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
        score, followed = following
        beta = tf.where(followed, forward_backward.log_matmul(beta + score, entering), 0.0)
        beta -= tf.reduce_max(beta, axis=1, keepdims=True)
        return beta, beta

    following = (_shift_back(steps), _shift_back(live))
    return scan(extend, tf.zeros_like(steps[0]), following, reverse=True)


def _time_major(scores: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    live = tf.range(tf.shape(scores)[1])[:, None, None] < lengths[:, None]
    return tf.transpose(scores, [1, 0, 2]), live


def _shift_back(steps: tf.Tensor) -> tf.Tensor:
    """Puts at each step the value of the next one, and zero at the last."""
    return tf.concat([steps[1:], tf.zeros_like(steps[:1])], axis=0)
