"""A model as Keras layers, to be trained or exported."""

import os

from tfmtmd.model.config import ModelConfig
from tfmtmd.model.stored import StoredModel, opened
from tfmtmd.network.network import Network


class Model:
    """A configuration with the network that it describes."""

    def __init__(
        self, config: ModelConfig, crf_backend: str = "auto", precision: str = "float32"
    ) -> None:
        self.config = config
        self.network = Network(config, crf_backend, precision)

    def snapshot(self) -> StoredModel:
        return StoredModel(self.config, self.network.to_arrays())

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Model":
        with opened(folder) as stored:
            model = cls(stored.config)
            model.network.assign_arrays(stored.weights)
        return model
