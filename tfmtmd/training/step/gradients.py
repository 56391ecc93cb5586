"""A batch's loss and its gradients, by either engine."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfmtmd.layers import CRF
from tfmtmd.network.network import Network
from tfmtmd.training.settings import Settings
from tfmtmd.training.step import kernel_ops

Result = tuple[tf.Tensor, dict[str, Any]]
"""The summed negative log-likelihood, and by path its gradient for each weight in use."""


def by_kernels(
    network: Network,
    settings: Settings,
    head: str,
    ids: tf.Tensor,
    tags: tf.Tensor,
    lengths: tf.Tensor,
    domain: tf.Tensor,
    recurrent_scale: tf.Tensor | None,
) -> Result:
    """Takes the padding out first, so that none of the work is spent on it."""
    crf = network.crf(head)
    live = tf.where(tf.sequence_mask(lengths, tf.shape(ids)[1]))
    with tf.GradientTape() as tape:
        embedded = network.embed(tf.gather_nd(ids, live), training=True)
        states = kernel_ops.encode(network, embedded, lengths, recurrent_scale)
        scores = network.scores(network.state_dropout(states, training=True), domain, head)
    if settings.crf == "native":
        total, (d_scores, *d_chain) = kernel_ops.loss(
            crf, scores, tf.gather_nd(tags, live), lengths
        )
    else:
        total, (d_scores, *d_chain) = _padded_loss(crf, settings, scores, live, tags, lengths)
    gradients = _by_path(kernel_ops.chain_weights(crf), d_chain)
    below = [weight for weight in network.weights_in_use(head) if weight.path not in gradients]
    return total, gradients | _by_path(below, tape.gradient(scores, below, d_scores))


def by_graph(
    network: Network,
    settings: Settings,
    head: str,
    ids: tf.Tensor,
    tags: tf.Tensor,
    lengths: tf.Tensor,
    domain: tf.Tensor,
    recurrent_scale: tf.Tensor | None,
    scale: tf.Variable | None = None,
) -> Result:
    """Looks up and draws outside the part that `--xla=on` compiles: on a CPU, XLA is slow at both.

    The gradients, but not the loss, are multiplied by any `scale`.
    """
    with tf.GradientTape() as tape:
        embedded = network.embed(ids, training=True)
    ones = tf.ones([tf.shape(ids)[0], tf.shape(ids)[1], 2 * settings.hidden_dim])
    noise = network.state_dropout(ones, training=True)

    def loss(
        embedded: tf.Tensor,
        noise: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        domain: tf.Tensor,
    ) -> tf.Tensor:
        states = network.encode(embedded, lengths, True, recurrent_scale) * noise
        scores = network.scores(states, domain, head)
        return -tf.reduce_sum(network.crf(head).log_likelihood(scores, tags, lengths))

    differentiate = _with_gradients(loss, network.weights_above_inputs(head), settings, scale)
    total, (d_embedded, *gradients) = differentiate(embedded, noise, tags, lengths, domain)
    gradients += tape.gradient(embedded, network.input_weights(), d_embedded)
    return total, _by_path(network.weights_in_use(head), gradients)


def _padded_loss(
    crf: CRF,
    settings: Settings,
    scores: tf.Tensor,
    live: tf.Tensor,
    tags: tf.Tensor,
    lengths: tf.Tensor,
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Does what `kernel_ops.loss` does, by the layer, for the `live` places of a batch."""
    if settings.xla == "on":
        tags, lengths = _to_few_shapes(tags, lengths, settings.batch_size)
    shape = tf.concat([tf.shape(tags, tf.int64)[:2], [crf.num_tags]], 0)
    scores = tf.scatter_nd(live, scores, shape)

    def loss(scores: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return -tf.reduce_sum(crf.log_likelihood(scores, tags, lengths))

    differentiate = _with_gradients(loss, kernel_ops.chain_weights(crf), settings)
    total, (d_scores, *d_chain) = differentiate(scores, tags, lengths)
    return total, [tf.gather_nd(d_scores, live), *d_chain]


def _to_few_shapes(tags: tf.Tensor, lengths: tf.Tensor, batch_size: int) -> list[tf.Tensor]:
    """Pads to 64, 128, 256... columns. A CRF loses less on padding than on compiling again."""
    rows, time = tf.unstack(tf.shape(tags)[:2])
    sizes = tf.constant([64 << power for power in range(8)])
    columns = sizes[tf.searchsorted(sizes, [time])[0]]
    more_rows = tf.maximum(tf.minimum(batch_size * 96 // columns, batch_size) - rows, 0)
    padding = [[0, more_rows], [0, columns - time], [0, 0]][: tags.shape.rank]
    return [tf.pad(tags, padding), tf.pad(lengths, [[0, more_rows]])]


def _with_gradients(
    loss: Callable[..., tf.Tensor],
    weights: Sequence[keras.Variable],
    settings: Settings,
    scale: tf.Variable | None = None,
) -> Callable[..., Any]:
    """Makes `loss` also return the gradients of its first argument and of `weights`."""

    def differentiate(first: tf.Tensor, *others: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            tape.watch(first)
            total = loss(first, *others)
        upstream = None if scale is None else tf.convert_to_tensor(scale)
        gradients = tape.gradient(total, [first, *weights], upstream)
        return total, list(map(tf.convert_to_tensor, gradients))

    return tf.function(differentiate, autograph=False, jit_compile=settings.xla == "on")


def _by_path(weights: Sequence[keras.Variable], gradients: Sequence[Any]) -> dict[str, Any]:
    return {weight.path: gradient for weight, gradient in zip(weights, gradients, strict=True)}
