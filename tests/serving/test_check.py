"""The check must find each kind of fault, and no fault in a tie."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tfmtmd.errors import UserError
from tfmtmd.layers.ops import scan
from tfmtmd.serving import check, configs, records
from tfmtmd.serving.parity import Reference
from tfmtmd.serving.records import Call
from tfmtmd.serving.saved_graph import SavedGraph
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.tagger import Tagger

TEXT = "abcdef0中文"
needs_gpu_kernels = pytest.mark.skipif(
    not check.has_gpu_kernels(), reason="this TensorFlow has no GPU kernels"
)


def save(folder, function, dtype=tf.float32, aliased=False):
    inner = tf.function(function, [tf.TensorSpec([None, 3], dtype)], autograph=False)
    outer = tf.function(lambda x: {"y": inner(x)}, inner.input_signature, autograph=False)
    options = tf.saved_model.SaveOptions(
        function_aliases={configs.TPU_ALIAS: inner} if aliased else {}
    )
    tf.saved_model.save(tf.Module(), str(folder), outer.get_concrete_function(), options)
    return SavedGraph(folder)


def on_gpu(x):
    with tf.device("GPU:0"):
        return x + 1


def carrying_an_index(x):
    def step(index, row):
        index = tf.argmax(row + tf.gather(tf.eye(3), index), output_type=tf.int32)
        return index, row

    return scan(step, 0, x)


@pytest.mark.parametrize(
    ("target", "function", "fault"),
    [
        ("cpu", lambda x: tf.py_function(abs, [x], x.dtype), "the op EagerPyFunc is not among"),
        ("cpu", tf.function(lambda x: x + 1, jit_compile=True, autograph=False), "by XLA"),
        ("cpu", on_gpu, "AddV2 is pinned to /device:GPU:0"),
        ("tpu", lambda x: x + 1, "no function has the alias tpu_func"),
        *(
            pytest.param("gpu", *case, marks=needs_gpu_kernels)
            for case in [
                (lambda x: tf.ragged.range(x[0]).values, "has no GPU kernel"),
                (lambda x: tf.scan(tf.add, x), "copied to the GPU for LogicalAnd at every step"),
                (carrying_an_index, "ArgMax is copied to the host for the loop"),
            ]
        ),
    ],
)
def test_faults_in_a_graph_are_named(tmp_path, target, function, fault):
    assert fault in "\n".join(check.graph_faults(save(tmp_path, function), target))


def test_a_tpu_function_must_take_fixed_integers_and_avoid_float64(tmp_path):
    graph = save(tmp_path, lambda x: tf.cast(x, tf.float64), tf.int32, aliased=True)
    assert set(check.graph_faults(graph, "tpu")) >= {
        "the TPU's x is neither weights nor int32 of a fixed shape",
        "the TPU's Cast works on float64",
    }


def test_a_version_that_a_new_process_cannot_warm_up_is_refused(tmp_path):
    save(tmp_path, lambda x: x + 1)
    (tmp_path / records.WARMUP_FILE).parent.mkdir()
    (tmp_path / records.WARMUP_FILE).write_bytes(b"not a record" * 3)
    with pytest.raises(UserError, match=r"not published:\n.* status 1: .*corrupted record"):
        check.check(tmp_path, "cpu", None, [])


@pytest.fixture(scope="module")
def model():
    return support.random_model()


def answer_of(model, text=TEXT):
    """What a sound export of the model would give."""
    outputs = {}
    for task in model.config.tasks:
        (spans,) = Tagger(Predictor(model)).tag([text], task)
        rows = [(s.start, s.end, s.label.encode(), s.score) for s in spans] or [(-1, -1, b"", 0)]
        types = {"start": np.int32, "end": np.int32, "label": object, "score": np.float32}
        for (name, dtype), column in zip(types.items(), zip(*rows, strict=True), strict=True):
            outputs[f"{task}_{name}"] = np.array([column], dtype)
        outputs[f"{task}_count"] = np.int32([len(spans)])
    return Call("serving_default", {"text": np.array([text.encode()], object)}, outputs)


@pytest.mark.parametrize(
    ("key", "change", "fault"),
    [
        (
            "seg_score",
            lambda x: x + 0.01,
            "task seg, text 'abcdef0中文': the export gives word [0,",
        ),
        ("seg_end", lambda x: x + 1, "the checkpoint word [0,"),
        ("ner_label", lambda x: np.full_like(x, b"ORG"), "the export gives ORG"),
        ("seg_score", lambda x: x * np.nan, "seg_score is not finite"),
        ("seg_start", lambda x: x[:, :0], "seg_start is int32 (1, 0), not"),
        ("ner_count", lambda x: x.astype(np.int64), "ner_count is int64"),
    ],
)
def test_faults_in_an_answer_are_named(model, key, change, fault):
    call, reference = answer_of(model), Reference(model)
    assert not list(reference.differences(call))
    call.outputs[key] = change(call.outputs[key])
    (found,) = reference.differences(call)
    assert fault in found


def test_other_spans_pass_only_if_they_are_tied_with_the_best(model):
    level = {name: np.zeros_like(array) for name, array in model.weights.items()}
    level = dataclasses.replace(model, weights=level)
    assert not list(Reference(level).differences(answer_of(model)))
    assert len(list(Reference(model).differences(answer_of(level)))) == 2
