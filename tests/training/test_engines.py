"""Every way to take a step against the plain one: the graph, without XLA."""

import functools
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.training.steps import assert_same, batches, graph_arguments, make_step, take_steps
from tfmtmd.training.distribute import strategies
from tfmtmd.training.distribute.job import Job
from tfmtmd.training.settings import HardwareSettings
from tfmtmd.training.step import loss_scale, optimizers

CHARACTERS = {"unit": "char", "projection": "linear", "optimizer": "adam"}
WORDS = {"unit": "word", "projection": "mask", "optimizer": "sgd", "clip_norm": 0}


@functools.cache
def plain(**model):
    return take_steps(make_step(**model))


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_an_optimizer_gives_the_values_of_the_one_in_keras(name):
    chance = np.random.default_rng(0)
    ours, theirs = (keras.Variable(np.ones(50, np.float32)) for _ in range(2))
    optimizer, peer = optimizers.OPTIMIZERS[name]({"w": ours}), keras.optimizers.get(name)
    for lr in (0.1, 0.01, 0.3, 0.05):
        gradient = tf.constant(chance.normal(size=50), tf.float32)
        optimizer.apply({"w": gradient}, tf.constant(lr))
        peer.learning_rate = lr
        peer.apply([gradient], [theirs])
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.fixture(scope="module")
def mirrored():
    return strategies.make_strategy(HardwareSettings(distribute="mirrored"), Job())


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
def test_losses_weights_and_optimizer_state_are_the_same(engine, crf, xla, by_rows):
    step = make_step(engine=engine, crf=crf, xla=xla, by_rows=by_rows, **CHARACTERS)
    assert_same(take_steps(step), plain(**CHARACTERS))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (CHARACTERS, {"by_rows": True}),
        (CHARACTERS, {"engine": "kernels", "by_rows": True}),
        (WORDS, {"crf": "addons", "xla": "whole"}),
    ],
)
def test_two_devices_take_the_steps_of_one_and_stay_equal(mirrored, model, options):
    step = make_step(mirrored, **model, **options)
    assert_same(take_steps(step), plain(**model))
    for weight in step.model.weights:
        np.testing.assert_array_equal(*mirrored.experimental_local_results(weight.value))


def test_each_device_draws_masks_of_its_own_from_the_seed(mirrored):
    step = make_step(mirrored, dropout=0.5)
    encoder = step.model.encoder

    def masks():
        step.seed_dropout(np.random.default_rng(0))
        drawn = mirrored.run(lambda: encoder.state_dropout(tf.ones(400), training=True))
        return np.array(mirrored.experimental_local_results(drawn))

    first = masks()
    assert np.mean(first[0] == first[1]) == pytest.approx(0.5, abs=0.1)
    np.testing.assert_array_equal(masks(), first)


def compiled(step):
    """Returns the HLO of the step's step, and the graph that it was compiled from."""
    batch = next(batches(step.model.config.rules.unit))
    arguments = list(map(tf.constant, graph_arguments(batch)))
    function = step.function("ner", batch.target)
    graph = function.get_concrete_function(*arguments).graph.as_graph_def()
    return function.experimental_get_compiler_ir(*arguments)("hlo"), graph


def assert_fit_for_a_tpu(hlo, graph):
    # HLO writes a dynamic dimension as its bound, as in `f32[<=7,5]`.
    assert not re.search(r"\[[\d,]*<=|custom-call|f64\[", hlo)
    assert not re.search(r"DT_STRING|DT_DOUBLE|HashTable|PyFunc|Unique", str(graph))


@pytest.mark.parametrize(("model", "crf"), [(CHARACTERS, "native"), (WORDS, "addons")])
def test_a_step_compiled_whole_is_static_and_the_same(model, crf):
    step = make_step(xla="whole", crf=crf, by_rows=True, **model)
    assert_same(take_steps(step), plain(**model))
    assert_fit_for_a_tpu(*compiled(step))
    assert step.function("ner", next(batches()).target).experimental_get_tracing_count() == 1


def test_the_step_of_a_tpu_draws_dropout_and_multiplies_in_bfloat16():
    step = make_step(xla="whole", precision="mixed_bfloat16", dropout=0.5)
    hlo, graph = compiled(step)
    assert_fit_for_a_tpu(hlo, graph)
    assert "StatelessRandomUniform" in str(graph)
    assert re.search(r"bf16\[5,24\]\S* dot\(", hlo)
    assert not re.search(r"bf16\[(\d+,)*9\]", hlo), "Nothing with an axis of tags is rounded."


def test_float16_takes_nearly_the_same_steps_in_float32_weights():
    step = make_step(precision="mixed_float16", **WORDS)
    before = step.weights()
    ours, theirs = take_steps(step), plain(**WORDS)
    assert ours.losses == pytest.approx(theirs.losses, rel=0.005)
    assert ours.losses != theirs.losses
    assert {ours.weights[name].dtype.name for name in before} == {"float32"}
    moved, wanted = (
        np.concatenate([(outcome.weights[name] - before[name]).ravel() for name in before])
        for outcome in (ours, theirs)
    )
    assert np.linalg.norm(moved - wanted) < 0.01 * np.linalg.norm(wanted)
    assert keras.config.dtype_policy().name == "float32"


def test_an_overflow_skips_the_step_on_all_devices_and_halves_the_scale(
    mirrored, monkeypatch, caplog
):
    caplog.set_level("INFO")
    monkeypatch.setattr(loss_scale, "STEPS_TO_DOUBLE", 3)
    step = make_step(mirrored, precision="mixed_float16", by_rows=True)
    first = step.optimizer_state()
    before = step.model.to_stored().weights
    step.assign_optimizer_state(first | {"loss_scale/factor": 2.0**40})
    outcome = take_steps(step)
    np.testing.assert_equal(outcome.weights, before)
    assert outcome.optimizer["optimizer/iteration"] == 0
    assert outcome.optimizer["loss_scale/factor"] == 2.0**35
    assert "5 step(s) overflowed float16" in caplog.text

    step.assign_optimizer_state(first | {"loss_scale/factor": 8.0})
    outcome = take_steps(step)
    assert outcome.losses == pytest.approx(plain(**CHARACTERS).losses, rel=0.01)
    assert [outcome.optimizer[f"loss_scale/{key}"] for key in ("factor", "steps")] == [16, 2]
