"""A model with its optimizer: one step of training, and the state that a checkpoint keeps."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.model.config import ModelConfig, Route
from tfmtmd.network.inputs.vectors import UnitVectors
from tfmtmd.network.model import Model
from tfmtmd.training.distribute.replicas import Replicas
from tfmtmd.training.prepare.batches import Batch
from tfmtmd.training.settings import Settings
from tfmtmd.training.step.gradients import Result, by_graph, by_kernels
from tfmtmd.training.step.loss_scale import LossScale
from tfmtmd.training.step.optimizers import OPTIMIZERS, RowAdam, apply_locally, summed_by_row

# Up to this many numbers, a pass over a whole table costs little beside the rest of a step.
_LARGE_TABLE = 1_000_000
# The ids, tags and lengths of all replicas, then the domain and the rate.
_STEP_INPUTS = [
    *(tf.TensorSpec([None] * rank, tf.int32) for rank in (4, 3, 2, 0)),
    tf.TensorSpec([]),
]
# Partial labels have booleans for tags.
_PARTIAL_STEP_INPUTS = [_STEP_INPUTS[0], tf.TensorSpec([None] * 4, tf.bool), *_STEP_INPUTS[2:]]


class TrainStep:
    """Starts a model, and trains it a batch at a time.

    Args:
        config: The model's shape.
        settings: The resolved settings.
        given: First values of some weights, by name. The others follow from the seed.
        strategy: The devices that share each batch; by default one.
    """

    def __init__(
        self,
        config: ModelConfig,
        settings: Settings,
        given: Mapping[str, np.ndarray],
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self._settings = settings
        whole = settings.xla == "whole"
        self._replicas = Replicas(strategy or tf.distribute.get_strategy(), compiled=whole)
        keras.utils.set_random_seed(settings.seed)
        with self._replicas.scope():
            self.model = Model(config, settings.crf, settings.precision)
            weights = self.model.network.trainable_weights
            self._optimizer = OPTIMIZERS[settings.optimizer](name="optimizer")
            self._optimizer.build(weights)
            self._recurrent_dropout = keras.layers.Dropout(settings.recurrent_dropout)
            self._loss_scale = LossScale() if settings.precision == "mixed_float16" else None
            # The number of rows in use is no static shape, so a compiled step updates them all.
            self._large_tables = [
                (layer, RowAdam(self._optimizer, layer.embeddings))
                for layer in self.model.network.inputs
                if settings.optimizer == "adam" and isinstance(layer, UnitVectors) and not whole
                if math.prod(layer.embeddings.shape) > _LARGE_TABLE
            ]
        if settings.init == "uniform":
            random = np.random.default_rng(settings.seed)
            for weight in weights:
                weight.assign(random.uniform(-1, 1, weight.shape))
        self.model.network.assign_some(given)
        # The domain and the rate are inputs, so the datasets of one CRF share its compiled steps.
        # Each is traced when it is first taken.
        self._steps, self._partial_steps = (
            {
                head: self._replicas.function(functools.partial(self._step, head), inputs)
                for head in config.heads
            }
            for inputs in (_STEP_INPUTS, _PARTIAL_STEP_INPUTS)
        )

    def learn(self, batch: Batch, route: Route, lr: float) -> tf.Tensor:
        """Takes one step, and returns the batch's summed negative log-likelihood before it."""
        dealt = map(self._replicas.deal, (batch.ids, batch.tags, batch.lengths))
        steps = self._partial_steps if batch.tags.dtype == bool else self._steps
        return steps[route.head](*dealt, np.int32(route.domain), np.float32(lr))

    def settle(self) -> None:
        """Brings every weight and the optimizer up to date. Must precede any use but `learn`."""
        for _, table in self._large_tables:
            table.catch_up()
        if self._loss_scale:
            self._loss_scale.report()

    def seed_dropout(self, random: np.random.Generator) -> None:
        """Restarts the dropout masks, so that they are no part of a checkpoint."""
        network = self.model.network
        for layer in (network.embedding_dropout, network.state_dropout, self._recurrent_dropout):
            for state in layer.variables:
                seed = random.integers(2**31)
                for replica, copy in self._replicas.copies(state):
                    copy.assign([seed + replica, 0])

    def optimizer_arrays(self) -> dict[str, np.ndarray]:
        arrays = {variable.path: variable.numpy() for variable in self._optimizer.variables}
        return arrays | (self._loss_scale.to_arrays() if self._loss_scale else {})

    def assign_optimizer_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for variable in self._optimizer.variables:
            variable.assign(arrays[variable.path])
        if self._loss_scale:
            self._loss_scale.assign_arrays(arrays)

    def _step(
        self,
        head: str,
        ids: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        domain: tf.Tensor,
        lr: tf.Tensor,
    ) -> tf.Tensor:
        """Runs on each replica. Each gets the whole batch, as it updates every row read in it."""
        network, replicas = self.model.network, self._replicas
        for layer, table in self._large_tables:
            table.catch_up(layer.learnt_rows(ids[..., network.columns[layer.name]]))
        differentiate = replicas.stage(functools.partial(self._differentiate, head))
        own = map(replicas.own, (ids, tags, lengths))
        total, gradients = replicas.total(differentiate(*own, domain))
        update = functools.partial(self._update, network.weights_in_use(head), lr=lr)
        if self._loss_scale:
            update = functools.partial(self._loss_scale.apply, update)
        replicas.stage(update)(gradients)
        return total

    def _differentiate(
        self, head: str, ids: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor, domain: tf.Tensor
    ) -> Result:
        """Only the gradients of large tables stay sparse."""
        network, settings = self.model.network, self._settings
        graph = functools.partial(by_graph, scale=self._loss_scale and self._loss_scale.factor)
        differentiate = by_kernels if settings.engine == "kernels" else graph
        noise = None
        if settings.recurrent_dropout:
            ones = tf.ones([2, settings.hidden_dim, 4 * settings.hidden_dim])
            noise = self._recurrent_dropout(ones, training=True)
        total, gradients = differentiate(network, settings, head, ids, tags, lengths, domain, noise)
        sparse = {layer.embeddings.path for layer, _ in self._large_tables}
        return total, {
            path: gradient if path in sparse else tf.convert_to_tensor(gradient)
            for path, gradient in gradients.items()
        }

    def _update(
        self, weights: list[keras.Variable], by_path: dict[str, Any], lr: tf.Tensor
    ) -> None:
        sparse = [
            summed_by_row(by_path.pop(layer.embeddings.path)) for layer, _ in self._large_tables
        ]
        others = [weight for weight in weights if weight.path in by_path]
        dense = [by_path[weight.path] for weight in others]
        # A fixed divisor makes a sentence count the same in a full batch and a short one.
        divisor = tf.constant(self._settings.batch_size, tf.float32)
        if most := self._settings.clip_norm:
            divisor = tf.maximum(divisor, tf.linalg.global_norm(dense + sparse) / most)

        self._optimizer.learning_rate.assign(lr)
        apply_locally(self._optimizer, [gradient * (1 / divisor) for gradient in dense], others)
        for (_, table), gradient in zip(self._large_tables, sparse, strict=True):
            table.update(tf.IndexedSlices(gradient.values / divisor, gradient.indices))
