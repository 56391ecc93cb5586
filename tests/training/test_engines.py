"""Every way to take a step against the plain one: the graph, by Keras's own optimizer."""

import dataclasses

import keras
import numpy as np
import pytest

from tests import support
from tfmtmd.layers import addons
from tfmtmd.training import learner as learner_module
from tfmtmd.training import optimizers
from tfmtmd.training.batches import Batch
from tfmtmd.training.learner import Learner
from tfmtmd.training.settings import Settings
from tfmtmd.training.spec import DatasetSpec


def weights_after_steps(**options):
    model = support.random_model(projection="linear", rich=True)
    config = dataclasses.replace(model.config, embedding_dropout=0, state_dropout=0)
    settings = Settings((DatasetSpec("t", "d", train="x"),), hidden_dim=6, batch_size=4, **options)
    learner = Learner(config, settings, model.network.to_arrays())
    chance = np.random.default_rng(0)
    tags = np.tile(np.array([4, 0, 5, 6, 7, 0, 0], np.int32), (4, 1))
    losses = []
    for lengths in ([7, 5, 1, 0], [2, 6, 7, 5], [1, 0, 0, 0], [1, 1, 0, 0], [2, 2, 1, 1]):
        ids = chance.integers(0, [10, 5, *[7] * 12], (4, 7, 14), np.int32)
        ids[np.arange(7) >= np.array(lengths)[:, None]] = 0
        batch = Batch(0, ids, tags, np.array(lengths, np.int32))
        losses.append(learner.learn(batch, config.route("ner"), 0.01))
    learner.settle()
    return losses, learner.model.network.to_arrays(), learner.optimizer_arrays()


@pytest.fixture(scope="module")
def plain():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(optimizers.OPTIMIZERS, "adam", keras.optimizers.Adam)
        return weights_after_steps(engine="graph", crf="native", xla="off")


@pytest.mark.parametrize(
    ("engine", "crf", "xla", "by_rows"),
    [
        ("kernels", "native", "off", False),
        ("kernels", "native", "off", True),
        ("kernels", "addons", "off", False),
        ("kernels", "addons", "on", False),
        ("graph", "native", "on", True),
    ],
)
def test_losses_weights_and_optimizer_state_are_the_same(
    plain, engine, crf, xla, by_rows, monkeypatch
):
    if by_rows:
        monkeypatch.setattr(learner_module, "_LARGE_TABLE", 0)
    if crf == "addons" and not addons.installed():
        pytest.skip("tensorflow-addons is not installed")
    losses, *states = weights_after_steps(engine=engine, crf=crf, xla=xla)
    assert losses == pytest.approx(plain[0], rel=1e-5)
    # Adam makes much of the rounding in a gradient near zero, so weights get more room.
    for ours, theirs, room in zip(states, plain[1:], (5e-4, 1e-5), strict=True):
        assert ours.keys() == theirs.keys()
        for name in ours:
            np.testing.assert_allclose(ours[name], theirs[name], atol=room, rtol=1e-4, err_msg=name)
