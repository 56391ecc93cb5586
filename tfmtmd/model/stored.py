"""A model's folder on disk. No TensorFlow."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model.config import ModelConfig
from tfmtmd.text.rules import Kind, Shape

FORMAT_VERSION = 2
CONFIG_FILE = "model.json"
WEIGHTS_FILE = "weights.npz"


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    """A configuration, and its weights by name."""

    config: ModelConfig
    weights: Mapping[str, np.ndarray]

    def weight(self, name: str, *shape: int) -> np.ndarray:
        """Returns a float32 weight, having checked it: compiled code checks no bounds."""
        array = self.weights[name]
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} is not {shape} finite numbers.")
        return np.ascontiguousarray(array, np.float32)

    def save(self, folder: files.Place) -> None:
        """Writes the folder. The configuration goes last, so where it stands the weights do too."""
        files.write_arrays(folder / WEIGHTS_FILE, self.weights)
        stored = {"format_version": FORMAT_VERSION, **self.config.to_json()}
        files.write_json(folder / CONFIG_FILE, stored, indent=None)


@contextlib.contextmanager
def opened(folder: str | os.PathLike[str]) -> Iterator[StoredModel]:
    """Gives the model in a folder. Weights that the block cannot use are named as damaged."""
    folder = files.locate(folder)
    if not (folder / CONFIG_FILE).is_file():
        problem = f"has no {CONFIG_FILE}" if folder.is_dir() else "is not a folder"
        raise UserError(
            f"{folder} {problem}. Name the --model_dir of a training run that has finished at "
            "least one epoch."
        )
    with files.reading(folder / CONFIG_FILE):
        stored = files.read_json(folder / CONFIG_FILE)
        version = stored.pop("format_version")
        files.check_version(folder, version, FORMAT_VERSION)
        config = ModelConfig.from_json(_migrate(stored, version))
        _check(config)
    weights = files.read_arrays(folder / WEIGHTS_FILE)
    try:
        yield StoredModel(config, weights)
    except UserError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"{folder / WEIGHTS_FILE} is damaged, or does not belong to the {CONFIG_FILE} beside "
            "it. Restore both from a copy, or train again."
        ) from error


def _check(config: ModelConfig) -> None:
    """Raises on what JSON lets through, and what would otherwise fail only on some later text."""
    rules = config.rules
    names = [name for source in config.sources for name in dataclasses.astuple(source)]
    names += [label for tagset in config.heads.values() for label in tagset.labels]
    if config.default_domain not in config.domains or not all(isinstance(n, str) for n in names):
        raise ValueError("A name is wrong.")
    most_ids = len(config.alphabet or ()) + 1
    tables = (rules.folds, sys.maxunicode), (rules.kinds, max(Kind)), (config.shapes, max(Shape))
    for pairs, most in (*tables, (config.alphabet, most_ids)):
        table = np.array(pairs or [(0, 0)])
        is_table = table.dtype.kind == "i" and table.shape[1:] == (2,)
        if not is_table or table.min() < 0 or (table.max(0) > (sys.maxunicode, most)).any():
            raise ValueError("A table of code points is wrong.")


def _migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Brings the configuration of an earlier format up to this one."""
    if version < 2:
        vocabulary, dim = stored.pop("vocabulary"), stored.pop("embedding_dim")
        stored["embedding"] = {"vocabulary": vocabulary, "dim": dim}
    return stored
