"""The training loop."""

import contextlib
import dataclasses
import logging
import os
import statistics
import time
from typing import Any

from tfmtmd.corpus.dataset import MEAN
from tfmtmd.errors import UserError
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training.continuing.lineage import write_lineage
from tfmtmd.training.dev_evaluator import DevEvaluator
from tfmtmd.training.folder import Arrays, Checkpoint
from tfmtmd.training.history import History
from tfmtmd.training.progress import Reporter
from tfmtmd.training.self_training import first_epoch
from tfmtmd.training.settings import Settings
from tfmtmd.training.start import Start, started
from tfmtmd.training.trainer import Trainer

_log = logging.getLogger(__name__)


def train(
    settings: Settings, model_dir: str | os.PathLike[str], overwrite: bool = False
) -> dict[str, Any]:
    """Trains a model in `model_dir`, and returns the content of its `metrics.json`.

    A run that the folder holds unfinished goes on from its last epoch, and ends with the weights it
    would have had without the break. One that has finished is left as it is.

    Args:
        settings: What to train.
        model_dir: The run's folder. Of several workers, only the chief uses it.
        overwrite: Delete a finished model, or a run with other settings, instead of refusing.
    """
    with started(settings, model_dir, overwrite, tested=True) as start:
        if (metrics := start.cluster.on_chief(start.folder.read_metrics)) is not None:
            _log.info("%s has finished already, and is left as it is.", start.folder.path)
            return metrics
        run = _Run(start)
        run.advance(settings.epochs)
        return start.cluster.on_chief(run.finish)


def train_on_dev(
    settings: Settings, model_dir: str | os.PathLike[str], until: int | None = None
) -> list[Epoch]:
    """Trains as `train` does, but reads no test data, and returns the epochs so far.

    It stops after epoch `until`, if the run is not over sooner. The checkpoint stays, so a later
    call goes on from there.
    """
    with started(settings, model_dir, overwrite=False, tested=False) as start:
        return _Run(start).advance(until or settings.epochs)


class _Run:
    """Every worker learns. The chief alone scores and writes, and tells the others the results."""

    def __init__(self, start: Start) -> None:
        plan, self._folder, cluster, _ = start
        self._plan, self._cluster = plan, cluster
        self._course = Trainer(plan, cluster)
        self._history = History(plan.settings)
        self._judge = DevEvaluator(plan)
        if plan.origin:
            self._judge.words = plan.origin.words_with(self._judge.words)
        self._best_weights: Arrays = {}

    def advance(self, until: int) -> list[Epoch]:
        history, cluster = self._history, self._cluster
        cluster.on_chief(self._write_records)
        self._resume()
        tensorboard = self._folder.tensorboard if cluster.is_chief else None
        with contextlib.closing(Reporter(history, tensorboard)) as reporter:
            reporter.start()
            while not history.is_over and len(history.epochs) < until:
                history.epochs.append(self._epoch(reporter))
                reporter.write_scalars()
                cluster.on_chief(self._save)
                reporter.show_epoch()
        return history.epochs

    def finish(self) -> dict[str, Any]:
        """For the chief only."""
        best, settings = self._history.best.number, self._plan.settings
        if any(spec.unlabelled for spec in settings.dataset) and best < first_epoch(settings):
            _log.warning(
                "The kept model has not learnt from unlabelled=, which starts in epoch %d.",
                first_epoch(settings),
            )
        _log.info("Keeping the weights of epoch %d.", best)
        scores = self._judge.final_scores(Predictor(self._course.model(self._best_weights)))
        metrics = {"best_epoch": best, "datasets": scores}
        self._folder.finish(metrics)
        return metrics

    def _write_records(self) -> None:
        origin = self._plan.origin
        self._folder.write_words(self._judge.words)
        write_lineage(self._folder, origin.lineage if origin else [])

    def _epoch(self, reporter: Reporter) -> Epoch:
        began = time.perf_counter()
        number = len(self._history.epochs) + 1
        try:
            losses = self._course.learn(self._history, reporter)
        except FloatingPointError as error:
            raise self._diverged(str(error)) from None
        dev_f1 = self._cluster.on_chief(lambda: self._judge.dev_f1(Predictor(self._course.model())))
        scores = {MEAN: statistics.fmean(dev_f1.values()), **dev_f1}
        return Epoch(
            number,
            losses=dict(zip(dev_f1, losses, strict=True)),
            dev_f1=dev_f1,
            monitored=scores[self._plan.settings.monitor],
            lr_factor=self._history.lr_factor(0),
            seconds=time.perf_counter() - began,
        )

    def _diverged(self, what: str) -> UserError:
        epochs = self._history.epochs
        advice = "Lower --lr (or lr= in --dataset), and keep --clip_norm above 0."
        if epochs:
            advice += (
                f" {self._folder.path} keeps the model of epoch {self._history.best.number}; "
                "start again in another --model_dir, or with --overwrite."
            )
        return UserError(f"{what} in epoch {len(epochs) + 1}: training has diverged. {advice}")

    def _save(self) -> None:
        """Writes the checkpoint first: all else can be made again from it."""
        course, epochs = self._course, self._history.epochs
        is_best = self._history.best is epochs[-1]
        if is_best:
            self._best_weights = course.weights()
        state = course.latest_weights(), course.learner.optimizer_arrays()
        self._folder.write_checkpoint(
            Checkpoint(epochs, *state, self._best_weights, course.average.arrays)
        )
        if is_best:
            course.model(self._best_weights).save(self._folder.path)
        self._folder.write_history(epochs)

    def _resume(self) -> None:
        cluster, learner = self._cluster, self._course.learner
        if epochs := cluster.on_chief(self._restore):
            self._history.epochs = [Epoch(**epoch) for epoch in epochs]
            weights = cluster.from_chief(self._course.latest_weights())
            learner.model.network.assign_arrays(weights, frozen=False)
            learner.assign_optimizer_arrays(cluster.from_chief(learner.optimizer_arrays()))
            _log.info("Resuming after epoch %d.", len(epochs))

    def _restore(self) -> list[dict[str, Any]]:
        """Loads the checkpoint, makes the other files again from it, and returns its epochs."""
        course = self._course
        with self._folder.checkpoint() as checkpoint:
            if checkpoint is None:
                return []
            course.learner.assign_optimizer_arrays(checkpoint.optimizer)
            # Assigning checks each name and shape. The latest weights go last, and stay.
            for weights in (checkpoint.best_weights, checkpoint.weights):
                course.learner.model.network.assign_arrays(weights, frozen=False)
        self._best_weights, course.average.arrays = checkpoint.best_weights, checkpoint.average
        course.model(self._best_weights).save(self._folder.path)
        self._folder.write_history(checkpoint.epochs)
        return list(map(dataclasses.asdict, checkpoint.epochs))
