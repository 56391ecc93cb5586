"""A few steps of a small model with every input, to compare the ways of taking them."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest

from tests import support
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.layers import addons
from tfmtmd.training.prepare.batches import Batch
from tfmtmd.training.settings import Settings
from tfmtmd.training.step import train_step as learner_module
from tfmtmd.training.step.train_step import TrainStep

# Two replicas need a filler row for these, and at times one has nothing else.
LENGTHS = ([7, 5, 1, 0, 0], [2, 6, 7, 5, 6], [1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [2, 2, 1, 1, 5])
_ID_LIMITS = {"char": [10, 5, *[7] * 12], "word": [10, *[7] * 12, *[5] * 20, 30]}


class Outcome(NamedTuple):
    losses: list[float]
    weights: dict[str, np.ndarray]
    optimizer: dict[str, np.ndarray]


def make_learner(
    strategy=None, unit="char", projection="linear", dropout=0, by_rows=False, **options
):
    """Returns a learner; by default the plainest, with the graph and no XLA."""
    options = {"engine": "graph", "crf": "native", "xla": "off"} | options
    if options["crf"] == "addons" and not addons.installed():
        pytest.skip("tensorflow-addons is not installed")
    model = support.random_model(unit, projection=projection, rich=True)
    config = dataclasses.replace(model.config, embedding_dropout=dropout, state_dropout=dropout)
    settings = Settings((Dataset("t", "d", train="x"),), hidden_dim=6, batch_size=5, **options)
    with pytest.MonkeyPatch.context() as patch:
        if by_rows:
            patch.setattr(learner_module, "_LARGE_TABLE", 0)
        return TrainStep(config, settings, model.network.to_arrays(), strategy)


def batches(unit="char"):
    chance, limits = np.random.default_rng(0), _ID_LIMITS[unit]
    tags = np.tile(np.array([4, 0, 5, 6, 7, 0, 0], np.int32), (5, 1))
    for lengths in np.array(LENGTHS, np.int32):
        ids = chance.integers(0, limits, (5, 7, len(limits)), np.int32)
        ids[np.arange(7) >= lengths[:, None]] = 0
        yield Batch(0, ids, tags, lengths)


def take_steps(learner):
    config = learner.model.config
    route = config.route("ner")
    losses = [float(learner.learn(batch, route, 0.01)) for batch in batches(config.rules.unit)]
    learner.settle()
    return Outcome(losses, learner.model.network.to_arrays(), learner.optimizer_arrays())


def assert_same(ours, theirs):
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-5)
    # Adam makes much of the rounding in a gradient near zero, so weights get more room.
    for own, other, room in zip(ours[1:], theirs[1:], (5e-4, 1e-5), strict=True):
        assert own.keys() == other.keys()
        for name in own:
            np.testing.assert_allclose(own[name], other[name], atol=room, rtol=1e-4, err_msg=name)
