"""A few steps of a small model with every input, to compare the ways of taking them."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest

from tests import support
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.layers import addons
from tfmtmd.model.encoders import BiLSTMConfig
from tfmtmd.training.prepare.batches import Batch
from tfmtmd.training.step import train_step
from tfmtmd.training.step.train_step import TrainStep
from tfmtmd.training.targets import Tags

# Two replicas need a filler row for these, and at times one has nothing else.
LENGTHS = ([7, 5, 1, 0, 0], [2, 6, 7, 5, 6], [1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [2, 2, 1, 1, 5])
_ID_LIMITS = {"char": [10, 5, *[7] * 12], "word": [10, *[7] * 12, *[5] * 20, 30]}


class Outcome(NamedTuple):
    losses: list[float]
    weights: dict[str, np.ndarray]
    optimizer: dict[str, np.ndarray]


def make_step(strategy=None, unit="char", projection="linear", dropout=0, by_rows=False, **options):
    """Returns a step; by default the plainest, with the graph and no XLA."""
    options = {"engine": "graph", "crf": "native", "xla": "off"} | options
    if options["crf"] == "addons" and not addons.installed():
        pytest.skip("tensorflow-addons is not installed")
    model = support.random_model(unit, projection=projection, rich=True)
    settings = support.settings_for(
        Dataset("t", "d", train="x"), hidden_dim=6, batch_size=5, **options
    )
    rates = {"embedding_dropout": dropout, "state_dropout": dropout}
    config = dataclasses.replace(model.config, encoder=BiLSTMConfig.create(settings.model), **rates)
    with pytest.MonkeyPatch.context() as patch:
        if by_rows:
            patch.setattr(train_step, "LARGE_TABLE", 0)
        return TrainStep(config, settings.optimization, settings.hardware, model.weights, strategy)


def batches(unit="char"):
    chance, limits = np.random.default_rng(0), _ID_LIMITS[unit]
    tags = np.tile(np.array([4, 0, 5, 6, 7, 0, 0], np.int32), (5, 1))
    for lengths in np.array(LENGTHS, np.int32):
        ids = chance.integers(0, limits, (5, 7, len(limits)), np.int32)
        ids[np.arange(7) >= lengths[:, None]] = 0
        yield Batch(0, ids, Tags(tags), lengths)


def take_steps(step):
    config = step.model.config
    route = config.route("ner")
    losses = [float(step(batch, route, 0.01)) for batch in batches(config.rules.unit)]
    step.settle()
    return Outcome(losses, step.model.to_stored().weights, step.optimizer_state())


def graph_arguments(batch, replicas=1):
    """Returns what `TrainStep.function` takes, with the whole batch on each replica."""
    parts = batch.ids, batch.target.labels, batch.lengths
    return [*(np.stack([part] * replicas) for part in parts), np.int32(0), np.float32(0.1)]


def assert_same(ours, theirs):
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-5)
    # Adam makes much of the rounding in a gradient near zero, so weights get more room.
    for own, other, room in zip(ours[1:], theirs[1:], (5e-4, 1e-5), strict=True):
        assert own.keys() == other.keys()
        for name in own:
            np.testing.assert_allclose(own[name], other[name], atol=room, rtol=1e-4, err_msg=name)
