"""What `--distribute` chooses and refuses. No test here makes a real resolver of TPUs."""

import json
import types
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tests.training.steps import batches, graph_arguments, make_step
from tfmtmd import UserError, load_keras_model, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.io import files
from tfmtmd.training import loop
from tfmtmd.training.distribute import strategies
from tfmtmd.training.distribute.job import Job, job_of
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.resolution import resolve
from tfmtmd.training.settings import HardwareSettings

DATASET = (Dataset("t", "d", train="x"),)
LONG = 10**6


def tf_config(role="worker", index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.fixture
def tpu(monkeypatch):
    """Records each call that would reach for a TPU or another machine."""
    calls = mock.Mock()
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", calls.resolver)
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", calls.connect)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", calls.initialize)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", calls.strategy)
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", calls.workers)
    yield calls
    strategies.tpu_strategy.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "options", "resolved"),
    [
        (0, {}, "one kernels off"),
        (0, {"epochs": LONG, "distribute": "mirrored"}, "mirrored graph on"),
        (0, {"precision": "mixed_bfloat16"}, "one graph off"),
        (0, {"xla": "whole"}, "one graph whole"),
        (0, {"distribute": "tpu"}, "tpu graph whole"),
        (1, {}, "one graph off"),
        (2, {"epochs": LONG}, "mirrored graph whole"),
        (2, {"epochs": LONG, "engine": "kernels"}, "one kernels on"),
    ],
)
def test_auto_follows_the_hardware(gpus, options, resolved, chinese, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] * gpus)
    spec = Dataset("t", "d", train=str(chinese[0]))
    settings = resolve(support.settings_for(spec, **options), [open_corpus(spec)], None).hardware
    assert [settings.distribute, settings.engine, settings.xla] == resolved.split()


@pytest.mark.parametrize(
    ("gpus", "on_cpu", "emulated"),
    [
        ([], True, False),
        ([], False, True),
        ([(9, 0)], False, False),
        ([(8, 0), (7, 5)], True, True),
    ],
)
def test_bfloat16_is_warned_of_where_it_is_emulated(
    gpus, on_cpu, emulated, chinese, monkeypatch, caplog
):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: gpus)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu}
    )
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: {"avx512bf16": on_cpu})
    spec = Dataset("t", "d", train=str(chinese[0]))
    resolve(support.settings_for(spec, precision="mixed_bfloat16"), [open_corpus(spec)], None)
    assert ("has no bfloat16" in caplog.text) == emulated


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tpu": "local"}, "--tpu needs --distribute=tpu"),
        ({"distribute": "tpu", "xla": "off"}, "compiled whole"),
        ({"distribute": "tpu", "precision": "mixed_float16"}, "no float16"),
        ({"distribute": "tpu", "engine": "kernels"}, "cannot run with --distribute=tpu"),
        ({"engine": "kernels", "xla": "whole"}, "cannot run with --xla=whole"),
        ({"engine": "kernels", "precision": "mixed_bfloat16"}, "cannot run with --precision"),
    ],
)
def test_flags_that_exclude_each_other_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        support.settings_for(*DATASET, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not set"),
        ("{'cluster': 1}", "is not JSON"),
        ("[]", "lacks a cluster"),
        (tf_config(index="one", worker=["a:1"]), "numeric index"),
        (tf_config(index=1, worker=["a:1"]), "worker 1, but its cluster has no such task"),
        (tf_config("chief", worker=["a:1"]), "no such task"),
        (tf_config(worker=["a:1"], ps=["b:1"]), "the role 'ps'"),
        (tf_config(worker="a:1"), "no list of addresses"),
        (tf_config(worker=["a"]), "'a' in place of HOST:PORT"),
        (tf_config(worker=["a:1", "a:1"]), "lists a:1 twice"),
        (tf_config("chief", chief=["a:1", "b:1"]), "more than one chief"),
    ],
)
def test_a_bad_tf_config_is_named(text, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(UserError, match=f"reads TF_CONFIG, which .*{message}"):
        job_of("multi_worker")


def test_a_chief_comes_before_the_workers(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", tf_config(worker=["b:1", "c:1"], chief=["a:1"]))
    assert job_of("multi_worker") == Job(("a:1", "b:1", "c:1"), rank=1)


@pytest.mark.parametrize(("distribute", "replicas"), [("auto", 1), ("one", 1), ("mirrored", 2)])
def test_no_other_choice_looks_beyond_this_machine(distribute, replicas, tpu, monkeypatch, caplog):
    monkeypatch.setenv("TF_CONFIG", tf_config(worker=["127.0.0.1:1", "127.0.0.1:2"]))
    settings = HardwareSettings(distribute=distribute)
    assert strategies.make_strategy(settings, job_of(distribute)).num_replicas_in_sync == replicas
    assert not tpu.mock_calls
    assert ("TF_CONFIG is set" in caplog.text) == (distribute == "auto")


def test_workers_cannot_be_joined_after_an_op(monkeypatch):
    tf.zeros(1)
    monkeypatch.setenv("TF_CONFIG", tf_config(worker=["127.0.0.1:1"]))
    with pytest.raises(UserError, match="cannot start once TensorFlow has run an op"):
        loop.train(support.settings_for(*DATASET, distribute="multi_worker"), "unused")


@pytest.mark.parametrize(("flag", "name"), [(None, "local"), ("mine", "mine")])
def test_a_tpu_is_resolved_connected_and_initialised_once(flag, name, tpu):
    settings = HardwareSettings(distribute="tpu", tpu=flag)
    for _ in range(2):
        assert strategies.make_strategy(settings, Job()) is tpu.strategy.return_value
    resolver = tpu.resolver.return_value
    assert tpu.mock_calls == [
        mock.call.resolver(tpu=name),
        *(getattr(mock.call, step)(resolver) for step in ("connect", "initialize", "strategy")),
    ]


def test_a_missing_tpu_is_named(tpu):
    tpu.initialize.side_effect = tf.errors.NotFoundError(None, None, "No TPUs here.\nMore.")
    with pytest.raises(UserError, match=r"Cannot use the TPU 'local': No TPUs here\. Check --tpu"):
        strategies.make_strategy(HardwareSettings(distribute="tpu"), Job())


def test_the_strategy_of_a_tpu_takes_the_whole_step_into_its_program():
    """Traces for two cores that are not there. Their variables fall back to the CPU."""
    cores = [f"/job:localhost/replica:0/task:0/device:TPU:{core}" for core in range(2)]
    resolver = mock.Mock()
    resolver.get_tpu_system_metadata.return_value = types.SimpleNamespace(
        devices=[types.SimpleNamespace(name=core) for core in cores],
        num_cores=2,
        num_hosts=1,
        num_of_cores_per_host=2,
    )
    strategy = tf.distribute.TPUStrategy(resolver)
    step = make_step(strategy, xla="whole", precision="mixed_bfloat16", dropout=0.5)
    step.seed_dropout(np.random.default_rng(0))
    batch = next(batches())
    function = step.function("ner", batch.target)
    graph = function.get_concrete_function(*graph_arguments(batch, replicas=2)).graph

    program = [op for op in graph.get_operations() if "_tpu_replicate" in op.node_def.attr]
    inside = {op.type for op in program}
    outside = {op.type for op in set(graph.get_operations()) - set(program)}
    work = {"GatherV2", "StatelessRandomUniformV2", "CrossReplicaSum", "ResourceApplyAdam"}
    assert work <= inside - outside
    assert not [op for op in outside if "Variable" in op or "Call" in op]
    tensors = [tensor for op in program for tensor in op.outputs]
    assert all(t.shape.is_fully_defined() for t in tensors if t.dtype != tf.variant)
    assert not {tf.string, tf.float64} & {tensor.dtype for tensor in tensors}


def test_two_devices_resume_exactly_with_dropout_and_a_loss_scale(chinese, tmp_path, monkeypatch):
    flags = [
        f"--dataset=task=seg,domain=news,train={chinese[0]},sample=0.5",
        *(*support.SMALL, "--epochs=2", "--crf=native", "--distribute=mirrored"),
        "--precision=mixed_float16",
    ]
    write, written = loop.Checkpoint, []
    monkeypatch.setattr(loop, "Checkpoint", lambda *parts: written.append(parts) or write(*parts))
    assert train.main([*flags, f"--model_dir={tmp_path}"]) == 0

    # Takes the finished run back to its first epoch.
    (tmp_path / "metrics.json").unlink()
    (epochs, *first), last = written
    RunFolder(tmp_path).write_checkpoint(write(epochs[:1], *first))
    assert train.main([*flags, f"--model_dir={tmp_path}"]) == 0
    assert len(written) == 3
    assert last[2]["loss_scale/steps"] > first[1]["loss_scale/steps"] > 0
    np.testing.assert_equal(written[2][1:], last[1:])

    stored = files.read_arrays(tmp_path / "weights.npz")
    assert {array.dtype.name for array in stored.values()} == {"float32"}
    assert load_keras_model(tmp_path).encoder.bilstm.compute_dtype == "float32"
