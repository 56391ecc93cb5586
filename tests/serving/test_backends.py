"""The numeric backends by themselves."""

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.graph.backends import Backend, TpuBackend, bucket_lengths


@pytest.mark.parametrize(("unit", "window"), [("char", 40), ("word", 16)])
def test_each_tpu_function_compiles_under_xla_and_matches_the_ordinary_path(unit, window):
    model = TaggerModel.from_stored(support.random_model(unit, window, rich=True))
    routes = [model.config.route(task) for task in model.config.tasks]
    (ordinary,) = Backend(model, routes).functions
    chance = np.random.default_rng(0)
    for function in TpuBackend(model, routes).functions:
        shape = function.inputs[0].shape
        ids = chance.integers(0, 5, shape, np.int32)
        situations = chance.choice(np.int32([0, 0, 0, 4, 8]), shape[:2])
        lengths = np.int32([0, 1, shape[1], *chance.integers(0, shape[1], shape[0] - 3)])
        inputs = list(map(tf.constant, (ids, situations, lengths)))
        live = np.arange(shape[1]) < lengths[:, None]

        compiled = tf.function(function, jit_compile=True, autograph=False)(*inputs)
        for ours, theirs in zip(compiled, ordinary(*inputs), strict=True):
            np.testing.assert_array_equal(ours.tags, theirs.tags)
            marginals = (tf.nn.softmax(x.before + x.ahead).numpy()[live] for x in (ours, theirs))
            np.testing.assert_allclose(*marginals, atol=1e-5)
            assert np.isfinite([ours.before, ours.ahead]).all()


@pytest.mark.parametrize(
    ("window", "lengths"), [(4, [4]), (32, [32]), (200, [32, 128, 200]), (512, [32, 128, 512])]
)
def test_the_buckets_reach_the_window(window, lengths):
    assert bucket_lengths(window) == lengths
