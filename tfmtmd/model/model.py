"""A model in memory, and its folder on disk."""

import os
from pathlib import Path
from typing import Any

from tfmtmd import files
from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.network import Network

FORMAT_VERSION = 2
CONFIG_FILE = "model.json"
WEIGHTS_FILE = "weights.npz"


class Model:
    """A configuration with the network that it describes."""

    def __init__(self, config: ModelConfig, crf_backend: str = "auto") -> None:
        self.config = config
        self.network = Network(config, crf_backend)

    def save(self, folder: Path) -> None:
        """Writes the folder. The configuration goes last, so where it stands the weights do too."""
        files.write_arrays(folder / WEIGHTS_FILE, self.network.to_arrays())
        stored = {"format_version": FORMAT_VERSION, **self.config.to_json()}
        files.write_json(folder / CONFIG_FILE, stored, indent=None)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Model":
        folder = Path(folder)
        if not (folder / CONFIG_FILE).is_file():
            problem = f"has no {CONFIG_FILE}" if folder.is_dir() else "is not a folder"
            raise UserError(
                f"{folder} {problem}. Name the --model_dir of a training run that has finished "
                "at least one epoch."
            )
        with files.reading(folder / CONFIG_FILE):
            stored = files.read_json(folder / CONFIG_FILE)
            version = stored.pop("format_version")
            files.check_version(folder, version, FORMAT_VERSION)
            model = cls(ModelConfig.from_json(_migrate(stored, version)))
        with files.reading(folder / WEIGHTS_FILE):
            model.network.assign_arrays(files.read_arrays(folder / WEIGHTS_FILE))
        return model


def _migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Brings the configuration of an earlier format up to this one."""
    if version < 2:
        vocabulary, dim = stored.pop("vocabulary"), stored.pop("embedding_dim")
        stored["embedding"] = {"vocabulary": vocabulary, "dim": dim}
    return stored
