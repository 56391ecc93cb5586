"""Writes a model as the next numbered version of a SavedModel."""

import os
import tempfile
from pathlib import Path

import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.model.model import Model
from tfmtmd.serving.signatures import make_signatures


def export(model_dir: str | os.PathLike[str], export_dir: str | os.PathLike[str]) -> Path:
    """Exports the model in `model_dir`, and returns the new version's folder in `export_dir`."""
    model = Model.load(model_dir)
    export_dir = Path(export_dir)
    if export_dir.exists() and not export_dir.is_dir():
        raise UserError(f"{export_dir} is a file. Name a folder as --export_dir.")
    export_dir.mkdir(parents=True, exist_ok=True)

    # The module holds the TensorFlow variables, not the Keras layers: through those each variable
    # is saved twice, and the v1 loader, like TF Serving, restores the copy that no graph reads.
    root = tf.Module()
    root.weights = [weight.value for weight in model.network.weights]
    root.tables = [layer.table for layer in model.network.inputs if layer.table is not None]

    # TF Serving polls the folder, so a version must appear complete.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=export_dir) as scratch:
        staged = Path(scratch, "model")
        tf.saved_model.save(root, str(staged), make_signatures(model))
        versions = [int(path.name) for path in export_dir.iterdir() if path.name.isdecimal()]
        return staged.rename(export_dir / str(max(versions, default=0) + 1))
