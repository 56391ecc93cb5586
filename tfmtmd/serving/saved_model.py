"""Writes a model as the next numbered version of a SavedModel."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from tfmtmd import errors
from tfmtmd.dictionary.tables import Dictionary, read_dictionary
from tfmtmd.io import files
from tfmtmd.io.buckets import os_errors
from tfmtmd.model.stored import opened
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving import card, configs, records
from tfmtmd.serving.check import check
from tfmtmd.serving.graph.backends import BACKENDS
from tfmtmd.serving.graph.constraints import Constraints
from tfmtmd.serving.graph.signatures import HOST, Reader, make_backends, make_signatures
from tfmtmd.serving.parity import Reference
from tfmtmd.serving.sample_requests import SampleRequests
from tfmtmd.serving.saved_graph import SavedGraph
from tfmtmd.serving.versions import ExportFolder


def export(
    model_dir: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    target: str = "cpu",
    model_name: str = configs.MODEL_NAME,
    *,
    dictionary: str | os.PathLike[str] | None = None,
    checked: bool = True,
) -> files.Place:
    """Exports the model in `model_dir`, and returns the new version's folder in `export_dir`.

    Args:
        model_dir: The folder that training wrote.
        export_dir: The folder of versions, on a disk or in a bucket.
        target: The server's hardware: "cpu", "gpu" or "tpu".
        model_name: What the server is to call the model.
        dictionary: The file of a user dictionary to build in.
        checked: Publish only what has passed `check`, which starts a second TensorFlow.
    """
    if target not in BACKENDS:
        raise errors.unknown("target", target, BACKENDS)
    configs.check_name(model_name)
    # Read once, since a run that is still training may replace its weights.
    with opened(model_dir) as stored:
        entries = None if dictionary is None else read_dictionary(dictionary, stored.config)
        reference = Reference(stored, dictionary=entries)
        with tf.device(HOST):  # So that an export is the same whatever devices its machine has.
            model = TaggerModel.from_stored(stored)
        requests = SampleRequests(stored, entries.examples if entries else ())
    page = card.make_card(model.config, model_dir, target, model_name, entries)
    folder = ExportFolder(export_dir, model_name)

    with tempfile.TemporaryDirectory(prefix="tfmtmd-export-") as scratch:
        built = Path(scratch)
        with os_errors(built):
            _save(model, _constraints(model, entries), target, built)
            records.write_calls(built / records.WARMUP_FILE, requests.warmup())
        files.write_text(built / card.CARD_FILE, page)
        if checked:
            check(built, target, reference, requests.trials())
        return folder.publish(built)


def _constraints(model: TaggerModel, dictionary: Dictionary | None) -> dict[str, Constraints]:
    if dictionary is None:
        return {}
    with tf.device(HOST):
        return {
            head: Constraints(dictionary.alphabet, tables, model.crf(head))
            for head, tables in dictionary.heads.items()
        }


def _save(
    model: TaggerModel, constraints: Mapping[str, Constraints], target: str, folder: Path
) -> None:
    # The module holds the TensorFlow variables, not the Keras layers: through those each variable
    # is saved twice, and the v1 loader, like TF Serving, restores the copy that no graph reads.
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    root.weights += [
        variable for constraint in constraints.values() for variable in constraint.variables
    ]
    with tf.device(HOST):
        reader = Reader(model)
    root.tables = list(reader.tables.values())

    backends, aliases = make_backends(model, target, constraints), {}
    if target == "tpu":
        aliases[configs.TPU_ALIAS] = [
            function for backend in backends.values() for function in backend.functions
        ]
        files.write_text(folder / configs.TPU_FILE, configs.TPU_OPTIONS)
    options = tf.saved_model.SaveOptions(function_aliases=aliases)
    tf.saved_model.save(root, str(folder), make_signatures(model.config, reader, backends), options)

    graph = SavedGraph(folder)
    graph.number_tasks(model.config.tasks)
    if target == "gpu":
        graph.place_weights(HOST)
    graph.save()
