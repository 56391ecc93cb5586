"""Says how long a transformer will train, and checks that the disk has room for its run."""

import logging
import shutil
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.io.files import Place
from tfmtmd.model.checkpoints import Architecture
from tfmtmd.model.encoders import TransformerConfig
from tfmtmd.training.folder import CHECKPOINT_FILE
from tfmtmd.training.prepare.alignment import read_ids
from tfmtmd.training.prepare.plan import Plan

_log = logging.getLogger(__name__)

_ROWS = 512
# What a layer takes beside its products, to read a piece and to learn from it, in units of the
# time of its activation. Like that, attention, norms and dropout wait for memory.
_REST_OF_READING, _REST_OF_LEARNING = 1.5, 9


def forecast(plan: Plan, folder: Place, epochs: int) -> None:
    """`epochs` is how many are left. Another encoder than a transformer is too quick to need it."""
    if not isinstance(encoder := plan.config.encoder, TransformerConfig) or epochs < 1:
        return
    shape = Architecture(**encoder.architecture)
    per_layer = shape.hidden_dim * (4 * shape.hidden_dim + 2 * shape.intermediate_dim)
    above = per_layer * (shape.num_layers - encoder.frozen_layers)
    _check_room(
        folder, per_layer * shape.num_layers + shape.vocabulary_size * shape.hidden_dim, above
    )

    sets = *plan.training_sets, *plan.taught_sets
    drawn = sum(s.sample * encoder.steps(e.ids) for s in sets for e in s.examples)
    optimization = plan.settings.optimization
    learnt = epochs * optimization.passes * drawn
    dev, test = (
        sum(encoder.steps(read_ids(plan.read, its, plan.config.rules)) for its in splits if its)
        for splits in zip(*((corpus.dev, corpus.test) for corpus in plan.corpora), strict=True)
    )
    read = shape.num_layers * (learnt + (epochs + 1) * dev + test)
    learnt *= shape.num_layers - encoder.frozen_layers
    dtype = plan.settings.hardware.precision.removeprefix("mixed_")
    rows = tf.ones([_ROWS, shape.hidden_dim], dtype)
    kernel = tf.ones([shape.hidden_dim, shape.intermediate_dim], dtype)
    wide = tf.ones([_ROWS, shape.intermediate_dim])
    products = _seconds_per_row(tf.matmul, rows, kernel) * per_layer / kernel.shape.num_elements()
    rest = _seconds_per_row(tf.nn.gelu, wide)
    # A weight is multiplied once on the way forward, and twice more if it is learnt.
    seconds = (products + _REST_OF_READING * rest) * read
    seconds += (2 * products + _REST_OF_LEARNING * rest) * learnt
    # To cast and update a weight takes about as long as the activation of one number.
    sentences = epochs * optimization.passes * sum(each.epoch_size for each in sets)
    steps = sentences / optimization.batch_size
    seconds += steps * above * rest / shape.intermediate_dim
    minutes = seconds / 60
    cure = " --frozen_layers or --encoder_layers would shorten it." * bool(minutes > 60)
    _log.info(
        "Training will take about %d minute(s) on this machine.%s", max(round(minutes), 1), cure
    )


def _check_room(folder: Place, weights: int, learnt: int) -> None:
    """A checkpoint has the latest and the best weights and two moments, and is replaced whole."""
    if not isinstance(folder, Path):
        return
    needed = 4 * (weights + 2 * 4 * learnt)
    checkpoint = folder / CHECKPOINT_FILE
    needed -= 4 * weights + checkpoint.stat().st_size if checkpoint.exists() else 0
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"The run needs {needed / 1e9:.1f} GB for its model and checkpoints, and the disk of "
            f"{folder} has {free / 1e9:.1f} GB free. Make room, or name another --model_dir."
        )


def _seconds_per_row(op: Callable[..., tf.Tensor], *arguments: tf.Tensor) -> float:
    seconds: list[float] = []
    while len(seconds) < 16 and sum(seconds[1:]) < 1:
        seconds.append(timeit.timeit(lambda: op(*arguments)[0, 0].numpy(), number=1))
    return statistics.median_low(seconds) / _ROWS
