"""A batch's loss and its gradients, by either engine."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.kernels.crf import Chain
from tfmtmd.layers import CRF
from tfmtmd.layers.ops import numpy_op
from tfmtmd.network.model import TaggerModel
from tfmtmd.training.settings import HardwareSettings
from tfmtmd.training.targets import Target

Result = tuple[tf.Tensor, dict[str, Any]]
"""The summed loss, and its gradient for each weight in use, by the weight's stored name."""

_CHAIN = ("transitions", "starts", "ends")


class Engine(NamedTuple):
    """Differentiates the batches that train one CRF towards one kind of target.

    Attributes:
        batch_size: The most rows that a batch has.
        scale: Multiplies the gradients of `by_graph`, but not its loss.
    """

    model: TaggerModel
    head: str
    target: type[Target]
    hardware: HardwareSettings
    batch_size: int
    scale: tf.Variable | None = None

    def __call__(
        self, ids: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor, domain: tf.Tensor
    ) -> Result:
        run = self.by_kernels if self.hardware.engine == "kernels" else self.by_graph
        return run(ids, labels, lengths, domain)

    def by_graph(
        self, ids: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor, domain: tf.Tensor
    ) -> Result:
        """Looks up and draws outside the part that `--xla=on` compiles: XLA is slow at both."""
        model, encoder = self.model, self.model.encoder
        noise = encoder.draw_noise()
        with tf.GradientTape() as tape:
            vectors = encoder.embed(ids, training=True)
        ones = tf.ones([tf.shape(ids)[0], tf.shape(ids)[1], model.config.encoder.size])
        kept = encoder.state_dropout(ones, training=True)

        def loss(
            vectors: tf.Tensor,
            kept: tf.Tensor,
            labels: tf.Tensor,
            lengths: tf.Tensor,
            domain: tf.Tensor,
        ) -> tf.Tensor:
            mask = tf.sequence_mask(lengths, tf.shape(vectors)[1])
            states = tf.cast(encoder.encode(vectors, mask, True, **noise), tf.float32) * kept
            total = self._loss(model.scores(states, domain, self.head), labels, lengths)
            # The total is divided by the batch size later, and summed over the replicas.
            share = self.batch_size / tf.distribute.get_strategy().num_replicas_in_sync
            return total + share * sum(tf.cast(each, tf.float32) for each in encoder.losses)

        weights, inputs = self._weights(), encoder.input_weights()
        below = {name: weights.pop(name) for name in inputs if name in weights}
        differentiate = self._with_gradients(loss, weights)
        total, d_vectors, gradients = differentiate(vectors, kept, labels, lengths, domain)
        return total, _in_order(weights, gradients) | tape.gradient(vectors, below, d_vectors)

    def by_kernels(
        self, ids: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor, domain: tf.Tensor
    ) -> Result:
        """Takes the padding out first, so that none of the work is spent on it."""
        model, encoder, weights = self.model, self.model.encoder, self._weights()
        noise = encoder.draw_noise()
        live = tf.where(tf.sequence_mask(lengths, tf.shape(ids)[1]))
        with tf.GradientTape() as tape:
            vectors = encoder.embed(tf.gather_nd(ids, live), training=True)
            states = encoder.encode_packed(vectors, lengths, **noise)
            scores = model.scores(encoder.state_dropout(states, training=True), domain, self.head)
        chain = {name: weights.pop(name) for name in (f"crf_{self.head}/{k}" for k in _CHAIN)}
        in_addons = self.hardware.crf == "addons" and self.target.has_addons
        in_kernel = self.target.kernel and not in_addons
        run = self._kernel_loss if in_kernel else self._padded_loss
        total, d_scores, d_chain = run(chain, scores, live, labels, lengths)
        return total, _in_order(chain, d_chain) | tape.gradient(scores, weights, d_scores)

    def _kernel_loss(
        self,
        chain: Mapping[str, keras.Variable],
        scores: tf.Tensor,
        live: tf.Tensor,
        labels: tf.Tensor,
        lengths: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """Returns the loss at the `live` places, and its gradients for `scores` and `chain`."""
        crf, kernel = self._crf, self.target.kernel
        legal = crf.legal_transitions, crf.legal_starts, crf.legal_ends
        weights = list(map(tf.convert_to_tensor, chain.values()))

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            assert kernel
            return kernel(Chain(*legal, *arrays[3:]), *arrays[:3])

        specs = [tf.TensorSpec([]), *map(tf.TensorSpec.from_tensor, (scores, *weights))]
        arguments = [scores, tf.gather_nd(labels, live), lengths, *weights]
        total, d_scores, *d_chain = map(tf.negative, numpy_op(run, arguments, *specs))
        return total, d_scores, d_chain

    def _padded_loss(
        self,
        chain: Mapping[str, keras.Variable],
        scores: tf.Tensor,
        live: tf.Tensor,
        labels: tf.Tensor,
        lengths: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """Does the same by the layer."""
        if self.hardware.xla == "on":
            labels, lengths = _to_few_shapes(labels, lengths, self.batch_size)
        shape = tf.concat([tf.shape(labels, tf.int64)[:2], [self._crf.num_tags]], 0)
        differentiate = self._with_gradients(self._loss, chain)
        total, d_scores, d_chain = differentiate(
            tf.scatter_nd(live, scores, shape), labels, lengths
        )
        return total, tf.gather_nd(d_scores, live), d_chain

    @property
    def _crf(self) -> CRF:
        return self.model.crf(self.head)

    def _weights(self) -> dict[str, keras.Variable]:
        return {name: w for name, w in self.model.named_weights(self.head).items() if w.trainable}

    def _loss(self, scores: tf.Tensor, labels: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return -tf.reduce_sum(self.target.log_likelihood(self._crf, scores, labels, lengths))

    def _with_gradients(
        self, loss: Callable[..., tf.Tensor], weights: Mapping[str, keras.Variable]
    ) -> Callable[..., Any]:
        """Makes `loss` also return the gradients of its first argument and of `weights`."""

        def differentiate(first: tf.Tensor, *others: tf.Tensor) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(first)
                total = loss(first, *others)
            upstream = None if self.scale is None else tf.convert_to_tensor(self.scale)
            # A target need not read every weight.
            sources = [first, *(weight.value for weight in weights.values())]
            gradients = tape.gradient(total, sources, upstream, unconnected_gradients="zero")
            d_first, *d_weights = map(tf.convert_to_tensor, gradients)
            return total, d_first, d_weights

        compiled = self.hardware.xla == "on" and self.model.encoder.compiled_by_xla
        return tf.function(differentiate, autograph=False, jit_compile=compiled)


def _in_order(weights: Mapping[str, Any], gradients: list[tf.Tensor]) -> dict[str, tf.Tensor]:
    return dict(zip(weights, gradients, strict=True))


def _to_few_shapes(labels: tf.Tensor, lengths: tf.Tensor, batch_size: int) -> list[tf.Tensor]:
    """Pads to 64, 128, 256... columns. A CRF loses less on padding than on compiling again."""
    rows, time = tf.unstack(tf.shape(labels)[:2])
    sizes = tf.constant([64 << power for power in range(8)])
    columns = sizes[tf.searchsorted(sizes, [time])[0]]
    more_rows = tf.maximum(tf.minimum(batch_size * 96 // columns, batch_size) - rows, 0)
    padding = [[0, more_rows], [0, columns - time], *[[0, 0]] * (labels.shape.rank - 2)]
    return [tf.pad(labels, padding), tf.pad(lengths, [[0, more_rows]])]
