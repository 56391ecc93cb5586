"""Checks a version before it is published: its graph, and its answers in a new process."""

import collections
import functools
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tfmtmd.errors import UserError
from tfmtmd.io.buckets import os_errors
from tfmtmd.serving import configs, records
from tfmtmd.serving.parity import Reference
from tfmtmd.serving.records import Call
from tfmtmd.serving.saved_graph import GRAPH_FILE, SavedGraph

_log = logging.getLogger(__name__)

# The ops that an export may hold. TF Serving links TensorFlow's core kernels, and no Python. Each
# here is a core op that runs on a CPU, and only the saver's read files. Check that of any new one.
_BY_PURPOSE = {
    "control": """
        Case If NoOp PartitionedCall Placeholder StatefulPartitionedCall StatelessCase StatelessIf
        StatelessWhile StopGradient While
    """,
    "weights and tables": """
        AssignVariableOp HashTableV2 LookupTableFindV2 LookupTableImportV2 ReadVariableOp
        ResourceGather VarHandleOp
    """,
    "the saver": """
        DisableCopyOnRead MergeV2Checkpoints RestoreV2 SaveV2 Select ShardedFilename
        StaticRegexFullMatch
    """,
    "text": "RaggedRange StringJoin UnicodeDecode UnicodeEncode",
    "lists": """
        TensorListConcatV2 TensorListFromTensor TensorListGetItem TensorListLength
        TensorListReserve TensorListSetItem TensorListStack
    """,
    "arrays": """
        BroadcastTo Cast ConcatV2 Const EnsureShape ExpandDims Fill GatherNd GatherV2 Identity
        InvertPermutation LowerBound OneHot OnesLike Pack Pad Range Reshape ReverseSequence Roll
        SelectV2 Shape Size Split SplitV Squeeze StridedSlice TensorScatterUpdate Tile TopKV2
        Transpose Unique Unpack UpperBound Where ZerosLike
    """,
    "arithmetic": """
        Abs AddV2 All ArgMax BatchMatMulV2 BiasAdd Conv2D Cumsum Einsum Equal Exp FloorDiv FloorMod
        Greater GreaterEqual Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr MatMul
        Max Maximum Min Minimum Mul Prod RealDiv Sigmoid Sub Sum Tanh UnsortedSegmentMax
        UnsortedSegmentSum
    """,
    "a transformer, and Keras's layers in a user's encoder": """
        Erf Erfc Mean Neg Pow Relu ReverseV2 Rsqrt ScatterNd Softmax Sqrt Square SquaredDifference
    """,
}
_SERVED_OPS = frozenset(op for names in _BY_PURPOSE.values() for op in names.split())

_FAULTS_SHOWN = 5
_NOT_ON_TPU = {dtype.as_datatype_enum: dtype.name for dtype in (tf.string, tf.float64)}
_TPU_ARGUMENT_TYPES = {dtype.as_datatype_enum for dtype in (tf.int32, tf.resource)}
_LOOPS = ("While", "StatelessWhile")
# Between two iterations, and at the edge of any function, these types lie in the host's memory.
_HOST_TYPES = {dtype.as_datatype_enum for dtype in (tf.int32, tf.resource, tf.string)}


def check(version_dir: Path, target: str, reference: Reference, requests: list[Call]) -> None:
    """Raises `UserError` unless a server could load the version, and would answer as it should."""
    _refuse(graph_faults(SavedGraph(version_dir), target))
    if os.fsencode(version_dir) in (version_dir / GRAPH_FILE).read_bytes():
        _refuse(["the graph names the folder that it was written in"])
    calls = replay_in_subprocess(version_dir, requests)
    _refuse(difference for call in calls for difference in reference.differences(call))


def graph_faults(graph: SavedGraph, target: str) -> Iterator[str]:
    """Describes what a server for the target could not load or run."""
    for node in graph.nodes():
        if node.op not in _SERVED_OPS:
            yield f"the op {node.op} is not among those known to be in TF Serving"
        if node.device and "CPU" not in node.device.upper():
            yield f"{node.op} is pinned to {node.device}"
    for part in (*graph.nodes(), *graph.functions.values()):
        if "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b:
            yield "a function must be compiled by XLA, which a server has switched off"
    for asset in graph.meta_graph.asset_file_def:
        yield f"the graph reads the file {asset.filename}"
    for signature in graph.signatures.values():
        for name in signature.outputs:
            if name.endswith("_bytes"):
                yield f"REST would give {name} as base64"
    if target == "tpu":
        yield from _tpu_faults(graph)
    elif target == "gpu" and has_gpu_kernels():
        yield from _gpu_faults(graph, graph.entry_points())
    elif target == "gpu":
        _log.warning("This TensorFlow has no GPU kernels, so the ops were not checked for those.")


def replay_in_subprocess(version_dir: Path, requests: list[Call]) -> list[Call]:
    """Has a new process answer the warm-up requests and then these, on its CPU."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        sent, answers = Path(scratch, "requests"), Path(scratch, "answers")
        with os_errors(scratch):
            records.write_calls(sent, requests)
        paths = map(str, (version_dir, sent, answers))
        command = [sys.executable, "-m", "tfmtmd.serving.replay", *paths]
        process = subprocess.run(command, env=environment, cwd=scratch, capture_output=True)
        if process.returncode:
            last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            _refuse([f"a new process ended with status {process.returncode}: {last_line}"])
        return records.read_calls(answers)


def _refuse(faults: Iterable[str]) -> None:
    if distinct := list(dict.fromkeys(faults)):
        lines = distinct[:_FAULTS_SHOWN]
        if more := len(distinct) - len(lines):
            lines.append(f"and {more} more")
        raise UserError(
            "The export failed its own check, and was not published:\n"
            + "".join(f"  {line}\n" for line in lines)
            + "Export with TensorFlow 2.20 to 2.22 and Keras 3.16, which the check knows. If "
            "those are installed, report this message as a bug."
        )


def _tpu_faults(graph: SavedGraph) -> Iterator[str]:
    """Describes what would keep the functions under the alias off a TPU."""
    aliases = graph.meta_graph.meta_info_def.function_aliases
    names = [name for name in graph.functions if aliases.get(name) == configs.TPU_ALIAS]
    if not names:
        yield f"no function has the alias {configs.TPU_ALIAS}"
    for name in names:
        function = graph.functions[name]
        shapes = function.attr["_input_shapes"].list.shape
        for argument, shape in zip(function.signature.input_arg, shapes, strict=True):
            is_fixed = tf.TensorShape(shape).is_fully_defined()
            if argument.type not in _TPU_ARGUMENT_TYPES or not is_fixed:
                yield f"the TPU's {argument.name} is neither weights nor int32 of a fixed shape"
        for node in graph.nodes_under(function):
            types = {each for attr in node.attr.values() for each in (attr.type, *attr.list.type)}
            for dtype in types & _NOT_ON_TPU.keys():
                yield f"the TPU's {node.op} works on {_NOT_ON_TPU[dtype]}"


def has_gpu_kernels() -> bool:
    return any(kernel.device_type == "GPU" for kernel in _kernels()["MatMul"])


def _gpu_faults(graph: SavedGraph, nodes: Iterable[Any]) -> Iterator[str]:
    """Describes what is not pinned to the host and yet could not stay on a GPU. It needs no GPU."""
    for node in nodes:
        if node.device:
            continue
        callees = graph.callees(node)
        if not callees and _gpu_kernel(node) is None:
            yield f"{node.op} ({node.name}) has no GPU kernel for its types"
        for callee in callees:
            yield from _gpu_faults(graph, callee.node_def)
        # The loop over batches hands each to the GPU. Those within it, over time, must not copy.
        inner = (inner for callee in callees for inner in graph.nodes_under(callee))
        if node.op in _LOOPS and not any(each.op in _LOOPS for each in inner):
            yield from copies_at_each_step(node, graph.functions)


def copies_at_each_step(loop: Any, functions: Mapping[str, Any]) -> Iterator[str]:
    """Describes what a loop on a GPU would exchange with the host, by the kernels' registry."""
    yield from _copies(functions[loop.attr["cond"].func.name], is_condition=True)
    yield from _copies(functions[loop.attr["body"].func.name], is_condition=False)


def _copies(function: Any, is_condition: bool) -> Iterator[str]:
    """Describes each tensor that is written to one kind of memory and read from the other."""
    nodes = {node.name: node for node in function.node_def}
    arguments = {argument.name: argument.type for argument in function.signature.input_arg}

    def source(tensor: str) -> tuple[str, bool]:
        """Returns where a tensor comes from, and whether that writes to the host's memory."""
        if tensor in arguments:
            return tensor, arguments[tensor] in _HOST_TYPES
        name, output, _ = tensor.split(":")
        if nodes[name].op == "Identity":  # TensorFlow's optimiser removes it.
            return source(nodes[name].input[0])
        return name, _on_host(nodes[name], output)

    reads = [
        (function.ret[result.name], "the loop", is_condition or result.type in _HOST_TYPES)
        for result in function.signature.output_arg
    ]
    reads += [
        (tensor, node.op, _on_host(node, argument))
        for node in nodes.values()
        if node.op != "Identity"
        # Control inputs come last, and have no argument.
        for argument, tensor in zip(_input_arguments(node), node.input, strict=False)
    ]
    for tensor, reader, from_host in reads:
        writer, to_host = source(tensor)
        if to_host != from_host:
            side = "host" if from_host else "GPU"
            yield f"{writer} is copied to the {side} for {reader} at every step of a loop"


def _input_arguments(node: Any) -> Iterator[str]:
    """Yields the name of the argument that each input is part of."""
    for argument in op_def_registry.get(node.op).input_arg:
        count = node.attr[argument.number_attr].i if argument.number_attr else 1
        yield from [argument.name] * count


def _on_host(node: Any, argument: str) -> bool:
    kernel = None if node.device else _gpu_kernel(node)
    return kernel is None or argument in kernel.host_memory_arg


def _gpu_kernel(node: Any) -> Any:
    """Returns the `KernelDef` that a GPU would run the node by, if there is one."""
    attrs = {attr.name: attr.default_value for attr in op_def_registry.get(node.op).attr}
    attrs |= node.attr

    def fits(constraint: Any) -> bool:
        attr, allowed = attrs[constraint.name], constraint.allowed_values.list
        return attr.s in allowed.s or set(attr.list.type or [attr.type]) <= set(allowed.type)

    return next((k for k in _kernels()[node.op] if all(map(fits, k.constraint))), None)


@functools.cache
def _kernels() -> dict[str, list[Any]]:
    """Returns by op the kernels for a GPU, followed by those for any device."""
    registered = kernels.get_all_registered_kernels().kernel
    by_op = collections.defaultdict(list)
    for device in ("GPU", "DEFAULT"):
        for kernel in registered:
            if kernel.device_type == device and not kernel.label:
                by_op[kernel.op].append(kernel)
    return by_op
