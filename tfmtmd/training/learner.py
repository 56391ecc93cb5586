"""A model with its optimizer: one step of training, and the state that a checkpoint keeps."""

import functools
from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.model.config import ModelConfig, Route
from tfmtmd.model.model import Model
from tfmtmd.training.batches import Batch
from tfmtmd.training.settings import Settings

_OPTIMIZERS = {"adam": keras.optimizers.Adam, "sgd": keras.optimizers.SGD}
_MATRIX, _VECTOR = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
_IDS = tf.TensorSpec([None, None, None], tf.int32)
_STEP_INPUTS = [_IDS, _MATRIX, _VECTOR, tf.TensorSpec([], tf.int32), tf.TensorSpec([])]


class Learner:
    """Starts a model, and trains it a batch at a time.

    Args:
        config: The model's shape.
        settings: The resolved settings.
        given: First values of some weights, by name. The others follow from the seed.
    """

    def __init__(
        self, config: ModelConfig, settings: Settings, given: Mapping[str, np.ndarray]
    ) -> None:
        self._settings = settings
        keras.utils.set_random_seed(settings.seed)
        self.model = Model(config, settings.crf)
        weights = self.model.network.trainable_weights
        if settings.init == "uniform":
            random = np.random.default_rng(settings.seed)
            for weight in weights:
                weight.assign(random.uniform(-1, 1, weight.shape))
        self.model.network.assign_some(given)
        self._optimizer = _OPTIMIZERS[settings.optimizer](name="optimizer")
        self._optimizer.build(weights)
        # The domain and the rate are inputs, so the datasets of one CRF share its compiled steps.
        self._steps: dict[str, Callable[..., tf.Tensor]] = {
            head: tf.function(
                functools.partial(self._step, head),
                input_signature=_STEP_INPUTS,
                autograph=False,
            )
            for head in config.heads
        }

    def learn(self, batch: Batch, route: Route, lr: float) -> float:
        """Takes one step, and returns the batch's summed negative log-likelihood before it."""
        step = self._steps[route.head]
        return float(
            step(batch.ids, batch.tags, batch.lengths, np.int32(route.domain), np.float32(lr))
        )

    def seed_dropout(self, random: np.random.Generator) -> None:
        """Restarts the dropout masks, so that they are no part of a checkpoint."""
        network = self.model.network
        for layer in (network.embedding_dropout, network.state_dropout):
            for state in layer.variables:
                state.assign([random.integers(2**31), 0])

    def optimizer_arrays(self) -> dict[str, np.ndarray]:
        return {variable.path: variable.numpy() for variable in self._optimizer.variables}

    def assign_optimizer_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for variable in self._optimizer.variables:
            variable.assign(arrays[variable.path])

    def _step(
        self,
        head: str,
        ids: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        domain: tf.Tensor,
        lr: tf.Tensor,
    ) -> tf.Tensor:
        """Looks up and draws outside the compiled part: on a CPU, XLA is slow at both."""
        network, settings = self.model.network, self._settings
        with tf.GradientTape() as tape:
            embedded = network.embed(ids, training=True)
        ones = tf.ones([tf.shape(ids)[0], tf.shape(ids)[1], 2 * settings.hidden_dim])
        noise = network.state_dropout(ones, training=True)

        differentiate = tf.function(
            self._differentiate, autograph=False, jit_compile=settings.xla == "on"
        )
        total, (d_embedded, *gradients) = differentiate(
            head, embedded, noise, tags, lengths, domain
        )
        tables = network.input_weights()
        gradients += map(tf.convert_to_tensor, tape.gradient(embedded, tables, d_embedded))

        if settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, settings.clip_norm)
        self._optimizer.learning_rate.assign(lr)
        self._optimizer.apply(gradients, [*network.weights_above_inputs(head), *tables])
        return total

    def _differentiate(
        self,
        head: str,
        embedded: tf.Tensor,
        noise: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        domain: tf.Tensor,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Returns the summed loss, and the gradients of `embedded` and of the weights above it."""
        network = self.model.network
        with tf.GradientTape() as tape:
            tape.watch(embedded)
            states = network.encode(embedded, lengths, training=True) * noise
            scores = network.scores(states, domain, head)
            total = -tf.reduce_sum(network.crf(head).log_likelihood(scores, tags, lengths))
            # A fixed divisor makes a sentence count the same in a full batch and a short one.
            loss = total / self._settings.batch_size
        gradients = tape.gradient(loss, [embedded, *network.weights_above_inputs(head)])
        return total, [tf.convert_to_tensor(gradient) for gradient in gradients]
