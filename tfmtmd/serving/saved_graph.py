"""Reads and amends the graph of a SavedModel."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tensorflow.core.framework import types_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import fingerprinting_utils

GRAPH_FILE = "saved_model.pb"


class SavedGraph:
    """The contents of a version's `saved_model.pb`.

    Attributes:
        meta_graph: Its one `MetaGraphDef`.
        functions: The `FunctionDef`s by name.
        signatures: The `SignatureDef`s that a client may call, by name.
    """

    def __init__(self, version_dir: Path) -> None:
        self._path = version_dir / GRAPH_FILE
        self._saved_model = saved_model_pb2.SavedModel.FromString(self._path.read_bytes())
        (self.meta_graph,) = self._saved_model.meta_graphs
        self.functions = {f.signature.name: f for f in self.meta_graph.graph_def.library.function}
        self.signatures = dict(self.meta_graph.signature_def)
        self.signatures.pop("__saved_model_init_op", None)

    def nodes(self) -> Iterator[Any]:
        """Yields every node, those of functions included."""
        yield from self.meta_graph.graph_def.node
        for function in self.functions.values():
            yield from function.node_def

    def callees(self, node: Any) -> list[Any]:
        """Returns the functions that a node calls, loops over or branches to."""
        named = (func for attr in node.attr.values() for func in (attr.func, *attr.list.func))
        return [self.functions[func.name] for func in named if func.name]

    def nodes_under(self, function: Any) -> Iterator[Any]:
        """Yields the nodes of a function and of all that it calls."""
        for node in function.node_def:
            yield node
            for callee in self.callees(node):
                yield from self.nodes_under(callee)

    def entry_points(self) -> list[Any]:
        """Returns the nodes that compute the signatures' outputs."""
        outputs = (out for each in self.signatures.values() for out in each.outputs.values())
        names = {output.name.partition(":")[0] for output in outputs}
        return [node for node in self.meta_graph.graph_def.node if node.name in names]

    def number_tasks(self, tasks: Sequence[str]) -> None:
        """Stores the tasks' order, which a map of outputs lacks, as the name of an axis."""
        for signature in self.signatures.values():
            for index, task in enumerate(tasks):
                signature.outputs[f"{task}_count"].tensor_shape.dim[0].name = f"task_{index}"

    def place_weights(self, host: str) -> None:
        """Lets a GPU hold the learnt weights, and keeps the tries beside the text.

        The ops that restore the former are freed from the CPU, where they would hold them too.
        """
        for node in self.nodes():
            if node.op in ("AssignVariableOp", "VarHandleOp"):
                node.device = "" if node.attr["dtype"].type == types_pb2.DT_FLOAT else host

    def save(self) -> None:
        self._path.write_bytes(self._saved_model.SerializeToString(deterministic=True))
        fingerprinting_utils.write_fingerprint(str(self._path.parent))
