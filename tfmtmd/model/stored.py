"""A model on disk: a folder, or a pack, which is a zip archive of what tagging needs of one."""

import contextlib
import dataclasses
import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model.config import FORMAT_VERSION, ModelConfig, migrated
from tfmtmd.model.inputs import Input
from tfmtmd.model.inputs.base import Arrays

CONFIG_FILE, WEIGHTS_FILE, WORDS_FILE = "model.json", "weights.npz", "words.json"


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    """A configuration, and its weights by name."""

    config: ModelConfig
    weights: Arrays

    def weight(self, name: str, *shape: int, dtype: str = "float32") -> np.ndarray:
        """Returns a weight, having checked it: compiled code checks no bounds."""
        array = self.weights[name]
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} is not {shape} finite numbers.")
        return np.ascontiguousarray(array, dtype)

    def weights_of(self, declared: Input) -> Arrays:
        """Returns all that an input stores, checked likewise."""
        return {
            name: self.weight(f"{declared.name}/{name}", *weight.shape, dtype=weight.dtype)
            for name, weight in declared.weights().items()
        }

    @property
    def size(self) -> int:
        """The bytes of its weights."""
        return sum(array.nbytes for array in self.weights.values())

    def save(self, folder: files.Place) -> None:
        """Writes the folder. The configuration goes last, so where it stands the weights do too."""
        files.write_arrays(folder / WEIGHTS_FILE, self.weights)
        files.write_json(folder / CONFIG_FILE, self.config.to_json(), indent=None)


def is_model(name: str) -> bool:
    place = files.locate(name)
    return (place / CONFIG_FILE).exists() or (place.is_file() and _holds_model(place))


def _holds_model(file: files.Place) -> bool:
    with contextlib.suppress(UserError):
        return (contents(file) / CONFIG_FILE).exists()
    return False


def contents(model_dir: str | os.PathLike[str]) -> files.Readable:
    """Returns where a model's files are. Those of a pack are read by name, and never unpacked."""
    place = files.locate(model_dir)
    if not place.is_file():
        return place
    with files.reading(place):
        with place.open("rb") as file:
            if file.read(2) != b"PK":
                raise UserError(
                    f"{place} is a file, but no pack. Name the folder of a training run, or what "
                    "`python -m tfmtmd.pack` made of it."
                )
        archive = files.open_archive(io.BytesIO(place.read_bytes()), place)
    archive.filename = str(place)
    return zipfile.Path(archive)


def write_pack(model: StoredModel, file: IO[bytes], notes: Mapping[str, str]) -> None:
    """Writes a pack with some more text files. The same content gives the same bytes."""
    texts = {CONFIG_FILE: json.dumps(model.config.to_json(), ensure_ascii=False), **notes}
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in texts.items():
            data = text.encode("utf-8", "backslashreplace")
            archive.writestr(_entry(name), data, zipfile.ZIP_DEFLATED)
        with archive.open(_entry(WEIGHTS_FILE), "w", force_zip64=True) as weights:
            np.savez(weights, allow_pickle=False, **model.weights)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    return entry


def read_config(model_dir: str | os.PathLike[str]) -> ModelConfig:
    return _config_in(contents(model_dir))


def _config_in(folder: files.Readable) -> ModelConfig:
    if isinstance(folder, zipfile.Path) and not (folder / CONFIG_FILE).exists():
        raise UserError(
            f"{folder.root.filename} is damaged, or is some other archive. Make a pack by "
            "`python -m tfmtmd.pack`."
        )
    if not (folder / CONFIG_FILE).is_file():
        problem = f"has no {CONFIG_FILE}" if folder.is_dir() else "is not a folder"
        raise UserError(
            f"{folder} {problem}. Name the folder of a training run that has finished at least "
            "one epoch."
        )
    with files.reading(folder / CONFIG_FILE):
        stored = files.read_json(folder / CONFIG_FILE)
        files.check_version(folder, stored["format_version"], FORMAT_VERSION)
        return ModelConfig.from_json(stored)


@contextlib.contextmanager
def opened(model_dir: str | os.PathLike[str]) -> Iterator[StoredModel]:
    """Gives the model in a folder or a pack. Weights that the block cannot use are damaged."""
    config = _config_in(folder := contents(model_dir))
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


def fingerprint(folder: str | os.PathLike[str], model: StoredModel) -> str:
    """Returns a hash of the `model` in a folder, wherever that lies.

    Stopped runs hold such hashes, so a model is hashed in the format that it is stored in. The
    first of them were of format 2.
    """
    stored = migrated(files.read_json(contents(folder) / CONFIG_FILE), 2)
    del stored["format_version"]
    digest = hashlib.sha256(json.dumps(stored).encode())
    for _, array in sorted(model.weights.items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def read_words(folder: files.Place) -> dict[str, list[str]]:
    """Returns the training words of each segmentation dataset, which OOV recall goes by."""
    return files.read_json(folder / WORDS_FILE) if (folder / WORDS_FILE).exists() else {}
