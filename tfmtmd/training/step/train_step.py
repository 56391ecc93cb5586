"""A model with its optimizer: one step of training, and the state that a checkpoint keeps."""

import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfmtmd.model.config import ModelConfig, Route
from tfmtmd.model.inputs.base import Arrays
from tfmtmd.network.inputs.vectors import VectorsLayer
from tfmtmd.network.model import TaggerModel, seeded
from tfmtmd.training.distribute.replicas import Replicas, Step
from tfmtmd.training.prepare.batches import Batch
from tfmtmd.training.settings import HardwareSettings, OptimizationSettings
from tfmtmd.training.step.gradients import Engine, Result
from tfmtmd.training.step.loss_scale import LossScale
from tfmtmd.training.step.optimizers import OPTIMIZERS, Adam, RowAdam, summed_by_row
from tfmtmd.training.targets import Target

LARGE_TABLE = 1_000_000
"""Up to this many numbers, a pass over a whole table costs little beside the rest of a step."""


class TrainStep:
    """Starts a model, and trains it a batch at a time.

    Args:
        config: The model's shape.
        optimization: Resolved.
        hardware: Likewise.
        given: First values of some weights, by name. The others follow from the seed.
        strategy: The devices that share each batch; by default one.
    """

    def __init__(
        self,
        config: ModelConfig,
        optimization: OptimizationSettings,
        hardware: HardwareSettings,
        given: Arrays,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self._optimization, self._hardware = optimization, hardware
        whole = hardware.xla == "whole"
        self._replicas = Replicas(strategy or tf.distribute.get_strategy(), compiled=whole)
        with seeded(optimization.seed), self._replicas.scope():
            self.model = TaggerModel(config, hardware.crf, hardware.precision)
            self._weights = {n: w for n, w in self.model.named_weights().items() if w.trainable}
            self._changing = self._weights | self.model.encoder.state_weights()
            self._optimizer = optimizer = OPTIMIZERS[optimization.optimizer](self._weights)
            if optimization.encoder_lr and optimization.lr:
                factor = optimization.encoder_lr / optimization.lr
                own, unscaled = self.model.encoder.own_weights(), self.model.encoder.unscaled
                optimizer.factors = {n: factor for n, w in own.items() if w.name not in unscaled}
            self._compiles_update = hardware.xla == "on" and self.model.encoder.skips_padding
            self.model.encoder.compiled_by_xla = hardware.xla != "off" and not self._compiles_update
            self._loss_scale = LossScale() if hardware.precision == "mixed_float16" else None
            # The number of rows in use is no static shape, so a compiled step updates them all.
            self._large_tables = {
                name: (layer, RowAdam(optimizer, name))
                for layer in self.model.encoder.input_layers
                if type(optimizer) is Adam and isinstance(layer, VectorsLayer) and not whole
                if math.prod(self._weights[name := f"{layer.name}/embeddings"].shape) > LARGE_TABLE
            }
        if optimization.init == "uniform":
            chance = np.random.default_rng(optimization.seed)
            for weight in self._weights.values():
                weight.assign(chance.uniform(-1, 1, weight.shape))
        self.model.assign(given)
        self._functions: dict[tuple[str, type[Target]], Step] = {}

    def __call__(self, batch: Batch, route: Route, lr: float) -> tf.Tensor:
        """Takes one step, and returns the batch's summed loss before it."""
        dealt = map(self._replicas.deal, (batch.ids, batch.target.labels, batch.lengths))
        step = self.function(route.head, batch.target)
        return step(*dealt, np.int32(route.domain), np.float32(lr))

    def function(self, head: str, target: Target) -> Step:
        """Returns the graph that trains a CRF towards targets of this kind.

        It takes the ids, labels and lengths of all replicas, then the domain and the rate. As those
        two are inputs, the datasets of one CRF share its compiled steps.
        """
        if (key := (head, type(target))) not in self._functions:
            scale = self._loss_scale and self._loss_scale.factor
            engine = Engine(self.model, *key, self._hardware, self._optimization.batch_size, scale)
            ids, lengths, domain = (tf.TensorSpec([None] * rank, tf.int32) for rank in (4, 2, 0))
            labels = tf.TensorSpec([None] * (target.labels.ndim + 1), target.labels.dtype)
            signature = ids, labels, lengths, domain, tf.TensorSpec([])
            step = functools.partial(self._step, engine)
            self._functions[key] = self._replicas.function(step, signature)
        return self._functions[key]

    def settle(self) -> None:
        """Brings every weight and the optimizer up to date. Must precede any use but a step."""
        for _, table in self._large_tables.values():
            table.catch_up()
        if self._loss_scale:
            self._loss_scale.report()

    def seed_dropout(self, chance: np.random.Generator) -> None:
        """Restarts the dropout masks, so that they are no part of a checkpoint."""
        weights = set(map(id, self.model.weights))
        for state in (each for each in self.model.variables if id(each) not in weights):
            seed = chance.integers(2**31)
            for replica, copy in self._replicas.copies(state):
                copy.assign([seed + replica, 0])

    def weights(self) -> dict[str, np.ndarray]:
        """Returns a copy of the weights that training changes."""
        return {name: weight.numpy() for name, weight in self._changing.items()}

    def frozen_weights(self) -> dict[str, np.ndarray]:
        """Returns a copy of the others."""
        named = self.model.named_weights().items()
        return {name: weight.numpy() for name, weight in named if name not in self._changing}

    def assign_weights(self, arrays: Arrays) -> None:
        """Undoes `weights`, and fails unless every one is there and of its shape."""
        self.model.assign({name: arrays[name] for name in self._changing})

    def optimizer_state(self) -> dict[str, np.ndarray]:
        """Copies nothing: a variable whose memory an array holds moves before it next changes."""
        state = self._optimizer.state | (self._loss_scale.state if self._loss_scale else {})
        return {name: np.asarray(variable.read_value()) for name, variable in state.items()}

    def assign_optimizer_state(self, arrays: Arrays) -> None:
        for name, variable in self._optimizer.state.items():
            variable.assign(arrays[name])
        for name, variable in self._loss_scale.state.items() if self._loss_scale else ():
            if name in arrays:  # A run that began in another precision has no scale.
                variable.assign(arrays[name])

    def _step(
        self,
        engine: Engine,
        ids: tf.Tensor,
        labels: tf.Tensor,
        lengths: tf.Tensor,
        domain: tf.Tensor,
        lr: tf.Tensor,
    ) -> tf.Tensor:
        """Runs on each replica. Each gets the whole batch, as it updates every row read in it."""
        replicas = self._replicas
        for layer, table in self._large_tables.values():
            table.catch_up(layer.learnt_rows(ids[..., self.model.config.columns[layer.name]]))

        def differentiate(*batch: tf.Tensor) -> Result:
            """Only the gradients of large tables stay sparse."""
            total, gradients = engine(*batch)
            return total, {
                name: gradient if name in self._large_tables else tf.convert_to_tensor(gradient)
                for name, gradient in gradients.items()
            }

        own = map(replicas.own, (ids, labels, lengths))
        total, gradients = replicas.total(replicas.stage(differentiate)(*own, domain))
        update: Step = functools.partial(self._update, lr=lr)
        if self._compiles_update:  # Clipping, decay and Adam become one pass over the weights.
            update = tf.function(update, autograph=False, jit_compile=True)
        if self._loss_scale:
            update = functools.partial(self._loss_scale.apply, update)
        replicas.stage(update)(gradients)
        return total

    def _update(self, gradients: dict[str, Any], lr: tf.Tensor) -> None:
        sparse = [summed_by_row(gradients.pop(name)) for name in self._large_tables]
        dense = {name: gradients[name] for name in self._weights if name in gradients}
        # A fixed divisor makes a sentence count the same in a full batch and a short one.
        divisor = tf.constant(self._optimization.batch_size, tf.float32)
        if most := self._optimization.clip_norm:
            divisor = tf.maximum(divisor, tf.linalg.global_norm([*dense.values(), *sparse]) / most)
        self._optimizer.apply({name: each * (1 / divisor) for name, each in dense.items()}, lr)
        for (_, table), gradient in zip(self._large_tables.values(), sparse, strict=True):
            table.update(tf.IndexedSlices(gradient.values / divisor, gradient.indices), lr)
