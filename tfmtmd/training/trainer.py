"""What a model is taught in an epoch, and which weights stand for it afterwards."""

import math

import numpy as np

from tfmtmd.model.features import columns_of
from tfmtmd.model.stored import StoredModel
from tfmtmd.training.averaging import Average
from tfmtmd.training.distribute.cluster import Cluster
from tfmtmd.training.folder import Arrays
from tfmtmd.training.history import History
from tfmtmd.training.prepare.batches import Batch, TrainingSet, draw_epoch, hide_inputs
from tfmtmd.training.prepare.plan import Plan
from tfmtmd.training.progress import Reporter
from tfmtmd.training.self_training import first_epoch, self_labelled
from tfmtmd.training.step.train_step import TrainStep

# Reading a loss makes the host wait for the device.
_STEPS_BETWEEN_CHECKS = 32
# A word's spelling is never hidden: it is what is left to go by.
_MAY_BE_UNKNOWN = ("embedding", "bigrams", "lexicon")


class Trainer:
    """Takes a learner through epochs. Each follows from the seed, its number and the weights."""

    def __init__(self, plan: Plan, cluster: Cluster) -> None:
        self._plan, self._cluster = plan, cluster
        self.learner = TrainStep(plan.config, plan.settings, plan.first_weights(), cluster.strategy)
        self.average = Average(plan.settings.average)
        # Gives the frozen weights to every `model`, so that no epoch copies them.
        self._first = self.learner.model.network.to_arrays()

    def latest_weights(self) -> Arrays:
        """Returns the learnt weights as the last step left them."""
        return self.learner.model.network.to_arrays(frozen=False)

    def weights(self) -> Arrays:
        """Returns the learnt weights that are scored and kept: their average, if there is one."""
        return self.average.arrays or self.latest_weights()

    def model(self, weights: Arrays | None = None) -> StoredModel:
        """Returns the whole model with these learnt weights; by default with `weights()`."""
        return StoredModel(self._plan.config, self._first | (weights or self.weights()))

    def learn(self, history: History, reporter: Reporter) -> list[float]:
        """Takes the next epoch's steps, and returns each dataset's mean loss on its own labels.

        Raises:
            FloatingPointError: Training has diverged.
        """
        number = len(history.epochs) + 1
        random = np.random.default_rng([self._plan.settings.seed, number])
        self.learner.seed_dropout(random)
        feeds, batches = self._draw(number, random)

        losses = []
        for done, batch in enumerate(reporter.track(batches), 1):
            feed = feeds[batch.feed]
            lr = feed.lr * history.lr_factor((done - 1) / len(batches))
            losses.append(self.learner.learn(batch, feed.route, lr))
            if done % _STEPS_BETWEEN_CHECKS == 0 and not math.isfinite(losses[-1]):
                break
            if self.average.is_due(done, len(batches)):
                self.learner.settle()
                self.average.add(self.latest_weights(), number, done, len(batches))

        totals, sentences = np.zeros((2, len(feeds)))
        for batch, loss in zip(batches, map(float, losses), strict=True):
            if not math.isfinite(loss):
                raise FloatingPointError(f"The loss on {feeds[batch.feed].name} became {loss}")
            totals[batch.feed] += loss
            sentences[batch.feed] += np.count_nonzero(batch.lengths)
        self.learner.settle()
        if not all(np.isfinite(array).all() for array in self.latest_weights().values()):
            raise FloatingPointError("Some weights became NaN or infinite")
        return (totals / sentences)[: len(self._plan.feeds)].tolist()

    def _draw(
        self, number: int, random: np.random.Generator
    ) -> tuple[list[TrainingSet], list[Batch]]:
        """Returns an epoch's feeds, the datasets' own first, and its batches."""
        plan, settings = self._plan, self._plan.settings
        feeds = list(plan.feeds)
        if number >= first_epoch(settings):
            feeds += self_labelled(plan, self.model(), self._cluster, random)
        batches = draw_epoch(feeds, settings.batch_size, plan.rare * settings.rare_dropout, random)
        if settings.unknown_dropout:
            columns = columns_of(plan.config)
            inputs = [columns[name] for name in _MAY_BE_UNKNOWN if name in columns]
            for batch in batches:
                hide_inputs(batch.ids, inputs, settings.unknown_dropout, random)
        return feeds, batches
