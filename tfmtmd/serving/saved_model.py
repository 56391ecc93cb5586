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
from tfmtmd.model.stored import StoredModel, opened
from tfmtmd.network.model import Model
from tfmtmd.serving import card, configs, records, tpu
from tfmtmd.serving.check import check
from tfmtmd.serving.graph.backends import BACKENDS
from tfmtmd.serving.graph.constraints import Constraints
from tfmtmd.serving.graph.signatures import HOST, make_backends, make_signatures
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
        reference, model = Reference(stored, dictionary=entries), _on_host(stored)
        probes = SampleRequests(stored, entries.examples if entries else ())
    page = card.make_card(model.config, model_dir, target, model_name, entries)
    folder = ExportFolder(export_dir, model_name)

    with tempfile.TemporaryDirectory(prefix="tfmtmd-export-") as scratch:
        built = Path(scratch)
        with os_errors(built):
            _save(model, _guides(model, entries), target, built)
            records.write_calls(built / records.WARMUP_FILE, probes.warmup())
        files.write_text(built / card.CARD_FILE, page)
        if checked:
            check(built, target, reference, probes.trials())
        return folder.publish(built)


def _on_host(stored: StoredModel) -> Model:
    """Builds the layers so that an export is the same whatever devices its machine has."""
    with tf.device(HOST):
        model = Model(stored.config)
        model.network.assign_arrays(stored.weights)
    return model


def _guides(model: Model, dictionary: Dictionary | None) -> dict[str, Constraints]:
    if dictionary is None:
        return {}
    with tf.device(HOST):
        return {
            head: Constraints(dictionary.alphabet, tables, model.network.crf(head))
            for head, tables in dictionary.heads.items()
        }


def _save(model: Model, guides: Mapping[str, Constraints], target: str, folder: Path) -> None:
    # The module holds the TensorFlow variables, not the Keras layers: through those each variable
    # is saved twice, and the v1 loader, like TF Serving, restores the copy that no graph reads.
    root = tf.Module()
    root.weights = [weight.value for weight in model.network.weights]
    root.weights += [variable for guide in guides.values() for variable in guide.variables]
    root.tables = [layer.table for layer in model.network.inputs if layer.table is not None]

    cores, aliases = make_backends(model, target, guides), {}
    if target == "tpu":
        aliases[tpu.ALIAS] = [function for core in cores.values() for function in core.functions]
        files.write_text(folder / tpu.OPTIONS_FILE, tpu.OPTIONS)
    options = tf.saved_model.SaveOptions(function_aliases=aliases)
    tf.saved_model.save(root, str(folder), make_signatures(model, cores), options)

    graph = SavedGraph(folder)
    graph.number_tasks(model.config.tasks)
    if target == "gpu":
        graph.place_weights(HOST)
    graph.save()
