"""A whole run: joins its cluster, reads its data, claims its folder, and trains to the end."""

import contextlib
import dataclasses
import logging
import os
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tfmtmd import __version__, collector
from tfmtmd.corpus.dataset import MEAN
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.training.card import write_card
from tfmtmd.training.continuing.origin import check_spared
from tfmtmd.training.dev_evaluator import DevEvaluator
from tfmtmd.training.distribute.cluster import Cluster, joined
from tfmtmd.training.folder import Arrays, Checkpoint, RunFolder, identity
from tfmtmd.training.forecast import forecast
from tfmtmd.training.history import History
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.plan import Plan, make_plan
from tfmtmd.training.progress import Reporter
from tfmtmd.training.settings import Settings
from tfmtmd.training.trainer import Trainer

_log = logging.getLogger(__name__)


class Start(NamedTuple):
    """What a run works with. Only the cluster's chief may touch the folder."""

    plan: Plan
    folder: RunFolder
    cluster: Cluster
    fingerprints: dict[str, str]  # By dataset, a hash of its sentences; by flag, of its files.


def train(
    settings: Settings,
    model_dir: str | os.PathLike[str],
    overwrite: bool = False,
    corpora: list[Corpus] | None = None,
) -> dict[str, Any]:
    """Trains a model in `model_dir`, and returns the content of its `metrics.json`.

    A run that the folder holds unfinished goes on from its last epoch, and ends with the weights it
    would have had without the break. One that has finished is left as it is.

    Args:
        settings: What to train.
        model_dir: The run's folder. Of several workers, only the chief uses it.
        overwrite: Delete a finished model, or a run with other settings, instead of refusing.
        corpora: The datasets, if a teacher has opened them.
    """
    with started(settings, model_dir, overwrite, True, corpora) as start:
        if (metrics := start.cluster.on_chief(start.folder.read_metrics)) is not None:
            _log.info("%s has finished already, and is left as it is.", start.folder.path)
            return metrics
        run = _Run(start)
        run.advance()
        return start.cluster.on_chief(run.finish)


def train_on_dev(
    settings: Settings, model_dir: str | os.PathLike[str], until: int | None = None
) -> list[Epoch]:
    """Trains as `train` does, but reads no test data, and returns the epochs so far.

    It stops after epoch `until`, if the run is not over sooner. The checkpoint stays, so a later
    call goes on from there.
    """
    with started(settings, model_dir, overwrite=False, tested=False) as start:
        return _Run(start).advance(until)


class _Run:
    """Every worker learns. The chief alone scores and writes, and tells the others the results."""

    def __init__(self, start: Start) -> None:
        plan, self._folder, cluster, _ = start
        self._plan, self._cluster = plan, cluster
        self._trainer = Trainer(plan, cluster)
        self._history = History(plan.settings.optimization)
        self._evaluator = DevEvaluator(plan)
        if plan.origin:
            self._evaluator.words = plan.origin.words_with(self._evaluator.words)
        self._best_weights: Arrays = {}

    def advance(self, until: int | None = None) -> list[Epoch]:
        history, cluster = self._history, self._cluster
        until = until or history.settings.epochs
        cluster.on_chief(self._write_records)
        self._resume()
        left = 0 if history.is_over else until - len(history.epochs)
        cluster.on_chief(lambda: forecast(self._plan, self._folder.path, left))
        names = [spec.name for spec in self._plan.settings.dataset]
        tensorboard = self._folder.tensorboard if cluster.is_chief else None
        with contextlib.closing(Reporter(history, names, tensorboard)) as reporter:
            reporter.start()
            while not history.is_over and len(history.epochs) < until:
                history.epochs.append(self._epoch(reporter))
                reporter.write_scalars()
                cluster.on_chief(self._save)
                reporter.show_epoch()
        return history.epochs

    def finish(self) -> dict[str, Any]:
        """For the chief only."""
        best, own = self._history.best.number, self._trainer.self_training
        if own.is_used and best < own.first_epoch:
            _log.warning(
                "The kept model has not learnt from unlabelled=, which starts in epoch %d.",
                own.first_epoch,
            )
        if gain := self._history.late_gain():
            _log.info(
                "The dev F1 was still improving at the end, by %.1f over the last quarter of the "
                "run. More --epochs may gain more.",
                gain,
            )
        _log.info("Keeping the weights of epoch %d.", best)
        scores = self._evaluator.final_scores(self._trainer.predictor(self._best_weights))
        metrics = {"best_epoch": best, "datasets": scores}
        self._folder.finish(metrics)
        write_card(self._folder.path)
        return metrics

    def _write_records(self) -> None:
        origin = self._plan.origin
        sizes = {c.spec.name: len(c.train) for c in self._plan.corpora if c.has_labels}
        self._folder.write_records(self._evaluator.words, sizes, origin.lineage if origin else [])

    def _epoch(self, reporter: Reporter) -> Epoch:
        began = time.perf_counter()
        number = len(self._history.epochs) + 1
        try:
            losses = self._trainer.learn(self._history, reporter)
        except FloatingPointError as error:
            raise self._diverged(str(error)) from None
        dev_f1 = self._cluster.on_chief(lambda: self._evaluator.dev_f1(self._trainer.predictor()))
        scores = {MEAN: statistics.fmean(dev_f1.values()), **dev_f1}
        return Epoch(
            number,
            losses=dict(zip(dev_f1, losses, strict=True)),
            dev_f1=dev_f1,
            monitored=scores[self._history.settings.monitor],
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
        trainer, epochs = self._trainer, self._history.epochs
        is_best = self._history.best is epochs[-1]
        if is_best:
            self._best_weights = trainer.weights()
        state = trainer.step.weights(), trainer.step.optimizer_state()
        self._folder.write_checkpoint(
            Checkpoint(epochs, *state, self._best_weights, trainer.average.arrays)
        )
        if is_best:
            trainer.model(self._best_weights).save(self._folder.path)
        self._folder.write_history(epochs)

    def _resume(self) -> None:
        cluster, step = self._cluster, self._trainer.step
        if epochs := cluster.on_chief(self._restore):
            self._history.epochs = [Epoch(**epoch) for epoch in epochs]
            step.assign_weights(cluster.from_chief(step.weights()))
            step.assign_optimizer_state(cluster.from_chief(step.optimizer_state()))
            _log.info("Resuming after epoch %d.", len(epochs))

    def _restore(self) -> list[dict[str, Any]]:
        """Loads the checkpoint, makes the other files again from it, and returns its epochs."""
        trainer = self._trainer
        with self._folder.checkpoint() as checkpoint:
            if checkpoint is None:
                return []
            trainer.step.assign_optimizer_state(checkpoint.optimizer)
            # Assigning checks each name and shape. The latest weights go last, and stay.
            for weights in (checkpoint.best_weights, checkpoint.weights):
                trainer.step.assign_weights(weights)
        self._best_weights, trainer.average.arrays = checkpoint.best_weights, checkpoint.average
        trainer.model(self._best_weights).save(self._folder.path)
        self._folder.write_history(checkpoint.epochs)
        return list(map(dataclasses.asdict, checkpoint.epochs))


@contextlib.contextmanager
def started(
    settings: Settings,
    model_dir: str | os.PathLike[str],
    overwrite: bool,
    tested: bool,
    corpora: list[Corpus] | None = None,
) -> Iterator[Start]:
    """Holds the folder for the length of the block. A run that is not `tested` has no test data."""
    folder = RunFolder(model_dir)
    check_spared(settings.model.init_from, "--model_dir", folder.path, "tensorboard")
    with joined(settings.hardware) as cluster, contextlib.ExitStack() as stack:
        if not cluster.is_alone:
            # Workers may share a --data_dir, and TFDS lets only one at a time prepare a corpus.
            cluster.in_turn(lambda: _prepare(settings, tested))
        if cluster.on_chief(lambda: folder.predates_defaults(overwrite)):
            settings = settings.unadapted()
        with cluster.together(), collector.paused():
            plan = make_plan(settings, tested, corpora)
            fingerprints = plan.fingerprints()
        cluster.check_equal(_shared(plan.settings, fingerprints))

        def claim() -> None:
            stack.enter_context(folder.locked())
            folder.claim(plan.settings, fingerprints, overwrite)

        cluster.on_chief(claim)
        if (count := cluster.strategy.num_replicas_in_sync) > 1:
            _log.info("Each batch is shared among %d replicas.", count)
        yield Start(plan, folder, cluster, fingerprints)


def _prepare(settings: Settings, tested: bool) -> None:
    for spec in settings.dataset:
        open_corpus(spec, settings.data.manual_dir, settings.data.data_dir, tested).prepare()


def _shared(settings: Settings, fingerprints: dict[str, str]) -> dict[str, Any]:
    """Returns what must be equal on all workers."""
    return {
        "the version of tfmtmd": __version__,
        "the number of GPUs": len(tf.config.get_visible_devices("GPU")),
        **identity(settings),
        **{f"--{name}": value for name, value in vars(settings.hardware).items()},
        **{f"the hash of {name}": digest[:16] for name, digest in fingerprints.items()},
    }
