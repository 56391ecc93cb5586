"""Holds a graph against the GPU kernels that this TensorFlow registers. It needs no GPU."""

import collections
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tfmtmd.serving.saved_graph import SavedGraph

_LOOPS = ("While", "StatelessWhile")
# Between two iterations, and at the edge of any function, these types lie in the host's memory.
_HOST_TYPES = {dtype.as_datatype_enum for dtype in (tf.int32, tf.resource, tf.string)}


def has_gpu_kernels() -> bool:
    return any(kernel.device_type == "GPU" for kernel in _kernels()["MatMul"])


def gpu_faults(graph: SavedGraph) -> Iterator[str]:
    """Describes what is not pinned to the host and yet could not stay on a GPU."""
    for entry_point in graph.entry_points():
        yield from _faults_of(graph, [entry_point])


def _faults_of(graph: SavedGraph, nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        if node.device:
            continue
        callees = graph.callees(node)
        if not callees and _gpu_kernel(node) is None:
            yield f"{node.op} ({node.name}) has no GPU kernel for its types"
        for callee in callees:
            yield from _faults_of(graph, callee.node_def)
        # The loop over batches hands each to the GPU. Those within it, over time, must not copy.
        inner = (inner for callee in callees for inner in graph.nodes_under(callee))
        if node.op in _LOOPS and not any(each.op in _LOOPS for each in inner):
            yield from _copies(graph.functions[node.attr["cond"].func.name], is_condition=True)
            yield from _copies(graph.functions[node.attr["body"].func.name], is_condition=False)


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
