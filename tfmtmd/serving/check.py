"""Checks a version before it is published."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfmtmd.errors import UserError
from tfmtmd.io.buckets import os_errors
from tfmtmd.serving import gpu_check, records, tpu
from tfmtmd.serving.ops import SERVED_OPS
from tfmtmd.serving.parity import Reference
from tfmtmd.serving.records import Call
from tfmtmd.serving.saved_graph import GRAPH_FILE, SavedGraph

_log = logging.getLogger(__name__)

_FAULTS_SHOWN = 5


def check(version_dir: Path, target: str, reference: Reference, trials: list[Call]) -> None:
    """Raises `UserError` unless a server could load the version, and would answer as it should."""
    _refuse(graph_faults(SavedGraph(version_dir), target))
    if os.fsencode(version_dir) in (version_dir / GRAPH_FILE).read_bytes():
        _refuse(["the graph names the folder that it was written in"])
    calls = _replay(version_dir, trials)
    _refuse(difference for call in calls for difference in reference.differences(call))


def graph_faults(graph: SavedGraph, target: str) -> Iterator[str]:
    """Describes what a server for the target could not load or run."""
    for node in graph.nodes():
        if node.op not in SERVED_OPS:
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
        yield from tpu.tpu_faults(graph)
    elif target == "gpu" and gpu_check.has_gpu_kernels():
        yield from gpu_check.gpu_faults(graph)
    elif target == "gpu":
        _log.warning("This TensorFlow has no GPU kernels, so the ops were not checked for those.")


def _replay(version_dir: Path, trials: list[Call]) -> list[Call]:
    """Has a new process answer the warm-up requests and the trials, on its CPU."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        requests, answers = Path(scratch, "requests"), Path(scratch, "answers")
        with os_errors(scratch):
            records.write_calls(requests, trials)
        paths = map(str, (version_dir, requests, answers))
        command = [sys.executable, "-m", "tfmtmd.serving.replay", *paths]
        process = subprocess.run(command, env=environment, cwd=scratch, capture_output=True)
        if process.returncode:
            last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            _refuse([f"a new process ended with status {process.returncode}: {last_words}"])
        return records.read_calls(answers)


def _refuse(faults: Iterable[str]) -> None:
    if distinct := list(dict.fromkeys(faults)):
        lines = distinct[:_FAULTS_SHOWN]
        if more := len(distinct) - len(lines):
            lines.append(f"and {more} more")
        raise UserError(
            "The export failed its own check, and was not published:\n"
            + "".join(f"  {line}\n" for line in lines)
            + "Export with TensorFlow 2.22 and Keras 3.16, which the check was written for. If "
            "those are installed, report this message as a bug."
        )
