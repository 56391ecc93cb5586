"""What a model is taught in an epoch, and which weights stand for it afterwards."""

import gc
import math
from collections.abc import Mapping

import numpy as np

from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training.distribute.cluster import Cluster
from tfmtmd.training.folder import Arrays
from tfmtmd.training.history import History
from tfmtmd.training.prepare.batches import Batch, TrainingSet, draw_epoch, hide_inputs
from tfmtmd.training.prepare.plan import Plan
from tfmtmd.training.progress import Reporter
from tfmtmd.training.step.train_step import TrainStep
from tfmtmd.training.teaching.self_training import SelfTraining

# Reading a loss makes the host wait for the device.
_STEPS_BETWEEN_CHECKS = 32
_LOOKS_PER_EPOCH = 8


class Average:
    """A moving average of the weights, which scores higher and steadier than any one step's.

    The weights of `t` epochs ago count `exp(-t / span)`.

    It looks at them a few times an epoch: neighbouring steps differ too little to be worth a pass
    over every table.

    Attributes:
        arrays: The average so far, by name; empty if `span` is 0.
    """

    def __init__(self, span: float) -> None:
        self._span = span
        self.arrays: dict[str, np.ndarray] = {}

    def is_due(self, done: int, steps: int) -> bool:
        """Tells whether to `add` once `done` of an epoch's `steps` are. The last step always is."""
        return self._span > 0 and done * _LOOKS_PER_EPOCH % steps < _LOOKS_PER_EPOCH

    def add(self, weights: Mapping[str, np.ndarray], epoch: int, done: int, steps: int) -> None:
        """Takes in the weights after `done` of the `steps` of the epoch with this number."""
        looks = min(_LOOKS_PER_EPOCH, steps)
        age = epoch - 1 + done * looks // steps / looks
        # Dividing by the total of all shares so far gives the random start none.
        share = math.expm1(-1 / looks / self._span) / math.expm1(-age / self._span)
        old = self.arrays or weights
        self.arrays = {name: old[name] + share * (new - old[name]) for name, new in weights.items()}


class Trainer:
    """Takes a model through epochs. Each follows from the seed, its number and the weights."""

    def __init__(self, plan: Plan, cluster: Cluster) -> None:
        self._plan, self._cluster = plan, cluster
        self._settings = settings = plan.settings.optimization
        self.step = TrainStep(
            plan.config, settings, plan.settings.hardware, plan.first_weights(), cluster.strategy
        )
        self.average, self.self_training = Average(settings.average), SelfTraining(plan)
        # Gives the frozen weights to every `model`, so that no epoch copies them.
        self._frozen = self.step.frozen_weights()

    def weights(self) -> Arrays:
        """Returns the learnt weights that are scored and kept: their average, if there is one."""
        return self.average.arrays or self.step.weights()

    def model(self, weights: Arrays | None = None) -> StoredModel:
        """Returns the whole model with these learnt weights; by default with `weights()`."""
        return StoredModel(self._plan.config, self._frozen | (weights or self.weights()))

    def predictor(self, weights: Arrays | None = None) -> Predictor:
        """Returns that model ready for text, as `Tagger` would load it unless told float32."""
        if self._plan.config.encoder.pretrained:
            gc.collect()  # The last one's Keras model, which has cycles, holds a copy of it.
        is_exact = self._plan.settings.hardware.precision == "float32"
        return Predictor(self.model(weights), precision="float32" if is_exact else "auto")

    def learn(self, history: History, reporter: Reporter) -> list[float]:
        """Takes the next epoch's steps, and returns each dataset's mean loss on its own labels.

        Raises:
            FloatingPointError: Training has diverged.
        """
        number = len(history.epochs) + 1
        random = np.random.default_rng([self._settings.seed, number])
        self.step.seed_dropout(random)
        sets, batches = self._draw(number, random)

        losses = []
        for done, batch in enumerate(reporter.track(batches), 1):
            drawn = sets[batch.source]
            lr = drawn.lr * history.lr_factor((done - 1) / len(batches))
            losses.append(self.step(batch, drawn.route, lr))
            if done % _STEPS_BETWEEN_CHECKS == 0 and not math.isfinite(losses[-1]):
                break
            if self.average.is_due(done, len(batches)):
                self.step.settle()
                self.average.add(self.step.weights(), number, done, len(batches))

        totals, sentences = np.zeros((2, len(sets)))
        for batch, loss in zip(batches, map(float, losses), strict=True):
            if not math.isfinite(loss):
                raise FloatingPointError(f"The loss on {sets[batch.source].name} became {loss}")
            totals[batch.source] += loss
            sentences[batch.source] += np.count_nonzero(batch.lengths)
        self.step.settle()
        if not all(np.isfinite(array).all() for array in self.step.weights().values()):
            raise FloatingPointError("Some weights became NaN or infinite")
        return (totals / sentences)[: len(self._plan.training_sets)].tolist()

    def _draw(
        self, number: int, random: np.random.Generator
    ) -> tuple[list[TrainingSet], list[Batch]]:
        """Returns an epoch's training sets, the datasets' own first, and its batches."""
        plan, settings, config = self._plan, self._settings, self._plan.config
        sets, rare = [*plan.training_sets, *plan.taught_sets], plan.inputs[0].rare
        if number >= self.self_training.first_epoch:
            sets += self.self_training.draw(self.model(), self._cluster, random)
        rates = None if rare is None else rare * settings.rare_dropout
        batches = []
        for _ in range(settings.passes):
            batches += draw_epoch(sets, settings.batch_size, rates, random, config.encoder.steps)
        if settings.unknown_dropout:
            inputs = [config.columns[each.name] for each in config.inputs if each.may_be_unknown]
            for batch in batches:
                hide_inputs(batch.ids, inputs, settings.unknown_dropout, random)
        return sets, batches
