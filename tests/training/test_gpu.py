"""What training would do on a GPU, read from its graph and from the CUDA build's kernels."""

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tests.training.steps import batches, graph_arguments, make_step
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.serving import check
from tfmtmd.training.prepare import resolution
from tfmtmd.training.targets import AllowedTags, SoftTags, Tags

needs_kernels = pytest.mark.skipif(not check.has_gpu_kernels(), reason="not a CUDA build")


def copies_by_loop(target, **options):
    step = make_step(dropout=0.1, **options)
    graph = step.function(step.model.config.route("ner").head, target).get_concrete_function().graph
    definition = graph.as_graph_def()
    functions = {each.signature.name: each for each in definition.library.function}
    nodes = [*definition.node, *(node for each in functions.values() for node in each.node_def)]
    loops = [node for node in nodes if node.op.endswith("While")]
    return [list(check.copies_at_each_step(loop, functions)) for loop in loops]


@needs_kernels
@pytest.mark.parametrize(
    ("target", "precision"),
    [
        (Tags(np.zeros((1, 1), np.int32)), "float32"),
        (AllowedTags(np.zeros((1, 1, 1), bool)), "mixed_float16"),
        (SoftTags(np.zeros((1, 1, 1), np.float32)), "mixed_bfloat16"),
    ],
)
def test_no_loop_of_an_uncompiled_step_copies_to_or_from_the_host(target, precision):
    copies = copies_by_loop(target, precision=precision)
    assert len(copies) >= 6  # Forth and back, for each direction and for the CRF.
    assert not any(copies)


@needs_kernels
def test_the_loops_of_tensorflow_addons_do():
    assert any(copies_by_loop(Tags(np.zeros((1, 1), np.int32)), crf="addons"))


def test_every_loop_of_a_compiled_step_has_a_known_length():
    """XLA runs such a loop on a GPU without reading its condition back."""
    step, batch = make_step(xla="whole"), next(batches())
    function = step.function(step.model.config.route("ner").head, batch.target)
    program = function.experimental_get_compiler_ir(*graph_arguments(batch))("optimized_hlo")
    loops = [line for line in program.splitlines() if " while(" in line]
    assert len(loops) >= 6
    assert all("known_trip_count" in loop for loop in loops)


@pytest.mark.parametrize(("units", "xla"), [(1e4, "off"), (1e8, "whole")])
def test_a_gpu_takes_one_of_those_two_paths_by_default(monkeypatch, units, xla):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["one"] * (kind == "GPU"))
    asked = support.settings_for(Dataset("t", "d", train="x")).hardware
    chosen = resolution._hardware(asked, "bilstm", 100, units)
    assert (chosen.engine, chosen.xla, chosen.crf) == ("graph", xla, "native")
